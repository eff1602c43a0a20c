/* Steps that join a tile's values with a number for each row and one for each lane. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

INLINE void join_tile(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                      fsvm_operation operation, const real *u, real *out) {
    const int lanes = panel->lanes;
    for (int r = 0; r < count; r++, u += lanes, out += lanes) {
        const vec x = splat(((const real *)source->offsets)[rows[r]]);
        for (int first = 0; first < lanes; first += STRIP)
            UNROLLED_FOR (int at = first, v = 0; v < STRIP_VECTORS; v++, at += LANES) {
                const vec z = load((const real *)panel->offsets + at), value = load(u + at);
                store(out + at, operation == FSVM_NORMALIZE  ? value * (x * z)
                                : operation == FSVM_TANIMOTO ? value / (x + z - value)
                                                             : value + (x + z));
            }
    }
}

static void join(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                 const void *u, void *out) {
    if (panel->step->operation == FSVM_NORMALIZE)
        join_tile(source, rows, count, panel, FSVM_NORMALIZE, u, out);
    else if (panel->step->operation == FSVM_TANIMOTO)
        join_tile(source, rows, count, panel, FSVM_TANIMOTO, u, out);
    else
        join_tile(source, rows, count, panel, FSVM_CENTRED, u, out);
}
