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

static void multiply_merged(Reader *reader, const Repeats *repeats, const Product *product,
                            Multiply multiply_distinct) {
    const int64_t stride = reader->variables.count;
    Product merged = *product;
    merged.coefficients = repeats->coefficients, merged.out = repeats->sums;
    merged.coefficient_stride = merged.out_stride = stride;
    merged.carries = product->carries ? repeats->sums + stride : NULL; /* as a second column */
    merged.terms = list_distinct(repeats, product->terms, repeats->terms);
    for (int c = 0; c < product->columns; c++) {
        double *sums = memset(repeats->coefficients + c * stride, 0,
                              (size_t)merged.terms.count * sizeof *sums);
        for (int32_t k = 0; k < product->terms.count; k++)
            sums[repeats->places[k]] += product->coefficients[c * product->coefficient_stride + k];
    }
    merged.rows = list_distinct(repeats, product->rows, repeats->rows);
    for (int c = 0; c < product->columns + (merged.carries != NULL); c++)
        memset(merged.out + c * stride, 0, (size_t)merged.rows.count * sizeof(double));
    if (!multiply_distinct(reader, &merged))
        return;
    for (int32_t k = 0; merged.carries && k < product->rows.count; k++)
        product->carries[k] += merged.carries[repeats->places[k]];
    for (int c = 0; c < product->columns; c++)
        for (int32_t k = 0; k < product->rows.count; k++)
            product->out[c * product->out_stride + k] +=
                merged.out[c * stride + repeats->places[k]];
}

bool multiply_without_repeats(Reader *reader, const Product *product, Multiply multiply_distinct) {
    if (!reader->may_repeat_rows || product->queries)
        return multiply_distinct(reader, product);
    const Repeats *repeats = repeats_of(reader);
    for (int c = 0; c < product->columns && !team_stopped(reader->worker); c += MERGED_COLUMNS) {
        const Product some = columns_of(product, c, MERGED_COLUMNS);
        multiply_merged(reader, repeats, &some, multiply_distinct);
    }
    return !team_stopped(reader->worker);
}
