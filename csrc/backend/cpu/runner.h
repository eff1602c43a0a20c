/* Runs a program on tiles: rows of one operand against a panel of another. One thread's own. */
#pragma once

#include "backend/cpu/operand.h"

typedef struct {
    Worker *worker;
    const Routines *routines;
    const Operand *a, *b;
    Panel *panels;              /* one a step */
    int32_t lanes[PANEL_LANES]; /* their rows, with the last one repeated to fill a strip */
    char *tiles;
    char *values; /* the tile that takes the kernel's values */
    /* What the caller's functions gave, block after block, and the next tile's place in each. */
    double *compared;
    int64_t compared_rows, compared_lanes, next_compared;
} Runner;

bool runner_open(Runner *runner, Worker *worker, const Operand *a, const Operand *b);

/* Calls the caller's functions for the panels to come, each of which must then run just these rows,
 * in order. */
bool runner_compare(Runner *runner, const int32_t *rows, int count, const int32_t *lanes,
                    int lane_count);

/* Where the operands have rare columns: indexes the lanes of the panels to come, and then finds the
 * products of up to `most_rows` rows with them. Each panel must then run just those, in order. */
bool runner_index(Runner *runner, RowList lanes, int64_t most_rows);
bool runner_look_up(Runner *runner, RowList rows);
void runner_drop_index(Runner *runner);

/* Packs a panel, whose rows start at lane `first` of those compared or indexed. A caller that has
 * its arrays already only begins it. */
bool runner_pack(Runner *runner, RowList lanes, int64_t first);
void runner_begin_panel(Runner *runner, int wanted, int64_t first);
void runner_unpack(Runner *runner);

/* Fills the first `count` rows of `values`. `rows` lists LISTED_AHEAD more. */
void runner_run(Runner *runner, const int32_t *rows, int count);

/* Whether the panel's products of so many columns can do without its values. Then `runner_sum`
 * gives each column a row of `values`: its sums over the tile whose first term is `first`. */
bool runner_can_sum(const Runner *runner, int columns);
void runner_sum(Runner *runner, const int32_t *rows, int count, const Product *product,
                int32_t first);
