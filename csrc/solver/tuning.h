/* The solver's tuning constants. Those of the samples, the working set and direct steps were
 * chosen on real and generated data, where a factor of 1.5 in any one hardly changes the time. */
#pragma once

#include "runtime/costs.h"

/* ---- Copies ---- */
static const double MOST_DISTINCT = 0.98; /* the share of the variables that is left */
/* Samples and the choice of a precision take the bounds to be alike, so one row that repeats far
 * more often than the others keeps several variables. */
static const double MOST_COPIES_PER_MEAN = 4;
/* Of their sum when they part again: two in what is left for the last, and two if that is dropped.
 */
enum { SPLIT_ROUNDINGS = 4 };

/* ---- Families ---- */
enum { FEWEST_MEMBERS = 3 };         /* fewer are proven sooner one by one, as that screens */
enum { MOST_BLOCK_VARIABLES = 768 }; /* with more, steps on all of them cost more than rounds */
enum { KEEPING_FAMILIES = 3 };       /* on the same rows, to repay caching a product's values */

/* ---- The start ---- */
/* Reduced precision takes the steps if a variable at its bound adds less noise than this share of
 * the targets. From a neighbouring problem's solution, few variables move that far. */
static const double COLD_NOISE = 0.02, WARM_NOISE = 0.6;
/* That noise is the worst row's. A family's product shows the real one early, so it risks more. */
static const double FAMILY_NOISE = 10;
/* Of a neighbouring solution's support. So few on their bounds can make up most of the objective,
 * and yet a larger C leaves the others nearly as they are. Measured. */
static const double FEW_BOUNDED = 0.15;
/* These take float64 at no cost, so that a textbook's 0.25 is not 0.24999999. */
enum { FEW_VARIABLES = 16 };
/* The shares of a bound, and of the terms of a part's sum, that are only rounding. */
static const double BOUND_ROUNDING = 1e-12, SUM_ROUNDING = 1e-14;

/* ---- The sampled start ---- */
static const double SMALLEST_SAMPLE = 1500; /* variables; fewer predict too little */
static const double SAMPLE_GROWTH = 4;      /* of one with little support; the others double */
static const double LITTLE_SUPPORT = 400;
/* A band's size, for each variable that moved in a sample as large, and for each that violates. */
static const double BAND_PER_MOVED = 2.5, BAND_PER_VIOLATOR = 4;
static const double UNDECIDED_PER_FREE = 3; /* a sample is solved once its gap spans so few, */
static const double MISSED_PER_FREE = 0.2;  /* and so few violators are outside its band */
static const double SPARE_VARIABLES = 50;   /* added to these, for samples with few free ones */
static const double MOST_FREE_SHARE = 0.1;  /* of the whole; with more, samples save nothing */
static const double MOST_SURPRISE = 2;      /* times the expected bounded ones; more is an error */
/* The first certificate is seldom the last, so the descent before it may stop at so many times its
 * goal, or at this share of a gap without samples. */
static const double LOOSE_GOALS = 50, LOOSE_GAP_SHARE = 0.02;
enum { MOST_WIDENINGS = 3 };             /* of one sample's band */
enum { SAMPLE_STEPS_PER_VARIABLE = 20 }; /* more show that SMO crawls, and must give way */
enum { MULTIPLIER_BINS = 1024, MULTIPLIER_PASSES = 2 }; /* find it to a millionth of its range */

/* ---- SMO ---- */
enum { SMALLEST_SET = 16, LARGEST_SET = 1024 }; /* a larger block would leave the caches */
enum { NARROW_SET = 512 }; /* where updates skip far terms, and blocks do not */
/* Times the root of the active rows, and of all: these balance a block's cost with an update's. */
static const double LEAST_SET_PER_ROOT = 2, MOST_SET_PER_ROOT = 8;
static const double SET_PER_FREE_VARIABLE = 1.5; /* leaves room for violators beside them */
static const double WORTH_SHRINKING = 0.9;  /* if a larger share would stay, moving does not pay */
static const double ROUND_GAP_SHARE = 0.15; /* the variables outside would undo further steps */
static const double OVERSHOOT = 0.7;        /* of the goal, so that those outside meet it too */
enum { ROUND_STEPS_PER_VARIABLE = 100 };    /* after these, a fresh set does more good */
enum { STEPS_PER_POLL = 4096 };             /* a few milliseconds, so that Ctrl-C is seen */
enum { STEPS_PER_TURN = 32 };             /* of each part: ten times what a turn costs to set up */
static const double OVERRELAXATION = 0.3; /* the share of a move that is added; measured */
static const double RELAXED_SETS = 2;     /* that free variables must fill for that to pay */
static const double MOST_RELAXED_LOSS = 0.2; /* of the steps' gain; without bounds it is 0.3^2 */

