/* Coordinate descent's constants. Each was chosen on real and generated text, embeddings and
 * images, with C from 0.01 to 1000. */
#pragma once

/* Rows are taken in runs of neighbours, a few runs at a time, which halves the wait for memory.
 * Fewer runs at a time slow the descent on rows that are sorted by class. */
enum { RUN_VARIABLES = 32, MIXED_VARIABLES = 16 * RUN_VARIABLES };
/* Variables are looked up, and Ctrl-C is heard, a batch at a time. */
enum { BATCH_VARIABLES = 256, BATCH_ENTRIES = 1 << 20, FETCHED_AHEAD = 3 };

/* A step goes this far past the best point on its line, once the first sweeps are over. */
static const double OVERSHOOT = 1.2;
enum { PLAIN_SWEEPS = 2 };

/* The bias adds this share of a typical variable's curvature to each one's. */
static const double BIAS_SHARE = 0.03;
/* A part's distance from its total counts as a violation, times this and a typical row's square. */
static const double IMBALANCE_WEIGHT = 2;

/* A residual seldom moves further than this many typical moves. For those that do, all variables
 * wake once a sweep gains less than a share of the objective, and then every so many epochs. */
static const double WAKING_ROOM = 1.5, SETTLED_GAIN = 1e-3, EPOCHS_PER_WAKING = 10;

/* A variable lags if it moved this many typical moves. Laggards get up to so many sweeps' visits,
 * where a round of them costs some visits more. Their overshoot is halfway to 2 in a few rounds. */
static const double LAGGING_MOVE = 2.5, LAGGARDS_SWEEPS = 2, OVERSHOOT_ROUNDS = 4, ROUND_VISITS = 8;

/* The gap that a sweep meets is a few times the one that it leaves. */
static const double SWEPT_LEEWAY = 2, PROVEN_LEEWAY = 3;

/* It may use this share of the steps, and is judged once it has spent this share of what Newton's
 * method would, at each doubling of its sweeps. */
static const double DESCENT_STEPS_SHARE = 0.4, TRIAL_SHARE = 1.0 / 16;
enum { FIRST_JUDGED_SWEEP = 4, MOST_FAILED_PROOFS = 8 };

/* For the choice of method. An easy problem takes so many epochs. Rows that are few beside their
 * columns are nearly independent, which bounds the stiffness that descent feels. */
static const double EASY_EPOCHS = 8, STIFFNESS_PER_TALLNESS = 3;
/* Newton's steps, and its passes with conjugate gradients on an easy problem, for a squared loss.
 * The others take some times more. Those passes grow as the stiffness's root, up to a point. */
static const double NEWTON_STEPS = 6, NEWTON_PASSES = 30, UNSQUARED_EFFORT = 5,
                    MOST_STIFFNESS = 1e3;
