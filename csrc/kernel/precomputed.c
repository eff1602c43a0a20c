/* The error model of a Gram matrix that the caller computed, from a look at all of its values. */
#include <stdlib.h>

#include "kernel/assess.h"
#include "runtime/costs.h"

/* Beside the largest value: more than a matrix computed in float32 is off by. */
static const double ASYMMETRY = 1e-3, NEGATIVITY = 1e-5;
enum { SIDE = 32, ROWS_AT_ONCE = 4 };

typedef struct {
    double asymmetry, negativity;
    double total; /* of the asymmetries, which is finite only if every value is */
} Inspection;

typedef struct {
    const fsvm_matrix *matrix;
    int32_t *rows; /* in the order of memory */
    int32_t count;
    double *roots; /* of the diagonal, and zeros to the end of the last square */
    Inspection *blocks;
} Inspector;

static void join(Inspection *all, Inspection some) {
    all->asymmetry = max_real(all->asymmetry, some.asymmetry);
    all->negativity = max_real(all->negativity, some.negativity);
    all->total += some.total;
}

typedef struct {
    const double *values;
    int64_t stride;
} Square;

static bool is_whole(const Inspector *job, int64_t first) {
    return first + SIDE <= job->count && job->rows[first + SIDE - 1] - job->rows[first] == SIDE - 1;
}

static const double *corner(const Inspector *job, int64_t row, int64_t column) {
    return job->matrix->values + job->rows[row] * job->matrix->width + job->rows[column];
}

/* In place if it can be, or else a copy that is padded with zeros. */
static Square square_at(const Inspector *job, int64_t row, int64_t column,
                        double copy[SIDE][SIDE]) {
    if (is_whole(job, row) && is_whole(job, column))
        return (Square){corner(job, row, column), job->matrix->width};
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            copy[i][j] =
                max_int(row + i, column + j) < job->count ? *corner(job, row + i, column + j) : 0;
    return (Square){*copy, SIDE};
}

/* Compares a block row of the upper triangle with its mirror, a square at a time. A square's rows
 * are too short for the processor to see a stream, so the next two are fetched meanwhile. Each
 * column has its own findings, so that the loop is one of vectors. */
static void inspect_block(Worker *worker, void *context, int64_t block) {
    (void)worker;
    const Inspector *job = context;
    const int64_t row = block * SIDE;
    double copies[2][SIDE][SIDE], asymmetry[SIDE] = {0}, negativity[SIDE] = {0}, total[SIDE] = {0};
    for (int64_t column = row; column < job->count; column += SIDE) {
        const Square own = square_at(job, row, column, copies[0]);
        const Square mirror = square_at(job, column, row, copies[1]);
        const bool fetches = column + 2 * SIDE <= job->count;
        for (int first = 0; first < SIDE; first += ROWS_AT_ONCE) {
            for (int i = first; fetches && i < first + ROWS_AT_ONCE; i++)
                for (int j = 0; j < SIDE; j += CACHE_LINE / sizeof(double)) {
                    __builtin_prefetch(corner(job, row + i, column + SIDE) + j, 0, 2);
                    __builtin_prefetch(corner(job, column + SIDE + i, row) + j, 0, 2);
                }
            for (int j = 0; j < SIDE; j++) {
                Inspection found = {asymmetry[j], negativity[j], total[j]};
                for (int k = 0; k < ROWS_AT_ONCE; k++) {
                    const int64_t i = first + k;
                    const double value = own.values[i * own.stride + j];
                    const double apart = fabs(value - mirror.values[j * mirror.stride + i]);
                    const double bound = job->roots[row + i] * job->roots[column + j];
                    join(&found, (Inspection){apart, fabs(value) - bound, apart});
                }
                asymmetry[j] = found.asymmetry, negativity[j] = found.negativity,
                total[j] = found.total;
            }
        }
    }
    job->blocks[block] = (Inspection){0};
    for (int j = 0; j < SIDE; j++)
        join(&job->blocks[block], (Inspection){asymmetry[j], negativity[j], total[j]});
}

/* A Mercer kernel's values are within the root of the product of two of these. */
static double diagonal_bound(const fsvm_matrix *matrix, int64_t row) {
    return (1 + NEGATIVITY) * max_real(matrix->values[row * (matrix->width + 1)], 0);
}

static int by_value(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

bool inspect_precomputed(Worker *worker, Rows listed, double *sizes, double *asymmetry) {
    const fsvm_matrix *matrix = listed.inputs;
    const int32_t *rows = listed.rows, count = listed.count;
    const int64_t blocks = divide_up(count, SIDE);
    Inspector job = {matrix, team_temporary(worker, count, sizeof(int32_t)), count,
                     team_temporary(worker, blocks * SIDE, sizeof(double)),
                     team_temporary(worker, blocks, sizeof(Inspection))};
    if (!team_stopped(worker)) {
        qsort(memcpy(job.rows, rows, (size_t)count * sizeof *rows), (size_t)count, sizeof *rows,
              by_value);
        for (int32_t i = 0; i < blocks * SIDE; i++)
            job.roots[i] = i < count ? sqrt(diagonal_bound(matrix, job.rows[i])) : 0;
    }
    if (!team_run(worker, blocks, INSPECTED_PAIR_CYCLES * 0.5 * count * count, inspect_block, &job))
        return false;
    Inspection all = {0};
    for (int64_t block = 0; block < blocks; block++)
        join(&all, job.blocks[block]);
    *asymmetry = all.asymmetry;
    double largest = all.negativity; /* a bound on the values, within a factor of two */
    for (int32_t i = 0; i < count; i++)
        largest = max_real(largest, job.roots[i] * job.roots[i] + all.negativity);
    if (all.asymmetry > ASYMMETRY * largest || !isfinite(all.total))
        team_fail(worker, FSVM_NOT_SYMMETRIC);
    for (int32_t i = 0; i < count; i++)
        sizes[i] = sqrt(diagonal_bound(matrix, rows[i]) + all.negativity + all.asymmetry);
    return all.negativity > NEGATIVITY * largest;
}
