/* Linear systems in K(rows, rows) + ridge I, where K has low rank. Cholesky's method with pivoting
 * finds short features with K = F F', and Woodbury's identity leaves a system of their length. */
#pragma once

#include "algebra/cholesky.h"
#include "backend.h"

/* Starts zeroed but for its reader, and keeps its memory and what it has learned between uses. */
typedef struct {
    Reader *reader;
    double cycles; /* spent so far */
    double ridge;
    int32_t count, rank;
    int32_t room;   /* for features: what the rank has needed */
    Line *features; /* a band of them has a line for each row, and the rows fill whole bands */
    double *column, *errors;       /* by row */
    double *coefficients, *matrix; /* by feature: F'x, and F'F + ridge I */
    Line *sides;
    Factor factor; /* of that matrix */
    void *memory;
    size_t bytes;
} LowRank;

/* Whether the rank is low enough to find the features within `budget` cycles and the memory. */
bool low_rank_find(LowRank *system, const Precision *precision, RowList rows, double ridge,
                   double budget);
/* After that. False if rounding leaves it indefinite, or the call has stopped. */
bool low_rank_factor(LowRank *system);
void low_rank_solve(const LowRank *system, double *x);
/* It may be used again. */
void low_rank_free(LowRank *system);
