/* Rows as 16-bit integers, each times a scale of its own.
 *
 * In every run of INTEGER_RUN columns a row's norm is below 2^15.5, so by Cauchy and Schwarz the
 * sum of a run's products fits 32 bits. It is exact, and so the same on every processor. */
#pragma once

#include "kernel/matrix.h"

enum { INTEGER_RUN = 128 }; /* shorter runs keep more digits, but take more conversions */

/* The number of which all of these rows' entries seem to be small whole multiples, as pixels and
 * counts are, even if they were rounded to float32. Otherwise 0. */
double integers_find_grain(const Entries *rows, int count);

typedef struct {
    double scale;
    double norm;  /* the square of its length, before it was rounded */
    double error; /* a proven bound on how far the row moved, as a share of its length */
} Rounded;

/* In multiples of the grain if the row is such, or else of the finest scale that fits. Writes each
 * entry's integer at its column, unless `out` is NULL. */
Rounded integers_round(Entries row, double grain, int16_t *out);
