/* Newton's linear system: the identity, plus slope * cost * x x' for each unclipped variable.
 *
 * Conjugate gradients solve it, preconditioned by whichever costs least: the diagonal, a Cholesky
 * factor of the columns' Gram matrix, or one of the rows' with Woodbury's identity. A sound factor
 * of the first kind needs no iteration. */
#pragma once

#include "algebra/cholesky.h"
#include "linear/column_gram.h"
#include "linear/row_gram.h"

typedef enum { BY_DIAGONAL, BY_COLUMNS, BY_ROWS } Preconditioner;

typedef struct {
    const LinearProblem *p;
    RowList unclipped;
    double slope;
    Preconditioner preconditioner; /* of the last solve */
    double accuracy;               /* that the diagonal's iterations aim at */
    double iterations;             /* that the diagonal seems to need */
    bool rows_lack_digits;         /* as their factor has shown */
    double *residual, *search, *product, *diagonal, *kept; /* by column */
    ColumnGram columns;
    RowGram rows;
    Factor factor;
    Line *sides; /* with the factor's table and the next two, in one allocation */
    double *solution, *multipliers;
} System;

/* It starts zeroed, and is laid out twice: to count its bytes, and to point at them. */
void system_lay_out(System *system, Arena *arena, const LinearProblem *p);
void system_free(System *system);

/* Solves it for minus the gradient: roughly, and where the gradient is far larger, no further than
 * to a residual whose square is `enough`. False once the call has stopped. */
bool system_solve(System *system, RowList unclipped, double slope, const double *gradient,
                  double enough, double deadline, double *direction);

/* Of a Cholesky factor of this size. */
double factor_cycles(double size);
