/* The vector instructions that both the processor and the operating system support. */
#pragma once

/* On x86-64, where each includes those before it. Any other processor has the first. */
typedef enum {
    VECTORS_BASELINE,
    VECTORS_AVX2,   /* with FMA */
    VECTORS_AVX512, /* F and BW */
    VECTORS_VNNI,
} VectorLevel;

VectorLevel processor_vectors(void);
