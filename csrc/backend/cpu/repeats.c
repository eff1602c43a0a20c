#include "backend/cpu/repeats.h"

#include "backend/cpu/simd/simd.h"

static void lay_out(const Reader *reader, Repeats *repeats, Arena *arena) {
    const int64_t count = reader->variables.count;
    arena_take(arena, 1, sizeof *repeats);
    if (!reader->may_repeat_rows)
        return;
    TAKE(repeats->slots, reader->traits->count), TAKE(repeats->places, count + PANEL_LANES);
    TAKE(repeats->terms, count), TAKE(repeats->rows, count);
    TAKE(repeats->coefficients, MERGED_COLUMNS * count),
        TAKE(repeats->sums, MERGED_COLUMNS * count);
}

Repeats *repeats_of(Reader *reader) {
    if (reader->state)
        return reader->state;
    Repeats repeats = {0};
    Arena arena = {0};
    lay_out(reader, &repeats, &arena);
    reader->state = team_allocate(reader->worker, 1, arena.used);
    if (!reader->state)
        return NULL;
    lay_out(reader, &repeats, &(Arena){.memory = reader->state});
    if (reader->may_repeat_rows)
        memset(repeats.slots, 0, (size_t)reader->traits->count * sizeof *repeats.slots);
    return memcpy(reader->state, &repeats, sizeof repeats);
}

RowList list_distinct(const Repeats *repeats, RowList list, int32_t *distinct) {
    int32_t count = 0;
    for (int32_t k = 0; k < list.count; k++) {
        int32_t *slot = &repeats->slots[list.rows[k]];
        distinct[count] = list.rows[k];
        if (!*slot)
            *slot = ++count;
        repeats->places[k] = *slot - 1;
    }
    for (int32_t k = 0; k < count; k++)
        repeats->slots[distinct[k]] = 0;
    return (RowList){distinct, count};
}
