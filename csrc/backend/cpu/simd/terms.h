/* What one column adds to a base quantity. Each term is symmetric to the bit. */
#pragma once

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

typedef enum {
    /* Products, which are 0 where either entry is. */
    TERM_PRODUCT,
    TERM_MINIMUM,
    TERM_OVERLAP,  /* (|x| + |z| - |x - z|) / 2 */
    TERM_HARMONIC, /* x z / (x + z) */
    /* Differences. */
    TERM_SQUARE,
    TERM_ABSOLUTE,
    TERM_CHI_SQUARED,
} Term;

INLINE vec add_term(Term term, vec x, vec z, vec sum) {
    const vec zero = splat(0), least = splat(REAL_MIN);
    switch (term) {
    case TERM_PRODUCT:
        return fuse(x, z, sum);
    case TERM_MINIMUM:
        return sum + smaller(x, z);
    case TERM_OVERLAP:
        return sum + magnitude(smaller(larger(z, smaller(x, zero)), larger(x, zero)));
    case TERM_HARMONIC:
        return fuse(smaller(x, z), larger(x, z) / larger(x + z, least), sum);
    case TERM_SQUARE:
        return fuse(x - z, x - z, sum);
    case TERM_ABSOLUTE:
        return sum + magnitude(x - z);
    default:
        return fuse(x - z, (x - z) / larger(x + z, least), sum);
    }
}

INLINE vec total_of(Term term, vec sum) {
    return term >= TERM_SQUARE ? sum * (real)-0.5 : term == TERM_HARMONIC ? sum + sum : sum;
}
