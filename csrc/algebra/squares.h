/* The micro-kernels that work on the squares of bands. */
#pragma once

#include "backend/cpu/simd/simd.h"

static inline const BandRoutines *band_routines(const Worker *worker) {
    return &float64_routines(worker)->bands;
}

/* Solves X L' = the square, for the lower triangle L of `corner`. By substitution, as multiplying
 * by an inverse would not be backward stable. */
static inline void divide_square(const BandRoutines *routines, Line *square, Line *corner) {
    for (int c = 0; c < BAND; c++)
        routines->subtract_lines(square[c], square, c, &corner[0][c], BAND, 1 / corner[c][c]);
}