/* ---- Descents ---- */
/* A round's slack, for each unit of the goal: in all, and for each term. A proven bound is far
 * above what shortcuts really leave out. With 16 times as much, SMO takes half as many steps again.
 */
static const double STEP_SLACK = 4, TERM_SLACK = 0.01;
static const double SLACK_FALL = 1e-3; /* after each descent that failed */
static const double GOAL_SHARE = 0.75; /* of tol, which usually leaves room for the steps' drift */
static const double MOST_DRIFT = 0.25; /* of the starting gap; more calls for higher precision */
static const double CLOSER = 0.9;      /* of a gap; a smaller fall may be chance */
static const double LEAST_FALL = 1e-6; /* of a gap; rounding alone can lower a cycle's for ever */
/* Shrinking ends after so many descents that left the active variables this share of the gap. */
static const double MOST_MISLED = 2, MISLED_SHARE = 0.1;
/* Idle rounds before a certificate: these, and enough to give each variable so many turns. */
enum { FIRST_PATIENCE = 256, PATIENT_SWEEPS = 4 };

/* ---- Direct steps ---- */
/* Times SMO's cycles so far: when the costs are next compared, after a certificate, and after a
 * failure. */
static const double COMPARE_AGAIN = 1.4, COMPARE_IN_DESCENT = 1.1, RETRY_DIRECT = 2;
/* Likewise the most that the linear engine may be expected to take, and that direct steps may take
 * beside the work of the limit on steps. */
static const double EXPECTED_COST = 2, MOST_COST = 8;
/* After so many steps for each support vector, SMO is expected to take as long again. */
static const double CRAWLING_STEPS = 3;
static const double MOST_SLOWING = 16; /* of SMO, beside its mean rate so far */
/* Where the rank is low, pivoting can take so many times its estimate. */
static const double PIVOTING_DOUBT = 4;
static const double FAR_SHARE =
    0.25; /* of the first gap; above it, the free variables mean little */
/* For shrinking, in gaps. It gets more careful with each further descent. */
static const double FIRST_ROOM = 1, ROOM_GROWTH = 10;

/* ---- The start from a smaller C ---- */
static const double EASY_STEPS = 8;         /* that take a variable to its bound, at the first C */
static const double STAGE_GROWTH = 4;       /* of C; a power of two */
static const double STAGE_GAP_SHARE = 0.25; /* of the targets' range; few variables lie within it */
/* A stage goes on, down to this share of that gap, while it has more violators than these. */
static const double LEAST_STAGE_GAP = 0.04, VIOLATORS_PER_FREE = 2;
static const double QUICK_STEPS = 5; /* for each support vector; after more, a stage is the last */

/* ---- The linear engine ---- */
static const double USUAL_STIFFNESS = 40; /* for its estimate; this gives a thousand passes */
static const double NARROW_COST = 2; /* times that of the first passes; rows up to it are narrow */
static const double MOST_ALIKE = 30; /* rows like any one; more slow coordinate descent down */
static const double BIAS_PER_ROW = 10; /* in the bias's column, for each unit of a row's length */
static const double VIOLATION_SHARE = 0.25; /* of tol, for each row; the gap is that of two */
static const double SETTLED_SHARE = 0.1;    /* of the gradient's scale: the goal after a limit */
enum { SETTLING_STEPS = 30, MOST_LINEAR_STEPS = 5000 }; /* the second is far above the usual */
static const double LARGEST_FEATURES = 1e100; /* in length, as the engine takes higher powers */
/* What pivoted features may miss of the diagonal, times a bound, beside the gap of a new solve. */
static const double MISSED_SHARE = 0.1;
static const double ROWS_PER_RANK = 2;        /* with fewer free ones, pivoting is the quicker */
enum { FEWEST_PROBED = 512, LEAST_RANK = 8 }; /* count as free; the first rank that is tried */

/* ---- Pivoting ---- */
/* Expect so many steps, and the work of so many factors, and so many more far from the end. */
static const double FEWEST_PIVOTINGS = 4, MORE_PIVOTINGS = 30;
static const double FEWEST_FACTORINGS = 2, MORE_FACTORINGS = 7;
static const double PASSING_SHARE =
    0.4; /* of SMO's free variables there, which will not stay free */
