/* The memory of a panel of packed rows. */
#include "backend/cpu/simd/simd.h"

enum { FEW_COLUMNS = 1024 }; /* of which a panel is likely to use most */

size_t panel_measure(const Routines *routines, Panel *panel) {
    const PackedRows *source = panel->source;
    int64_t entries = 0, longest = 0, layers = 0;
    for (int lane = 0; source->starts && lane < panel->lanes; lane++) {
        const int64_t *start = &source->starts[panel->rows[lane]];
        entries += start[1] - start[0];
        longest = max_int(longest, start[1] - start[0]);
    }
    /* Clearing a column costs about as much as finding the slots of this many entries. */
    const int64_t entries_a_column = source->width <= FEW_COLUMNS ? 1 : 16;
    panel->every_column = source->width * entries_a_column <= entries;
    panel->columns = !source->starts   ? source->width
                     : source->columns ? 1 + min_int(source->width, entries)
                                       : longest;
    if (panel->step->operation == FSVM_SUBSEQUENCE && panel->step->degree <= longest)
        layers = panel->step->degree;
    const int64_t reals = panel->columns * panel->lanes + layers * (longest + 1) * routines->strip;
    return (size_t)round_up(reals * (int64_t)routines->real_size, CACHE_LINE);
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
