#include "faults.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "runtime/memory.h"

static Fault current;
static atomic_long requests, held, ticks, bytes_held, most_bytes;

/* Relaxed, or the counts would order the core's threads and so hide their races. */
static long count(atomic_long *counter, long change) {
    return atomic_fetch_add_explicit(counter, change, memory_order_relaxed);
}

void fault_begin(Fault fault) { current = fault, requests = 0; }

bool fault_end(void) {
    current.cause = NO_FAULT;
    return requests > current.after;
}

long fault_requests(void) { return requests; }

bool fault_strikes(Cause cause) {
    if (cause != current.cause)
        return false;
    const long earlier = count(&requests, 1);
    return current.lasting ? earlier >= current.after : earlier == current.after;
}

long resources_held(void) { return held; }

long most_bytes_held(void) {
    bytes_held = 0;
    return atomic_exchange(&most_bytes, 0);
}

/* Threads may race for the peak, so those who read it use one. */
static void count_bytes(long change) {
    const long now = count(&bytes_held, change) + change;
    if (now > count(&most_bytes, 0))
        atomic_store_explicit(&most_bytes, now, memory_order_relaxed);
}

/* All ones are NaN as a number, -1 as an index and wild as a pointer, so no read goes unnoticed. */
static void *hand_out(void *memory, size_t bytes) {
    if (!memory)
        abort();
    count(&held, 1);
    return memset(memory, 0xff, bytes);
}

void *allocate(size_t bytes) { return hand_out(malloc(bytes), bytes); }

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(posix_memalign);
WRAP(free);
WRAP(mmap);
WRAP(munmap);
WRAP(pthread_create);
WRAP(pthread_join);
WRAP(clock_gettime);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    if (fault_strikes(ALLOCATION) || __real_posix_memalign(memory, alignment, bytes))
        return ENOMEM;
    hand_out(*memory, bytes);
    count_bytes((long)malloc_usable_size(*memory));
    return 0;
}

void __wrap_free(void *memory) {
    count(&held, -(memory != NULL));
    count_bytes(-(long)malloc_usable_size(memory));
    __real_free(memory);
}

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    if (fault_strikes(ALLOCATION))
        return MAP_FAILED;
    count(&held, (long)bytes);
    count_bytes((long)bytes - HUGE_PAGE); /* which is there to align it, and is never touched */
    return __real_mmap(address, bytes, protection, flags, file, offset);
}

int __wrap_munmap(void *address, size_t bytes) {
    count(&held, -(long)bytes);
    count_bytes(HUGE_PAGE - (long)bytes);
    return __real_munmap(address, bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument) {
    if (fault_strikes(THREAD))
        return EAGAIN;
    count(&held, 1);
    return __real_pthread_create(thread, attributes, body, argument);
}

int __wrap_pthread_join(pthread_t thread, void **result) {
    count(&held, -1);
    return __real_pthread_join(thread, result);
}

/* Ahead of an interruption, each look at the clock takes a second, so the core polls wherever it
 * ever might. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (current.cause != INTERRUPTION || clock != CLOCK_MONOTONIC)
        return __real_clock_gettime(clock, now);
    *now = (struct timespec){.tv_sec = count(&ticks, 1)};
    return 0;
}
