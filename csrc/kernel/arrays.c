/* The first and last passes over a caller's array: checking, converting and selecting its rows. */
#include <stdatomic.h>

#include "runtime/costs.h"
#include "runtime/team.h"

enum { PIECE_ENTRIES = 1 << 15 };

typedef struct {
    const fsvm_array *array;
    const int32_t *rows;
    int64_t count, per_piece;
    double *out;
    atomic_bool finite;
} Copy;

/* Adding 1 to an exponent carries into the sign just if it is that of NaN or infinity. */
static inline uint64_t carry_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & INT64_MAX) + ((uint64_t)1 << (DBL_MANT_DIG - 1));
}

/* It is compiled for each constant `stride`, so that a contiguous row takes vectors. */
static inline uint64_t copy_row(const void *row, int64_t stride, int64_t width, bool is_float32,
                                double *out) {
    uint64_t carries = 0;
    for (int64_t column = 0; column < width; column++) {
        const double value = is_float32 ? ((const float *)row)[column * stride]
                                        : ((const double *)row)[column * stride];
        carries |= carry_of(value);
        if (out)
            out[column] = value;
    }
    return carries;
}

static void copy_piece(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    Copy *job = context;
    const fsvm_array array = *job->array;
    const int64_t first = piece * job->per_piece, size = array.is_float32 ? 4 : 8;
    int64_t count = min_int(job->per_piece, job->count - first), width = array.width;
    if (!job->rows && array.column_stride == 1 && array.row_stride == width)
        width *= count, count = 1;
    uint64_t carries = 0;
    for (int64_t i = first; i < first + count; i++) {
        const char *row = array.values;
        row += (job->rows ? job->rows[i] : i) * array.row_stride * size;
        double *out = job->out ? job->out + i * array.width : NULL;
        carries |= array.column_stride != 1
                       ? copy_row(row, array.column_stride, width, array.is_float32, out)
                   : array.is_float32 ? copy_row(row, 1, width, true, out)
                                      : copy_row(row, 1, width, false, out);
    }
    if (carries >> 63)
        job->finite = false;
}

static void copy_all(Worker *worker, void *context) {
    Copy *job = context;
    job->per_piece = divide_up(PIECE_ENTRIES, max_int(job->array->width, 1));
    team_run(worker, divide_up(job->count, job->per_piece),
             (job->out ? COPIED_ENTRY_CYCLES : CHECKED_ENTRY_CYCLES) * (double)job->count *
                 (double)job->array->width,
             copy_piece, job);
}

fsvm_error fsvm_copy_rows(const fsvm_call *call, const fsvm_array *array, const int32_t *rows,
                          int64_t count, double *out, bool *finite) {
    Copy job = {array, rows, count, .out = out, .finite = true};
    const fsvm_error error = team_call(call, copy_all, &job);
    *finite = job.finite;
    return error;
}
