#include "model/distances.h"

static int64_t block_count(int64_t rows) { return divide_up(rows, DISTANCE_ROWS); }

bool distances_open(Worker *worker, fsvm_gram *gram, size_t budget, Distances *distances) {
    const Reader reader = reader_open(worker, gram, (RowList){0});
    const ErrorModel *errors = &reader.traits->errors;
    const int64_t count = reader.traits->count;
    *distances = (Distances){
        .reader = reader,
        /* A root magnifies the rounding of a distance from products. A matrix is read by rows. */
        .precision = reader.traits->precomputed ? errors->float64 : errors->highest,
        .numbers = team_numbers(worker, count),
        .passing = team_temporary(worker, DISTANCE_ROWS * count, sizeof(double)),
        .between = team_temporary(worker, DISTANCE_ROWS * count, sizeof(double)),
        .held = team_temporary(worker, block_count(count), sizeof(double *)),
        .bytes_left = budget,
    };
    for (int64_t block = 0; distances->held && block < block_count(count); block++)
        distances->held[block] = NULL;
    return !team_stopped(worker);
}

static bool compute(Distances *distances, RowList a, RowList b, double *out) {
    const Block block = {distances->precision,   a, b, .out = out, .stride = b.count,
                         .form = BLOCK_DISTANCES};
    return distances->reader.backend->block(&distances->reader, &block);
}

const double *distances_block(Distances *distances, int64_t block) {
    if (distances->held[block])
        return distances->held[block];
    const RowList all = {distances->numbers, distances->reader.traits->count};
    const int64_t first = block * DISTANCE_ROWS;
    const RowList some = {all.rows + first, (int32_t)min_int(DISTANCE_ROWS, all.count - first)};
    const size_t bytes = (size_t)some.count * (size_t)all.count * sizeof(double);
    if (bytes <= distances->bytes_left) {
        distances->held[block] = memory_attach(distances->held, memory_allocate(bytes, 1));
        distances->bytes_left = distances->held[block] ? distances->bytes_left - bytes : 0;
    }
    double *out = distances->held[block] ? distances->held[block] : distances->passing;
    if (!compute(distances, some, all, out))
        return NULL;
    for (int64_t i = 0; i < some.count; i++)
        out[i * all.count + first + i] = 0;
    return out;
}

bool distances_between(Distances *distances, RowList a, RowList b, DistanceTaker take,
                       void *context) {
    const int64_t count = distances->reader.traits->count;
    int32_t rows[DISTANCE_ROWS], places[DISTANCE_ROWS], missed = 0;
    for (int32_t i = 0; i < a.count && !team_stopped(distances->reader.worker); i++) {
        const double *block = distances->held[a.rows[i] / DISTANCE_ROWS];
        for (int32_t j = 0; block && j < b.count; j++)
            take(context, i, b.rows[j], block[a.rows[i] % DISTANCE_ROWS * count + b.rows[j]]);
        if (!block)
            rows[missed] = a.rows[i], places[missed++] = i;
        if (missed < DISTANCE_ROWS && i < a.count - 1)
            continue;
        if (!compute(distances, (RowList){rows, missed}, b, distances->between))
            return false;
        for (int64_t k = 0; k < missed; k++)
            for (int32_t j = 0; j < b.count; j++)
                take(context, places[k], b.rows[j],
                     b.rows[j] == rows[k] ? 0 : distances->between[k * b.count + j]);
        missed = 0;
    }
    return !team_stopped(distances->reader.worker);
}
