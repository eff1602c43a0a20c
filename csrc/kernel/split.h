/* The columns of sparse rows that are multiplied, by how many rows use them. */
#pragma once

#include "kernel/dictionary.h"

enum { COLUMN_RARE, COLUMN_COMMON, COLUMN_DENSE }; /* dense ones are numbered from the last on */

typedef struct {
    uint8_t *kinds;        /* of each column, or NULL if all are common */
    int64_t common, dense; /* how many */
    bool has_rare;
} Split;

/* A column is rare below the first share of the rows, and dense above the second. */
typedef struct {
    double rare, dense;
} SplitShares;

/* The columns are those of the listed rows less the centre, after the dictionary if there is one.
 */
typedef struct {
    const fsvm_matrix *matrix;
    RowList rows;
    const Entries *centre;
    const Dictionary *dictionary;
    int64_t width;
} SparseColumns;

/* `split` starts zeroed, and the caller frees its kinds. */
void split_columns(Worker *worker, SparseColumns columns, SplitShares shares, Split *split);
