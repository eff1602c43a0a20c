/* Threads find, add and return entries without a lock. Only changing slabs takes one.
 *
 * The index holds a ticket for each entry, which names a slab, a place in it, and the slab's
 * generation. Emptying a slab begins a new generation, which voids all of its tickets at once. */
#include "backend/cache.h"

#include <stdatomic.h>

enum {
    SLAB_BYTES = 8 << 20,    /* a few huge pages */
    FEWEST_SLABS = 8,        /* an eviction drops about an eighth of a small cache */
    FEWEST_SLAB_ENTRIES = 8, /* and about an eighth of a slab can be left over */
    /* The index may have so many columns, and beyond them take one of so many shares more than the
     * budget. Only very many classes reach that. */
    FEWEST_COLUMNS = 32,
    INDEX_SHARES = 8,
    /* For a thread's scratch, which may grow while loans hold every slab, so none can give way.
     * Room for very many threads would leave no cache, and so nothing to give way at all. */
    HEADROOM_BYTES = 24 << 20,
    MOST_HEADROOMS = 4,
};

/* A ticket's fields, from its lowest bit, which says that the entry is still being filled. */
enum { FILLING = 1, LINE_BITS = 24, SLAB_BITS = 14, GENERATION_SHIFT = 1 + LINE_BITS + SLAB_BITS };
typedef uint64_t Ticket;
typedef _Atomic(Ticket) Slot;
static const uint64_t GENERATION = (uint64_t)1 << GENERATION_SHIFT;

struct Slab {
    /* Its generation, from 1 on and shifted as in a ticket, plus the loans that hold it. */
    _Alignas(CACHE_LINE) _Atomic(uint64_t) state;
    _Atomic(uint64_t) used_lines;
    char *values; /* NULL once it is given back */
};

struct Cache {
    int32_t rows;
    size_t slab_bytes;
    CacheStorage storage;
    Slab *slabs;
    _Atomic(Slot *) *columns; /* for each key, NULL or a slot for each row */
    _Atomic(Ticket) newest;   /* of the slab that takes new entries, or 0 */
    atomic_bool is_full;      /* its budget allows no further slab */
    Lock lock;                /* guards the rest */
    int64_t slab_count, oldest, spare_columns;
    size_t held, budget, headroom, aside;
};

static uint64_t field(Ticket ticket, int shift, int bits) {
    return ticket >> shift & (((uint64_t)1 << bits) - 1);
}

static Slab *slab_of(const Cache *cache, Ticket ticket) {
    return cache->slabs + field(ticket, 1 + LINE_BITS, SLAB_BITS);
}

static void *values_of(const Cache *cache, Ticket ticket) {
    return slab_of(cache, ticket)->values + field(ticket, 1, LINE_BITS) * CACHE_LINE;
}

static bool is_current(Ticket ticket, uint64_t state) { return (ticket ^ state) < GENERATION; }

static void *allocate_on_host(void *device, size_t bytes) {
    (void)device;
    return memory_allocate(1, bytes);
}

static void free_on_host(void *device, void *values) {
    (void)device;
    memory_free(values);
}

Cache *cache_create(Worker *worker, const GramTraits *gram, size_t budget,
                    const CacheStorage *storage) {
    const CacheStorage used =
        storage ? *storage : (CacheStorage){allocate_on_host, free_on_host, NULL, SLAB_BYTES};
    const double rows = gram->count, longest = rows * sizeof(double) + CACHE_LINE;
    const double whole = rows * (longest + CACHE_LINE * gram->groups); /* in any one precision */
    const double most = min_real((double)budget, 2 * MOST_PRECISIONS * (whole + 2 * longest));
    double bytes = min_real((double)used.slab_bytes, whole);
    bytes = max_real(max_real(bytes, FEWEST_SLAB_ENTRIES * longest), most / (1 << SLAB_BITS));
    bytes = min_real(min_real(bytes, (double)budget / FEWEST_SLABS), CACHE_LINE << LINE_BITS);
    const size_t slab_bytes = (size_t)bytes / CACHE_LINE * CACHE_LINE;
    const int64_t slabs =
        (int64_t)min_real(most / (double)(slab_bytes + !slab_bytes), 1 << SLAB_BITS);
    const int64_t keys = (int64_t)gram->groups * MOST_PRECISIONS;

    Cache *cache = team_allocate(worker, 1, sizeof *cache + (size_t)keys * sizeof(Slot *));
    Slab *all = cache ? memory_attach(cache, team_allocate(worker, slabs, sizeof *all)) : NULL;
    if (!all) {
        memory_free(cache);
        return NULL;
    }
    const double spare = FEWEST_COLUMNS + (double)budget / INDEX_SHARES / longest;
    *cache = (Cache){gram->count,
                     slab_bytes,
                     used,
                     all,
                     memset(cache + 1, 0, (size_t)keys * sizeof(Slot *)),
                     .lock = LOCK_INITIALIZER,
                     .spare_columns = (int64_t)min_real(spare, (double)keys),
                     .budget = (size_t)slabs * slab_bytes};
    if (!storage && slab_bytes >= HUGE_PAGE)
        cache->headroom =
            HEADROOM_BYTES * (size_t)min_int(1 + team_spare_threads(worker), MOST_HEADROOMS);
    return cache;
}

