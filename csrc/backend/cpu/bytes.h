/* Dense integer rows as bytes, which some processors multiply twice as fast.
 *
 * Where no column spans more than 255, as with pixels, a row x is the columns' least values m plus
 * bytes u. The processor multiplies unsigned bytes with signed ones, so a panel holds u - 128. Then
 * x.x' = u.(u' - 128) + (m + 128).u + m.x', whose last two terms each belong to one row. The sum
 * may wrap on its way, and is still exact if every row's norm fits 32 bits. */
#pragma once

#include "backend/cpu/simd/simd.h"

/* Rewrites pairs of 16-bit integers as bytes, if they fit. What it allocates goes with `owner`. */
bool narrow_to_bytes(Worker *worker, PackedRows *packed, int32_t count, void *owner);
