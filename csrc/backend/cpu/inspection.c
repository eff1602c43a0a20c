#include "backend/cpu/inspection.h"

#include <stdlib.h>

#include "backend/cpu/simd/simd.h"
#include "runtime/costs.h"

/* Beside the largest value: more than a matrix computed in float32 is off by. */
static const double ASYMMETRY = 1e-3, NEGATIVITY = 1e-5;
enum { SIDE = 384 }; /* of a square: its rows are streams, and a strip's mirror fits the L2 cache */

typedef struct {
    const fsvm_matrix *matrix;
    int32_t *rows; /* in the order of memory */
    int32_t count;
    double *roots; /* of the diagonal, and zeros to the end of the last strip */
    Inspection *squares;
} Inspector;

static bool is_whole(const Inspector *job, int64_t first, int64_t count) {
    return first + count <= job->count &&
           job->rows[first + count - 1] - job->rows[first] == count - 1;
}

static const double *corner(const Inspector *job, int64_t row, int64_t column) {
    return job->matrix->values + job->rows[row] * job->matrix->width + job->rows[column];
}

/* Padded with zeros. */
static const double *copy_of(const Inspector *job, int64_t row, int height, int64_t column,
                             int width, double *copy) {
    memset(copy, 0, (size_t)(height * width) * sizeof *copy);
    for (int64_t i = 0; i < min_int(height, job->count - row); i++)
        for (int64_t j = 0; j < min_int(width, job->count - column); j++)
            copy[i * width + j] = *corner(job, row + i, column + j);
    return copy;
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
        strip.values = copy_of(job, row, INSPECTED_ROWS, column, columns, copies[0]);
        strip.mirror = copy_of(job, column, columns, row, INSPECTED_ROWS, copies[1]);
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
    Inspector job = {matrix, team_temporary(worker, count, sizeof(int32_t)), count,
                     team_temporary(worker, across * SIDE, sizeof(double)),
                     team_temporary(worker, squares, sizeof(Inspection))};
    if (!team_stopped(worker)) {
        qsort(memcpy(job.rows, rows, (size_t)count * sizeof *rows), (size_t)count, sizeof *rows,
              by_value);
        for (int32_t i = 0; i < across * SIDE; i++)
            job.roots[i] = i < count ? sqrt(diagonal_bound(matrix, job.rows[i])) : 0;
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
