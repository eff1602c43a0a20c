/* The tile engine: the one loop that computes tiles of k(A, B) and hands each to a reduction. */
#pragma once

#include "backend/cpu/runner.h"

typedef struct {
    const Operand *operand;
    const int32_t *rows;
    int32_t count;
} Side;

/* rows[r][l] is the value of a's row first_row + r against b's row first_lane + l. */
typedef struct {
    const Routines *routines;
    const void *rows[TILE_ROWS];
    int32_t first_row, first_lane;
    int row_count, lane_count;
    int padded_lanes; /* readable in each row */
    bool summed; /* only for a job's product: rows[c] already holds column c's sums over the tile */
} Tile;

/* Panels run in parallel. A panel's tiles come in the order of a's rows, on one thread, unless the
 * job allows any order. */
typedef void (*Reduction)(const Tile *tile, const void *context);

typedef struct {
    Side a, b;
    /* Values that need no computing. Where known[i] is not NULL, it holds a's i-th row against the
     * rows of b's operand from `known_from` on. May be NULL. */
    const void *const *known;
    int32_t known_from;
    Reduction reduce;
    const void *context;
    const Product *product; /* if the reduction only adds to its sums; or NULL */
    bool any_order;
    int32_t first_row, first_lane; /* its place in a larger job, which its reduction sees */
} TileJob;

/* Whether the job has too few panels for the threads, and enough rows to share out instead. */
bool tiles_lack_panels(const Worker *worker, const TileJob *job);

bool tiles_run(Worker *worker, const TileJob *job);

/* For a job too small to share or to poll, of one panel that the runner holds, and with no known
 * values, functions or rare columns. */
void tiles_run_packed(Runner *runner, const TileJob *job);
