#include "backend/cuda/pool.h"

enum {
    SMALLEST_KEPT = 4 << 10, /* kept buffers are powers of two between these */
    LARGEST_KEPT = 64 << 20,
    MOST_SPARE_BYTES = 512 << 20, /* in each place */
    SPARE_SHARES = 32,            /* and at most one of so many of the card's memory */
    SLAB_BYTES = 256 << 20,       /* so that a large cache takes few calls of the driver */
    FREE_SHARES = 8,              /* a cache leaves one of so many of the card's memory free */
    MOST_FRUITLESS = 2,           /* another thread may have freed memory just after a failure */
};
static const double PAUSE_SECONDS = 2e-5;

void pool_open(Pool *pool, Card *card, bool reuses) {
    *pool = (Pool){card, reuses, LOCK_INITIALIZER, .caches_lock = LOCK_INITIALIZER,
                   .batches_lock = LOCK_INITIALIZER};
}

static void release(Pool *pool, Buffer buffer) {
    if (buffer.place == PINNED)
        RELEASE(pool->card, free_pinned, (void *)(uintptr_t)buffer.address);
    else
        RELEASE(pool->card, free, buffer.address);
}

/* Under the lock. */
static Buffer remove_spare(Pool *pool, int at) {
    const Buffer buffer = pool->spares[at];
    memmove(pool->spares + at, pool->spares + at + 1,
            (size_t)(--pool->spare_count - at) * sizeof buffer);
    pool->spare_bytes[buffer.place] -= buffer.bytes;
    return buffer;
}

static void release_spares(Pool *pool) {
    lock_acquire(&pool->lock);
    while (pool->spare_count)
        release(pool, remove_spare(pool, pool->spare_count - 1));
    lock_release(&pool->lock);
}

void pool_close(Pool *pool) {
    release_spares(pool);
    for (int k = 0; k < pool->stream_count; k++)
        RELEASE(pool->card, destroy_stream, pool->streams[k]);
    lock_destroy(&pool->lock);
    lock_destroy(&pool->caches_lock);
    lock_destroy(&pool->batches_lock);
}

Status pool_take(Pool *pool, Place place, size_t bytes, Buffer *buffer) {
    *buffer = (Buffer){0, bytes ? bytes : 1, place};
    if (card_is_inherited(pool->card))
        return NO_CONTEXT;
    if (pool->reuses && bytes <= LARGEST_KEPT) {
        for (buffer->bytes = SMALLEST_KEPT; buffer->bytes < bytes;)
            buffer->bytes *= 2;
        lock_acquire(&pool->lock);
        for (int at = pool->spare_count - 1; at >= 0 && !buffer->address; at--)
            if (pool->spares[at].bytes == buffer->bytes && pool->spares[at].place == place)
                *buffer = remove_spare(pool, at);
        lock_release(&pool->lock);
        if (buffer->address)
            return STATUS_SUCCESS;
    }
    void *pinned = NULL;
    Address address = 0;
    const Status status = place == PINNED
                              ? CALL(pool->card, allocate_pinned, &pinned, buffer->bytes)
                              : CALL(pool->card, allocate, &address, buffer->bytes);
    if (!status)
        buffer->address = place == PINNED ? (uintptr_t)pinned : address;
    return status;
}

void pool_return(Pool *pool, Buffer buffer) {
    if (!buffer.address || card_is_inherited(pool->card))
        return;
    const size_t most =
        (size_t)min_int(MOST_SPARE_BYTES, (int64_t)pool->card->facts.memory / SPARE_SHARES);
    if (!pool->reuses || buffer.bytes > LARGEST_KEPT || buffer.bytes > most) {
        release(pool, buffer);
        return;
    }
    lock_acquire(&pool->lock);
    if (pool->spare_count == MOST_SPARES)
        release(pool, remove_spare(pool, 0));
    for (int at = 0; pool->spare_bytes[buffer.place] + buffer.bytes > most;)
        if (pool->spares[at].place == buffer.place)
            release(pool, remove_spare(pool, at));
        else
            at++;
    pool->spares[pool->spare_count++] = buffer;
    pool->spare_bytes[buffer.place] += buffer.bytes;
    lock_release(&pool->lock);
}

