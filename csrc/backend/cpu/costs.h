/* What the CPU back end's work costs, in cycles, measured with AVX2. */
#pragma once

#include "kernel/frame.h"

#define FLOAT64_COST 2.5 /* of a value, beside one in float32 */
#define INTEGER_COST 0.6 /* likewise, of wide rows in 16-bit integers */

/* Only x86 multiplies pairs of integers in one instruction. Elsewhere they beat only float64. */
#if defined(__x86_64__)
#define INTEGER_COLUMN_COST 0.55
#else
#define INTEGER_COLUMN_COST 1.5
#endif

static const StepCosts STEP_COSTS = {
    .dense_column = 1.0 / 16,
    .integer_column = INTEGER_COLUMN_COST / 16,
    .small_entry = 0.05,
    .shares = {.rare = 0.04, .dense = 0.45},
    .integer_row = 0.4,
    .sparse_entry = 2.2 / 16,
    .string_cell = 0.15,
    .manhattan_column = 1.0 / 16,
    .chi_squared_column = 7.0 / 16,
    .exponential = 0.8,
    .root = 0.6,
    .pass = 0.2,
    .precomputed = 1,
    .function = 20,
};

/* A row's share of a product through w: for itself, and for each entry in either layout. */
static const double LINEAR_ROW_CYCLES = 6, LINEAR_DENSE_CYCLES = 0.5, LINEAR_SPARSE_CYCLES = 1.5;
/* Up to 16 MB, an aligned copy of dense rows in the order of their classes repays its making. */
static const double MOST_COPIED_ENTRIES = 1 << 21;

/* A term or a row in a series: for itself, for each monomial, and for each feature. Then finding
 * the principal axes, for each unit of their number's cube. */
static const double SERIES_POINT_CYCLES = 100, MONOMIAL_CYCLES = 1.5, FEATURE_CYCLES = 1.0 / 7;
static const double AXES_CYCLES = 20;

/* A value that costs less than this is computed afresh: writing it to new memory and reading it
 * back a few times would cost as much. */
static const double CYCLES_WORTH_CACHING = 4;
/* A value from the cache, with and without its share of the cost of filling that. */
static const double CACHED_CYCLES = 2, KNOWN_CYCLES = 1;

/* A cheaper value is worth reading by stretches from this cost on, for so many problems on so many
 * rows; and the cost of that, with its share of filling the cache. */
static const double CYCLES_WORTH_STRETCHES = 2, STRETCH_VALUE_CYCLES = 0.5;
enum { FEWEST_STRETCH_USES = 8, FEWEST_STRETCH_ROWS = 512, MOST_STRETCH_ROWS = 12288 };

/* A transposed copy of a value: in a working set's block, and in a large matrix. */
static const double MIRROR_CYCLES = 1, LARGE_MIRROR_CYCLES = 4;

/* A panel that meets only its near terms: for itself, and for packing it, as so many values. */
static const double NEAR_PANEL_CYCLES = 500, NEAR_PANEL_VALUES = 1000;
/* Of a near value in integers, beside one in a whole tile. Their panels are not kept. */
static const double NEAR_INTEGER_COST = 2;

/* Neighbours: ranking a tile's value; a row's share of a tree of points, and each axis's share of
 * that; and likewise for a query against a panel of those points. */
static const double RANKED_VALUE_CYCLES = 0.3;
static const double POINT_TREE_CYCLES = 500, POINT_TREE_AXIS_CYCLES = 20;
static const double POINTS_CYCLES = 120, POINTS_AXIS_CYCLES = 20;

/* An SMO step, and each variable's share of one. They count double, as the steps take one thread
 * and all else takes every one. */
static const double STEP_CYCLES = 2 * 150, STEP_VARIABLE_CYCLES = 2 * 1.0;

/* These only decide whether to share the work: a variable in a scan, adding one more sum, and a
 * byte of a new page. */
static const double SCANNED_VARIABLE_CYCLES = 2, FOLDED_SUM_CYCLES = 2, CLEARED_BYTE_CYCLES = 0.25;

static const double NARROWED_ENTRY_CYCLES = 0.3; /* likewise, an integer that becomes a byte */

/* Pieces of work are short enough to balance, and long beside the cost of claiming one. */
static const double TILE_PIECE_CYCLES = 2e4, LINEAR_PIECE_CYCLES = 3e4, CYCLES_PER_POLL = 1e6;
static const double NEAR_PIECE_CYCLES = 1e5; /* of a region that is shared */
static const double STRING_CYCLES = 1e4; /* with itself; only decides whether to share the work */
