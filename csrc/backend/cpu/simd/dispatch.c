/* Which compiled instruction sets this processor runs. */
#include "backend/cpu/simd/simd.h"
#include "runtime/processor.h"

typedef struct {
    const char *name;
    const Routines *tables[2]; /* one for each pair of number types that a precision has */
} Isa;

#define DECLARE(isa) extern const Routines routines_##isa##_32, routines_##isa##_64
#define ISA(isa) ((Isa){#isa, {&routines_##isa##_32, &routines_##isa##_64}})

static Isa available(int index) {
    Isa found[4];
    int count = 0;
#if defined(__x86_64__)
    DECLARE(avx512);
    DECLARE(avx2);
    extern const Routines routines_vnni_32; /* which differs only in its products of integers */
    const VectorLevel level = processor_vectors();
    if (level >= VECTORS_VNNI)
        found[count++] = (Isa){"avx512vnni", {&routines_vnni_32, &routines_avx512_64}};
    if (level >= VECTORS_AVX512)
        found[count++] = ISA(avx512);
    if (level >= VECTORS_AVX2)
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

const Routines *simd_routines(int isa, const NumberType *storage, const NumberType *accumulation) {
    const Isa found = available(isa);
    for (size_t i = 0; i < sizeof found.tables / sizeof *found.tables; i++)
        if (found.tables[i]->storage == storage && found.tables[i]->accumulation == accumulation)
            return found.tables[i];
    return NULL;
}
