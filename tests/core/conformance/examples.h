/* The kernels and rows on which back ends are tried, with their values in long double. */
#pragma once

#include "programs.h"

enum { SOURCES = 67, WIDE_COLUMNS = 150, MOST_COLUMNS = 530, MOST_ROWS = 20000 };

/* The Gram matrix's rows go round the first SOURCES of the matrix, so large ones cost little, and
 * every one has exact ties. */
typedef struct {
    char name[80];
    Sample sample;
    fsvm_matrix matrix;
    fsvm_matrix
        copy; /* for queries: the same rows, as CSR if the matrix is dense, and vice versa */
    fsvm_selection selection;
    int32_t count;
    bool easy;        /* so a bound that is far above the errors is too loose */
    bool cursory;     /* its program is the point, so just its values are checked, once */
    double asymmetry; /* of a precomputed matrix */
    long double truth[SOURCES][SOURCES];
} Example;

static inline int32_t source_of(const Example *example, int32_t row) {
    return example->selection.rows[row];
}

static inline long double truth_of(const Example *example, int32_t i, int32_t j) {
    return example->truth[source_of(example, i)][source_of(example, j)];
}

/* Each lasts until the next is made. The second is of a precomputed matrix or a function. */
const Example *gaussian_example(void);
const Example *callers_example(fsvm_operation operation, double asymmetry);
void each_example(void (*visit)(const Example *example));

/* As an fsvm_call's `compare`, for an example's FSVM_FUNCTION. */
int example_compare(void *context, const fsvm_objects *a, const fsvm_objects *b, double *out);
