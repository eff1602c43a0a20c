/* Base quantities of sparse rows. A panel is dense in just the columns that its rows use, so each
 * entry of another row costs one multiply-add for every vector of lanes. */
#pragma once

#include "backend/cpu/simd/terms.h"

enum { ENTRIES_PER_TURN = 128 }; /* measured */

/* Returns the last slot given out. */
static int32_t give_slots(const Panel *panel) {
    const PackedRows source = *panel->source;
    int32_t used = 0, *slots = panel->slots;
    if (panel->every_column) {
        for (; used < source.width; used++)
            slots[used] = used + 1;
        return used;
    }
    for (int lane = 0; lane < panel->lanes; lane++) {
        const int64_t *start = &source.starts[panel->rows[lane]];
        for (int64_t e = start[0]; e < start[1]; e++) {
            int32_t slot = slots[source.columns[e]];
            used += !slot;
            slots[source.columns[e]] = slot | (used & -!slot);
        }
    }
    return used;
}

static void pack_sparse(Panel *panel) {
    const PackedRows source = *panel->source;
    const int64_t lanes = panel->lanes;
    real *out = panel->values;
    memset(out, 0, (size_t)((give_slots(panel) + 1) * lanes) * sizeof(real));
    for (int lane = 0; lane < lanes; lane++) {
        const int32_t row = panel->rows[lane];
        ((real *)panel->offsets)[lane] = ((const real *)source.offsets)[row];
        for (int64_t e = source.starts[row]; e < source.starts[row + 1]; e++)
            out[panel->slots[source.columns[e]] * lanes + lane] = ((real *)source.values)[e];
    }
}

/* Some of a row's entries. `out` holds the sums of any before them, and gets the result if they are
 * the last. With `as_zeros`, they count as 0, and there are no offsets. */
typedef struct {
    int32_t row;
    int64_t first, last;
    bool resumes, ends, as_zeros;
} Run;

