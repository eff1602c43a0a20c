/* Allocation. Every byte that the core takes comes from memory_allocate. */
#ifndef FSVM_MEMORY_H
#define FSVM_MEMORY_H

#include <stddef.h>

/* Uninitialised, and aligned for any vector. NULL if there is none. */
void *memory_allocate(size_t count, size_t size);
void memory_free(void *memory);

#endif
