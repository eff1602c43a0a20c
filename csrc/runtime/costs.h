/* What the host's own work costs, in cycles, measured with AVX2. A back end states its own costs.
 * Choices of method count these and never read a clock, so that every run makes the same ones. */
#pragma once

/* Ten times the cost of handing work to a thread; and of starting and joining one. */
static const double CYCLES_TO_SHARE = 3e4, CYCLES_TO_START = 1e6;

/* Reading one of the caller's rows, and the reading that makes one piece of work. */
enum { READ_ROW_CYCLES = 40, READ_ENTRY_CYCLES = 6, READ_PIECE_CYCLES = 100000 };
static const double CHECKED_ENTRY_CYCLES = 1, COPIED_ENTRY_CYCLES = 4; /* to memory that is new */
static const double INSPECTED_PAIR_CYCLES = 5; /* a precomputed value and its mirror image */

/* Cholesky's method: a multiply-add in a square, a new entry's share of the other work, and one
 * that is read for a single vector. Then a constraint's share of the passes of a pivot. */
static const double MULTIPLY_ADD_CYCLES = 1.0 / 7, FACTOR_ENTRY_CYCLES = 4;
static const double STREAMED_ENTRY_CYCLES = 0.5, PIVOT_CONSTRAINT_CYCLES = 10;
static const double FEATURE_ROW_CYCLES = 10; /* a row's share of a new feature, but for products */

/* The solver: a variable's share of the passes of one round or direct step; the screening that
 * is worth trying to skip; and the work that no one waits for, or waits for only once. */
static const double ACTIVE_VARIABLE_CYCLES = 40, WORTH_BOUNDING_CYCLES = 1e6;
static const double PIVOT_PAIR_CYCLES =
    220; /* two entering variables, in a step on a small basis */
static const double UNNOTICED_CYCLES = 1e8, GRACE_CYCLES = 1e9;

/* The linear engine: a variable's share of a pass, and an entry's, from memory. Then the product of
 * two sparse entries in a Gram matrix, a column's share of a step, and one piece of a pass. */
static const double PASS_VARIABLE_CYCLES = 15, PASS_DENSE_CYCLES = 1, PASS_SPARSE_CYCLES = 3;
static const double SPARSE_PAIR_CYCLES = 3, STEP_COLUMN_CYCLES = 6, PASS_PIECE_CYCLES = 1e5;

/* Coordinate descent: a visit, beyond its share of a pass, and asking if a variable is awake. */
static const double VISIT_CYCLES = 100, LISTED_VARIABLE_CYCLES = 2;

static const double SEARCHED_VARIABLE_CYCLES = 2; /* in one trial of a line search */
static const double SMALL_FACTOR_CYCLES = 3e5;    /* so little that nothing cheaper is sought */

/* Trying a point or a box against 16 boxes, and each axis's share of that. */
static const double BOX_TRIAL_CYCLES = 20, BOX_AXIS_CYCLES = 4;
/* What a query's value in a near panel costs beyond any other: for itself, and for each sum. */
static const double NEAR_VALUE_CYCLES = 1, NEAR_SUM_CYCLES = 0.2;

/* These only decide whether to share the work. */
static const double TREE_AXIS_CYCLES = 8; /* of a point, over all of the levels below a node */
static const double SOLVED_VARIABLE_CYCLES = 2000; /* about the least that a solve takes */
static const double CERTIFIED_VARIABLE_CYCLES = 8; /* in one pass of a certificate */
static const double SUM_CYCLES = 1.0 / 16;         /* a kernel value's term in one more sum */
static const double SIGMOID_VALUE_CYCLES = 500; /* a decision value, in fitting Platt's sigmoid */
static const double COUPLING_ENTRY_CYCLES = 20; /* a class pair, in coupling probabilities */
static const double SWAP_ROW_CYCLES = 2;        /* a row, in pricing a swap of medoids */