/* With these the memory stays below 270 MB. They are fixed, so no result depends on the machine. */
enum { LARGEST_BASIS = 7200, MOST_LEAVING = 768, MOST_APPENDED = 480 };
/* More at once save products with the kernel, but more of them leave again at once. */
static const double ENTERING_SHARE = 0.16; /* of the basis */
enum { FEWEST_ENTERING = 96, MOST_ENTERING = 288 };
static const double PRICING_NOISE = 0.5; /* of the gap, by an estimate ten times the real noise */
static const double NOISE_FALL = 16;     /* of that, whenever the real noise proves too large */
static const double RIDGE_SHARE = 0.1;   /* so that the ridge holds back little of any move */
static const double LEAST_GOAL_SHARE = 1e-6; /* of the gap; a smaller ridge only loses digits */
static const double STALE_RIDGE = 30;        /* times the wanted one is worth a new factor */
/* The jitter starts at the size of rounding. A matrix that needs the most is indefinite. */
static const double LEAST_JITTER = 64 * DBL_EPSILON, MOST_JITTER = 1e-9, JITTER_GROWTH = 16;
static const double MOST_CALLER_JITTER = 64 * FLT_EPSILON; /* for a matrix or a function */
static const double CONSTANT_SHIFT = 16; /* of an indefinite kernel, times its largest value */
static const double SNAP_SHARE = 64 * DBL_EPSILON; /* of the largest move: what a solve rounds */

/* ---- The certificate ---- */
/* Of tol: usual noise above the first, or a proven error above the second, calls for more care. */
static const double NEGLIGIBLE_NOISE = 0.01, NEGLIGIBLE_ERROR = 0.05;
static const double EXACT_SLACK = 0.01, SCREEN_SLACK = 1; /* of tol */
/* Likewise for the gradients that decide the gap, if they are at most the second share of all. */
static const double REFINED_SLACK = 1e-6, MOST_REFINED = 0.02;
static const double CACHED_ERROR = 0.1; /* of tol; a descent's goal leaves room for two of these */
static const double WORTH_COMPENSATING = 1.2; /* the least gain for which the slowest is taken */
static const double STALE_ROOM = 1.25; /* times its error, so that it stays far for a while */
/* A second screen must be so many times finer, and pay for packing each row: so many values. */
static const double FINER_SCREEN = 4, PACKING_VALUES = 200;
static const double TIGHTENING_VALUES = 800; /* likewise for each row that a closer bound reads */
/* A proof may stop early at a gap above so many tols, and so many times the steps' noise. Nearer
 * the noise, SMO would cycle between equal rows whose gradients have different precisions. */
static const double REFUTING_TOLS = 2, REFUTING_NOISES = 10;
/* How far below 0 rounding can put |w|^2: a share of the objective, and times its noise. */
static const double INDEFINITE_SHARE = 1e-6, INDEFINITE_NOISES = 100;
/* The host checks so many of a device's exact gradients, and as many screened ones. It allows twice
 * the sum of both proven errors, as it looks only for gross faults. */
enum { AUDITED_VARIABLES = 8, AUDIT_ERRORS = 2 };

/* ---- Progress ---- */
/* Times the work so far: when the rest is next estimated; and the rounds left at the first gap. */
static const double ESTIMATE_AGAIN = 1.03, ROUNDS_TO_COME = 1;
static const double MENDING_TO_COME = 0.1; /* likewise, all but a first certificate in later laps */
/* Work grows as about this power of a sample's rows, from this share of them up. */
static const double SAMPLE_POWER = 1.5, TELLING_SHARE = 0.05;
static const double MOST_CERTIFYING = 0.5; /* of the rounds' work, as both take shortcuts */

/* ---- Stopping ---- */
static const double LEAST_MARGIN = DBL_MIN / DBL_EPSILON; /* below it, gaps underflow */
static const double BOUND_PESSIMISM = 16; /* about how far a proven bound is above real rounding */
static const double RESOLUTION = 8;       /* steps can reach a gap so many times below an error */
/* A margin or an objective within so many of its errors has too few digits to divide by. */
static const double ZERO_MARGIN_ERRORS = 100, ZERO_W_NOISES = 10;
static const double HARMFUL_NOISE = 0.02; /* of the targets' range; a larger beta only does harm */
static const double TWINS_SUPPORT_SHARE = 0.9; /* of the most, which leaves room for free rows */
static const double STALL_ERRORS = 1e4;        /* a gap within so many errors can explain a stall */
static const double GRACE_CERTIFICATES = 30;   /* the work allowed to a solve that fits rounding */
enum { MOST_SETBACKS = 4, MOST_DIRECT_STALLS = 2 }; /* fewer may be chance */
/* The duality gaps that a held-out row's step must gain: to be worth a certificate, and for a proof
 * with room for its own rounding, as its curvature has. */
static const double PROMISING_GAIN = 1.2, PROVING_GAIN = 1.01, CURVATURE_ROUNDING = 1e-12;
