/* What the CUDA back end's work costs, in the host's cycles. These are estimates from the published
 * rates of a data-centre card, at a third of its peak. None has been measured. */
#pragma once

#include "kernel/frame.h"

static const StepCosts STEP_COSTS = {
    .dense_column = 3e-4,
    /* Rows are held dense above this ratio, so it is set low, to bound the memory that they waste.
     */
    .sparse_entry = 16 * 3e-4,
    .manhattan_column = 3e-4,
    .chi_squared_column = 3e-3,
    .exponential = 6e-3,
    .root = 3e-3,
    .pass = 6e-4,
    .precomputed = 0.01,
};

/* Of a value, beside one in float32. Where float64 is slower than that, the card says so. */
static const double TENSOR_COST = 0.4, LEAST_FLOAT64_COST = 2.5;
enum { FEWEST_TENSOR_COLUMNS = 64 }; /* below them, the element-wise steps take most of the time */

/* A value that costs less than the first is computed afresh. The second is one from the cache. */
static const double CYCLES_WORTH_CACHING = 0.04, CACHED_CYCLES = 0.02;

/* A request's trip, however small; and a number's way between the host's arrays and the card. */
static const double TRIP_CYCLES = 6e4, TRANSFER_CYCLES = 2;
static const double COPIED_BYTE_CYCLES = 0.3; /* only decides whether to share the work */

/* Skipping. The card tries a term against a block's two boxes, with each axis's share of that and
 * of finding the boxes. The host sorts rows by the tree, and finds a limit for each coefficient. */
static const double TRIAL_CYCLES = 0.04, TRIAL_AXIS_CYCLES = 14 * 3e-4;
static const double SORTED_ROW_CYCLES = 30, LIMIT_CYCLES = 20;
/* The share of the values that is taken to be left. Most pairs of a narrow kernel's rows are far.
 */
static const double NEAR_SHARE = 0.4;

/* A linear kernel's product is about as long as a working set, so a w of more rows' entries than
 * that takes longer to send than to use on the host. */
enum { MOST_ROWS_IN_W = 1024 };

/* The most work in a request that shares a batch, and so keeps others waiting. */
static const double SMALL_CYCLES = 2 * 6e4;

/* The most work in a request, about 10 ms: Ctrl-C waits for it, and so may a screen on the card. */
static const double REQUEST_CYCLES = 3e7;
