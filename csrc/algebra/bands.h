/* Matrices in bands of BAND rows. A band holds a line for each column, so it is an operand of the
 * micro-kernels as it stands. BAND lines make a square. */
#pragma once

#include "backend/cpu/simd/simd.h"

static inline const BandRoutines *band_routines(const Worker *worker) {
    return &float64_routines(worker)->bands;
}

static inline int32_t bands_for(int64_t rows) { return (int32_t)divide_up(rows, BAND); }

static inline void clear_lines(Line *lines, int64_t count) {
    memset(lines, 0, (size_t)count * sizeof *lines);
}

/* Solves X L' = the square, for the lower triangle L of `corner`. By substitution, as multiplying
 * by an inverse would not be backward stable. */
static inline void divide_square(const BandRoutines *routines, Line *square, Line *corner) {
    for (int c = 0; c < BAND; c++)
        routines->subtract_lines(square[c], square, c, &corner[0][c], BAND, 1 / corner[c][c]);
}
