#include "runtime/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The registers that the system must keep for a thread, as bits of XCR0. */
enum { AVX_STATE = 0x6, AVX512_STATE = 0xe6 };

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* __builtin_cpu_supports needs the compiler's library, and Zig's answers no to everything. */
static VectorLevel ask_processor(void) {
    unsigned a, b, c, d, kept;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return VECTORS_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(kept), "=d"(d) : "c"(0));
    if (!has_all(kept, AVX_STATE) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
        return VECTORS_BASELINE;
    if (!has_all(kept, AVX512_STATE) || !has_all(b, bit_AVX512F | bit_AVX512BW))
        return VECTORS_AVX2;
    return c & bit_AVX512VNNI ? VECTORS_VNNI : VECTORS_AVX512;
}

/* A virtual machine takes microseconds to answer. Threads that race here store the same. */
VectorLevel processor_vectors(void) {
    static atomic_int known = -1;
    if (known < 0)
        known = (int)ask_processor();
    return (VectorLevel)known;
}

#else
VectorLevel processor_vectors(void) { return VECTORS_BASELINE; }
#endif
