/* Products of sparse rows whose columns are split by how many rows use them. Rare columns go
 * through an inverted index of the panel, which multiplies no zeros. Common ones get a slot, as in
 * any sparse panel, and those of most rows are dense. Each part goes on from the last one's sums,
 * in the order of its columns. */
#include "backend/cpu/simd/dense.h"
#include "backend/cpu/simd/sparse.h"

enum { LISTED_ENTRIES = 64 }; /* of a row, whose products are listed before they are added */

typedef real step_vec
    __attribute__((vector_size(INDEX_STEP * sizeof(real)), aligned(sizeof(real))));

/* Each rare column in use gets a stretch of the index, which starts at its slot: the number of its
 * lanes, and then those. Slot 0 has none. */
static void pack_index(Panel *panel) {
    const PackedRows rare = *panel->source->rare;
    int32_t *slots = panel->slots, *used = panel->index.columns, count = 0;
    uint8_t *lanes = panel->index.lanes;
    real *values = panel->index.values;
    for (int lane = 0; lane < panel->wanted; lane++) {
        const int64_t *start = &rare.starts[panel->rows[lane]];
        for (int64_t e = start[0], last = start[1]; e < last; e++) {
            used[count] = rare.columns[e];
            count += !slots[rare.columns[e]]++;
        }
    }
    int32_t next = 1;
    for (int32_t k = 0; k < count; k++) {
        const int32_t length = slots[used[k]];
        slots[used[k]] = next;
        next += 1 + length;
    }
    panel->index.count = count;
    memset(lanes, 0, (size_t)next + INDEX_STEP);
    memset(values, 0, ((size_t)next + INDEX_STEP) * sizeof(real));
    for (int lane = 0; lane < panel->wanted; lane++) {
        const int64_t *start = &rare.starts[panel->rows[lane]];
        for (int64_t e = start[0], last = start[1]; e < last; e++) {
            const int32_t slot = slots[rare.columns[e]], at = slot + ++lanes[slot];
            lanes[at] = (uint8_t)lane;
            values[at] = ((const real *)rare.values)[e];
        }
    }
}

/* A loop over each column's few lanes would mispredict. So their products are first listed, a fixed
 * number at a time, of which the next column overwrites those that are not its own. */
static void rare_products(const PackedRows *rare, const int32_t *rows, int count,
                          const Panel *panel, real *tile) {
    const int32_t *slots = panel->slots, *columns = rare->columns;
    const uint8_t *index_lanes = panel->index.lanes;
    const real *index_values = panel->index.values, *values = rare->values;
    real products[LISTED_ENTRIES * PANEL_LANES];
    uint8_t lanes[LISTED_ENTRIES * PANEL_LANES];
    const bool mostly_misses = panel->wanted <= INDEX_STEP; /* so that a branch is well predicted */
    memset(tile, 0, (size_t)(count * panel->lanes) * sizeof(real));
    for (int r = 0; r < count; r++, tile += panel->lanes)
        for (int64_t e = rare->starts[rows[r]], end = rare->starts[rows[r] + 1]; e < end;) {
            size_t listed = 0;
            for (const int64_t last = min_int(e + LISTED_ENTRIES, end); e < last; e++) {
                const size_t slot = (size_t)slots[columns[e]], length = index_lanes[slot];
                if (mostly_misses && !length)
                    continue;
                size_t k = 0;
                do {
                    memcpy(lanes + listed + k, index_lanes + slot + 1 + k, INDEX_STEP);
                    *(step_vec *)(products + listed + k) =
                        values[e] * *(const step_vec *)(index_values + slot + 1 + k);
                    __asm__("" : "+r"(k)); /* or GCC makes a slow string copy of this loop */
                } while (__builtin_expect((k += INDEX_STEP) < length, 0));
                listed += length;
            }
            _Pragma("GCC unroll 4") for (size_t k = 0; k < listed; k++) tile[lanes[k]] +=
                products[k];
        }
}

static void pack_split(Panel *panel) {
    pack_sparse(panel);
    if (panel->source->rare)
        pack_index(panel);
    if (panel->source->dense)
        transpose_rows(panel->source->dense, panel->rows, panel->lanes, panel->dense_values);
}

static void split_products(const PackedRows *source, const int32_t *rows, int count,
                           const Panel *panel, void *tile) {
    if (source->rare)
        rare_products(source->rare, rows, count, panel, tile);
    sparse_tile(source, rows, count, panel, TERM_PRODUCT, source->rare, !source->dense, tile);
    if (source->dense)
        dense_run(source->dense, rows, count, panel, panel->dense_values, 0, true, TERM_PRODUCT,
                  STRIP_ROWS, STRIP_VECTORS, tile);
}
