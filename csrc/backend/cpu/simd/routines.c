/* The one SIMD source: the build compiles it for each instruction set and each precision. */
#include "backend/cpu/simd/bands.h"
#include "backend/cpu/simd/dense.h"
#include "backend/cpu/simd/hyperplanes.h"
#include "backend/cpu/simd/join.h"
#include "backend/cpu/simd/ramp.h"
#include "backend/cpu/simd/rbf_sums.h"
#include "backend/cpu/simd/reduce.h"
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/simd/series.h"
#include "backend/cpu/simd/single_row.h"
#include "backend/cpu/simd/smo.h"
#include "backend/cpu/simd/sparse.h"
#include "backend/cpu/simd/split.h"
#include "backend/cpu/simd/stream.h"
#include "backend/cpu/simd/strings.h"
#include "backend/cpu/simd/transform.h"
#if BITS == 32
#include "backend/cpu/simd/boxes.h"
#endif
#if defined(BYTES)
#include "backend/cpu/simd/bytes.h"
#elif BITS == 32
#include "backend/cpu/simd/integers.h"
#else
#include "backend/cpu/simd/precomputed.h"
#include "backend/cpu/simd/scan.h"
#endif

_Static_assert(PANEL_LANES % STRIP == 0 && TILE_ROWS % STRIP_ROWS == 0, "strips must fill a tile");

#define NUMBER_TYPE(bits) FLOAT##bits
#define TYPE_OF(bits) &NUMBER_TYPE(bits)

const Routines TABLE = {
    .storage = TYPE_OF(BITS),
    .accumulation = TYPE_OF(BITS),
    .real_size = sizeof(real),
    .strip = STRIP,
    .dense = {pack_dense, dense_products, dense_differences},
    .sparse = {pack_sparse, sparse_products, sparse_differences},
    .split = {.pack = pack_split, .products = split_products},
    .fill_index = fill_index,
    .rare_products = rare_products,
#if defined(BYTES)
    .bytes = {.pack = pack_bytes, .products = byte_products},
#endif
#if BITS == 32
    .near_boxes = near_boxes,
    .box_distances = box_distances,
    .point_distances = point_distances,
    .integers = {.pack = pack_integers, .products = integer_products},
#else
    .strings = {.pack = pack_strings, .products = string_products},
    .bands = {subtract_products, subtract_lines, subtract_dots, subtract_multiples},
    .rows = {row_dots, add_rows, add_squares, compensated_dots, compensated_add_rows, rows_to_bands,
             scale_lines, along_step},
    .single_row = {single_dot, single_square, single_add},
    .series = {expand_points, add_features, sum_features},
    .add_multiple = add_multiple,
    .add_values = add_values,
    .hyperplanes = {add_block, add_block_squares, stage_block, add_row_entries, sparse_dots,
                    finish_values},
    .scan = scan,
    .inspect = inspect,
    .accumulate_lane = accumulate_lane,
    .accumulate_at_places = accumulate_at_places,
    .compensated_products = compensated_products,
#endif
    .transform = transform,
    .join = join,
    .accumulate = accumulate,
    .rbf_sums = SUMS_IN_REGISTERS ? rbf_sums : NULL,
    .add_row = add_row,
    .accumulate_groups = accumulate_groups,
    .accumulate_stretch = accumulate_stretch,
    .project = project,
    .at_least = at_least,
    .to_distances = to_distances,
    .gather = gather,
    .gather_rows = gather_rows,
    .copy = copy,
    .transpose = transpose,
    .smo = smo,
};
