/* Short numbers for the columns in use, so that no memory grows with a sparse matrix's width. */
#pragma once

#include "kernel/matrix.h"

typedef struct {
    int64_t *columns; /* an open-addressed table; -1 is vacant */
    int32_t *numbers;
    int64_t count;
    int bits;
} Dictionary;

/* Numbers the columns of some rows as they are first met. The caller zeroes it first, and frees its
 * `columns`. */
bool dictionary_build(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                      Dictionary *dictionary);

/* -1 for a column that no row used. */
int32_t dictionary_find(const Dictionary *dictionary, int64_t column);
