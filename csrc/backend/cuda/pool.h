/* A card's memory, pinned host memory and streams. The driver is slow to give and take these, and
 * may stop the whole card to do it, so some are kept for their next use. */
#pragma once

#include <stdatomic.h>

#include "backend/cache.h"
#include "backend/cuda/card.h"

typedef enum { ON_CARD, PINNED, PLACES } Place;

typedef struct {
    Address address; /* 0 for none */
    size_t bytes;
    Place place;
} Buffer;

enum { MOST_SPARES = 512, MOST_SPARE_STREAMS = 128 };

/* A row cache on the card, which must make way for any other need. */
typedef struct DeviceCache {
    Cache *cache;
    struct DeviceCache *next;
} DeviceCache;

typedef struct {
    Card *card;
    bool reuses; /* else every buffer has just the size asked for, and is freed after use */
    Lock lock;
    Buffer spares[MOST_SPARES]; /* the oldest first */
    Stream streams[MOST_SPARE_STREAMS];
    int spare_count, stream_count;
    size_t spare_bytes[PLACES];
    Lock caches_lock;
    DeviceCache *caches;
    atomic_int requests; /* under way, whose memory will soon be free */
    atomic_uint ended;   /* how many have */
    /* For requests.c: the batch that small requests are joining, and the one on the card. */
    Lock batches_lock;
    struct Batch *filling, *running;
} Pool;

void pool_open(Pool *pool, Card *card, bool reuses);
void pool_close(Pool *pool);

/* One try. The buffer may be larger than asked for. */
Status pool_take(Pool *pool, Place place, size_t bytes, Buffer *buffer);
void pool_return(Pool *pool, Buffer buffer);

Status pool_take_stream(Pool *pool, Stream *stream);
void pool_return_stream(Pool *pool, Stream stream); /* with no work left */

/* Whether a call that gave this status is worth making again, as part of a cache is now free. */
bool pool_made_way(Pool *pool, Status status);

/* Starts as zeros. */
typedef struct {
    int all, fruitless;
} Retries;

/* After a failure to get memory, and with nothing borrowed from a cache: frees the spares or part
 * of a cache, or waits for another's request. False, and the call fails, if there is no use in
 * trying again. */
bool pool_make_room(Worker *worker, Pool *pool, Status failure, Place place, Retries *retries);

/* By as many tries as make sense. Its address is 0 on failure. */
Buffer pool_allocate(Worker *worker, Pool *pool, Place place, size_t bytes);

/* As cache_create. It takes only memory that leaves the card some to spare. */
bool pool_create_cache(Worker *worker, Pool *pool, DeviceCache *cache, const GramTraits *gram,
                       size_t budget);
void pool_destroy_cache(Pool *pool, DeviceCache *cache);

/* For some tens of microseconds. */
void sleep_briefly(void);
