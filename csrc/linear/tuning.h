/* The constants of Newton's method. They were chosen for the fewest steps on real and generated
 * data of all shapes and scales, and none is sharp. */
#pragma once

/* ---- The start ---- */

/* Each sample is so many times the last, and the first has at least so many rows. */
static const double SAMPLE_RATIO = 8, SAMPLE_ROWS_PER_COLUMN = 8, FEWEST_SAMPLE_ROWS = 2000;
static const double FIRST_STIFFNESS = 100; /* slope times cost times a row's square */

/* ---- Stages ---- */

/* A stage ends when what is left to gain is this share of its proximal term. A rough step is taken
 * to leave so many times what it promised. */
static const double STAGE_ACCURACY = 0.1, ROUGH_DOUBT = 10;
/* How far the ramp narrows after one step, a few, and many; and the share of its variables that the
 * first must keep, that the second must, and that needs no predicted step. */
static const double FAST_FALL = 64, USUAL_FALL = 8, SLOW_FALL = 2;
enum { FEW_STEPS = 6, MANY_STEPS = 30 };
static const double RETAINED_IF_FAST = 0.8, LEAST_RETAINED = 0.1, RETAINED_ALREADY = 0.98;
static const double QUICK_FALL = 1e-2; /* of the violation in one stage */
static const double NARROWEST = 1e-12; /* over the targets' size; a share then keeps 4 digits */
/* The ramp is too narrow once so many steps have each gained this share of the proximal term. */
enum { FIRST_FAR_STEPS = 10 };
static const double FAR_GAIN = 0.3;

/* ---- Steps ---- */

/* A line search ends at this share of its first slope, and a trial is within this factor of the
 * last. */
static const double LEVEL_SLOPE = 0.01, LONGEST_GROWTH = 16;
enum { MOST_LINE_TRIES = 60, SEARCHED_AT_ONCE = 1 << 14 };

/* Shrinking keeps the variables within so many of the last steps of a bend, where a step counts as
 * at least so long. That room grows whenever it proves too little. */
static const double FIRST_SHRINKING_ROOM = 2, LEAST_SHRINKING_LENGTH = 0.3;
static const double SHRINKING_ROOM_GROWTH = 2, SLACK_SHARE = 2; /* of it, that steps may use up */
static const double MOST_KEPT = 0.7;                            /* or it is not worth doing */
enum { PROBED_VARIABLES = 1000 };                               /* that estimate such a share */

/* ---- Stopping ---- */

static const double GOAL_LEEWAY = 4;   /* for a proof's gap, where the stages reached theirs */
static const double IDLE_GAIN = 1e-15; /* of the objective */
enum { MOST_IDLE_STEPS = 4, MOST_STUCK_STAGES = 3, MOST_SETBACKS = 4, LONGER_STEPS = 3 };

/* ---- The linear system ---- */

/* For the choice of method: the iterations that the diagonal is first thought to need, the steps
 * that share a Gram matrix, what an exact step saves over a rough one, and Woodbury's passes. */
static const double FIRST_ITERATIONS = 15, GRAM_REUSES = 3, EXACTNESS_WORTH = 2;
static const double WOODBURY_PASSES = 10;
/* Memory that any factor may take, and the most that one may if it saves so many times the work. */
static const double SMALL_BYTES = 1 << 20, MOST_BYTES = 1 << 29, MEMORY_PRICE = 5;

/* With fewer rows than columns, most eigenvalues are 1, and the whole diagonal would spread them.
 */
static const double DIAGONAL_SHARE = 0.01;
/* Of the residual, with the diagonal and with a factor. The first iterations may only see the rows'
 * mean, so the diagonal takes a few in any case. */
static const double ROUGH_ACCURACY = 0.2, FINE_ACCURACY = 1e-6;
enum { FEWEST_ROUGH_ITERATIONS = 4, MOST_ITERATIONS = 1000, MOST_REFINEMENTS = 50 };

/* A factor needs no refinement if each pivot keeps this share of its entry. One that fails has its
 * diagonal raised by a growing share. */
static const double SOUND_PIVOT = 1e-11, FIRST_DAMPING = 1e-14, DAMPING_GROWTH = 100;
/* The columns' factor does not mind their units. It may cost so many times an unsound one of rows.
 */
static const double ACCURACY_WORTH = 100;
/* Up to so many columns are outsize, if each is so many times as long as all the rest together. */
enum { MOST_OUTSIZE = 16 };
static const double OUTSIZE = 30;
/* A round of Woodbury's identity is trusted to cancel by this factor. */
static const double ROUND_GAIN = 1e6;
enum { MOST_ROUNDS = 4 };
