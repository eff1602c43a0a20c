#include "backend/cpu/stretches.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reductions.h"

enum {
    SHORTEST = 4 * PANEL_LANES, /* row that is worth it, and stretch */
    SPARSEST = 8,               /* places for each lane */
};

typedef struct {
    const TileJob *job;
    int32_t size, lanes;    /* of a row, and of a stretch, which is never longer */
    const int32_t *lane_at; /* each place of a row, or -1 */
} Stretches;

bool is_dense_enough(int32_t lanes, int32_t size) {
    return size >= SHORTEST && lanes >= size / SPARSEST;
}

bool suits_stretches(const TileJob *job, int32_t size) {
    bool suits =
        job->product && job->product->summation == SUM_PLAIN && is_dense_enough(job->b.count, size);
    for (int32_t i = 0; suits && i < job->a.count; i++)
        suits = job->known[i];
    return suits;
}

/* The first column brings a tile's rows from memory, and the others find them in the L2 cache. */
static void sum_columns(const Routines *routines, const TileJob *job, const Product *sums,
                        int64_t start, int length) {
    const int32_t at_once = sums->columns > 1 ? TILE_ROWS : job->a.count;
    const Product others = columns_of(sums, sums->columns > 1, sums->columns - 1);
    Tile tile = {routines, .lane_count = length, .padded_lanes = length};
    for (; tile.first_row < job->a.count; tile.first_row += at_once) {
        const void *const *rows = job->known + tile.first_row;
        tile.row_count = (int)min_int(at_once, job->a.count - tile.first_row);
        routines->accumulate_stretch(rows, sums->coefficients + tile.first_row, tile.row_count,
                                     start, length, sums->out);
        for (int r = 0; others.columns && r < tile.row_count; r++)
            tile.rows[r] = (const char *)rows[r] + (size_t)start * routines->real_size;
        reduce_to_sums(&tile, &others);
    }
}

/* Sums every place, wanted or not. The last stretch starts early, so that it ends with the row. */
static void sum_stretch(Worker *worker, void *context, int64_t index) {
    const Stretches *stretches = context;
    const TileJob *job = stretches->job;
    const Product *product = job->product;
    const int32_t *lane_at = stretches->lane_at;
    const int64_t own = index * stretches->lanes;
    const int64_t end = min_int(own + stretches->lanes, stretches->size);
    const int64_t length = round_up(end - own, PANEL_LANES), start = end - length;
    Product sums = *product;
    sums.coefficients += job->first_row, sums.out_stride = length;
    sums.out = team_scratch(worker, SCRATCH_GATHERED,
                            (size_t)(product->columns * length) * sizeof *sums.out);
    if (!sums.out)
        return;
    for (int c = 0; c < product->columns; c++) {
        const double *from = array_of(product, c) + job->first_lane;
        double *to = array_of(&sums, c);
        for (int64_t at = start; at < end; at++)
            to[at - start] = at >= own && lane_at[at] >= 0 ? from[lane_at[at]] : 0;
    }
    sum_columns(routines_for(worker, product->precision), job, &sums, start, (int)length);
    for (int c = 0; c < product->columns; c++) {
        const double *from = array_of(&sums, c);
        double *to = array_of(product, c) + job->first_lane;
        for (int64_t at = own; at < end; at++)
            if (lane_at[at] >= 0)
                to[lane_at[at]] = from[at - start];
    }
}

bool sum_by_stretches(Worker *worker, const TileJob *job, int32_t size) {
    int32_t *lane_at = team_allocate(worker, size, sizeof *lane_at);
    bool distinct = lane_at && memset(lane_at, -1, (size_t)size * sizeof *lane_at);
    for (int32_t lane = 0; distinct && lane < job->b.count; lane++) {
        int32_t *slot = &lane_at[job->b.rows[lane] - job->known_from];
        distinct = *slot < 0, *slot = lane;
    }
    const int columns = job->product->columns;
    const int64_t each = size / (1 + team_spare_threads(worker)) / PANEL_LANES * PANEL_LANES;
    const int64_t longest = columns > SUMMED_COLUMNS ? STRETCH_LANES / 2 : STRETCH_LANES;
    const int32_t lanes = (int32_t)max_int(min_int(each, longest), SHORTEST);
    if (distinct)
        team_run(worker, divide_up(size, lanes), KNOWN_CYCLES * job->a.count * size, sum_stretch,
                 &(Stretches){job, size, lanes, lane_at});
    memory_free(lane_at);
    return distinct;
}
