#include "backend/cpu/packing.h"

#include "backend/cpu/bytes.h"
#include "kernel/integers.h"

typedef struct {
    Target target;
    const Frame *frame;
    const fsvm_matrix *matrix;
    const Entries *centre;
    double scale;
} Packing;

static Packing packing_of(Target target, const Frame *frame) {
    const bool raw =
        target.precision->distances == FROM_DIFFERENCES; /* even centring would round */
    return (Packing){target, frame, &target.rows.inputs[target.part->step->input],
                     raw ? NULL : &frame->centre, raw ? 1 : frame->scale};
}

static void *allocate(Worker *worker, Target target, int64_t count, size_t size) {
    return memory_attach(target.owner, team_allocate(worker, count, size));
}

static bool reserve_offsets(Worker *worker, Target target) {
    target.part->packed.offsets =
        allocate(worker, target, target.rows.count, target.precision->accumulation->bytes);
    return target.part->packed.offsets;
}

static void put_offset(Target target, int64_t row, double offset) {
    target.precision->accumulation->put(target.part->packed.offsets, &row, &offset, 1);
}

/* A row in the frame's columns, which a dictionary puts out of order. Those that the frame lacks
 * count only in `lost`, a norm. */
static Entries read_row(Worker *worker, const Packing *packing, int64_t index, double *lost) {
    const Dictionary *dictionary = &packing->frame->dictionary;
    Entries row =
        matrix_read(worker, packing->matrix, packing->target.rows.rows[index], packing->centre);
    *lost = 0;
    for (int64_t e = 0; e < row.count; e++)
        row.values[e] *= packing->scale;
    if (dictionary->bits) {
        int64_t kept = 0;
        for (int64_t e = 0; e < row.count; e++) {
            row.columns[kept] = dictionary_find(dictionary, row.columns[e]);
            if (row.columns[kept] < 0)
                *lost += own_term(is_quadratic(packing->target.part->step), row.values[e]);
            else
                row.values[kept++] = row.values[e];
        }
        row.count = kept;
    }
    return row;
}

static void put_own_term(Worker *worker, Target target, int64_t index, double norm, double lost) {
    const PackedStep *part = target.part;
    double offset = 0;
    if (is_distance(part->step))
        offset = -(lost + (part->method == BY_DIFFERENCES ? 0 : norm)) / 2;
    else if (!isfinite(norm))
        team_fail(worker, FSVM_OVERFLOW);
    put_offset(target, index, offset);
}

/* The part of some packed rows that holds a column. */
static PackedRows *holder_of(const Packing *packing, PackedRows *packed, int64_t column) {
    const int kind =
        packed->rare || packed->dense ? packing->frame->split.kinds[column] : COLUMN_COMMON;
    return kind == COLUMN_COMMON ? packed : kind == COLUMN_RARE ? packed->rare : packed->dense;
}

static void count_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    PackedRows *packed = &packing->target.part->packed;
    double lost;
    const Entries row = read_row(worker, packing, index, &lost);
    int64_t common = 0, rare = 0;
    for (int64_t e = 0; e < row.count; e++) {
        const PackedRows *holder = holder_of(packing, packed, row.columns[e]);
        common += holder == packed, rare += holder == packed->rare;
    }
    packed->starts[index + 1] = common;
    if (packed->rare)
        packed->rare->starts[index + 1] = rare;
}

/* The caller's threads may have changed a row since it was counted. */
static bool fills_its_room(Worker *worker, const PackedRows *packed, int64_t index, Entries row) {
    const bool fills =
        !packed->starts || row.count == packed->starts[index + 1] - packed->starts[index];
    if (!fills)
        team_fail(worker, FSVM_CHANGED);
    return fills;
}

