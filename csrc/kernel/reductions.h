/* What can be done with tiles. */
#ifndef FSVM_REDUCTIONS_H
#define FSVM_REDUCTIONS_H

#include "kernel/tiles.h"

/* out[c][j] += the sum over i of coefficients[c][i] * k(a_i, b_j), for each c below `count`. */
typedef struct {
    int count;
    const double *coefficients;
    int64_t coefficient_stride;
    double *out;
    int64_t out_stride;
} Sums;
void reduce_to_sums(const Tile *tile, const void *sums);

/* For a band of a symmetric matrix, from its diagonal on: b starts with a's rows, so that one list
 * of coefficients serves both. Besides the sums, the values right of the band's own square stand
 * in for their mirror images: mirrored[panel][i] = the sum over its j of coefficients[j] k(a_i,
 * b_j). */
enum { BAND_ROWS = 384 }; /* whole tiles, and whole panels */
typedef struct {
    Sums sums;
    double (*mirrored)[BAND_ROWS];
} BandSums;
void reduce_to_band_sums(const Tile *tile, const void *band_sums);

/* The context of these two is `void *const *out`, rows in the tile's precision. */
void reduce_to_rows(const Tile *tile, const void *out);    /* out[i][j] = k(a_i, b_j) */
void reduce_to_columns(const Tile *tile, const void *out); /* out[j][i] = k(a_i, b_j) */

#endif
