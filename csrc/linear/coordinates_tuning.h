/* Coordinate descent's constants. Each was chosen on real and generated text, embeddings and
 * images, with C from 0.01 to 1000. */
#pragma once

#include "linear/tuning.h"

/* Rows are taken in runs of neighbours, a few runs at a time, which halves the wait for memory.
 * Fewer runs at a time slow the descent on rows that are sorted by class. */
enum { RUN_VARIABLES = 32, MIXED_VARIABLES = 16 * RUN_VARIABLES };
enum { BATCH_VARIABLES = 256, BATCH_ENTRIES = 1 << 20, FETCHED_AHEAD = 3 };

/* A step goes this far past the best point on its line, once the first sweeps are over. */
#define OVERSHOOT tune("OM", 1.2)
enum { PLAIN_SWEEPS = 2 };

/* The bias adds this share of a typical row's square to each row's. */
#define BIAS_SHARE tune("BS", 0.03)
/* How many typical moves the imbalance of a free bias counts for, at the worst row. */
static const double IMBALANCE_WEIGHT = 2;

/* A residual seldom moves further than this many typical moves. For those that do, all variables
 * are visited once a sweep gains less than a share of the objective, and then every so many epochs.
 */
#define WAKING_ROOM tune("ROOM", 1.5)
#define SETTLED_GAIN tune("CK", 1e-3)
static const double EPOCHS_PER_LOOK = 10;

/* A variable lags if it moved this many typical moves. Laggards get up to so many sweeps' visits,
 * where a round of them costs some visits more. The overshoot is halfway to 2 after a few rounds.
 */
#define LAGGING_MOVE tune("FO", 2.5)
#define LAGGARDS_SWEEPS tune("FB", 2)
#define OVERSHOOT_ROUNDS tune("AF", 4)
static const double ROUND_VISITS = 8;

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
 * The others take some times more. Those passes grow with the root of the stiffness, up to a point.
 */
static const double NEWTON_STEPS = 6, NEWTON_PASSES = 30, UNSQUARED_EFFORT = 5,
                    MOST_STIFFNESS = 1e3;