void cache_destroy(Cache *cache) {
    if (!cache)
        return;
    for (int64_t i = 0; i < cache->slab_count; i++)
        if (cache->slabs[i].values)
            cache->storage.free(cache->storage.device, cache->slabs[i].values);
    lock_destroy(&cache->lock);
    memory_free(cache);
}

size_t cache_bytes(Cache *cache) {
    lock_acquire(&cache->lock);
    size_t held = cache->held;
    lock_release(&cache->lock);
    return held;
}

bool cache_is_full(const Cache *cache) { return cache->is_full; }

bool cache_holds(const Cache *cache, int64_t key, int32_t row) {
    const Slot *slots = cache->columns[key];
    const Ticket ticket = slots ? slots[row] : 0;
    return ticket && is_current(ticket, slab_of(cache, ticket)->state);
}

/* ---- Slabs and columns, under the lock ---- */

/* Empties the oldest slab that no loan holds. One whose generations are spent stays as it is. */
static Slab *evict(Cache *cache, const Slab *kept) {
    for (int64_t tries = 0; tries < cache->slab_count; tries++) {
        Slab *slab = cache->slabs + cache->oldest++ % cache->slab_count;
        uint64_t idle = slab->state & -GENERATION;
        if (slab != kept && slab->values && idle + GENERATION &&
            atomic_compare_exchange_strong(&slab->state, &idle, idle + GENERATION))
            return slab;
    }
    return NULL;
}

static bool free_slab(Cache *cache) {
    Slab *slab = evict(cache, NULL);
    if (slab) {
        cache->storage.free(cache->storage.device, slab->values);
        slab->values = NULL;
        cache->held -= cache->slab_bytes;
    }
    return slab;
}

bool cache_give_back(void *context) {
    Cache *cache = context;
    lock_acquire(&cache->lock);
    const bool freed = free_slab(cache);
    cache->budget = cache->held;
    lock_release(&cache->lock);
    return freed;
}

void cache_set_aside(Cache *cache, int64_t bytes) {
    lock_acquire(&cache->lock);
    cache->aside += (size_t)bytes;
    while (cache->held + cache->aside > cache->budget && free_slab(cache))
        continue;
    if (bytes < 0)
        cache->is_full = false;
    lock_release(&cache->lock);
}

static Slab *allocate_slab(Cache *cache) {
    const bool fits =
        cache->held + cache->aside + cache->slab_bytes <= cache->budget && cache->slab_bytes;
    void *headroom = fits && cache->headroom ? memory_allocate(1, cache->headroom) : NULL;
    char *values = fits && (headroom || !cache->headroom)
                       ? cache->storage.allocate(cache->storage.device, cache->slab_bytes)
                       : NULL;
    memory_free(headroom);
    if (!values) {
        cache->budget =
            fits ? cache->held : cache->budget; /* a smaller cache gives the same result */
        cache->is_full = true;
        return NULL;
    }
    cache->held += cache->slab_bytes;
    Slab *slab = cache->slabs; /* one that was freed keeps its generation */
    while (slab < cache->slabs + cache->slab_count && slab->values)
        slab++;
    if (slab == cache->slabs + cache->slab_count)
        cache->slabs[cache->slab_count++] = (Slab){GENERATION, 0, NULL};
    slab->values = values;
    return slab;
}

