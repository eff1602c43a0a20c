#include "backend/cache.h"

#include <pthread.h>

enum {
    SLAB_BYTES = 8 << 20,      /* a few huge pages */
    FEWEST_SLABS = 8,          /* an eviction drops about an eighth of a small cache */
    FEWEST_SLAB_ENTRIES = 8,   /* and about an eighth of a slab can be left over */
    USUAL_DEVICE_ENTRY = 2048, /* bytes; shorter ones fill a slab's headers before its values */
};

/* The entries' headers follow the slab's, and their values are laid from the end of `values`
 * downwards. On the host, that is the same memory. */
typedef struct Slab {
    _Alignas(CACHE_LINE) struct Slab *newer;
    char *values;
    size_t count, value_bytes;
    int64_t readers;
} Slab;

struct CacheEntry {
    _Alignas(CACHE_LINE) CacheEntry *next; /* of the same row */
    Slab *slab;
    char *values;
    int64_t key; /* negative if its filling was cut short */
    int32_t row;
    bool ready;
};

struct Cache {
    pthread_mutex_t lock;
    CacheEntry **rows;
    Slab *oldest, *newest;
    size_t slab_bytes, most_entries, held, budget;
    CacheStorage storage;
};

/* The header of a slab or an entry takes one cache line, and values take whole ones. */
static size_t entry_size(size_t bytes) {
    return CACHE_LINE + (size_t)round_up((int64_t)bytes, CACHE_LINE);
}

