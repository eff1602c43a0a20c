#include "kernel/split.h"

#include "kernel/sample.h"

enum {
    COUNTED_ROWS = 512,        /* enough to tell a rare column from a common one */
    WIDEST_WITHOUT_RARE = 512, /* a panel with a slot for each column still fits the L2 cache */
    FEWEST_DENSE = 6,          /* columns that pay for another pass over a tile */
    MOST_DENSE = 128,          /* one run */
};

static void count_uses(Worker *worker, SparseColumns columns, uint16_t *uses) {
    memset(uses, 0, (size_t)columns.width * sizeof *uses);
    for (int s = 0; s < COUNTED_ROWS && !team_stopped(worker); s++) {
        const int32_t source = columns.rows.rows[sampled_row(s, COUNTED_ROWS, columns.rows.count)];
        const Entries row = matrix_read(worker, columns.matrix, source, columns.centre);
        for (int64_t e = 0; e < row.count; e++) {
            const int64_t column = columns.dictionary->bits
                                       ? dictionary_find(columns.dictionary, row.columns[e])
                                       : row.columns[e];
            if (column >= 0)
                uses[column]++;
        }
    }
}

void split_columns(Worker *worker, SparseColumns columns, SplitShares shares, Split *split) {
    if (columns.rows.count < COUNTED_ROWS)
        return;
    uint16_t *uses = team_temporary(worker, columns.width, sizeof *uses);
    if (!uses)
        return;
    count_uses(worker, columns, uses);
    int64_t dense = 0;
    for (int64_t column = 0; column < columns.width; column++)
        dense += uses[column] > shares.dense * COUNTED_ROWS;
    dense = dense < FEWEST_DENSE ? 0 : min_int(dense, MOST_DENSE);
    split->has_rare = columns.width > WIDEST_WITHOUT_RARE;
    if (split->has_rare || dense)
        split->kinds = team_allocate(worker, columns.width, 1);
    for (int64_t column = 0; split->kinds && column < columns.width; column++) {
        if (uses[column] > shares.dense * COUNTED_ROWS && split->dense < dense)
            split->kinds[column] = (uint8_t)(COLUMN_DENSE + split->dense++);
        else if (split->has_rare && uses[column] < shares.rare * COUNTED_ROWS)
            split->kinds[column] = COLUMN_RARE;
        else
            split->kinds[column] = COLUMN_COMMON, split->common++;
    }
}
