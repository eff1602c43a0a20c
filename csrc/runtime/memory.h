/* Allocation. Every byte that the core takes comes from memory_allocate. */
#pragma once

#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 }; /* large allocations start on one, and ask for them */

/* Uninitialised, and aligned for any vector. NULL if there is none. */
void *memory_allocate(size_t count, size_t size);
void memory_free(void *memory);
/* Returns `memory`, which may be NULL, and is from now on freed with its owner, or by the second.
 */
void *memory_attach(void *owner, void *memory);
void memory_free_attached(void *owner, void *memory);

/* Hands out consecutive arrays of one allocation. With no memory yet, it only counts. */
typedef struct {
    char *memory;
    size_t used;
} Arena;

void *arena_take(Arena *arena, size_t count, size_t size);
#define TAKE(array, count) (array = arena_take(arena, (size_t)(count), sizeof *array))
