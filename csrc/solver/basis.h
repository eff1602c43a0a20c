/* The basis: the variables that a direct step solves for, with the factor of their K + ridge I. It
 * lasts from step to step, as few of them change.
 *
 * An indefinite kernel gets a constant added to every value. That makes many such kernels definite,
 * and with the sums fixed it only shifts the multipliers. */
#pragma once

#include "algebra/cholesky.h"
#include "solver/active.h"
#include "solver/budget.h"

typedef struct {
    const Dual *dual;
    int32_t count, capacity;
    int32_t *variables, *rows, *places; /* by row of the factor; places are in the active set */
    int32_t *positions;                 /* of each variable among those, or -1 */
    int32_t *leaving;
    Factor factor; /* of the first of them, until it is completed */
    const Precision *precision;
    double ridge, jitter; /* the second is a share of each diagonal value, against rounding */
    Line *work;           /* which any phase of a step may use */
    int64_t work_lines;
    Aside aside; /* for the factor and the work */
} Basis;

void basis_lay_out(Basis *basis, Arena *arena, const Dual *dual);
void basis_free(Basis *basis);

/* Finds the places, and drops the variables on a bound. Beyond `most`, the newest go too. */
bool basis_keep_free(Basis *basis, const Active *active, int32_t most);
void basis_add(Basis *basis, const Active *active, int32_t place);
/* Factors the rows that are new. False if the matrix is not definite, the time is up, or the call
 * has stopped. */
bool basis_complete(Basis *basis, const Budget *budget);
/* What a row of the factor has added to its diagonal value. */
double ridge_of(const Basis *basis, int64_t row);
/* With room for so many lines, or NULL. */
Line *basis_work(Basis *basis, int64_t lines);

/* So that the next completion takes a new precision, ridge or jitter. */
static inline void basis_forget_factor(Basis *basis) { basis->factor.size = 0; }
