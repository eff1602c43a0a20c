/* The dual active-set method of Goldfarb and Idnani (1983), for constraints that come in batches.
 *
 * Each constraint bounds the product of a point with its normal. The method finds the nearest
 * point to a given one that meets them all, as the multiples of the normals to subtract from that.
 * It sees only the normals' products with each other. */
#pragma once

#include "algebra/cholesky.h"

typedef enum { SLACK, TIGHT, IGNORED } ConstraintState;

typedef struct {
    double lower, upper; /* if these are equal, it stays tight once it is */
    double side;         /* while it is tight: 1 at the upper bound, and -1 at the lower */
    ConstraintState state;
} Constraint;

typedef struct {
    int32_t count, capacity; /* both in whole bands */
    Constraint *list;
    double *values, *multipliers;
    double *per_length; /* of a slack one's normal, and 0 for the others */
    Line *products;     /* a band of `capacity` lines for each band of constraints */
    /* The tight ones, the factor of their products, and its continuation to every constraint. */
    int32_t *tight;
    Factor factor;
    Sides *columns;
    double *column, *row, *direction; /* work space */
    double cycles;                    /* spent so far */
} Constraints;

static inline Line *products_of(const Constraints *c, int64_t band) {
    return c->products + band * c->capacity;
}

void constraints_lay_out(Constraints *c, Arena *arena, Worker *worker, int32_t capacity);
void constraints_clear(Constraints *c);
/* Takes in more bands, whose bounds, states, values and products the caller has set, and meets
 * every constraint. False if the call has stopped, or rounding makes it go in circles. */
bool constraints_meet(Constraints *c, int32_t count);
