/* A linear model's weights: sums of rows that all but cancel, and so need compensation. */
#include "backend/cpu/simd/simd.h"
#include "kernel/matrix.h"

typedef struct {
    const fsvm_matrix *coefficients, *rows, *pattern;
    double *values;
} Combination;

enum { ROWS_PER_POLL = 256 };

static void add_row(const Routines *routines, const fsvm_matrix *rows, int64_t row,
                    double coefficient, double *sums, double *carries) {
    if (!rows->starts) {
        routines->add_multiple(coefficient, rows->values + row * rows->width, NULL, rows->width,
                               sums, carries);
        return;
    }
    const int64_t first = matrix_start(rows, row), last = matrix_start(rows, row + 1);
    if (!rows->wide_indices)
        routines->add_multiple(coefficient, rows->values + first,
                               (const int32_t *)rows->columns + first, last - first, sums, carries);
    for (int64_t e = first; rows->wide_indices && e < last; e++) {
        const int64_t column = matrix_column(rows, e);
        routines->add_multiple(coefficient, rows->values + e, NULL, 1, sums + column,
                               carries + column);
    }
}

/* Leaves the scratch buffer zero. */
static void combine_row(Worker *worker, void *context, int64_t index) {
    const Combination *job = context;
    const fsvm_matrix *coefficients = job->coefficients, *pattern = job->pattern;
    const int64_t width = job->rows->width, last_term = matrix_start(coefficients, index + 1);
    double *sums = team_scratch(worker, SCRATCH_WEIGHTS, 2 * (size_t)width * sizeof *sums);
    if (!sums)
        return;
    double *carries = sums + width;
    for (int64_t e = matrix_start(coefficients, index);
         e < last_term && (e % ROWS_PER_POLL || !team_stopped(worker)); e++)
        add_row(float64_routines(worker), job->rows, matrix_column(coefficients, e),
                coefficients->values[e], sums, carries);
    const int64_t first = pattern->starts ? matrix_start(pattern, index) : index * width;
    const int64_t last = pattern->starts ? matrix_start(pattern, index + 1) : first + width;
    for (int64_t e = first; e < last; e++) {
        const int64_t column = pattern->starts ? matrix_column(pattern, e) : e - first;
        job->values[e] = sums[column] + carries[column];
        sums[column] = carries[column] = 0;
    }
}

static void combine(Worker *worker, void *context) {
    const Combination *job = context;
    matrix_visit(worker, job->coefficients, job->coefficients->height, combine_row, context);
}

fsvm_error fsvm_combine(const fsvm_call *call, const fsvm_matrix *coefficients,
                        const fsvm_matrix *rows, const fsvm_matrix *pattern, double *values) {
    return team_call(call, combine, &(Combination){coefficients, rows, pattern, values});
}
