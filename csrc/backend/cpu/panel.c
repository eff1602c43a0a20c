/* The memory of a panel of packed rows, and of an inverted index. */
#include "backend/cpu/simd/simd.h"

enum { FEW_COLUMNS = 1024 }; /* of which a panel is likely to use most */

void panel_lay_out(const Routines *routines, Panel *panel, Arena *arena) {
    const PackedRows *source = panel->source;
    if (source->scales) { /* integers, or pairs of them, for a whole panel */
        panel->values =
            arena_take(arena, (size_t)source->width * PANEL_LANES, source->starts ? 2 : 4);
        return;
    }
    int64_t entries = 0, longest = 0, layers = 0;
    for (int lane = 0; source->starts && lane < panel->lanes; lane++) {
        const int64_t *start = &source->starts[panel->rows[lane]];
        entries += start[1] - start[0];
        longest = max_int(longest, start[1] - start[0]);
    }
    /* Clearing a column costs about as much as finding the slots of this many entries. */
    const int64_t entries_a_column = source->width <= FEW_COLUMNS ? 1 : 16;
    panel->every_column = !source->rare && source->width * entries_a_column <= entries;
    panel->columns = !source->starts   ? source->width
                     : source->columns ? 1 + min_int(source->width, entries)
                                       : longest;
    if (panel->step->operation == FSVM_SUBSEQUENCE && panel->step->degree <= longest)
        layers = panel->step->degree;
    const int64_t reals = panel->columns * panel->lanes + layers * (longest + 1) * routines->strip;
    panel->values = arena_take(arena, (size_t)reals, routines->real_size);
    if (source->dense)
        panel->dense_values =
            arena_take(arena, (size_t)(source->dense->width * panel->lanes), routines->real_size);
}

void panel_clear(const Panel *panel) {
    const PackedRows *source = panel->source;
    if (panel->slots && panel->every_column) {
        memset(panel->slots, 0, (size_t)source->width * sizeof *panel->slots);
        return;
    }
    for (int lane = 0; panel->slots && lane < panel->lanes; lane++) {
        int32_t row = panel->rows[lane];
        for (int64_t e = source->starts[row]; e < source->starts[row + 1]; e++)
            panel->slots[source->columns[e]] = 0;
    }
}

/* A column takes a place for each of its entries, and one more. */
void index_lay_out(const Routines *routines, const PackedRows *rare, int64_t others,
                   InvertedIndex *index, Arena *arena) {
    int64_t entries = 0;
    for (int lane = 0; lane < index->rows.count; lane++)
        entries += rare->starts[index->rows.rows[lane] + 1] - rare->starts[index->rows.rows[lane]];
    const size_t places = 1 + 2 * (size_t)entries + INDEX_STEP;
    TAKE(index->columns, entries), TAKE(index->lanes, places);
    index->values = arena_take(arena, places, routines->real_size);
    index->stride = round_up(index->rows.count, routines->strip);
    if (index->stride > PANEL_LANES) /* keeps a tile's rows from sharing cache sets */
        index->stride += routines->strip;
    index->sums = arena_take(arena, (size_t)(others * index->stride), routines->real_size);
}

void index_clear(InvertedIndex *index) {
    while (index->count)
        index->slots[index->columns[--index->count]] = 0;
}
