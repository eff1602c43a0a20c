/* Products of sparse rows whose columns are split by how many rows use them. Rare columns go
 * through an inverted index of several panels, which multiplies no zeros. Common ones get a slot,
 * as in any sparse panel, and those of most rows are dense. Each part goes on from the last one's
 * sums, in the order of its columns. */
#pragma once

#include "backend/cpu/simd/dense.h"
#include "backend/cpu/simd/sparse.h"

enum { LOOKED_UP = 64, LISTED_PRODUCTS = 1024 }; /* of a row's entries, and their products */
enum { FEW_LANES = 8 };

static void fill_index(const PackedRows *source, InvertedIndex *index) {
    const PackedRows rare = *source;
    const RowList rows = index->rows;
    int32_t *slots = index->slots, *used = index->columns, count = 0;
    uint16_t *lanes = index->lanes;
    real *values = index->values;
    for (int lane = 0; lane < rows.count; lane++) {
        const int64_t *start = &rare.starts[rows.rows[lane]];
        for (int64_t e = start[0], last = start[1]; e < last; e++) {
            used[count] = rare.columns[e];
            count += !slots[rare.columns[e]]++;
        }
    }
    int32_t next = 1; /* slot 0 has no lanes */
    for (int32_t k = 0; k < count; k++) {
        const int32_t length = slots[used[k]];
        slots[used[k]] = next;
        next += 1 + length;
    }
    index->count = count;
    memset(lanes, 0, ((size_t)next + INDEX_STEP) * sizeof *lanes);
    memset(values, 0, ((size_t)next + INDEX_STEP) * sizeof *values);
    for (int lane = 0; lane < rows.count; lane++) {
        const int64_t *start = &rare.starts[rows.rows[lane]];
        for (int64_t e = start[0], last = start[1]; e < last; e++) {
            const int32_t slot = slots[rare.columns[e]], at = slot + ++lanes[slot];
            lanes[at] = (uint16_t)lane;
            values[at] = ((const real *)rare.values)[e];
        }
    }
}

/* Reads several lanes before it writes, as a processor may hold a load until it knows where every
 * earlier store goes. */
INLINE void add_at_lanes(const real *products, const uint16_t *lanes, size_t count, real *sums) {
    size_t k = 0;
    for (uint64_t packed[2]; k + 8 <= count; k += 8) {
        memcpy(packed, lanes + k, sizeof packed);
        UNROLLED_FOR (int j = 0; j < 8; j++)
            sums[(uint16_t)(packed[j / 4] >> j % 4 * 16)] += products[k + (size_t)j];
    }
    for (; k < count; k++)
        sums[lanes[k]] += products[k];
}

/* A loop over each column's few lanes would mispredict. So their products are first listed, a fixed
 * number at a time, of which the next column overwrites those that are not its own. */
INLINE void add_entries(const int32_t *columns, const real *values, int count,
                        const InvertedIndex *index, real *sums) {
    const int32_t *all_slots = index->slots;
    const uint16_t *index_lanes = index->lanes;
    const real *index_values = index->values;
    int32_t slots[LOOKED_UP];
    uint16_t lengths[LOOKED_UP], lanes[LISTED_PRODUCTS + INDEX_LANES];
    real products[LISTED_PRODUCTS + INDEX_LANES];
    for (int e = 0; e < count; e++)
        slots[e] = all_slots[columns[e]];
    for (int e = 0; e < count; e++) {
        lengths[e] = index_lanes[slots[e]];
        __builtin_prefetch(index_values + slots[e] + 1);
    }
    for (int e = 0; e < count;) {
        size_t listed = 0;
        for (; e < count && listed < LISTED_PRODUCTS; listed += lengths[e++]) {
            const size_t first = (size_t)slots[e] + 1;
            size_t k = 0;
            do {
                vec some[INDEX_STEP / LANES];
                UNROLLED_FOR (int v = 0; v < INDEX_STEP / LANES; v++)
                    some[v] = values[e] * load(index_values + first + k + v * LANES);
                memcpy(lanes + listed + k, index_lanes + first + k, INDEX_STEP * sizeof *lanes);
                UNROLLED_FOR (int v = 0; v < INDEX_STEP / LANES; v++)
                    store(products + listed + k + v * LANES, some[v]);
                __asm__("" : "+r"(k)); /* or GCC makes a slow string copy of this loop */
            } while (__builtin_expect((k += INDEX_STEP) < lengths[e], 0));
        }
        add_at_lanes(products, lanes, listed, sums);
    }
}

/* With so few lanes most columns have none, and a branch on that is well predicted. */
INLINE void add_few_entries(const int32_t *columns, const real *values, int64_t count,
                            const InvertedIndex *index, real *sums) {
    for (int64_t e = 0; e < count; e++) {
        const int32_t slot = index->slots[columns[e]];
        for (int32_t at = slot + 1; slot && at <= slot + index->lanes[slot]; at++)
            sums[index->lanes[at]] += values[e] * ((const real *)index->values)[at];
    }
}

static void rare_products(const PackedRows *rare, RowList rows, int32_t first_row,
                          const InvertedIndex *index) {
    const real *values = rare->values;
    real *sums = (real *)index->sums + first_row * index->stride;
    for (int r = 0; r < rows.count; r++, sums += index->stride) {
        const int64_t first = rare->starts[rows.rows[r]], end = rare->starts[rows.rows[r] + 1];
        memset(sums, 0, (size_t)index->stride * sizeof *sums);
        if (index->rows.count <= FEW_LANES)
            add_few_entries(rare->columns + first, values + first, end - first, index, sums);
        else
            for (int64_t e = first; e < end; e += LOOKED_UP)
                add_entries(rare->columns + e, values + e, (int)min_int(LOOKED_UP, end - e), index,
                            sums);
    }
}

static void pack_split(Panel *panel) {
    pack_sparse(panel);
    if (panel->source->dense)
        transpose_rows(panel->source->dense, panel->rows, panel->lanes, panel->dense_values);
}

/* The products of all but the dense columns. */
static void sparse_columns(const PackedRows *source, const int32_t *rows, int count,
                           const Panel *panel, void *tile) {
    for (int r = 0; source->rare && r < count; r++) {
        const real *sums = (real *)panel->index.sums + panel->next_sums + r * panel->index.stride;
        for (int lane = 0; lane < panel->lanes; lane += STRIP)
            memcpy((real *)tile + r * panel->lanes + lane, sums + lane, STRIP * sizeof *sums);
    }
    sparse_tile(source, rows, count, panel, TERM_PRODUCT, source->rare, !source->dense, tile);
}

static void split_products(const PackedRows *source, const int32_t *rows, int count,
                           const Panel *panel, void *tile) {
    sparse_columns(source, rows, count, panel, tile);
    if (source->dense)
        dense_run(source->dense, rows, count, panel, panel->dense_values, 0, true, TERM_PRODUCT,
                  STRIP_ROWS, STRIP_VECTORS, tile);
}
