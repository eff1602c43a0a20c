#include "backend/cpu/operand.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/diagonal.h"

/* A sparse panel's memory can grow as the square of its lanes. This many columns take 8 MB. */
enum { MOST_PANEL_COLUMNS = 1 << 14 };
enum { MOST_INDEX_ENTRIES = 1 << 17 }; /* unless one panel has more */

StepMethod method_of(const Step *step, const Precision *precision) {
    const fsvm_step *given = &step->given;
    if (!reads_input(given))
        return uses_diagonal(given) ? BY_JOINING : BY_TRANSFORMING;
    if (given->operation >= FSVM_PRECOMPUTED)
        return given->operation == FSVM_FUNCTION ? BY_FUNCTION : BY_READING;
    if (precision->compensated && given->operation == FSVM_PRODUCT)
        return BY_COMPENSATED_PRODUCTS;
    if (precision->distances == FROM_DIFFERENCES)
        return given->operation == FSVM_CENTRED ? NOT_NEEDED
               : is_distance(given)             ? BY_DIFFERENCES
                                                : BY_PRODUCTS;
    if (given->first >= 0)
        return BY_JOINING;
    /* Only squares, and sparse rows, make products the cheaper way to a distance. */
    return is_distance(given) && !is_quadratic(given) && step->frame.layout == LAYOUT_DENSE
               ? BY_DIFFERENCES
               : BY_PRODUCTS;
}

double packed_row_bytes(const Program *program, const Precision *precision) {
    double bytes = 0;
    for (const Step *step = program->steps; step < program->steps + program->count; step++) {
        const Frame *frame = &step->frame;
        if (!has_rows(&(PackedStep){.method = method_of(step, precision)}))
            continue;
        const bool integers = step_uses_integers(step, precision);
        const double value = (double)precision->storage->bytes;
        bytes += (double)precision->accumulation->bytes;
        if (integers && !frame->integers.small)
            bytes += sizeof(int16_t) * (double)frame->width;
        else if (frame->layout == LAYOUT_DENSE)
            bytes += value * (double)frame->width;
        else
            bytes += (value + sizeof(int32_t)) * frame->entries + sizeof(int64_t);
    }
    return bytes;
}

/* The width of a panel decides how sums are folded, so any excerpt of own rows must have the same.
 */
static bool pack_part(Worker *worker, Operand *operand, int32_t index, const double *diagonals,
                      bool is_own) {
    PackedStep *part = &operand->parts[index];
    const Step *step = &operand->program->steps[index];
    const Rows rows = operand->rows;
    const Target target = {operand->precision, rows, part, operand};
    if (uses_diagonal(part->step))
        return pack_diagonal(worker, target, diagonals + (int64_t)part->step->first * rows.count);
    if (part->method == BY_JOINING)
        return pack_shifts(worker, target, &operand->program->steps[part->step->first].frame);
    if (!has_rows(part))
        return true;
    if (!pack_rows(worker, target, &step->frame))
        return false;
    const PackedRows *packed = &part->packed;
    if (has_slots(packed)) {
        const int64_t columns = packed->rare ? step->frame.split.common : packed->width;
        const int64_t entries = is_own ? (int64_t)step->frame.entries
                                       : packed->starts[rows.count] / max_int(rows.count, 1);
        if (min_int(columns, entries * PANEL_LANES) > MOST_PANEL_COLUMNS)
            operand->panel_lanes = routines_for(worker, operand->precision)->strip;
    }
    if (packed->rare) {
        const int64_t entries = 1 + packed->rare->starts[rows.count] / max_int(rows.count, 1);
        const int64_t lanes = round_up(1 + MOST_INDEX_ENTRIES / entries, PANEL_LANES);
        operand->index_lanes =
            (int)min_int(lanes, operand->index_lanes ? operand->index_lanes : INDEX_LANES);
    }
    return true;
}

static bool is_symmetric(const PackedStep *part, const Frame *frame) {
    return part->method != BY_READING && part->method != BY_FUNCTION &&
           frame->layout != LAYOUT_STRINGS &&
           !(part->method == BY_DIFFERENCES && frame->layout == LAYOUT_SPARSE);
}

static bool pack_parts(Worker *worker, Operand *operand, const double *diagonals, bool is_own) {
    const Program *program = operand->program;
    double *found = NULL;
    for (int32_t i = 0; i < program->count && !team_stopped(worker); i++) {
        if (uses_diagonal(operand->parts[i].step) && !diagonals)
            diagonals = found = diagonals_find(worker, program, operand->rows);
        if (!team_stopped(worker))
            pack_part(worker, operand, i, diagonals, is_own);
        operand->symmetric &= is_symmetric(&operand->parts[i], &program->steps[i].frame);
    }
    memory_free(found);
    return !team_stopped(worker);
}

static Operand *create(Worker *worker, const Program *program, const Precision *precision,
                       Rows rows, const double *diagonals, bool is_own) {
    Operand *operand =
        team_allocate(worker, 1, sizeof *operand + (size_t)program->count * sizeof(PackedStep));
    if (!operand)
        return NULL;
    *operand =
        (Operand){program, precision, rows, (PackedStep *)(operand + 1), PANEL_LANES, 0, true};
    for (int32_t i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        operand->parts[i] = (PackedStep){
            .method = is_own && step_uses_integers(step, precision) ? BY_INTEGER_PRODUCTS
                                                                    : method_of(step, precision),
            .step = precision->distances == FROM_DIFFERENCES ? &step->given : &step->scaled};
    }
    if (pack_parts(worker, operand, diagonals, is_own))
        return operand;
    memory_free(operand);
    return NULL;
}

Operand *operand_create(Worker *worker, const Program *program, const Precision *precision,
                        Rows rows, const double *diagonals) {
    return create(worker, program, precision, rows, diagonals, true);
}

Operand *operand_for_queries(Worker *worker, const Program *program, const Precision *precision,
                             Rows rows, const double *diagonals) {
    return create(worker, program, precision, rows, diagonals, false);
}