/* True if there is now a newer slab than that of `last`. */
static bool replace_newest(Cache *cache, Ticket last, Claim claim) {
    if (cache->is_full && claim != CLAIM_ANY_ROOM)
        return cache->newest != last;
    lock_acquire(&cache->lock);
    Slab *slab = cache->newest == last ? allocate_slab(cache) : NULL;
    if (cache->newest == last && !slab && claim == CLAIM_ANY_ROOM)
        slab = evict(cache, last ? slab_of(cache, last) : NULL);
    if (slab) {
        slab->used_lines = 0;
        cache->newest = (slab->state & -GENERATION) | (Ticket)(slab - cache->slabs)
                                                          << (1 + LINE_BITS);
    }
    lock_release(&cache->lock);
    return cache->newest != last;
}

static Slot *add_column(Cache *cache, int64_t key) {
    lock_acquire(&cache->lock);
    if (!cache->columns[key] && cache->spare_columns > 0) {
        Slot *slots = memory_attach(cache, memory_allocate((size_t)cache->rows, sizeof *slots));
        cache->columns[key] = slots ? memset(slots, 0, (size_t)cache->rows * sizeof *slots) : NULL;
        cache->spare_columns--;
    }
    lock_release(&cache->lock);
    return cache->columns[key];
}

/* ---- Loans ---- */

/* Keeps a ticket's slab until the loan is returned. False if the ticket is void. */
static bool hold(const Cache *cache, Ticket ticket, Loan *loan) {
    Slab *slab = slab_of(cache, ticket);
    Slab **recent = &loan->recent[(slab - cache->slabs) % RECENT_SLABS];
    uint64_t state = ticket ? atomic_load(&slab->state) : GENERATION;
    if (*recent == slab)
        return is_current(ticket, state);
    do {
        if (!is_current(ticket, state) || loan->count == MOST_HELD_SLABS)
            return false;
    } while (!atomic_compare_exchange_weak(&slab->state, &state, state + 1));
    *recent = loan->slabs[loan->count++] = slab;
    return true;
}

/* A ticket for a new entry, or 0. */
static Ticket find_room(Cache *cache, uint64_t lines, Claim claim, Loan *loan) {
    for (Ticket newest = cache->newest; loan->count < MOST_HELD_SLABS; newest = cache->newest) {
        if (hold(cache, newest, loan)) {
            const uint64_t line = atomic_fetch_add(&slab_of(cache, newest)->used_lines, lines);
            if (line + lines <= cache->slab_bytes / CACHE_LINE)
                return newest | line << 1 | FILLING;
        }
        if (!replace_newest(cache, newest, claim))
            break;
    }
    return 0;
}

void cache_borrow(Cache *cache, const int32_t *rows, int32_t count, int64_t key, size_t bytes,
                  Claim claim, Loan *loan) {
    const uint64_t lines = (uint64_t)divide_up((int64_t)bytes, CACHE_LINE);
    const bool adds = claim != CLAIM_NOTHING && lines * CACHE_LINE <= cache->slab_bytes;
    Slot *slots = cache->columns[key];
    loan->slots = slots = !slots && adds ? add_column(cache, key) : slots;
    loan->count = loan->new_count = 0;
    memset(loan->recent, 0, sizeof loan->recent);
    /* Hits first, so that making room cannot evict them. A row that another thread is filling
     * counts as neither: computing it again is simpler than waiting. */
    for (int32_t i = 0; i < count; i++) {
        const Ticket ticket = slots ? atomic_load(&slots[rows[i]]) : 0;
        const bool found = !(ticket & FILLING) && hold(cache, ticket, loan);
        loan->values[i] = found ? values_of(cache, ticket) : NULL;
    }
    for (int32_t i = 0; slots && adds && i < count; i++) {
        Ticket old = slots[rows[i]];
        if (loan->values[i] || (old && is_current(old, slab_of(cache, old)->state)))
            continue;
        const Ticket ticket = find_room(cache, lines, claim, loan);
        if (!ticket)
            break;
        if (!atomic_compare_exchange_strong(&slots[rows[i]], &old, ticket))
            continue;
        loan->new_rows[loan->new_count] = rows[i];
        loan->values[i] = loan->new_values[loan->new_count++] = values_of(cache, ticket);
    }
}

void cache_return(Loan *loan, bool filled) {
    for (int32_t i = 0; i < loan->new_count; i++)
        atomic_fetch_and((Slot *)loan->slots + loan->new_rows[i], filled ? ~(Ticket)FILLING : 0);
    for (int32_t i = 0; i < loan->count; i++)
        loan->slabs[i]->state--;
}
