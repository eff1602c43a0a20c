/* The maximum of g'x - x'Ax / 2 within bounds and with up to two fixed sums, given A = L L'.
 *
 * In y = L'x it is the nearest point to the unconstrained maximum, and a bound's normal is a column
 * of the inverse of L. Few bounds bind, so a normal is only for those that x starts on, or
 * that a trial point breaks. All work on the factor is then in bands of them. */
#pragma once

#include "algebra/constraints.h"

enum { MOST_SUMS = 2 };

/* The caller sets the problem. All arrays are by row of the factor, with room for whole bands. */
typedef struct {
    const Factor *factor;
    double *gradient, *lower, *upper; /* the bounds hold 0 */
    uint8_t *members;                 /* a bit for each sum that holds the variable */
    double sums[MOST_SUMS];
    double *x;      /* the answer, which is exactly on each bound that binds */
    double *slopes; /* g - Ax there, by the multipliers, if it is solved */

    Constraints constraints;
    Sides *normals;     /* for each band of constraints */
    int32_t *variables; /* of each constraint, or -1 */
    bool *constrained;
    uint64_t *keys;
    double cycles; /* of the last solve */
} Quadratic;

typedef enum {
    QUADRATIC_SOLVED,
    QUADRATIC_IMPROVED, /* too many bounds bind, so x only goes part of the way */
    QUADRATIC_FAILED,   /* from rounding, or the call has stopped */
} QuadraticStatus;

/* For a factor of up to `size` rows, and so many constraints. */
void quadratic_lay_out(Quadratic *q, Arena *arena, const Factor *factor, int32_t size,
                       int32_t constraints);
void quadratic_free(Quadratic *q);
/* `work` has room for quadratic_lines. */
QuadraticStatus quadratic_solve(Quadratic *q, Line *work);
int64_t quadratic_lines(const Quadratic *q, int32_t size);
