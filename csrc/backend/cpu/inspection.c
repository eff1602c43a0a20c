#include "backend/cpu/inspection.h"

#include <stdlib.h>

#include "backend/cpu/simd/simd.h"
#include "runtime/costs.h"

/* Beside the largest value: more than a matrix computed in float32 is off by. */
static const double ASYMMETRY = 1e-3, NEGATIVITY = 1e-5;
enum { SIDE = 384 }; /* of a square: its rows are streams, and a strip's mirror fits the L2 cache */

typedef struct {
    const fsvm_matrix *matrix;
    int32_t *rows; /* in the order of memory, and the last again to the end of two more strips */
    int32_t count;
    double *roots; /* of their diagonal */
    Inspection *squares;
} Inspector;

static bool is_whole(const Inspector *job, int64_t first, int64_t count) {
    return first + count <= job->count &&
           job->rows[first + count - 1] - job->rows[first] == count - 1;
}

static const double *corner(const Inspector *job, int64_t row, int64_t column) {
    return job->matrix->values + job->rows[row] * job->matrix->width + job->rows[column];
}

/* A strip and its mirror image. The next strip is fetched meanwhile. */
static void copy_strip(const Inspector *job, int64_t row, int64_t column, int columns,
                       double *values, double *mirror) {
    const int64_t width = job->matrix->width;
    const double *matrix = job->matrix->values;
    int64_t own[INSPECTED_ROWS], next[INSPECTED_ROWS];
    for (int i = 0; i < INSPECTED_ROWS; i++)
        own[i] = job->rows[row + i], next[i] = job->rows[row + INSPECTED_ROWS + i];
    for (int j = 0; j < columns; j++) {
        const int64_t other = job->rows[column + j];
        __builtin_prefetch(matrix + next[j % INSPECTED_ROWS] * width + other, 0, 2);
        __builtin_prefetch(matrix + other * width + next[INSPECTED_ROWS / 2], 0, 2);
        __builtin_prefetch(matrix + other * width + next[INSPECTED_ROWS - 1], 0, 2);
        for (int i = 0; i < INSPECTED_ROWS; i++) {
            values[i * columns + j] = matrix[own[i] * width + other];
            mirror[j * INSPECTED_ROWS + i] = matrix[other * width + own[i]];
        }
    }
}

/* In place if it can be. */
static void inspect_strip(Worker *worker, const Inspector *job, int64_t row, int64_t column,
                          int columns, Inspection *found) {
    double copies[2][INSPECTED_ROWS * SIDE];
    MirroredStrip strip = {.columns = columns, job->roots + row, job->roots + column};
    if (is_whole(job, row, INSPECTED_ROWS) && is_whole(job, column, columns)) {
        strip.values = corner(job, row, column), strip.mirror = corner(job, column, row);
        strip.stride = strip.mirror_stride = job->matrix->width;
    } else {
        copy_strip(job, row, column, columns, copies[0], copies[1]);
        strip.values = copies[0], strip.mirror = copies[1];
        strip.stride = columns, strip.mirror_stride = INSPECTED_ROWS;
    }
    float64_routines(worker)->inspect(&strip, found);
}

/* Compares the part of a square that is in the upper triangle with its mirror image. The last few
 * columns go apart, so that only they need padding. */
static void inspect_square(Worker *worker, void *context, int64_t index) {
    const Inspector *job = context;
    const int64_t across = divide_up(job->count, SIDE);
    const int64_t top = index % across * SIDE, left = index / across * SIDE;
    const int64_t end = min_int(left + SIDE, job->count), whole = end - end % INSPECTED_ROWS;
    Inspection found = {0};
    for (int64_t row = top; row < min_int(top + SIDE, end); row += INSPECTED_ROWS) {
        const int64_t first = max_int(left, row);
        if (first < whole)
            inspect_strip(worker, job, row, first, (int)(whole - first), &found);
        if (whole < end)
            inspect_strip(worker, job, row, whole, INSPECTED_ROWS, &found);
    }
    job->squares[index] = found;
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
    const int64_t across = divide_up(count, SIDE), squares = across * across;
    const int64_t padded = count ? (int64_t)count + 2 * INSPECTED_ROWS : 0;
    Inspector job = {matrix, team_temporary(worker, padded, sizeof(int32_t)), count,
                     team_temporary(worker, padded, sizeof(double)),
                     team_temporary(worker, squares, sizeof(Inspection))};
    if (!team_stopped(worker)) {
        qsort(memcpy(job.rows, rows, (size_t)count * sizeof *rows), (size_t)count, sizeof *rows,
              by_value);
        for (int64_t i = 0; i < padded; i++) {
            job.rows[i] = job.rows[min_int(i, count - 1)];
            job.roots[i] = sqrt(diagonal_bound(matrix, job.rows[i]));
        }
    }
    if (!team_run(worker, squares, INSPECTED_PAIR_CYCLES * 0.5 * count * count, inspect_square,
                  &job))
        return false;
    Inspection all = {0};
    for (const Inspection *some = job.squares; some < job.squares + squares; some++)
        all = (Inspection){max_real(all.asymmetry, some->asymmetry),
                           max_real(all.negativity, some->negativity), all.total + some->total};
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
