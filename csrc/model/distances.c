#include "model/distances.h"

#include <string.h>

#include "runtime/base.h"

static int64_t block_count(const fsvm_gram *gram) { return divide_up(gram->count, DISTANCE_ROWS); }

bool distances_open(Worker *worker, fsvm_gram *gram, size_t budget, Distances *distances) {
    /* A root would magnify the rounding of a distance from products. A matrix is read by rows. */
    const bool read = program_is(&gram->program, FSVM_PRECOMPUTED);
    *distances = (Distances){
        .reader = {.worker = worker, .gram = gram},
        .level = read ? LEVEL_DOUBLE : gram->rounding.highest,
        .numbers = matrix_numbers(worker, gram->count),
        .passing = team_allocate(worker, (int64_t)DISTANCE_ROWS * gram->count, sizeof(double)),
        .held = team_allocate(worker, block_count(gram), sizeof(double *)),
        .bytes_left = budget,
    };
    for (int64_t block = 0; distances->held && block < block_count(gram); block++)
        distances->held[block] = NULL;
    return !team_stopped(worker) && gram_operand(worker, gram, distances->level);
}

void distances_close(Distances *distances) {
    for (int64_t block = 0; distances->held && block < block_count(distances->reader.gram); block++)
        memory_free(distances->held[block]);
    memory_free(distances->held);
    memory_free(distances->passing);
    memory_free(distances->numbers);
}

/* Distances go to `out` if b is all the rows, and else to `take`, with the places in `places`. */
typedef struct {
    const double *diagonal;
    RowList a, b;
    double *out;
    DistanceTaker take;
    void *context;
    const int32_t *places;
} Delivery;

static void reduce_to_distances(const Tile *tile, const void *context) {
    const Delivery *job = context;
    const int32_t *lanes = job->b.rows + tile->first_lane;
    double diagonals[PANEL_LANES] = {0}, found[PANEL_LANES];
    for (int lane = 0; lane < tile->lane_count; lane++)
        diagonals[lane] = job->diagonal[lanes[lane]];
    for (int64_t r = 0, i = tile->first_row; r < tile->row_count; r++, i++) {
        const int32_t row = job->a.rows[i];
        tile->routines->separate(tile->rows[r], job->diagonal[row], diagonals, tile->padded_lanes,
                                 found);
        if (job->out)
            memcpy(job->out + i * job->b.count + tile->first_lane, found,
                   (size_t)tile->lane_count * sizeof *found);
        for (int lane = 0; !job->out && lane < tile->lane_count; lane++)
            job->take(job->context, job->places[i], lanes[lane],
                      lanes[lane] == row ? 0 : found[lane]);
    }
}

static bool deliver(Distances *distances, Delivery job) {
    job.diagonal = fsvm_gram_diagonal(distances->reader.gram);
    return gram_reduce(&distances->reader, distances->level, job.a, job.b, reduce_to_distances,
                       &job, REUSE_NOTHING);
}

const double *distances_block(Distances *distances, int64_t block) {
    if (distances->held[block])
        return distances->held[block];
    const RowList all = {distances->numbers, distances->reader.gram->count};
    const int64_t first = block * DISTANCE_ROWS;
    const RowList some = {all.rows + first, (int32_t)min_int(DISTANCE_ROWS, all.count - first)};
    const size_t bytes = (size_t)some.count * (size_t)all.count * sizeof(double);
    if (bytes <= distances->bytes_left) {
        distances->held[block] = memory_allocate(bytes, 1);
        distances->bytes_left = distances->held[block] ? distances->bytes_left - bytes : 0;
    }
    double *out = distances->held[block] ? distances->held[block] : distances->passing;
    if (!deliver(distances, (Delivery){.a = some, .b = all, .out = out}))
        return NULL;
    for (int64_t i = 0; i < some.count; i++)
        out[i * all.count + first + i] = 0;
    return out;
}

bool distances_between(Distances *distances, RowList a, RowList b, DistanceTaker take,
                       void *context) {
    Worker *worker = distances->reader.worker;
    const int64_t count = distances->reader.gram->count;
    int32_t *missing = team_allocate(worker, 2 * (int64_t)a.count, sizeof *missing), missed = 0;
    for (int32_t i = 0; i < a.count && !team_stopped(worker); i++) {
        const double *block = distances->held[a.rows[i] / DISTANCE_ROWS];
        for (int32_t j = 0; block && j < b.count; j++)
            take(context, i, b.rows[j], block[a.rows[i] % DISTANCE_ROWS * count + b.rows[j]]);
        if (!block)
            missing[missed] = a.rows[i], missing[a.count + missed++] = i;
    }
    const bool done =
        !team_stopped(worker) && deliver(distances, (Delivery){.a = {missing, missed},
                                                               .b = b,
                                                               .take = take,
                                                               .context = context,
                                                               .places = missing + a.count});
    memory_free(missing);
    return done;
}
