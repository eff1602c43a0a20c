/* The error model of a Gram matrix that the caller computed, from a look at all of its values. */
#include <stdlib.h>

#include "kernel/assess.h"
#include "runtime/costs.h"

/* Beside the largest value: more than a matrix computed in float32 is off by. */
static const double ASYMMETRY = 1e-3, NEGATIVITY = 1e-5;
enum { BLOCK_ROW = 32 };

typedef struct {
    double largest, asymmetry, negativity;
} Inspection;

typedef struct {
    const fsvm_matrix *matrix;
    int32_t *rows; /* in the order of memory */
    int32_t count;
    double *roots; /* of the diagonal */
    Inspection *blocks;
} Inspector;

/* Compares a block row of the upper triangle with its mirror, in squares that fit the L1 cache. */
static void inspect_block(Worker *worker, void *context, int64_t block) {
    (void)worker;
    const Inspector *job = context;
    const double *values = job->matrix->values;
    const int64_t width = job->matrix->width, first = block * BLOCK_ROW;
    Inspection found = {0};
    for (int64_t square = first; square < job->count; square += BLOCK_ROW)
        for (int64_t i = first; i < min_int(first + BLOCK_ROW, job->count); i++)
            for (int64_t j = square; j < min_int(square + BLOCK_ROW, job->count); j++) {
                double value = values[job->rows[i] * width + job->rows[j]];
                double mirror = values[job->rows[j] * width + job->rows[i]];
                found.largest = max_real(found.largest, fabs(value));
                found.asymmetry = max_real(found.asymmetry, fabs(value - mirror));
                found.negativity =
                    max_real(found.negativity, fabs(value) - job->roots[i] * job->roots[j]);
            }
    job->blocks[block] = found;
}

/* A Mercer kernel's values are within the root of the product of two of these. */
static double diagonal_bound(const fsvm_matrix *matrix, int64_t row) {
    return (1 + NEGATIVITY) * max_real(matrix->values[row * (matrix->width + 1)], 0);
}

static int by_value(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

bool inspect_precomputed(Worker *worker, Rows listed, double *sizes) {
    const fsvm_matrix *matrix = listed.inputs;
    const int32_t *rows = listed.rows, count = listed.count;
    const int64_t blocks = divide_up(count, BLOCK_ROW);
    Inspector job = {matrix, team_temporary(worker, count, sizeof(int32_t)), count,
                     team_temporary(worker, count, sizeof(double)),
                     team_temporary(worker, blocks, sizeof(Inspection))};
    if (!team_stopped(worker)) {
        qsort(memcpy(job.rows, rows, (size_t)count * sizeof *rows), (size_t)count, sizeof *rows,
              by_value);
        for (int32_t i = 0; i < count; i++)
            job.roots[i] = sqrt(diagonal_bound(matrix, job.rows[i]));
    }
    if (!team_run(worker, blocks, INSPECTED_PAIR_CYCLES * 0.5 * count * count, inspect_block, &job))
        return false;
    Inspection all = {0};
    for (int64_t block = 0; block < blocks; block++) {
        all.largest = max_real(all.largest, job.blocks[block].largest);
        all.asymmetry = max_real(all.asymmetry, job.blocks[block].asymmetry);
        all.negativity = max_real(all.negativity, job.blocks[block].negativity);
    }
    if (all.asymmetry > ASYMMETRY * all.largest)
        team_fail(worker, FSVM_NOT_SYMMETRIC);
    for (int32_t i = 0; i < count; i++)
        sizes[i] = sqrt(diagonal_bound(matrix, rows[i]) + all.negativity + all.asymmetry);
    return all.negativity > NEGATIVITY * all.largest;
}
