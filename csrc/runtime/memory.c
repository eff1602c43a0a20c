#include "runtime/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/base.h"

/* Stands just before each allocation. */
typedef struct Header {
    _Alignas(CACHE_LINE) void *mapping; /* NULL if it is on the heap */
    size_t mapped_bytes;
    struct Header *newest_owned, *older_sibling;
} Header;

/* Large blocks bypass the heap, which would keep them after a fit has ended. They ask for huge
 * pages, because faulting in small ones costs more than computing the values that fill them.
 * The header stands before the first, so that the threads that fill the block clear all of them. */
static Header *map(size_t bytes) {
    size_t mapped_bytes = bytes + HUGE_PAGE;
    char *mapping = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    Header *header = (Header *)(mapping + HUGE_PAGE - ((uintptr_t)mapping & (HUGE_PAGE - 1))) - 1;
#ifdef MADV_HUGEPAGE
    madvise(header + 1, bytes - sizeof *header, MADV_HUGEPAGE);
#endif
    *header = (Header){.mapping = mapping, .mapped_bytes = mapped_bytes};
    return header;
}

static Header *take_from_heap(size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, CACHE_LINE, bytes))
        return NULL;
    *(Header *)memory = (Header){0};
    return memory;
}

void *memory_allocate(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return NULL;
    Header *header = (bytes >= HUGE_PAGE ? map : take_from_heap)(sizeof(Header) + bytes);
    return header ? header + 1 : NULL;
}

void memory_free(void *memory) {
    if (!memory)
        return;
    Header *header = (Header *)memory - 1;
    for (Header *owned = header->newest_owned, *older; owned; owned = older) {
        older = owned->older_sibling;
        memory_free(owned + 1);
    }
    if (header->mapping)
        munmap(header->mapping, header->mapped_bytes);
    else
        free(header);
}

void *memory_attach(void *owner, void *memory) {
    if (memory) {
        ((Header *)memory - 1)->older_sibling = ((Header *)owner - 1)->newest_owned;
        ((Header *)owner - 1)->newest_owned = (Header *)memory - 1;
    }
    return memory;
}

void memory_free_attached(void *owner, void *memory) {
    Header **link = &((Header *)owner - 1)->newest_owned;
    while (*link + 1 != memory)
        link = &(*link)->older_sibling;
    *link = (*link)->older_sibling;
    memory_free(memory);
}

void *arena_take(Arena *arena, size_t count, size_t size) {
    void *array = arena->memory ? arena->memory + arena->used : NULL;
    arena->used += (size_t)round_up((int64_t)(count * size), CACHE_LINE);
    return array;
}