INLINE void sparse_span(const PackedRows *source, Run run, const Panel *panel, int lane,
                        int vectors, Term term, real *out) {
    const real *values = source->values, *lane_values = (const real *)panel->values + lane;
    const int64_t lanes = panel->lanes;
    vec sum[SPAN_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = run.resumes ? load(out + lane + v * LANES) : splat(0);
    for (int64_t e = run.first; e < run.last; e++) {
        const real *column = lane_values + panel->slots[source->columns[e]] * lanes;
        const vec x = splat(run.as_zeros ? 0 : values[e]);
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[v] = add_term(term, x, load(column + v * LANES), sum[v]);
    }
    real offset = ((const real *)source->offsets)[run.row];
    UNROLLED_FOR (int v = 0; v < vectors; v++) {
        vec own = load((const real *)panel->offsets + lane + v * LANES) + offset;
        store(out + lane + v * LANES,
              run.as_zeros || !run.ends ? sum[v] : own + total_of(term, sum[v]));
    }
}

INLINE void sparse_run(const PackedRows *source, Run run, const Panel *panel, Term term,
                       real *out) {
    int lane = 0;
    for (; lane + SPAN_VECTORS * LANES <= panel->lanes; lane += SPAN_VECTORS * LANES)
        sparse_span(source, run, panel, lane, SPAN_VECTORS, term, out);
    for (; lane < panel->lanes; lane += STRIP)
        sparse_span(source, run, panel, lane, STRIP_VECTORS, term, out);
}

INLINE void sparse_row(const PackedRows *source, int32_t row, const Panel *panel, Term term,
                       bool as_zeros, real *out) {
    sparse_run(source,
               (Run){row, source->starts[row], source->starts[row + 1], false, true, as_zeros},
               panel, term, out);
}

/* Asks for where a much later row starts, and for the first entries of a nearer one. */
INLINE void prefetch_sparse_rows(const PackedRows *source, const int32_t *rows) {
    const int32_t later = rows[LISTED_AHEAD], near = rows[LISTED_AHEAD / 2];
    __builtin_prefetch(source->starts + later);
    __builtin_prefetch((const real *)source->offsets + near);
    __builtin_prefetch(source->columns + source->starts[near]);
    __builtin_prefetch((const real *)source->values + source->starts[near]);
}

/* Long rows take turns, a like share of each at a time, so that the panel's part for those columns
 * stays in the cache. The sums go on in the same order, and so keep their bits. */
INLINE void sparse_tile(const PackedRows *source, const int32_t *rows, int count,
                        const Panel *panel, Term term, bool resumes, bool ends, real *tile) {
    int64_t entries = 0;
    for (int r = 0; r < count; r++)
        entries += source->starts[rows[r] + 1] - source->starts[rows[r]];
    const int64_t turns = 1 + entries / count / ENTRIES_PER_TURN;
    for (int r = 0; turns == 1 && r < count; r++) {
        prefetch_sparse_rows(source, rows + r);
        sparse_run(source,
                   (Run){rows[r], source->starts[rows[r]], source->starts[rows[r] + 1], resumes,
                         ends, false},
                   panel, term, tile + r * panel->lanes);
    }
    for (int64_t turn = 0; turns > 1 && turn < turns; turn++)
        for (int r = 0; r < count; r++) {
            const int64_t start = source->starts[rows[r]];
            const int64_t length = source->starts[rows[r] + 1] - start;
            const Run run = {rows[r],
                             start + length * turn / turns,
                             start + length * (turn + 1) / turns,
                             resumes || turn > 0,
                             ends && turn == turns - 1,
                             false};
            sparse_run(source, run, panel, term, tile + r * panel->lanes);
        }
}

static void sparse_products(const PackedRows *source, const int32_t *rows, int count,
                            const Panel *panel, void *tile) {
    if (panel->step->operation == FSVM_MINIMUM)
        sparse_tile(source, rows, count, panel, TERM_MINIMUM, false, true, tile);
    else if (panel->step->operation == FSVM_MANHATTAN)
        sparse_tile(source, rows, count, panel, TERM_OVERLAP, false, true, tile);
    else if (panel->step->operation == FSVM_CHI_SQUARED)
        sparse_tile(source, rows, count, panel, TERM_HARMONIC, false, true, tile);
    else
        sparse_tile(source, rows, count, panel, TERM_PRODUCT, false, true, tile);
}

/* Flips the sign of the slots of a row's columns, to mark them and then to restore them. */
static void flip_slots(const PackedRows *source, int32_t row, int32_t *slots) {
    for (int64_t e = source->starts[row]; e < source->starts[row + 1]; e++)
        slots[source->columns[e]] *= -1;
}

/* The terms of a lane's entries against 0, but for those in marked columns. */
INLINE real unmarked_terms(const Panel *panel, int lane, Term term) {
    const PackedRows *source = panel->source;
    real sum = 0;
    for (int64_t e = source->starts[panel->rows[lane]]; e < source->starts[panel->rows[lane] + 1];
         e++) {
        real z = ((const real *)source->values)[e] * (panel->slots[source->columns[e]] > 0);
        sum += term == TERM_SQUARE ? z * z : z < 0 ? -z : z;
    }
    return sum;
}

/* The columns that only a lane has add up to its whole, less its part in the row's columns. Where
 * the two are close that would cancel, so then those columns are added one by one. */
INLINE void sparse_distances(const PackedRows *source, const int32_t *rows, int count,
                             const Panel *panel, Term term, real *tile) {
    real whole[PANEL_LANES], shared[PANEL_LANES];
    for (int lane = 0; lane < panel->lanes; lane++)
        whole[lane] = unmarked_terms(panel, lane, term);
    for (int r = 0; r < count; r++) {
        real *out = tile + r * panel->lanes;
        sparse_row(source, rows[r], panel, term, false, out);
        sparse_row(source, rows[r], panel, term == TERM_SQUARE ? term : TERM_ABSOLUTE, true,
                   shared);
        flip_slots(source, rows[r], panel->slots);
        for (int lane = 0; lane < panel->lanes; lane++) {
            const real value = out[lane] - (whole[lane] - shared[lane]) / 2;
            const bool far = !panel->compensated && value < whole[lane] / -8;
            out[lane] = far ? value : out[lane] - unmarked_terms(panel, lane, term) / 2;
        }
        flip_slots(source, rows[r], panel->slots);
    }
}

static void sparse_differences(const PackedRows *source, const int32_t *rows, int count,
                               const Panel *panel, void *tile) {
    if (panel->step->operation == FSVM_MANHATTAN)
        sparse_distances(source, rows, count, panel, TERM_ABSOLUTE, tile);
    else if (panel->step->operation == FSVM_CHI_SQUARED)
        sparse_distances(source, rows, count, panel, TERM_CHI_SQUARED, tile);
    else
        sparse_distances(source, rows, count, panel, TERM_SQUARE, tile);
}
