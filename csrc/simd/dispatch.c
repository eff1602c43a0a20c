/* Which compiled instruction sets this processor runs. */
#include "simd/simd.h"

typedef struct {
    const char *name;
    const Routines *float32, *float64;
} Isa;

#define DECLARE(isa) extern const Routines routines_##isa##_32, routines_##isa##_64
#define ISA(isa) ((Isa){#isa, &routines_##isa##_32, &routines_##isa##_64})

static Isa available(int index) {
    Isa found[3];
    int count = 0;
#if defined(__x86_64__)
    DECLARE(avx512);
    DECLARE(avx2);
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f"))
        found[count++] = ISA(avx512);
    if (avx2)
        found[count++] = ISA(avx2);
#elif defined(__aarch64__)
    DECLARE(neon);
    found[count++] = ISA(neon);
#endif
    DECLARE(baseline);
    found[count++] = ISA(baseline);
    return index >= 0 && index < count ? found[index] : (Isa){0};
}

const char *fsvm_isa_name(int isa) { return available(isa).name; }

const Routines *simd_routines(int isa, bool float64) {
    return float64 ? available(isa).float64 : available(isa).float32;
}
