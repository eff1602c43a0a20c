/* Linear systems in K(rows, rows) + ridge I, by the cheaper of two factorisations: of the matrix
 * itself, or where it has low rank, of the small one that Woodbury's identity leaves.
 *
 * An indefinite kernel gets a constant added to every value. That makes many such kernels definite,
 * and to a caller who fixes the sum of x it is only a shift of that sum's multiplier. */
#pragma once

#include "algebra/cholesky.h"
#include "algebra/features.h"

/* Starts zeroed but for its reader, and keeps its memory and what it has learned between uses. */
typedef struct {
    Reader *reader;
    double cycles; /* spent so far */
    double ridge;
    double jitter; /* of the diagonal, as a share of it, so that rounding leaves it definite */
    int32_t room;  /* for features: what the rank has needed */
    bool low_rank;
    Features features;
    Triangle triangle;
    void *memory;
    size_t bytes;
} System;

/* False if it would take more than `budget` cycles or too much memory, if K stays indefinite, or
 * if the call has stopped. */
bool system_factor(System *system, const Precision *precision, RowList rows, double ridge,
                   double budget);

/* Whether the cost and the memory allow that. It factors only where it must, to learn the rank. */
bool system_affordable(System *system, const Precision *precision, RowList rows, double ridge,
                       double budget);

void system_solve(const System *system, double *x);
void system_free(System *system);
