/* The memory of a panel of packed rows. */
#include "backend/cpu/simd/simd.h"

enum { FEW_COLUMNS = 1024 }; /* of which a panel is likely to use most */

/* A column takes a place for each of its entries, and one more. */
static void lay_out_index(const Routines *routines, Panel *panel, Arena *arena) {
    const int64_t *starts = panel->source->rare->starts;
    int64_t entries = 0;
    for (int lane = 0; lane < panel->wanted; lane++)
        entries += starts[panel->rows[lane] + 1] - starts[panel->rows[lane]];
    const size_t places = 1 + 2 * (size_t)entries + INDEX_STEP;
    TAKE(panel->index.columns, entries), TAKE(panel->index.lanes, places);
    panel->index.values = arena_take(arena, places, routines->real_size);
}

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
    if (source->rare)
        lay_out_index(routines, panel, arena);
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
    for (int32_t k = 0; panel->slots && source->rare && k < panel->index.count; k++)
        panel->slots[panel->index.columns[k]] = 0;
    for (int lane = 0; panel->slots && lane < panel->lanes; lane++) {
        int32_t row = panel->rows[lane];
        for (int64_t e = source->starts[row]; e < source->starts[row + 1]; e++)
            panel->slots[source->columns[e]] = 0;
    }
}
