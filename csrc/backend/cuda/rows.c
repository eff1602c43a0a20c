#include "backend/cuda/rows.h"

#include <stdlib.h>

#include "backend/cuda/device/tasks.h"
#include "backend/cuda/requests.h"

enum { PART_ARRAYS = 4 };

/* ---- Pairs of bfloat16 ---- */

typedef union {
    float value;
    uint32_t bits;
} Single;

static Single to_bfloat16(float value) {
    return (Single){.bits = ((Single){value}.bits + 0x8000) & 0xffff0000};
}

static double get_pair(const void *array, int64_t at) {
    const uint32_t pair = ((const uint32_t *)array)[at];
    return (double)(Single){.bits = pair << 16}.value + (Single){.bits = pair & 0xffff0000}.value;
}

static void put_pairs(void *array, const int64_t *places, double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const float whole = (float)values[i];
        const Single high = to_bfloat16(whole), low = to_bfloat16(whole - high.value);
        ((uint32_t *)array)[places ? places[i] : i] = high.bits >> 16 | low.bits;
        values[i] = (double)high.value + low.value;
    }
}

/* The unit is the second half's rounding, and float32's before it. That half may be flushed to 0
 * wherever it is subnormal, so the smallest normal pair is larger by as much as the unit is small.
 */
const NumberType BFLOAT16_PAIR = {sizeof(uint32_t), 0x1p-17 + 0x1p-23, 0x1p-108, 1e15, 1e-18,
                                  put_pairs,        get_pair};

/* ---- Sorting ---- */

typedef struct {
    int32_t column;
    char value[sizeof(double)];
} Entry;

typedef struct {
    const PackedRows *packed;
    size_t size; /* of a value */
} Packed;

static int by_column(const void *one, const void *other) {
    return ((const Entry *)one)->column - ((const Entry *)other)->column;
}

/* A dictionary numbers columns as it meets them, but the card walks two rows in order. */
static void sort_row(Worker *worker, void *context, int64_t row) {
    const Packed *job = context;
    const int64_t first = job->packed->starts[row], count = job->packed->starts[row + 1] - first;
    int32_t *columns = job->packed->columns + first;
    char *values = (char *)job->packed->values + (size_t)first * job->size;
    Entry *entries = team_scratch(worker, SCRATCH_ROW, (size_t)count * sizeof *entries);
    if (!entries)
        return;
    for (int64_t e = 0; e < count; e++) {
        entries[e].column = columns[e];
        memcpy(entries[e].value, values + (size_t)e * job->size, job->size);
    }
    qsort(entries, (size_t)count, sizeof *entries, by_column);
    for (int64_t e = 0; e < count; e++) {
        columns[e] = entries[e].column;
        memcpy(values + (size_t)e * job->size, entries[e].value, job->size);
    }
}

/* ---- Uploading ---- */

/* In entries. */
static int64_t padded_width(const Packed *job) {
    return round_up(job->packed->width, PACKET_BYTES / (int64_t)job->size);
}

static void pad_rows(const void *context, int64_t first, int64_t count, void *out) {
    const Packed *job = context;
    const size_t bytes = (size_t)job->packed->width * job->size;
    const size_t padded = (size_t)padded_width(job) * job->size;
    const char *from = (const char *)job->packed->values + (size_t)first * bytes;
    for (char *to = out; count--; to += padded, from += bytes) {
        memset(to + padded - PACKET_BYTES, 0, PACKET_BYTES);
        memcpy(to, from, bytes);
    }
}

typedef struct {
    Rows rows, columns;
} Submatrix;

static void gather_precomputed(const void *context, int64_t first, int64_t count, void *out) {
    const Submatrix *job = context;
    const fsvm_matrix *matrix = job->rows.inputs;
    double *to = out;
    for (int64_t i = first; i < first + count; i++)
        for (int32_t j = 0; j < job->columns.count; j++)
            *to++ = matrix->values[job->rows.rows[i] * matrix->width + job->columns.rows[j]];
}

/* Both give 0 on failure, and do nothing after one. */
static Address add_buffer(Worker *worker, DeviceRows *held, size_t bytes) {
    if (team_stopped(worker))
        return 0;
    return (held->buffers[held->buffer_count++] = pool_allocate(worker, held->pool, ON_CARD, bytes))
        .address;
}