/* It must not wait for the default stream, on which other libraries work. */
Status pool_take_stream(Pool *pool, Stream *stream) {
    lock_acquire(&pool->lock);
    const bool found = pool->stream_count;
    if (found)
        *stream = pool->streams[--pool->stream_count];
    lock_release(&pool->lock);
    return found ? STATUS_SUCCESS : CALL(pool->card, create_stream, stream, STREAM_NON_BLOCKING);
}

void pool_return_stream(Pool *pool, Stream stream) {
    lock_acquire(&pool->lock);
    const bool kept = pool->stream_count < MOST_SPARE_STREAMS;
    if (kept)
        pool->streams[pool->stream_count++] = stream;
    lock_release(&pool->lock);
    if (!kept)
        RELEASE(pool->card, destroy_stream, stream);
}

void sleep_briefly(void) { sleep_seconds(PAUSE_SECONDS); }

static bool shrink_a_cache(Pool *pool) {
    bool shrunk = false;
    lock_acquire(&pool->caches_lock);
    for (DeviceCache *listed = pool->caches; listed && !shrunk; listed = listed->next)
        shrunk = cache_give_back(listed->cache);
    lock_release(&pool->caches_lock);
    return shrunk;
}

bool pool_made_way(Pool *pool, Status status) {
    return status == STATUS_OUT_OF_MEMORY && shrink_a_cache(pool);
}

static void await_another(Worker *worker, Pool *pool) {
    for (const unsigned seen = pool->ended;
         pool->ended == seen && pool->requests && !team_stopped(worker);) {
        fibers_yield(team_fibers(worker));
        if (pool->ended == seen)
            sleep_briefly();
    }
}

/* Only the first release of spares is a gain, as a failed try may itself leave some. */
bool pool_make_room(Worker *worker, Pool *pool, Status failure, Place place, Retries *retries) {
    if (failure != STATUS_OUT_OF_MEMORY)
        return succeeded(worker, failure);
    const bool others_hold_some = pool->requests, is_first = !retries->all++;
    if (is_first || !others_hold_some)
        release_spares(pool);
    if (is_first || (place == ON_CARD && shrink_a_cache(pool)))
        retries->fruitless = 0;
    else if (others_hold_some)
        await_another(worker, pool);
    else if (++retries->fruitless > MOST_FRUITLESS)
        team_fail(worker, place == ON_CARD ? FSVM_NO_DEVICE_MEMORY : FSVM_NO_MEMORY);
    return !team_stopped(worker);
}

Buffer pool_allocate(Worker *worker, Pool *pool, Place place, size_t bytes) {
    Buffer buffer;
    Status status;
    for (Retries retries = {0}; (status = pool_take(pool, place, bytes, &buffer));)
        if (!pool_make_room(worker, pool, status, place, &retries))
            break;
    return buffer;
}

static void *allocate_slab(void *context, size_t bytes) {
    Card *card = context;
    size_t free_bytes, total;
    Address address;
    if (CALL(card, get_memory, &free_bytes, &total) || free_bytes < bytes + total / FREE_SHARES ||
        CALL(card, allocate, &address, bytes))
        return NULL;
    return (void *)(uintptr_t)address;
}

static void free_slab(void *context, void *values) {
    Card *card = context;
    RELEASE(card, free, (uintptr_t)values);
}

bool pool_create_cache(Worker *worker, Pool *pool, DeviceCache *cache, const GramTraits *gram,
                       size_t budget) {
    const CacheStorage storage = {allocate_slab, free_slab, pool->card, SLAB_BYTES};
    budget = budget < pool->card->facts.memory ? budget : pool->card->facts.memory;
    cache->cache = cache_create(worker, gram, budget, &storage);
    if (!cache->cache)
        return false;
    lock_acquire(&pool->caches_lock);
    cache->next = pool->caches;
    pool->caches = cache;
    lock_release(&pool->caches_lock);
    return true;
}

void pool_destroy_cache(Pool *pool, DeviceCache *cache) {
    if (cache->cache && !card_is_inherited(pool->card)) {
        lock_acquire(&pool->caches_lock);
        DeviceCache **link = &pool->caches;
        while (*link != cache)
            link = &(*link)->next;
        *link = cache->next;
        lock_release(&pool->caches_lock);
    }
    cache_destroy(cache->cache);
}
