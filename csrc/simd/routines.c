/* The one SIMD source: the build compiles it for each instruction set and each precision. */
#include "simd/compensated.h"
#include "simd/dense.h"
#include "simd/join.h"
#include "simd/linear.h"
#include "simd/reduce.h"
#include "simd/smo.h"
#include "simd/sparse.h"
#include "simd/strings.h"
#include "simd/transform.h"

_Static_assert(PANEL_LANES % STRIP == 0 && TILE_ROWS % STRIP_ROWS == 0, "strips must fill a tile");

const Routines TABLE = {
    .real_size = sizeof(real),
    .strip = STRIP,
    .dense = {pack_dense, dense_products, dense_differences, dense_combine, dense_dot},
    .sparse = {pack_sparse, sparse_products, sparse_differences, sparse_combine, sparse_dot},
#if BITS == 64
    .strings = {.pack = pack_strings, .products = string_products},
    .add_multiple = add_multiple,
    .add_values = add_values,
    .compensated_products = compensated_products,
#endif
    .transform = transform,
    .join = join,
    .accumulate = accumulate,
    .accumulate_group = accumulate_group,
    .project = project,
    .reaching = reaching,
    .separate = separate,
    .gather = gather,
    .transpose = transpose,
    .descend = descend,
};