static Address add_copy(Worker *worker, DeviceRows *held, const void *from, int64_t count,
                        size_t size) {
    const Address to = add_buffer(worker, held, (size_t)count * size);
    return to && upload(worker, held->pool, to, from, (size_t)count * size) ? to : 0;
}

static void add_rows(Worker *worker, DeviceRows *held, int64_t count, size_t row_bytes, Fill fill,
                     const void *context, Part *part) {
    part->values = add_buffer(worker, held, (size_t)count * row_bytes);
    if (part->values && row_bytes)
        upload_by(worker, held->pool, part->values, count, row_bytes, fill, context);
}

static Part upload_part(Reader *reader, DeviceRows *held, int32_t index) {
    Worker *worker = reader->worker;
    const Operand *operand = held->packed;
    const PackedStep *step = &operand->parts[index];
    const PackedRows *packed = &step->packed;
    const Rows rows = operand->rows;
    Packed job = {packed, operand->precision->storage->bytes};
    Part part = {.a = step->step->a, .b = step->step->b};
    if (packed->offsets)
        part.offsets = add_copy(worker, held, packed->offsets, rows.count,
                                operand->precision->accumulation->bytes);
    if (step->method == BY_READING && rows.inputs->height) {
        part.stride = reader->gram->rows.count;
        add_rows(worker, held, rows.count, (size_t)part.stride * sizeof(double), gather_precomputed,
                 &(Submatrix){rows, reader->gram->rows}, &part);
    } else if (packed->starts) {
        const int64_t entries = packed->starts[rows.count];
        if (operand->program->steps[index].frame.dictionary.bits)
            matrix_visit(worker, &rows.inputs[step->step->input], rows.count, sort_row, &job);
        part.starts =
            add_copy(worker, held, packed->starts, (int64_t)rows.count + 1, sizeof(int64_t));
        part.columns = add_copy(worker, held, packed->columns, entries, sizeof(int32_t));
        part.values = add_copy(worker, held, packed->values, entries, job.size);
    } else if (has_rows(step)) {
        part.stride = padded_width(&job);
        add_rows(worker, held, rows.count, (size_t)part.stride * job.size, pad_rows, &job, &part);
    }
    return part;
}

DeviceRows *rows_create(Reader *reader, const Precision *precision, Rows rows,
                        const double *diagonals) {
    Worker *worker = reader->worker;
    const Program *program = &reader->gram->program;
    const size_t buffers = 1 + PART_ARRAYS * (size_t)program->count;
    DeviceRows *held = team_allocate(worker, 1, sizeof *held + buffers * sizeof(Buffer));
    if (!held)
        return NULL;
    *held = (DeviceRows){&device_of(reader->gram)->pool,
                         .packed = operand_create(worker, program, precision, rows, diagonals)};
    Part *parts = team_allocate(worker, program->count, sizeof *parts);
    for (int32_t i = 0; i < program->count && !team_stopped(worker); i++)
        parts[i] = upload_part(reader, held, i);
    held->parts = add_copy(worker, held, parts, program->count, sizeof *parts);
    memory_free(parts);
    if (!held->parts) {
        rows_destroy(held);
        return NULL;
    }
    if (!reader->traits->linear || precision != reader->traits->errors.float64 ||
        rows.inputs != reader->gram->rows.inputs) {
        memory_free(held->packed);
        held->packed = NULL;
    }
    return held;
}

void rows_destroy(DeviceRows *held) {
    if (!held)
        return;
    for (int k = 0; k < held->buffer_count; k++)
        pool_return(held->pool, held->buffers[k]);
    memory_free(held->packed);
    memory_free(held);
}

/* The last two precisions pack rows alike, and a precomputed matrix is the same in all. As on the
 * CPU, the workers of one call take turns, and separate calls race. */
const DeviceRows *own_rows(Reader *reader, const Precision *precision) {
    const fsvm_gram *gram = reader->gram;
    const int number = gram->traits.precomputed
                           ? DIFFERENCES
                           : (int)min_int(precision_number(gram, precision), DIFFERENCES);
    _Atomic(DeviceRows *) *held = &state_of(gram)->rows[number];
    if (!*held && team_enter(reader->worker)) {
        DeviceRows *none = NULL, *made = NULL;
        if (!*held)
            made = rows_create(reader, &gram->backend->precisions[number], gram->rows,
                               gram->diagonals);
        if (made && !atomic_compare_exchange_strong(held, &none, made))
            rows_destroy(made);
        team_leave(reader->worker);
    }
    return *held;
}
