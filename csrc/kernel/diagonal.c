#include "kernel/diagonal.h"

#include <string.h>

#include "kernel/operand.h"
#include "runtime/base.h"

typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_matrix *matrix;
    const int32_t *rows;
    double *out;
} Diagonal;

static void find_base(Worker *worker, void *context, int64_t index) {
    const Diagonal *job = context;
    const int64_t row = job->rows ? job->rows[index] : index;
    double base = 0; /* as a distance, it stays so */
    if (job->kernel->kind == FSVM_PRECOMPUTED) {
        base = job->matrix->values[row * (job->matrix->width + 1)];
    } else if (job->kernel->kind != FSVM_RBF) {
        Entries entries = matrix_read(worker, job->matrix, row, NULL);
        for (int64_t e = 0; e < entries.count; e++)
            base += entries.values[e] * entries.values[e];
    }
    job->out[index] = base;
}

bool kernel_diagonal(Worker *worker, const fsvm_kernel *kernel, const fsvm_matrix *matrix,
                     const int32_t *rows, int64_t count, double *out) {
    if (!matrix_visit(worker, matrix, count, find_base, &(Diagonal){kernel, matrix, rows, out}))
        return false;
    for (int64_t first = 0; first < count; first += PANEL_LANES) {
        double tile[PANEL_LANES] = {0};
        const size_t bytes = (size_t)min_int(PANEL_LANES, count - first) * sizeof *out;
        memcpy(tile, out + first, bytes);
        level_routines(worker, LEVEL_DOUBLE)->transform(kernel, tile, PANEL_LANES);
        memcpy(out + first, tile, bytes);
    }
    return true;
}

static void find_all(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    const Diagonal *job = context;
    kernel_diagonal(worker, job->kernel, job->matrix, NULL, job->matrix->height, job->out);
}

fsvm_error fsvm_diagonal(const fsvm_call *call, const fsvm_kernel *kernel,
                         const fsvm_matrix *matrix, double *diagonal) {
    return team_call(call, find_all, &(Diagonal){kernel, matrix, NULL, diagonal});
}
