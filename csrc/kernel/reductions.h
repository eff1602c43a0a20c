/* What can be done with tiles. */
#ifndef FSVM_REDUCTIONS_H
#define FSVM_REDUCTIONS_H

#include "kernel/rounding.h"
#include "kernel/tiles.h"

/* out[c][j] += the sum over i of coefficients[c][i] * k(a_i, b_j), for each c below `count`. */
typedef struct {
    int count;
    const double *coefficients;
    int64_t coefficient_stride;
    double *out;
    int64_t out_stride;
    /* Any but SUM_PLAIN takes one column in float64, and each sum is its `out` plus its carry. */
    Summation summation;
    double *carries;
} Sums;
void reduce_to_sums(const Tile *tile, const void *sums);

/* The context of these two is `void *const *out`, rows in the tile's precision. */
void reduce_to_rows(const Tile *tile, const void *out);    /* out[i][j] = k(a_i, b_j) */
void reduce_to_columns(const Tile *tile, const void *out); /* out[j][i] = k(a_i, b_j) */

/* A symmetric matrix is computed in bands, each from its diagonal on, so b starts with a's rows.
 * The values to the right of a band's own square stand in for their mirror images too. */
enum { BAND_ROWS = 192 }; /* whole tiles, and whole panels */

/* The sums, and mirrored[panel][i] = the sum over its j of coefficients[j] * k(a_i, b_j). */
typedef struct {
    Sums sums;
    double (*mirrored)[BAND_ROWS];
    int panel_lanes;
} BandSums;
void reduce_to_band_sums(const Tile *tile, const void *band_sums);

/* Stores the band that starts at out[first][first], and its mirror image. */
typedef struct {
    void *const *out;
    int32_t first;
} BandCopies;
void reduce_to_band_copies(const Tile *tile, const void *band_copies);

#endif
