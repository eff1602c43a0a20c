/* The constants of the L1 solver. Each was chosen on a spread of real and generated data. */
#pragma once

/* The gap that it aims at, as a share of tol. It is of first order in the weights' errors. */
static const double GOAL_SHARE = 0.01;

/* The first stage's penalty, in costs times a typical column's norm. A stage ends when a step
 * promises less than a share of the losses, and the penalty then falls within these factors. */
static const double FIRST_PENALTY = 0.3, STAGE_GAIN = 0.1, LEAST_FALL = 4, MOST_FALL = 1000;

/* Where the losses are less than this share of the penalty, the problem is nearly a linear
 * programme. A stage then begins with an exact step on the last one's support. */
static const double STIFF_SHARE = 0.3;
enum { MOST_EASY_STEPS = 25 }; /* after which any problem counts as stiff */

/* The working set gains two columns for each violator: at least this many, and else no more than
 * there are weights that are not 0. */
enum { FEWEST_ENTERING = 100 };

/* A step on a copy of the columns costs about so many products with it. A Gram matrix serves so
 * many steps. */
static const double USUAL_PRODUCTS = 30, GRAM_STEPS = 4;
static const double SMALL_GRAM_BYTES = 1 << 24; /* which it may take whatever the input's size */

/* Sweeps end when one gains less than this share of what all have. */
static const double SWEEP_GAIN = 1e-3;
enum { MOST_SWEEPS = 100, SWEEPS_IN_ROUND = 5, MOST_CONJUGATE = 30 };

/* The active-set method: the largest support that it starts on, and its turns with sweeps. */
enum { MOST_FACTORED = 4000, MOST_ROUNDS = 30 };
static const double FACTOR_PRICE = 2;  /* other work must have cost so many times a factor */
static const double FREE_FACTORS = 10; /* small ones, whose cost each step may spend besides */
static const double LEAST_DAMPING = 1e-14, DAMPING_RISE = 10;

/* Armijo's rule, and the ratio within which the longest step that meets it is found. */
static const double ENOUGH_FALL = 0.01, LENGTH_BRACKET = 1.1;
enum { MOST_HALVINGS = 60 };

/* A step is idle if it does not halve the gap, and gains less than this share of the objective,
 * and what so many roundings of w are worth. */
static const double IDLE_SHARE = 1e-15, IDLE_ROUNDINGS = 16;
enum { MOST_IDLE = 5 };
