/* The settings, counters and planted faults. */
#include <fnmatch.h>
#include <math.h>
#include <pthread.h>

#include "parts.h"

#define FIRST(name, first) .name = first,
struct Numbers numbers = {EMULATION_NUMBERS(FIRST)};
Status sticky_error;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char pattern[100];
    long long after;
    Status status;
    bool sticky;
} failure;
static struct {
    char pattern[100];
    int width;
    double factor;
} corruption;

int lock(void) { return pthread_mutex_lock(&mutex); }
void unlock(int *) { pthread_mutex_unlock(&mutex); }

static long long *number(const char *wanted) {
#define FIND(name, first)                                                                          \
    if (!strcmp(wanted, #name))                                                                    \
        return &numbers.name;
    EMULATION_NUMBERS(FIND)
    fprintf(stderr, "The emulation has no number named %s.\n", wanted);
    abort();
}

long long emulation_get(const char *name) {
    LOCKED;
    return *number(name);
}

void emulation_set(const char *name, long long value) {
    LOCKED;
    *number(name) = value;
}

Status violation(Status status, const char *function, const char *what) {
    fprintf(stderr, "CUDA violation in %s: %s\n", function, what);
    numbers.violations++;
    return status;
}

void emulation_fail(const char *pattern, long long after, int status, int sticky) {
    LOCKED;
    snprintf(failure.pattern, sizeof failure.pattern, "%s", pattern);
    failure.after = after, failure.status = status, failure.sticky = sticky;
    finish_destroyed_streams();
    sticky_error = SUCCESS;
}

Status planted_failure(const char *function) {
    numbers.calls++;
    if (!failure.status || fnmatch(failure.pattern, function, 0))
        return SUCCESS;
    numbers.matches++;
    if (failure.after--)
        return SUCCESS;
    numbers.failures++;
    if (failure.sticky)
        sticky_error = failure.status;
    return failure.status;
}

void emulation_corrupt(const char *pattern, int width, double factor) {
    LOCKED;
    snprintf(corruption.pattern, sizeof corruption.pattern, "%s", pattern);
    corruption.width = width, corruption.factor = factor;
}

bool corrupts(const char *name) { return !fnmatch(corruption.pattern, name, 0); }

/* Indices and addresses look like subnormal numbers, and are left alone. */
void corrupt(char *memory, const char *before, size_t bytes) {
    const size_t width = corruption.width;
    for (size_t at = -(uintptr_t)memory % width; at + width <= bytes; at += width) {
        if (before && !memcmp(memory + at, before + at, width))
            continue;
        if (width == sizeof(float) && isnormal(*(float *)(memory + at)))
            *(float *)(memory + at) *= corruption.factor;
        if (width == sizeof(double) && isnormal(*(double *)(memory + at)))
            *(double *)(memory + at) *= corruption.factor;
    }
}
