#include "backend/cpu/packing.h"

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

/* A row in the frame's columns. Those that the frame lacks count only in `lost`, a norm. */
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

static void count_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    double lost;
    packing->target.part->packed.starts[index + 1] = read_row(worker, packing, index, &lost).count;
}

static void put_own_term(Worker *worker, Target target, int64_t index, Entries row, double lost) {
    const PackedStep *part = target.part;
    const double norm = frame_norm(part->step, row, 1);
    double offset = 0;
    if (is_distance(part->step))
        offset = -(lost + (part->method == BY_DIFFERENCES ? 0 : norm)) / 2;
    else if (!isfinite(norm))
        team_fail(worker, FSVM_OVERFLOW);
    put_offset(target, index, offset);
}

static void pack_integer_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const PackedRows *packed = &packing->target.part->packed;
    double lost;
    const Entries row = read_row(worker, packing, index, &lost);
    int16_t *out = (int16_t *)packed->values + 2 * index * packed->width;
    memset(out, 0, 2 * (size_t)packed->width * sizeof *out);
    double scale = integers_round(row, packing->frame->integers.grain, out).scale;
    packing->target.precision->accumulation->put(packed->scales, &index, &scale, 1);
    put_own_term(worker, packing->target, index, row, lost);
}

static bool pack_integers(Worker *worker, Packing *packing) {
    const Target target = packing->target;
    PackedRows *packed = &target.part->packed;
    const int32_t count = target.rows.count;
    packed->width = divide_up(packing->frame->width, 2);
    packed->values = allocate(worker, target, count * packed->width, 2 * sizeof(int16_t));
    packed->scales = allocate(worker, target, count, target.precision->accumulation->bytes);
    return reserve_offsets(worker, target) &&
           matrix_visit(worker, packing->matrix, count, pack_integer_row, packing);
}

static void pack_row(Worker *worker, void *context, int64_t index) {
    const Packing *packing = context;
    const NumberType *storage = packing->target.precision->storage;
    const PackedStep *part = packing->target.part;
    const PackedRows *packed = &part->packed;
    double lost;
    Entries row = read_row(worker, packing, index, &lost);
    const int64_t first = packed->starts ? packed->starts[index] : index * packed->width;
    const int64_t room = packed->starts ? packed->starts[index + 1] - first : packed->width;
    void *out = (char *)packed->values + (size_t)first * storage->bytes;
    row.count = min_int(row.count, room); /* the caller's threads may have changed the row */
    memset(out, 0, (size_t)room * storage->bytes);
    storage->put(out, packed->starts ? NULL : row.columns, row.values, row.count);
    for (int64_t e = 0; packed->columns && e < room; e++)
        packed->columns[first + e] = e < row.count ? (int32_t)row.columns[e] : 0;
    put_own_term(worker, packing->target, index, row, lost);
}

bool pack_rows(Worker *worker, Target target, const Frame *frame) {
    Packing packing = packing_of(target, frame);
    if (target.part->method == BY_INTEGER_PRODUCTS)
        return pack_integers(worker, &packing);
    PackedRows *packed = &target.part->packed;
    const int32_t count = target.rows.count;
    packed->width = frame->width;
    int64_t entries = count * packed->width;
    if (frame->layout != LAYOUT_DENSE) {
        packed->starts = allocate(worker, target, (int64_t)count + 1, sizeof(int64_t));
        if (!matrix_visit(worker, packing.matrix, count, count_row, &packing))
            return false;
        packed->starts[0] = 0;
        for (int32_t i = 0; i < count; i++)
            packed->starts[i + 1] += packed->starts[i];
        entries = packed->starts[count];
    }
    if (frame->layout == LAYOUT_SPARSE)
        packed->columns = allocate(worker, target, entries, sizeof(int32_t));
    packed->values = allocate(worker, target, entries, target.precision->storage->bytes);
    return reserve_offsets(worker, target) &&
           matrix_visit(worker, packing.matrix, count, pack_row, &packing);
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
