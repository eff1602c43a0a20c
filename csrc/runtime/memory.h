/* Allocation. Every byte that the core takes comes from memory_allocate. */
#ifndef FSVM_MEMORY_H
#define FSVM_MEMORY_H

#include <stddef.h>

/* Uninitialised, aligned for any vector, and released by free(). NULL if there is none. */
void *memory_allocate(size_t count, size_t size);

#endif
