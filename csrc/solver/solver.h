/* Two-level SMO for one problem, with direct steps where it would crawl.
 *
 * The solver's variables are beta = y * alpha, which takes the label signs out of the kernel: it
 * maximises target'beta - beta'K beta / 2 within bounds, keeping each part's sum. The gradient is
 * v = target - K beta, and a part's KKT gap is its largest v that can grow, less its smallest v
 * that can shrink. One of each variable's bounds is 0. */
#ifndef FSVM_SOLVER_H
#define FSVM_SOLVER_H

#include <float.h>
#include <math.h>

#include "algebra/system.h"
#include "runtime/base.h"

enum { CHOSEN = 4 };

/* The variables that have not been shrunk away, side by side, in their original order. */
typedef struct {
    int32_t starts[PARTS + 1]; /* the last is their count */
    int32_t *variables, *rows;
    double *v; /* kept up to date at the level of the steps */
    uint8_t *flags;
    Extremes extremes[PARTS];
    double gap;
    int32_t free_count;
} Active;

typedef struct {
    int32_t starts[PARTS + 1];
    int32_t capacity;
    int32_t *places; /* in the active list, increasing */
    int32_t *rows;
    double *v, *beta, *lower, *upper;
    Subproblem loaded;
    uint64_t *keys; /* for ranking candidates */
} WorkingSet;

/* What the last certificate found, for every variable. */
typedef struct {
    double *beta, *v, *error;
    bool *exact;     /* from float64, rather than proven harmless from float32 */
    bool *stale;     /* so far from the margin that some changes went into its error, not its v */
    bool *support;   /* its row is a support vector */
    bool is_fresh;   /* its beta is 0 */
    bool is_partial; /* it stopped once the gap was proven too large, and so may understate it */
    Extremes extremes[PARTS];
    double multipliers[PARTS];
    double gap;
    double doubt;       /* what float64's own rounding is proven to add to the gap at most */
    double usual_doubt; /* what the steps' rounding usually adds, which can be more */
    double active_gap;  /* among just the variables that were active */
    double noise;       /* the largest error in an exact v */
    double objective, objective_error;
    double objective_noise; /* the usual size of that error, which is far below its bound */
    double square;          /* beta'K beta, which is |w|^2 */
} Audit;

/* One proximal step, by place in the active list. The point is Newton's iterate, and the aim is
 * where its last step pointed. Each is coefficients of a w, and need not be feasible. */
typedef struct {
    double ridge, per_ridge;
    double *centre, *lower, *upper;
    double *point, *point_pull, *aim, *aim_pull;
    double multipliers[PARTS]; /* the aim's */
    int32_t *band, band_starts[PARTS + 1];
    double *responses[PARTS]; /* of the band, to each multiplier */
    System system;
    void *memory;
} Newton;

typedef struct {
    bool on;
    double room;   /* for shrinking, in gaps */
    int stalls;    /* steps that rounding kept from ending, since the gap last fell */
    double ridge;  /* of the next step, or 0 at the start of a descent */
    double cycles; /* Newton's share of the solver's */
    double looked_gap, looked_cycles, next_look; /* in SMO's share of the cycles */
} Direct;

typedef struct {
    Reader reader;
    const fsvm_settings *settings;
    const fsvm_problem *problem;
    double tol; /* the problem's, in the units of v as they stand */
    int32_t starts[PARTS + 1];
    const int32_t *rows;
    double *beta, *lower, *upper, *target;
    int32_t *entered;       /* the round in which each variable last joined the working set */
    double *probe_values;   /* of the kernel, with each variable's row */
    const Precision *level; /* of the steps */
    bool shrinks;           /* in rounds of SMO */
    Active active;
    WorkingSet set;
    Audit audit;
    bool *support_rows;
    double w_length;
    Direct direct;
    Newton newton;
    /* Lists for one product with the Gram matrix: terms on one side, sums on the other. */
    int32_t *term_rows, *sum_rows, *sum_variables;
    double *coefficients, *sums; /* two columns each */
    int32_t round;
    int64_t steps;
    fsvm_effort booked; /* the clock and the count at the end of the last stage */
    void *memory;
} Solver;

typedef struct {
    RowList rows;
    Norms load;
} Terms;

/* How a solve is going. */
typedef struct {
    double started, deadline;
    double share, share_done, first_gap;
    double range; /* of the targets */
    double best_gap, best_objective;
    int64_t patience;
    int setbacks;
    bool out_of_time;
} Course;

static inline int32_t variable_count(const Solver *s) { return s->starts[PARTS]; }

static inline uint8_t moves_within(double beta, double lower, double upper) {
    return (uint8_t)((beta < upper) * CAN_GROW + (beta > lower) * CAN_SHRINK);
}

static inline uint8_t moves_of(const Solver *s, int32_t i) {
    return moves_within(s->beta[i], s->lower[i], s->upper[i]);
}

/* Inverses modulo 2^32. The first spreads any run of numbers evenly. */
static const uint32_t SCRAMBLE = 0x9e3779b1u, UNSCRAMBLE = 0x0e8b2f51u;