Cache *cache_create(Worker *worker, int32_t rows, size_t longest, size_t budget,
                    const CacheStorage *storage) {
    Cache *cache = team_allocate(worker, 1, sizeof *cache);
    CacheEntry **heads =
        cache ? memory_attach(cache, team_allocate(worker, rows, sizeof *heads)) : NULL;
    if (!heads) {
        memory_free(cache);
        return NULL;
    }
    size_t slab_bytes = CACHE_LINE + FEWEST_SLAB_ENTRIES * entry_size(longest);
    const CacheStorage used = storage ? *storage : (CacheStorage){.slab_bytes = SLAB_BYTES};
    const size_t usual =
        (size_t)min_real((double)used.slab_bytes, (double)rows * (double)entry_size(longest));
    if (slab_bytes < usual)
        slab_bytes = usual;
    if (slab_bytes > budget / FEWEST_SLABS)
        slab_bytes = budget / FEWEST_SLABS / CACHE_LINE * CACHE_LINE;
    *cache =
        (Cache){.rows = memset(heads, 0, (size_t)rows * sizeof *heads),
                .slab_bytes = slab_bytes,
                .most_entries = storage ? LOAN_ROWS + slab_bytes / USUAL_DEVICE_ENTRY : SIZE_MAX,
                .budget = budget,
                .storage = used};
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

static Slab *allocate_slab(const Cache *cache) {
    const CacheStorage *storage = &cache->storage;
    Slab *slab = storage->allocate ? memory_allocate(1 + cache->most_entries, CACHE_LINE)
                                   : memory_allocate(1, cache->slab_bytes);
    if (!slab)
        return NULL;
    slab->values =
        storage->allocate ? storage->allocate(storage->device, cache->slab_bytes) : (void *)slab;
    if (slab->values)
        return slab;
    memory_free(slab);
    return NULL;
}

static void free_slab(const Cache *cache, Slab *slab) {
    if (slab && cache->storage.free)
        cache->storage.free(cache->storage.device, slab->values);
    memory_free(slab);
}

static CacheEntry *entries_of(Slab *slab) { return (CacheEntry *)(slab + 1); }

void cache_destroy(Cache *cache) {
    if (!cache)
        return;
    for (Slab *slab = cache->oldest, *newer; slab; slab = newer) {
        newer = slab->newer;
        free_slab(cache, slab);
    }
    pthread_mutex_destroy(&cache->lock);
    memory_free(cache);
}

size_t cache_bytes(Cache *cache) {
    pthread_mutex_lock(&cache->lock);
    size_t held = cache->held;
    pthread_mutex_unlock(&cache->lock);
    return held;
}

/* Empties and unlinks the oldest slab without readers, other than `kept`. */
static Slab *evict(Cache *cache, const Slab *kept) {
    Slab *older = NULL, *slab = cache->oldest;
    for (; slab && (slab->readers || slab == kept); slab = slab->newer)
        older = slab;
    if (!slab)
        return NULL;
    *(older ? &older->newer : &cache->oldest) = slab->newer;
    if (slab == cache->newest)
        cache->newest = older;
    for (CacheEntry *entry = entries_of(slab); entry < entries_of(slab) + slab->count; entry++) {
        CacheEntry **chain = &cache->rows[entry->row];
        while (*chain != entry)
            chain = &(*chain)->next;
        *chain = entry->next;
    }
    return slab;
}

bool cache_give_back(void *context) {
    Cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    Slab *slab = evict(cache, NULL);
    bool found = slab;
    cache->budget = cache->held -= found ? cache->slab_bytes : 0;
    free_slab(cache, slab);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static bool start_slab(Cache *cache, Claim claim) {
    Slab *slab = NULL;
    if (cache->budget - cache->held >= cache->slab_bytes) {
        slab = allocate_slab(cache);
        if (slab)
            cache->held += cache->slab_bytes;
        else
            cache->budget = cache->held; /* a smaller cache gives the same result */
    }
    if (!slab && claim == CLAIM_ANY_ROOM)
        slab = evict(cache, cache->newest);
    if (!slab)
        return false;
    *slab = (Slab){.values = slab->values};
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = slab;
    cache->newest = slab;
    return true;
}

static CacheEntry *add(Cache *cache, int32_t row, int64_t key, size_t size, Claim claim) {
    if (claim == CLAIM_NOTHING || CACHE_LINE + size > cache->slab_bytes)
        return NULL;
    Slab *slab = cache->newest;
    const bool fits =
        slab && slab->count < cache->most_entries &&
        (1 + slab->count) * CACHE_LINE + slab->value_bytes + size <= cache->slab_bytes;
    if (!fits && !start_slab(cache, claim))
        return NULL;
    slab = cache->newest;
    slab->value_bytes += size - CACHE_LINE;
    char *values = slab->values + cache->slab_bytes - slab->value_bytes;
    CacheEntry *entry = entries_of(slab) + slab->count++;
    *entry = (CacheEntry){cache->rows[row], slab, values, key, row, false};
    return cache->rows[row] = entry;
}

static CacheEntry *find(const Cache *cache, int32_t row, int64_t key) {
    CacheEntry *entry = cache->rows[row];
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

static void *lend(CacheEntry *entry, Loan *loan) {
    entry->slab->readers++;
    loan->entries[loan->count++] = entry;
    return entry->values;
}

void cache_borrow(Cache *cache, const int32_t *rows, int32_t count, int64_t key, size_t bytes,
                  Claim claim, Loan *loan) {
    loan->count = loan->new_count = 0;
    pthread_mutex_lock(&cache->lock);
    /* Hits first, so that making room cannot evict them. A row that another thread is filling
     * counts as neither: computing it again is simpler than waiting. */
    for (int32_t i = 0; i < count; i++) {
        CacheEntry *entry = find(cache, rows[i], key);
        loan->values[i] = entry && entry->ready ? lend(entry, loan) : NULL;
    }
    for (int32_t i = 0; i < count; i++) {
        if (loan->values[i] || find(cache, rows[i], key))
            continue;
        CacheEntry *entry = add(cache, rows[i], key, entry_size(bytes), claim);
        if (!entry)
            break;
        loan->new_rows[loan->new_count] = rows[i];
        loan->values[i] = loan->new_values[loan->new_count++] = lend(entry, loan);
    }
    pthread_mutex_unlock(&cache->lock);
}

void cache_return(Cache *cache, Loan *loan, bool filled) {
    pthread_mutex_lock(&cache->lock);
    for (int32_t i = 0; i < loan->count; i++) {
        CacheEntry *entry = loan->entries[i];
        entry->slab->readers--;
        if (!entry->ready && !filled)
            entry->key = -1;
        entry->ready = true;
    }
    pthread_mutex_unlock(&cache->lock);
}
