/* The losses' Hessian H on some columns: twice the sum of cost * x x' over the rows inside the
 * margin. It is held as their Gram matrix, or else as A'A, where A is a weighted copy of those
 * columns in float32. Rounding there can only slow the steps down, as the gradient is exact.
 *
 * Either way a vector v is followed through its image, which is H v or A v. */
#pragma once

#include "backend/cpu/simd/simd.h"
#include "linear/column_gram.h"
#include "runtime/allowance.h"

enum { LINES_BETWEEN_POLLS = 16 };

/* Starts zeroed but for the first two. */
typedef struct {
    const LinearProblem *p;
    Claim *claim; /* for its matrices, and for any factor of them */
    const RowRoutines *routines;
    bool is_gram;
    fsvm_rows lines;           /* a row for each column, as long as an image */
    double *diagonal, *scales; /* of H; and the factor that a line lacks */
    double cycles;             /* of one product with all lines */
    int32_t *places;           /* of each of the problem's columns in the list, or -1 */
    int64_t *starts;           /* of sparse lines */
    ColumnGram gram;
    void *memory;
} Hessian;

/* Called twice: to count its bytes, and to point at them. */
void hessian_lay_out(Hessian *h, Arena *arena);
void hessian_free(Hessian *h);

/* Both lists ascend. False once the call has stopped. */
bool hessian_from_gram(Hessian *h, RowList inside, RowList columns);
bool hessian_from_columns(Hessian *h, RowList inside, RowList columns);

/* The first adds a multiple of a unit vector to v. The others read entries of H v. */
void hessian_add(const Hessian *h, int32_t place, double multiple, double *image);
double hessian_read(const Hessian *h, int32_t place, const double *image);
void hessian_read_all(const Hessian *h, RowList places, const double *image, double *out);