/* As in LIBSVM: the free variables' mean v, or with none the middle of what the rest allow. */
static inline double multiplier_of(double free_sum, int32_t count, Extremes allowed) {
    if (count)
        return free_sum / count;
    if (isfinite(allowed.top) && isfinite(allowed.bottom))
        return allowed.top / 2 + allowed.bottom / 2;
    return isfinite(allowed.top) ? allowed.top : isfinite(allowed.bottom) ? allowed.bottom : 0;
}

/* Of direct steps, and the least for a certificate. */
static inline const Precision *float64_level(const Solver *s) {
    return s->level > s->reader.traits->errors.float64 ? s->level
                                                       : s->reader.traits->errors.float64;
}

static inline bool has_two_parts(const Solver *s) { return s->starts[1] < s->starts[2]; }

/* How far the gap can usefully fall between certificates, in float32 and in float64. */
static const double SINGLE_REACH = 1e-4, DOUBLE_REACH = 1e-12;
static const double NOISE_SHARE = 0.01; /* of tol, above which distances come from differences */
static const double LEAST_MARGIN = DBL_MIN / DBL_EPSILON; /* below it, gaps underflow */

/* The gap to reach. While a margin is smaller than the gap, it is not yet known. */
static inline double tol_at(const Solver *s, const double multipliers[PARTS], double gap) {
    const bool by_margin = (s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP) && has_two_parts(s);
    const double least = max_real(gap / max_real(2, 2 * s->problem->tol), LEAST_MARGIN);
    return s->problem->tol *
           (by_margin ? max_real((multipliers[1] - multipliers[0]) / 2, least) : 1);
}

/* A caller's kernel can pass inspection and still give beta'K beta clearly below 0. */
static inline bool shows_indefinite(const Audit *audit) {
    return audit->square < -(1e-6 * fabs(audit->objective) + 100 * audit->objective_noise);
}

/* workspace.c */
bool solver_open(Solver *s);
bool solver_open_newton(Solver *s);
void solver_close(Solver *s);

/* report.c: books all since the last stage ended */
void end_stage(Solver *s, fsvm_stage stage);

/* start.c */
void clip_to_bounds(Solver *s);
void mend_sums(Solver *s); /* before each certificate: old rounding can outlast large variables */
void mend_active_sums(Solver *s, double share); /* to this share of the totals, if they can */
void audit_from_zero(Solver *s);    /* where the gradient is known, so a certificate can start */
bool drop_harmful_start(Solver *s); /* one that is worse than 0, and too large to certify */

/* guess.c: from 0 to a start and its active list, unless that would not pay */
bool guess_start(Solver *s);

/* product.c: as gram_multiply and gram_block */
Terms list_terms(Solver *s, const double *from); /* of K (from - beta); NULL stands for 0 */
void mark_support(Solver *s);                    /* in the audit */
bool multiply(Solver *s, const Precision *level, RowList terms, RowList rows, const Product *sums,
              Reuse reuse);

/* active.c */
void activate_sample(Solver *s, double share); /* of those not stale, with the audit's v */
void activate_all(Solver *s);
void begin_rounds(Solver *s); /* on a new list with its v */
void measure_gap(Solver *s);
bool update_and_measure(Solver *s, int32_t terms);
double active_multiplier(const Solver *s, int part);
void shrink(Solver *s, double room); /* keeps those within `room` of violating */

/* select.c */
int32_t largest_working_set(int32_t variables);
void select_working_set(Solver *s);

/* subproblem.c */
bool solve_working_set(Solver *s, double goal);

/* relax.c: after the steps, while their block is at hand */
void overrelax(Solver *s);

/* update.c: false if nothing changed */
bool update_gradient(Solver *s);

/* direct.c. A round is false if SMO should take over again. */
bool direct_pays(Solver *s, double goal, double first_gap);
bool direct_round(Solver *s, double goal, double deadline);

/* probe.c. Without a probe, nothing is settled. */
bool probe_open(Solver *s);
double probe_sum(const Solver *s); /* its decision value, less the multiplier */
bool probe_seems_settled(const Solver *s);
bool probe_is_settled(const Solver *s); /* by the last certificate */

/* certify.c and report.c */
bool estimate(Solver *s); /* fills the audit as a certificate would, on the word of the steps */
bool certify(Solver *s, bool in_full); /* or only until it is plain that the rounds must go on */
double support_count(const Solver *s);
double certificate_cycles(const Solver *s);
void report(const Solver *s, fsvm_status status, fsvm_certificate *certificate);

/* stopping.c */
bool out_of_steps(const Solver *s);
bool out_of_time(const Solver *s, const Course *course);
bool is_ruined(const Solver *s, const Course *course);
double last_goal(const Solver *s);
double goal_of(Solver *s, double start_gap); /* of this descent; also brings `tol` up to date */
bool finished(const Solver *s, const Course *course, fsvm_status *status);

/* solve.c. `share` is this problem's share of the call's progress. */
bool smo_round(Solver *s, double goal); /* false if nothing changed */
void solve(Solver *s, double deadline, double share, fsvm_certificate *certificate);

#endif