/* Stores a row's entries, and rounds them to match. */
static void put_entries(Worker *worker, const NumberType *storage, const PackedRows *packed,
                        int64_t index, Entries row) {
    if (!fills_its_room(worker, packed, index, row))
        return;
    const int64_t first = packed->starts ? packed->starts[index] : index * packed->width;
    void *out = (char *)packed->values + (size_t)first * storage->bytes;
    if (!packed->starts)
        memset(out, 0, (size_t)packed->width * storage->bytes);
    storage->put(out, packed->starts ? NULL : row.columns, row.values, row.count);
    for (int64_t e = 0; packed->columns && e < row.count; e++)
        packed->columns[first + e] = (int32_t)row.columns[e];
}

static void pack_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    double lost;
    const Entries row = read_row(worker, packing, index, &lost);
    put_entries(worker, packing->target.precision->storage, &packing->target.part->packed, index,
                row);
    put_own_term(worker, packing->target, index, frame_norm(packing->target.part->step, row, 1),
                 lost);
}

static void pack_split_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    PackedRows *packed = &packing->target.part->packed,
               *parts[] = {packed, packed->rare, packed->dense};
    const uint8_t *kinds = packing->frame->split.kinds;
    double lost;
    const Entries row = read_row(worker, packing, index, &lost);
    int64_t *columns = team_scratch(worker, SCRATCH_PANEL, 2 * (size_t)row.count * sizeof(double));
    for (int p = 0; columns && p < 3; p++) {
        if (!parts[p])
            continue;
        Entries some = {0, columns, (double *)(columns + row.count)};
        for (int64_t e = 0; e < row.count; e++) {
            const int64_t column = row.columns[e];
            some.columns[some.count] = parts[p]->starts ? column : kinds[column] - COLUMN_DENSE;
            some.values[some.count] = row.values[e];
            some.count += holder_of(packing, packed, column) == parts[p];
        }
        put_entries(worker, packing->target.precision->storage, parts[p], index, some);
    }
    put_own_term(worker, packing->target, index, frame_norm(packing->target.part->step, row, 1),
                 lost);
}

static void pack_integer_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const PackedRows *packed = &packing->target.part->packed;
    double lost;
    const Entries row = read_row(worker, packing, index, &lost);
    if (!fills_its_room(worker, packed, index, row))
        return;
    int16_t spread[WIDEST_SMALL_ROWS], *out = spread;
    if (!packed->starts)
        out = memset((int16_t *)packed->values + 2 * index * packed->width, 0,
                     2 * (size_t)packed->width * sizeof *out);
    Rounded rounded = integers_round(row, packing->frame->integers.grain, out);
    for (int64_t e = 0; packed->starts && e < row.count; e++) {
        const int64_t at = packed->starts[index] + e;
        packed->columns[at] = (int32_t)row.columns[e];
        ((uint32_t *)packed->values)[at] =
            rounded.scale > 0 ? (uint16_t)out[row.columns[e]] * 0x10001u : 0;
    }
    packing->target.precision->accumulation->put(packed->scales, &index, &rounded.scale, 1);
    put_own_term(worker, packing->target, index, rounded.norm, lost);
}

/* Room for the values, and the columns, of rows that are dense or whose entries were counted. */
static void reserve_values(Worker *worker, Target target, PackedRows *packed, bool has_columns) {
    const int32_t count = target.rows.count;
    int64_t entries = count * packed->width;
    if (packed->starts) {
        packed->starts[0] = 0;
        for (int32_t i = 0; i < count; i++)
            packed->starts[i + 1] += packed->starts[i];
        entries = packed->starts[count];
    }
    if (has_columns)
        packed->columns = allocate(worker, target, entries, sizeof(int32_t));
    packed->values =
        allocate(worker, target, entries,
                 packed->scales ? 2 * sizeof(int16_t) : target.precision->storage->bytes);
}

static PackedRows *reserve_part(Worker *worker, Target target, PackedRows part) {
    PackedRows *reserved = allocate(worker, target, 1, sizeof part);
    return reserved ? memcpy(reserved, &part, sizeof part) : NULL;
}

