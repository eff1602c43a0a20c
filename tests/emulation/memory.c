/* Device and pinned memory. Each allocation is a mapping between guards, at an address that is not
 * used again. It ends as near the guard as alignment allows, and the sanitizer watches the rest. */
#include <sys/mman.h>
#include <unistd.h>

#include "parts.h"

enum { ALIGNMENT = 256, GUARD = 1 << 16, GARBAGE = 0xff };

static uintptr_t next_address = 0x200000000000; /* only a hint */
static int key;                                 /* -1 if the processor has no protection keys */

__attribute__((constructor)) static void load(void) {
    key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    numbers.protected = key >= 0;
}

void allow_device_memory(bool allowed) {
    if (key >= 0)
        pkey_set(key, allowed ? 0 : PKEY_DISABLE_ACCESS);
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static char *map(Kind kind, size_t bytes) {
    const size_t usable = round_up(bytes, getpagesize()), mapped = usable + 2 * GUARD;
    char *mapping =
        mmap((void *)next_address, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    next_address += round_up(mapped, GUARD);
    char *first = mapping + GUARD, *start = first + usable - round_up(bytes, ALIGNMENT);
    if (pkey_mprotect(first, usable, PROT_READ | PROT_WRITE, kind == DEVICE_MEMORY ? key : -1)) {
        munmap(mapping, mapped);
        return NULL;
    }
    allow_device_memory(true);
    memset(first, GARBAGE, usable);
    allow_device_memory(false);
    if (numbers.sanitized) {
        __asan_poison_memory_region(first, start - first);
        __asan_poison_memory_region(start + bytes, first + usable - (start + bytes));
    }
    Allocation *allocation = create(kind, sizeof *allocation);
    allocation->start = start, allocation->bytes = bytes;
    allocation->mapping = mapping, allocation->mapped = mapped;
    return start;
}

/* Returns whether the bytes on either side are as they were. */
static bool unmap(Allocation *allocation) {
    char *first = allocation->mapping + GUARD, *end = allocation->start + allocation->bytes;
    char *last = allocation->mapping + allocation->mapped - GUARD;
    if (numbers.sanitized) {
        __asan_unpoison_memory_region(first, allocation->start - first);
        __asan_unpoison_memory_region(end, last - end);
    }
    unsigned char margins = GARBAGE;
    allow_device_memory(true);
    for (const char *byte = first; byte < allocation->start; byte++)
        margins &= *byte;
    for (const char *byte = end; byte < last; byte++)
        margins &= *byte;
    allow_device_memory(false);
    munmap(allocation->mapping, allocation->mapped);
    destroy(allocation);
    return margins == GARBAGE;
}

Allocation *allocation_of(const void *start, size_t bytes, Kind kind) {
    for (Object *object = objects; object; object = object->next) {
        if (object->kind != kind)
            continue;
        Allocation *allocation = (Allocation *)object;
        const size_t offset = (uintptr_t)start - (uintptr_t)allocation->start;
        if (offset < allocation->bytes && bytes <= allocation->bytes - offset)
            return owned(object, kind) ? allocation : NULL;
    }
    return NULL;
}

/* The driver may wait for work that uses the memory, but does not promise to. */
static Status release(void *start, Kind kind, long long *held) {
    Allocation *allocation = allocation_of(start, 1, kind);
    REQUIRE(allocation && allocation->start == start, INVALID_VALUE);
    REQUIRE(!in_use(allocation), INVALID_VALUE);
    *held -= allocation->bytes;
    const bool no_write_out_of_bounds = unmap(allocation);
    REQUIRE(no_write_out_of_bounds, ILLEGAL_ADDRESS);
    return SUCCESS;
}

static size_t bytes_free(void) {
    return numbers.memory > numbers.device_bytes ? numbers.memory - numbers.device_bytes : 0;
}

Status cuMemGetInfo_v2(size_t *free, size_t *total) {
    CALL;
    *free = bytes_free(), *total = numbers.memory;
    return SUCCESS;
}

Status cuMemAlloc_v2(Address *address, size_t bytes) {
    CALL;
    REQUIRE(bytes > 0, INVALID_VALUE);
    char *start = bytes <= bytes_free() ? map(DEVICE_MEMORY, bytes) : NULL;
    if (!start)
        return OUT_OF_MEMORY;
    *address = (Address)start, numbers.device_bytes += bytes;
    if (numbers.peak_bytes < numbers.device_bytes)
        numbers.peak_bytes = numbers.device_bytes;
    return SUCCESS;
}

Status cuMemFree_v2(Address address) {
    RELEASING_CALL;
    return release((void *)address, DEVICE_MEMORY, &numbers.device_bytes) ?: failure;
}

Status cuMemAllocHost_v2(void **memory, size_t bytes) {
    CALL;
    REQUIRE(bytes > 0, INVALID_VALUE);
    char *start = map(PINNED_MEMORY, bytes);
    if (!start)
        return OUT_OF_MEMORY;
    *memory = start, numbers.pinned_bytes += bytes;
    return SUCCESS;
}

Status cuMemFreeHost(void *memory) {
    RELEASING_CALL;
    return release(memory, PINNED_MEMORY, &numbers.pinned_bytes) ?: failure;
}

void snapshot_device_memory(void) {
    for (Object *object = objects; object; object = object->next)
        if (object->kind == DEVICE_MEMORY) {
            Allocation *allocation = (Allocation *)object;
            allocation->snapshot = malloc(allocation->bytes);
            memcpy(allocation->snapshot, allocation->start, allocation->bytes);
        }
}

void corrupt_changes(void) {
    for (Object *object = objects; object; object = object->next)
        if (object->kind == DEVICE_MEMORY) {
            Allocation *allocation = (Allocation *)object;
            if (memcmp(allocation->start, allocation->snapshot, allocation->bytes))
                corrupt(allocation->start, allocation->snapshot, allocation->bytes);
            free(allocation->snapshot);
        }
}
