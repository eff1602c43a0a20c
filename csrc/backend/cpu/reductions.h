/* What can be done with tiles. */
#ifndef FSVM_REDUCTIONS_H
#define FSVM_REDUCTIONS_H

#include "backend/cpu/tiles.h"

/* The context is a Product. */
void reduce_to_sums(const Tile *tile, const void *product);

/* The context of these two is `void *const *out`, rows in the tile's precision. */
void reduce_to_rows(const Tile *tile, const void *out);    /* out[i][j] = k(a_i, b_j) */
void reduce_to_columns(const Tile *tile, const void *out); /* out[j][i] = k(a_i, b_j) */

/* A symmetric matrix is computed in bands, each from its diagonal on, so b starts with a's rows.
 * The values to the right of a band's own square stand in for their mirror images too. */
enum { BAND_ROWS = 192 }; /* whole tiles, and whole panels */

static inline TileJob band_job(Side side, int32_t first, Reduction reduce, const void *context) {
    const Side rest = {side.operand, side.rows + first, side.count - first};
    return (TileJob){{rest.operand, rest.rows, (int32_t)min_int(BAND_ROWS, rest.count)},
                     rest,
                     .reduce = reduce,
                     .context = context};
}

/* The sums, and mirrored[panel][i] = the sum over its j of coefficients[j] * k(a_i, b_j). */
typedef struct {
    Product product;
    double (*mirrored)[BAND_ROWS];
    int panel_lanes;
} BandSums;
void reduce_to_band_sums(const Tile *tile, const void *band_sums);

#endif