static void reserve_split(Worker *worker, Target target, const Split *split) {
    PackedRows *packed = &target.part->packed;
    const int64_t count = target.rows.count;
    if (split->has_rare)
        packed->rare =
            reserve_part(worker, target,
                         (PackedRows){packed->width, .starts = allocate(worker, target, count + 1,
                                                                        sizeof(int64_t))});
    if (split->dense)
        packed->dense =
            reserve_part(worker, target, (PackedRows){split->dense, .offsets = packed->offsets});
}

bool pack_rows(Worker *worker, Target target, const Frame *frame) {
    Packing packing = packing_of(target, frame);
    PackedRows *packed = &target.part->packed;
    const int32_t count = target.rows.count;
    const bool integers = target.part->method == BY_INTEGER_PRODUCTS;
    const bool splits = target.part->method == BY_PRODUCTS && frame->split.kinds &&
                        target.precision->distances == FROM_PRODUCTS;
    const Layout layout = !integers               ? frame->layout
                          : frame->integers.small ? LAYOUT_SPARSE
                                                  : LAYOUT_DENSE;
    packed->width = integers && layout == LAYOUT_DENSE ? divide_up(frame->width, 2) : frame->width;
    packed->tiny = integers && frame->integers.largest_norm <= TINY_NORM;
    reserve_offsets(worker, target);
    if (integers)
        packed->scales = allocate(worker, target, count, target.precision->accumulation->bytes);
    if (splits)
        reserve_split(worker, target, &frame->split);
    if (layout != LAYOUT_DENSE) {
        packed->starts = allocate(worker, target, (int64_t)count + 1, sizeof(int64_t));
        matrix_visit(worker, packing.matrix, count, count_row, &packing);
    }
    if (team_stopped(worker))
        return false;
    reserve_values(worker, target, packed, layout == LAYOUT_SPARSE);
    if (packed->rare)
        reserve_values(worker, target, packed->rare, true);
    if (packed->dense)
        reserve_values(worker, target, packed->dense, false);
    const Piece pack = integers ? pack_integer_row : splits ? pack_split_row : pack_row;
    if (!matrix_visit(worker, packing.matrix, count, pack, &packing))
        return false;
    const bool may_be_bytes = integers && layout == LAYOUT_DENSE && frame->integers.grain &&
                              frame->integers.largest_norm < WHOLE_NORM &&
                              integer_routines(worker)->bytes.products;
    return !may_be_bytes || narrow_to_bytes(worker, packed, count, target.owner);
}

/* With x and z less the centre c: a distance is their product less half of both their norms, and
 * the uncentred product is theirs plus c.(x + c / 2) + c.(z + c / 2). */
static void shift_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const Entries *centre = packing->centre;
    const double scale = packing->scale;
    const Entries row =
        matrix_read(worker, packing->matrix, packing->target.rows.rows[index], centre);
    double shift = 0;
    if (is_distance(packing->target.part->step))
        shift = -frame_norm(packing->target.part->step, row, scale) / 2;
    else
        for (int64_t c = 0, e = 0; c < centre->count; c++) {
            while (e < row.count && row.columns[e] < centre->columns[c])
                e++;
            double x = e < row.count && row.columns[e] == centre->columns[c] ? row.values[e] : 0;
            shift += centre->values[c] * scale * ((x + centre->values[c] / 2) * scale);
        }
    put_offset(packing->target, index, shift);
}

bool pack_shifts(Worker *worker, Target target, const Frame *centred) {
    Packing packing = packing_of(target, centred);
    return reserve_offsets(worker, target) &&
           matrix_visit(worker, packing.matrix, target.rows.count, shift_row, &packing);
}

/* Both steps give 0 for a row whose value with itself is 0. */
bool pack_diagonal(Worker *worker, Target target, const double *diagonal) {
    if (!reserve_offsets(worker, target))
        return false;
    for (int32_t i = 0; i < target.rows.count; i++) {
        const double own = diagonal[i];
        put_offset(target, i,
                   target.part->step->operation == FSVM_NORMALIZE ? (own > 0 ? 1 / sqrt(own) : 0)
                                                                  : (own > 0 ? own : INFINITY));
    }
    return true;
}
