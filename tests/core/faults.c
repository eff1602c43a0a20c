#include "faults.h"

#include <stdatomic.h>

#include "runtime/base.h"
#include "runtime/memory.h"

static Fault current;
static atomic_llong requests, held, ticks, bytes_held, most_bytes;

/* Relaxed, or the counts would order the core's threads and so hide their races. */
static int64_t count(atomic_llong *counter, int64_t change) {
    return atomic_fetch_add_explicit(counter, change, memory_order_relaxed);
}

void fault_begin(Fault fault) { current = fault, requests = 0; }

bool fault_end(void) {
    current.cause = NO_FAULT;
    return requests > current.after;
}

long fault_requests(void) { return (long)requests; }

bool fault_strikes(Cause cause) {
    if (cause != current.cause)
        return false;
    const int64_t earlier = count(&requests, 1);
    return current.lasting ? earlier >= current.after : earlier == current.after;
}

int64_t resources_held(void) { return held; }

int64_t most_bytes_held(void) {
    bytes_held = 0;
    return atomic_exchange(&most_bytes, 0);
}

/* Threads may race for the peak, so those who read it use one. */
static void count_bytes(int64_t change) {
    const int64_t now = count(&bytes_held, change) + change;
    if (now > count(&most_bytes, 0))
        atomic_store_explicit(&most_bytes, now, memory_order_relaxed);
}

/* All ones are NaN as a number, -1 as an index and wild as a pointer, so no read goes unnoticed. */
static void *hand_out(void *memory, size_t bytes) {
    if (!memory)
        abort();
    return memset(memory, 0xff, bytes);
}

void *allocate(size_t bytes) { return hand_out(malloc(bytes), bytes); }

#define REAL(name) __typeof__(name) real_##name
REAL(heap_allocate);
REAL(heap_free);
REAL(pages_map);
REAL(pages_unmap);
REAL(thread_start);
REAL(thread_join);
REAL(clock_seconds);

/* Each block follows its size, as the systems differ in how they tell it. */
typedef struct {
    _Alignas(CACHE_LINE) int64_t bytes;
} Size;

void *heap_allocate(size_t alignment, size_t bytes) {
    if (fault_strikes(ALLOCATION))
        return NULL;
    Size *size =
        hand_out(real_heap_allocate(alignment, sizeof *size + bytes), sizeof *size + bytes);
    count(&held, 1);
    count_bytes(size->bytes = (int64_t)bytes);
    return size + 1;
}

void heap_free(void *memory) {
    Size *size = (Size *)memory - 1;
    count(&held, -1);
    count_bytes(-size->bytes);
    real_heap_free(size);
}

void *pages_map(size_t bytes) {
    void *pages = fault_strikes(ALLOCATION) ? NULL : real_pages_map(bytes);
    if (pages) {
        count(&held, (int64_t)bytes);
        count_bytes((int64_t)bytes - HUGE_PAGE); /* which aligns it, and is never touched */
    }
    return pages;
}

void pages_unmap(void *pages, size_t bytes) {
    count(&held, -(int64_t)bytes);
    count_bytes(HUGE_PAGE - (int64_t)bytes);
    real_pages_unmap(pages, bytes);
}

bool thread_start(Thread *thread) {
    const bool started = !fault_strikes(THREAD) && real_thread_start(thread);
    count(&held, started);
    return started;
}

void thread_join(Thread *thread) {
    count(&held, -1);
    real_thread_join(thread);
}

/* Ahead of an interruption, each look at the clock takes a second, so the core polls wherever it
 * ever might. */
double clock_seconds(void) {
    return current.cause == INTERRUPTION ? (double)count(&ticks, 1) : real_clock_seconds();
}
