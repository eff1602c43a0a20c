/* What can be done with tiles. */
#pragma once

#include "backend/cpu/tiles.h"

/* The context is a Product. */
void reduce_to_sums(const Tile *tile, const void *product);

static inline TileJob product_job(Side a, Side b, const Product *product) {
    return (TileJob){a, b, .reduce = reduce_to_sums, .context = product, .product = product};
}

/* The context of these two is `void *const *out`, rows in the tile's precision. */
void reduce_to_rows(const Tile *tile, const void *out);    /* out[i][j] = k(a_i, b_j) */
void reduce_to_columns(const Tile *tile, const void *out); /* out[j][i] = k(a_i, b_j) */

/* A symmetric matrix is computed in block rows, each from its diagonal on, so b starts with a's
 * rows. The values to the right of a block row's diagonal block stand in for their mirror images
 * too. */
enum { BLOCK_ROW = 192 }; /* whole tiles, and whole panels */

static inline TileJob block_row_job(Side side, int32_t first, int32_t rows, Reduction reduce,
                                    const void *context) {
    const Side rest = {side.operand, side.rows + first, side.count - first};
    return (TileJob){{rest.operand, rest.rows, (int32_t)min_int(rows, rest.count)},
                     rest,
                     .reduce = reduce,
                     .context = context};
}

/* The sums, and mirrored[panel * rows + i] = the sum over its j of coefficients[j] * k(a_i, b_j).
 */
typedef struct {
    Product product;
    double *mirrored;
    int32_t rows; /* of the block row */
    int panel_lanes;
} MirroredSums;
void reduce_to_mirrored_sums(const Tile *tile, const void *mirrored_sums);
