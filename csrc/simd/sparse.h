/* Base quantities of sparse rows. A panel is dense in just the columns that its rows use, so each
 * entry of another row costs one multiply-add for every vector of lanes. */
#include <string.h>

#include "simd/simd.h"
#include "simd/vector.h"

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

INLINE void sparse_span(const PackedRows *source, int32_t row, const Panel *panel, int lane,
                        int vectors, bool differences, real *out) {
    const real *values = source->values, *lane_values = (const real *)panel->values + lane;
    const int64_t lanes = panel->lanes;
    vec sum[SPAN_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = splat(0);
    for (int64_t e = source->starts[row]; e < source->starts[row + 1]; e++) {
        const real *column = lane_values + panel->slots[source->columns[e]] * lanes;
        UNROLLED_FOR (int v = 0; v < vectors; v++) {
            vec x = splat(values[e]), z = load(column + v * LANES);
            sum[v] = differences ? fuse(x - z, x - z, sum[v]) : fuse(x, z, sum[v]);
        }
    }
    real offset = ((const real *)source->offsets)[row];
    UNROLLED_FOR (int v = 0; v < vectors; v++) {
        vec own = load((const real *)panel->offsets + lane + v * LANES) + offset;
        store(out + lane + v * LANES, own + (differences ? sum[v] * (real)-0.5 : sum[v]));
    }
}

INLINE void sparse_row(const PackedRows *source, int32_t row, const Panel *panel, bool differences,
                       real *out) {
    int lane = 0;
    for (; lane + SPAN_VECTORS * LANES <= panel->lanes; lane += SPAN_VECTORS * LANES)
        sparse_span(source, row, panel, lane, SPAN_VECTORS, differences, out);
    for (; lane < panel->lanes; lane += STRIP)
        sparse_span(source, row, panel, lane, STRIP_VECTORS, differences, out);
}

static void sparse_products(const PackedRows *source, const int32_t *rows, int count,
                            const Panel *panel, void *tile) {
    for (int r = 0; r < count; r++)
        sparse_row(source, rows[r], panel, false, (real *)tile + r * panel->lanes);
}

/* Flips the sign of the slots of a row's columns, to mark them and then to restore them. */
static void flip_slots(const PackedRows *source, int32_t row, int32_t *slots) {
    for (int64_t e = source->starts[row]; e < source->starts[row + 1]; e++)
        slots[source->columns[e]] *= -1;
}

/* The columns that only the panel's row has are added one by one: to subtract the shared ones
 * from its norm would bring back the cancellation that differences avoid. */
static void sparse_differences(const PackedRows *source, const int32_t *rows, int count,
                               const Panel *panel, void *tile) {
    const PackedRows *other = panel->source;
    for (int r = 0; r < count; r++) {
        real *out = (real *)tile + r * panel->lanes;
        sparse_row(source, rows[r], panel, true, out);
        flip_slots(source, rows[r], panel->slots);
        for (int lane = 0; lane < panel->lanes; lane++) {
            int32_t row = panel->rows[lane];
            real rest = 0;
            for (int64_t e = other->starts[row]; e < other->starts[row + 1]; e++) {
                real z = ((const real *)other->values)[e] * (panel->slots[other->columns[e]] > 0);
                rest += z * z;
            }
            out[lane] -= rest / 2;
        }
        flip_slots(source, rows[r], panel->slots);
    }
}
