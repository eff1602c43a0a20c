/* Where a solve's variables share rows, as regression's do, each row's values are computed once. */
#pragma once

#include "backend.h"

enum { MERGED_COLUMNS = 2 };

/* The `state` of a reader that has variables. */
typedef struct {
    int64_t block_evaluations; /* for working sets, so far */
    /* The rest exist only if rows may repeat. */
    int32_t *slots; /* one a row of the Gram matrix; all 0 between uses */
    int32_t *places, *terms, *rows;
    double *coefficients, *sums; /* MERGED_COLUMNS each */
} Repeats;

/* Made on first use. NULL on failure. */
Repeats *repeats_of(Reader *reader);

/* Lists the distinct rows in the order met, and gives each entry's place among them. */
RowList list_distinct(const Repeats *repeats, RowList list, int32_t *distinct);

typedef bool (*Multiply)(Reader *reader, const Product *product);

/* Merges the repeated rows of both lists, if there may be any, and multiplies what is left. */
bool multiply_without_repeats(Reader *reader, const Product *product, Multiply multiply_distinct);
