#include "kernel/operand.h"

#include <math.h>
#include <string.h>

#include "runtime/base.h"

/* A sparse panel's memory can grow as the square of its lanes. This many columns take 32 MB. */
enum { MOST_PANEL_COLUMNS = 1 << 16 };

typedef struct {
    Operand *operand;
    const Entries *centre;
    double scale;
} Packing;

/* Returns the value as it was stored. */
static double put(const Operand *operand, void *array, int64_t at, double value) {
    if (operand->level == LEVEL_SINGLE)
        return ((float *)array)[at] = (float)value;
    return ((double *)array)[at] = value;
}

/* A row in the frame's columns. Those that the frame lacks count only in `lost`, a squared norm. */
static Entries read_row(Worker *worker, const Packing *packing, int64_t index, double *lost) {
    const Operand *operand = packing->operand;
    const Dictionary *dictionary = &operand->frame->dictionary;
    Entries row = matrix_read(worker, operand->matrix, operand->rows[index], packing->centre);
    *lost = 0;
    for (int64_t e = 0; e < row.count; e++)
        row.values[e] *= packing->scale;
    if (dictionary->bits) {
        int64_t kept = 0;
        for (int64_t e = 0; e < row.count; e++) {
            row.columns[kept] = dictionary_find(dictionary, row.columns[e]);
            if (row.columns[kept] < 0)
                *lost += row.values[e] * row.values[e];
            else
                row.values[kept++] = row.values[e];
        }
        row.count = kept;
    }
    return row;
}

static void count_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    double lost;
    packing->operand->packed.starts[index + 1] = read_row(worker, packing, index, &lost).count;
}

static void pack_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const Operand *operand = packing->operand;
    const PackedRows *packed = &operand->packed;
    double lost, norm = 0;
    Entries row = read_row(worker, packing, index, &lost);
    if (packed->starts) {
        int64_t first = packed->starts[index], room = packed->starts[index + 1] - first;
        for (int64_t e = 0; e < room; e++) { /* the caller's threads may have changed the row */
            double value =
                put(operand, packed->values, first + e, e < row.count ? row.values[e] : 0);
            packed->columns[first + e] = e < row.count ? (int32_t)row.columns[e] : 0;
            norm += value * value;
        }
    } else {
        size_t bytes = (size_t)packed->width * level_real_size(operand->level);
        void *out = memset((char *)packed->values + (size_t)index * bytes, 0, bytes);
        for (int64_t e = 0; e < row.count; e++) {
            double value = put(operand, out, row.columns[e], row.values[e]);
            norm += value * value;
        }
    }
    double offset = 0;
    if (operand->kernel.kind == FSVM_RBF)
        offset = -(lost + (operand->level == LEVEL_EXACT ? 0 : norm)) / 2;
    else if (!isfinite(norm))
        team_fail(worker, FSVM_OVERFLOW);
    put(operand, packed->offsets, index, offset);
}

static bool pack(Worker *worker, Packing *packing, int32_t count) {
    Operand *operand = packing->operand;
    PackedRows *packed = &operand->packed;
    int64_t entries = count * packed->width;
    if (operand->frame->layout == LAYOUT_SPARSE) {
        packed->starts = team_allocate(worker, (int64_t)count + 1, sizeof(int64_t));
        if (!matrix_visit(worker, operand->matrix, count, count_row, packing))
            return false;
        packed->starts[0] = 0;
        for (int32_t i = 0; i < count; i++)
            packed->starts[i + 1] += packed->starts[i];
        entries = packed->starts[count];
        if (min_int(packed->width, entries / max_int(count, 1) * PANEL_LANES) > MOST_PANEL_COLUMNS)
            operand->panel_lanes = level_routines(worker, operand->level)->strip;
        packed->columns = team_allocate(worker, entries, sizeof(int32_t));
    }
    packed->values = team_allocate(worker, entries, level_real_size(operand->level));
    packed->offsets = team_allocate(worker, count, level_real_size(operand->level));
    return matrix_visit(worker, operand->matrix, count, pack_row, packing);
}

Operand *operand_create(Worker *worker, const Frame *frame, Level level, const fsvm_matrix *matrix,
                        const int32_t *rows, int32_t count) {
    Operand *operand = team_allocate(worker, 1, sizeof *operand);
    if (!operand)
        return NULL;
    bool raw = level == LEVEL_EXACT; /* even centring would round */
    Packing packing = {operand, raw ? NULL : &frame->centre, raw ? 1 : frame->scale};
    *operand = (Operand){.frame = frame,
                         .level = level,
                         .kernel = frame_kernel(frame, packing.scale),
                         .packed.width = frame->width,
                         .panel_lanes = PANEL_LANES,
                         .matrix = matrix,
                         .rows = rows};
    if (frame->layout == LAYOUT_PRECOMPUTED || pack(worker, &packing, count))
        return operand;
    operand_destroy(operand);
    return NULL;
}

void operand_destroy(Operand *operand) {
    if (!operand)
        return;
    memory_free(operand->packed.values);
    memory_free(operand->packed.offsets);
    memory_free(operand->packed.starts);
    memory_free(operand->packed.columns);
    memory_free(operand);
}
