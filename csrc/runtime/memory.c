#include "runtime/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/base.h"

enum { HUGE_PAGE = 2 << 20 };

void *memory_allocate(size_t count, size_t size) {
    size_t bytes;
    void *memory;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return NULL;
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1))
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Faulting in small pages costs more than computing the kernel values that fill them. */
    if (alignment == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}
