#include "kernel/packing.h"

#include <math.h>
#include <string.h>

typedef struct {
    const Operand *operand;
    Part *part;
    const Frame *frame;
    const fsvm_matrix *matrix;
    const Entries *centre;
    double scale;
} Packing;

static Packing packing_of(const Operand *operand, Part *part, const Frame *frame) {
    const bool raw = operand->level >= LEVEL_EXACT; /* even centring would round */
    return (Packing){operand,
                     part,
                     frame,
                     &operand->rows.inputs[part->step->input],
                     raw ? NULL : &frame->centre,
                     raw ? 1 : frame->scale};
}

/* Returns the value as it was stored. */
static double put(const Operand *operand, void *array, int64_t at, double value) {
    if (operand->level == LEVEL_SINGLE)
        return ((float *)array)[at] = (float)value;
    return ((double *)array)[at] = value;
}

static bool reserve_offsets(Worker *worker, const Operand *operand, Part *part) {
    part->packed.offsets =
        team_allocate(worker, operand->rows.count, level_real_size(operand->level));
    return part->packed.offsets;
}

/* A row in the frame's columns. Those that the frame lacks count only in `lost`, a norm. */
static Entries read_row(Worker *worker, const Packing *packing, int64_t index, double *lost) {
    const Dictionary *dictionary = &packing->frame->dictionary;
    Entries row =
        matrix_read(worker, packing->matrix, packing->operand->rows.rows[index], packing->centre);
    *lost = 0;
    for (int64_t e = 0; e < row.count; e++)
        row.values[e] *= packing->scale;
    if (dictionary->bits) {
        int64_t kept = 0;
        for (int64_t e = 0; e < row.count; e++) {
            row.columns[kept] = dictionary_find(dictionary, row.columns[e]);
            if (row.columns[kept] < 0)
                *lost += own_term(is_quadratic(packing->part->step), row.values[e]);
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
    packing->part->packed.starts[index + 1] = read_row(worker, packing, index, &lost).count;
}

static void pack_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const Operand *operand = packing->operand;
    const Part *part = packing->part;
    const PackedRows *packed = &part->packed;
    const bool quadratic = is_quadratic(part->step);
    double lost, norm = 0;
    Entries row = read_row(worker, packing, index, &lost);
    if (packed->starts) {
        int64_t first = packed->starts[index], room = packed->starts[index + 1] - first;
        for (int64_t e = 0; e < room; e++) { /* the caller's threads may have changed the row */
            double value =
                put(operand, packed->values, first + e, e < row.count ? row.values[e] : 0);
            if (packed->columns)
                packed->columns[first + e] = e < row.count ? (int32_t)row.columns[e] : 0;
            norm += own_term(quadratic, value);
        }
    } else {
        size_t bytes = (size_t)packed->width * level_real_size(operand->level);
        void *out = memset((char *)packed->values + (size_t)index * bytes, 0, bytes);
        for (int64_t e = 0; e < row.count; e++)
            norm += own_term(quadratic, put(operand, out, row.columns[e], row.values[e]));
    }
    double offset = 0;
    if (is_distance(part->step))
        offset = -(lost + (part->way == WAY_DIFFERENCES ? 0 : norm)) / 2;
    else if (!isfinite(norm))
        team_fail(worker, FSVM_OVERFLOW);
    put(operand, packed->offsets, index, offset);
}

bool pack_rows(Worker *worker, const Operand *operand, Part *part, const Frame *frame) {
    Packing packing = packing_of(operand, part, frame);
    PackedRows *packed = &part->packed;
    const int32_t count = operand->rows.count;
    packed->width = frame->width;
    int64_t entries = count * packed->width;
    if (frame->layout != LAYOUT_DENSE) {
        packed->starts = team_allocate(worker, (int64_t)count + 1, sizeof(int64_t));
        if (!matrix_visit(worker, packing.matrix, count, count_row, &packing))
            return false;
        packed->starts[0] = 0;
        for (int32_t i = 0; i < count; i++)
            packed->starts[i + 1] += packed->starts[i];
        entries = packed->starts[count];
    }
    if (frame->layout == LAYOUT_SPARSE)
        packed->columns = team_allocate(worker, entries, sizeof(int32_t));
    packed->values = team_allocate(worker, entries, level_real_size(operand->level));
    return reserve_offsets(worker, operand, part) &&
           matrix_visit(worker, packing.matrix, count, pack_row, &packing);
}

/* With x and z less the centre c: a distance is their product less half of both their norms, and
 * the uncentred product is theirs plus c.(x + c / 2) + c.(z + c / 2). */
static void shift_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const Entries *centre = packing->centre;
    const double scale = packing->scale;
    const Entries row =
        matrix_read(worker, packing->matrix, packing->operand->rows.rows[index], centre);
    double shift = 0;
    if (is_distance(packing->part->step))
        shift = -frame_norm(packing->part->step, row, scale) / 2;
    else
        for (int64_t c = 0, e = 0; c < centre->count; c++) {
            while (e < row.count && row.columns[e] < centre->columns[c])
                e++;
            double x = e < row.count && row.columns[e] == centre->columns[c] ? row.values[e] : 0;
            shift += centre->values[c] * scale * ((x + centre->values[c] / 2) * scale);
        }
    put(packing->operand, packing->part->packed.offsets, index, shift);
}

bool pack_shifts(Worker *worker, const Operand *operand, Part *part, const Frame *centred) {
    Packing packing = packing_of(operand, part, centred);
    return reserve_offsets(worker, operand, part) &&
           matrix_visit(worker, packing.matrix, operand->rows.count, shift_row, &packing);
}

/* Both steps give 0 for a row whose value with itself is 0. */
bool pack_diagonal(Worker *worker, const Operand *operand, Part *part, const double *diagonal) {
    if (!reserve_offsets(worker, operand, part))
        return false;
    for (int32_t i = 0; i < operand->rows.count; i++) {
        const double own = diagonal[i];
        put(operand, part->packed.offsets, i,
            part->step->operation == FSVM_NORMALIZE ? (own > 0 ? 1 / sqrt(own) : 0)
                                                    : (own > 0 ? own : INFINITY));
    }
    return true;
}
