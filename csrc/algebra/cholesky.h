/* A blocked Cholesky factorisation on the CPU's tile engine. Unlike LAPACK's, its bits do not
 * depend on the threads, and it can be interrupted. */
#pragma once

#include "runtime/team.h"

enum { TRIANGLE_PANEL = 64 };

/* The lower half of a symmetric matrix, in panels of TRIANGLE_PANEL columns. Each panel is
 * row-major, from its diagonal block down, and so is an operand as it stands. */
typedef struct {
    Worker *worker;
    int32_t size;
    double *values;
    const int32_t *numbers; /* 0, 1, 2 and so on, up to the size */
    double *zeros;          /* as many */
} Triangle;

int64_t triangle_doubles(int64_t size);
double *triangle_entry(const Triangle *triangle, int64_t row, int64_t column);

/* From row and column `first` on, which starts a panel, adds sign * R R' for row-major rows R. */
bool triangle_add_products(const Triangle *triangle, int32_t first, double *rows, int64_t width,
                           double sign);

/* Replaces A by L, with L L' = A. False if A is not positive definite, or the call has stopped. */
bool cholesky_factor(const Triangle *triangle);
void cholesky_solve(const Triangle *factor, double *x);
double cholesky_cycles(double size);
