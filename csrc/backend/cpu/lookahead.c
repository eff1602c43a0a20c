#include "backend/cpu/lookahead.h"

#include "backend/cpu/reader.h"
#include "runtime/ranking.h"

/* Rows whose values cost about as much as the pass itself: with an inverted index, and without. */
enum { INDEXED_BATCH = 64, PLAIN_BATCH = 32 };
enum { VARIABLES_PER_ROW = 64 }; /* so that wrong guesses are a small share of a small problem */

static void reduce_to_nothing(const Tile *tile, const void *context) { (void)tile, (void)context; }

/* The variables nearest to violating, or furthest beyond it, whose rows the cache lacks. */
static void rank_absent(const Cache *cache, int64_t key, const Update *update, Ranking *ranking) {
    for (int32_t part = 0, k = 0; part < PARTS; part++) {
        const Extremes last = update->last[part];
        const double middle = (last.up + last.low) / 2, gap = last.up - last.low;
        for (int32_t at = update->starts[part]; gap > 0 && at < update->starts[part + 1]; at++) {
            const bool in_set = k < update->set.count && update->set.rows[k] == at;
            k += in_set;
            if (in_set || !update->moves[at] || cache_holds(cache, key, update->rows[at]))
                continue;
            const double rise = (update->gradient[at] - middle) / gap;
            const double room = 1 + (update->moves[at] & CAN_GROW ? -rise : rise);
            offer(ranking, key_of((float)(1 / room), at), room > 0);
        }
    }
}

void cache_likely_rows(Reader *reader, const Update *update) {
    const Cache *cache = ((CpuState *)reader->gram->state)->cache;
    if (!reader->traits->costs.caches_rows || !cache || cache_is_full(cache))
        return;
    const Operand *own = own_operand(reader, update->precision);
    if (!own || !own->symmetric)
        return;
    const int32_t batch = (int32_t)min_int(own->index_lanes ? INDEXED_BATCH : PLAIN_BATCH,
                                           reader->variables.count / VARIABLES_PER_ROW);
    /* One row of each class, as the cache then fills all of it. */
    const int32_t ends[] = {update->rows[0], update->rows[update->starts[PARTS] - 1]};
    const int64_t key = cache_key(reader, update->precision, group_of(reader->traits, ends[0]));
    int32_t rows[INDEXED_BATCH], count = 0;
    for (int32_t k = 0; k < update->terms.count && count < batch; k++)
        if (!cache_holds(cache, key, update->terms.rows[k]))
            rows[count++] = update->terms.rows[k];
    if (!count || count == batch)
        return;
    uint64_t keys[2 * INDEXED_BATCH + 1];
    Ranking ranking = {.keys = keys, .want = batch - count};
    rank_absent(cache, key, update, &ranking);
    keep_highest(&ranking);
    for (int32_t k = 0; k < ranking.count; k++)
        rows[count++] = update->rows[(uint32_t)keys[k] * UNSCRAMBLE];
    read_tiles(reader, (TileJob){{own, rows, count}, {own, ends, 2}, .reduce = reduce_to_nothing},
               REUSE_AND_KEEP);
}
