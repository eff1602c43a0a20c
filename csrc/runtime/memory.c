#include "runtime/memory.h"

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
    char *mapping = pages_map(mapped_bytes);
    if (!mapping)
        return NULL;
    Header *header = (Header *)(mapping + HUGE_PAGE - ((uintptr_t)mapping & (HUGE_PAGE - 1))) - 1;
    pages_prefer_huge(header + 1, bytes - sizeof *header);
    *header = (Header){.mapping = mapping, .mapped_bytes = mapped_bytes};
    return header;
}

static Header *take_from_heap(size_t bytes) {
    Header *header = heap_allocate(CACHE_LINE, bytes);
    if (header)
        *header = (Header){0};
    return header;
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
        pages_unmap(header->mapping, header->mapped_bytes);
    else
        heap_free(header);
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
