#include "backend/cpu/stretches.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reductions.h"

enum {
    SHORTEST = 4 * PANEL_LANES, /* row that is worth it, and stretch */
    MOST_COLUMNS = 2,           /* of coefficients, each of which reads the rows again */
    SPARSEST = 8,               /* places for each lane */
};

typedef struct {
    const TileJob *job;
    int32_t size, lanes; /* of a row, and of a stretch, which is never longer */
} Stretches;

bool suits_stretches(const TileJob *job, int32_t size) {
    const Product *product = job->product;
    bool suits = product && product->summation == SUM_PLAIN && product->columns <= MOST_COLUMNS &&
                 size >= SHORTEST && job->b.count >= size / SPARSEST;
    for (int32_t i = 0; suits && i < job->a.count; i++)
        suits = job->known[i];
    for (int32_t j = 1; suits && j < job->b.count; j++)
        suits = job->b.rows[j - 1] < job->b.rows[j];
    return suits;
}

/* The first lane at this place in a row, or after it. */
static int32_t lane_from(const TileJob *job, int64_t place) {
    int32_t low = 0, high = job->b.count;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (job->b.rows[middle] - job->known_from < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Sums every place, wanted or not. The last stretch starts early, so that it ends with the row. */
static void sum_stretch(Worker *worker, void *context, int64_t index) {
    const Stretches *stretches = context;
    const TileJob *job = stretches->job;
    const Product *product = job->product;
    const Routines *routines = routines_for(worker, product->precision);
    const int64_t own = index * stretches->lanes;
    const int64_t end = min_int(own + stretches->lanes, stretches->size);
    const int64_t length = round_up(end - own, PANEL_LANES), start = end - length;
    const int32_t first = lane_from(job, own), last = lane_from(job, end);
    const int64_t origin = job->known_from + start;
    for (int c = 0; first < last && c < product->columns; c++) {
        double sums[STRETCH_LANES] = {0},
               *out = product->out + c * product->out_stride + job->first_lane;
        for (int32_t j = first; j < last; j++)
            sums[job->b.rows[j] - origin] = out[j];
        routines->accumulate_stretch(
            job->known, product->coefficients + c * product->coefficient_stride + job->first_row,
            job->a.count, start, (int)length, sums);
        for (int32_t j = first; j < last; j++)
            out[j] = sums[job->b.rows[j] - origin];
    }
}

bool sum_by_stretches(Worker *worker, const TileJob *job, int32_t size) {
    const int64_t each = size / (1 + team_spare_threads(worker)) / PANEL_LANES * PANEL_LANES;
    const int32_t lanes = (int32_t)max_int(min_int(each, STRETCH_LANES), SHORTEST);
    return team_run(worker, divide_up(size, lanes), KNOWN_CYCLES * job->a.count * size, sum_stretch,
                    &(Stretches){job, size, lanes});
}
