/* Matrices in bands of BAND rows. A band holds a line for each column, so it is an operand of the
 * micro-kernels as it stands. BAND lines make a square. */
#pragma once

#include "runtime/base.h"

enum { BAND = 24 };
typedef double Line[BAND];

static inline int32_t bands_for(int64_t rows) { return (int32_t)divide_up(rows, BAND); }

static inline void clear_lines(Line *lines, int64_t count) {
    memset(lines, 0, (size_t)count * sizeof *lines);
}
