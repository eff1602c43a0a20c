/* Two-level SMO for one problem.
 *
 * The solver's variables are beta = y * alpha, which takes the label signs out of the kernel: it
 * maximises target'beta - beta'K beta / 2 within bounds, keeping each part's sum. The gradient is
 * v = target - K beta, and a part's KKT gap is its largest v that can grow, less its smallest v
 * that can shrink. One of each variable's bounds is 0. */
#ifndef FSVM_SOLVER_H
#define FSVM_SOLVER_H

#include <math.h>

#include "kernel/gram.h"
#include "runtime/base.h"

enum { PARTS = 2 }; /* before and after the split; the second is often empty */
enum { CAN_GROW = 1, CAN_SHRINK = 2, FREE = CAN_GROW | CAN_SHRINK, CHOSEN = 4 };

typedef struct {
    double top, bottom;
} Extremes;

/* The variables that have not been shrunk away, side by side, in their original order. */
typedef struct {
    int32_t starts[PARTS + 1]; /* the last is their count */
    int32_t *variables, *rows;
    double *v; /* kept up to date at the level of the steps */
    uint8_t *flags;
    Extremes extremes[PARTS];
    double gap;
} Active;

typedef struct {
    int32_t starts[PARTS + 1];
    int32_t capacity;
    int32_t *places; /* in the active list, increasing */
    int32_t *rows;
    double *v, *beta, *lower, *upper;
    void **gram_rows;
    uint64_t *keys; /* for ranking candidates */
} WorkingSet;

/* What the last certificate found, for every variable. */
typedef struct {
    double *beta, *v, *error;
    bool *exact; /* from float64, rather than proven harmless from float32 */
    double gap;
    double doubt;      /* what float64's own rounding could add to the gap */
    double active_gap; /* among just the variables that were active */
    double objective, objective_noise;
} Audit;

typedef struct {
    GramReader reader;
    const fsvm_settings *settings;
    int32_t starts[PARTS + 1];
    const int32_t *rows;
    double *beta, *lower, *upper, *target;
    int32_t *entered; /* the round in which each variable last joined the working set */
    Level level;      /* of the steps */
    Active active;
    WorkingSet set;
    Audit audit;
    /* Lists for one product with the Gram matrix: terms on one side, sums on the other. */
    int32_t *term_rows, *sum_rows, *sum_variables;
    double *coefficients, *sums; /* two columns each */
    int32_t round;
    int64_t steps;
    void *memory;
} Solver;

static inline int32_t variable_count(const Solver *s) { return s->starts[PARTS]; }

static inline uint8_t moves_of(const Solver *s, int32_t i) {
    return (uint8_t)((s->beta[i] < s->upper[i]) * CAN_GROW +
                     (s->beta[i] > s->lower[i]) * CAN_SHRINK);
}

/* Without a branch, because which way a variable can move is as good as random. */
static inline void widen(Extremes *extremes, unsigned moves, double high, double low) {
    static const double NO_GROW[] = {INFINITY, 0, INFINITY, 0};
    static const double NO_SHRINK[] = {INFINITY, INFINITY, 0, 0};
    extremes->top = max_real(high - NO_GROW[moves & FREE], extremes->top);
    extremes->bottom = min_real(low + NO_SHRINK[moves & FREE], extremes->bottom);
}

static const Extremes NO_EXTREMES = {-INFINITY, INFINITY};

/* workspace.c */
bool solver_open(Solver *s, const fsvm_problem *problem);
void solver_close(Solver *s, const fsvm_problem *problem);

/* active.c */
void activate_all(Solver *s);
void measure_gap(Solver *s);
void shrink(Solver *s);

/* select.c */
int32_t largest_working_set(int32_t variables);
void select_working_set(Solver *s);

/* subproblem.c */
bool solve_working_set(Solver *s, double goal);

/* update.c: false if nothing changed */
bool update_gradient(Solver *s);

/* certify.c and report.c */
bool certify(Solver *s);
void report(const Solver *s, fsvm_status status, fsvm_certificate *certificate);

/* solve.c. `share` is this problem's share of the call's progress. */
void solve(Solver *s, double deadline, double share, fsvm_certificate *certificate);

#endif
