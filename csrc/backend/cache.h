/* The kernel row cache. An entry is one row of K, without label signs, against one group of rows,
 * so every problem that involves the group can use it.
 *
 * Entries are laid end to end in slabs, and when the budget is spent the oldest slab that nobody
 * is reading is emptied. Nothing here can change a result: a miss computes the same bits. */
#pragma once

#include "backend.h"

typedef struct Cache Cache;
typedef struct Slab Slab;

/* Enough for a working set. It is whole tiles, so that sums end where they would with no cache. */
enum { LOAN_ROWS = 1056 };
/* A loan remembers so many of the slabs that it holds, and may hold any other more than once. */
enum { RECENT_SLABS = 64, MOST_HELD_SLABS = LOAN_ROWS + RECENT_SLABS };

typedef enum {
    CLAIM_NOTHING,   /* only read what is there */
    CLAIM_FREE_ROOM, /* add missing rows while the budget lasts */
    CLAIM_ANY_ROOM,  /* evict for them too */
} Claim;

/* For a use of `wanted` of a group's rows. A full cache may lose a row before its next use, so then
 * it must be mostly wanted now. */
static inline Claim claim_for(Reuse reuse, int64_t wanted, int64_t group_rows) {
    return reuse != REUSE_AND_KEEP    ? CLAIM_NOTHING
           : wanted >= group_rows / 2 ? CLAIM_ANY_ROOM
                                      : CLAIM_FREE_ROOM;
}

/* Entries that stay put until the loan is returned. */
typedef struct {
    const void *values[LOAN_ROWS]; /* of each row asked for, or NULL */
    /* The rows that were added, which the borrower must fill before it reads them. */
    int32_t new_rows[LOAN_ROWS];
    void *new_values[LOAN_ROWS];
    int32_t new_count;
    int32_t count; /* the rest is the cache's own */
    Slab *slabs[MOST_HELD_SLABS], *recent[RECENT_SLABS];
    void *slots;
} Loan;

/* Memory on a device, whose addresses the cache hands out but never follows. */
typedef struct {
    void *(*allocate)(void *device, size_t bytes); /* NULL if there is none to spare */
    void (*free)(void *device, void *values);
    void *device;
    size_t slab_bytes; /* the usual */
} CacheStorage;

/* Slabs are allocated as they are needed: from `storage`, or with NULL on the host. */
Cache *cache_create(Worker *worker, const GramTraits *gram, size_t budget,
                    const CacheStorage *storage);
void cache_destroy(Cache *cache);
size_t cache_bytes(Cache *cache);

/* These two are hints, which another thread may outdate at once. */
bool cache_is_full(const Cache *cache);
bool cache_holds(const Cache *cache, int64_t key, int32_t row);

/* Lowers the budget by so many bytes, and frees slabs to match; or if negative, gives them back. */
void cache_set_aside(Cache *cache, int64_t bytes);

/* Frees one slab and lowers the budget for good. False if there is none to free. */
bool cache_give_back(void *cache);

/* `key` is the group times MOST_PRECISIONS plus the precision, and so implies `bytes`. */
void cache_borrow(Cache *cache, const int32_t *rows, int32_t count, int64_t key, size_t bytes,
                  Claim claim, Loan *loan);
void cache_return(Loan *loan, bool filled);
