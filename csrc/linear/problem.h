/* One hyperplane's problem, and a solution of it.
 *
 * The primal minimises |w|^2 / 2 plus each variable's cost times the loss at its residual, target -
 * y x.w. The loss is the most of share * residual - epsilon |share| - curvature share^2 / 2 over
 * the shares within bounds. So a dual point is a share for each variable, and at the optimum w is
 * the sum of y * cost * share * x.
 *
 * Rows gain a column for the bias, or one for each of two parts. A free bias is not penalised:
 * instead its part's sum of y * cost * share must reach a total. */
#pragma once

#include "runtime/rows.h"
#include "runtime/team.h"

static const double UNIT = DBL_EPSILON / 2; /* of rounding */

/* What one pass finds of the rows, for all problems on them. */
typedef struct {
    fsvm_rows x;
    double *norms; /* of each column, rounded up */
    double squares, mean_entries;
    int64_t most_entries;
} Features;

typedef struct {
    double lower, upper; /* of the shares; the first is 0 or minus the second */
    double epsilon, curvature;
} Loss;

typedef struct {
    Worker *worker;
    const Features *features;
    int32_t size, split;   /* the first part's variables; `size` if there is one part */
    const int32_t *rows;   /* of each variable; or NULL for 0, 1, 2 and so on */
    const int8_t *y;       /* or NULL for 1 */
    const double *targets; /* times `target_sign`; or NULL for 1 */
    const double *weights; /* times the cost of a positive y, or of a negative one; or NULL for 1 */
    double target_sign, costs[2];
    Loss loss;
    double bias; /* the value in its columns */
    bool has_free_bias;
    double totals[2];
    double spare_bytes; /* that it may take, beyond its vectors, just to be faster */
} LinearProblem;

/* The two sides need not agree. A variable whose cost is 0 keeps a share of 0. */
typedef struct {
    double *w;      /* for each column, with those of the bias last */
    double *shares; /* for each variable */
} LinearPoint;

typedef struct {
    int64_t steps, max_steps; /* Newton steps and epochs */
    double deadline;          /* by the team's clock */
    int64_t least_steps;      /* that it takes even after that */
} Limits;

static inline Loss loss_of(bool is_regression, bool squared, double epsilon) {
    const double upper = squared ? INFINITY : 1;
    return (Loss){is_regression ? -upper : 0, upper, is_regression * epsilon, squared * 0.5};
}

static inline int64_t columns_in(const LinearProblem *p) {
    return p->features->x.width + 1 + (p->split < p->size);
}

static inline int64_t penalised_columns(const LinearProblem *p) {
    return p->has_free_bias ? p->features->x.width : columns_in(p);
}

static inline double size_of_totals(const LinearProblem *p) {
    return fabs(p->totals[0]) + fabs(p->totals[1]);
}

static inline double mean_row_square(const Features *features) {
    return features->squares / (double)features->x.height;
}

static inline int64_t bias_column(const LinearProblem *p, int32_t i) {
    return p->features->x.width + (i >= p->split);
}

static inline int32_t row_of(const LinearProblem *p, int32_t i) { return p->rows ? p->rows[i] : i; }
static inline double sign_of(const LinearProblem *p, int32_t i) { return p->y ? p->y[i] : 1; }

static inline double target_of(const LinearProblem *p, int32_t i) {
    return p->targets ? p->target_sign * p->targets[i] : 1;
}

static inline double cost_of(const LinearProblem *p, int32_t i) {
    return p->costs[p->y && p->y[i] < 0] * (p->weights ? p->weights[i] : 1);
}

static inline double loss_at(const Loss *loss, double residual) {
    const double excess = max_real((loss->lower ? fabs(residual) : residual) - loss->epsilon, 0);
    return loss->curvature ? excess * excess : excess;
}

/* A variable's term in the dual objective if `value` is its target, for each unit of its cost. At
 * its residual, the loss less this is its term in the duality gap. */
static inline double gain_at(const Loss *loss, double share, double value) {
    return share * (value - loss->curvature / 2 * share) - loss->epsilon * fabs(share);
}

/* The mean magnitude of the targets, by their costs. */
static inline double target_size(const LinearProblem *p) {
    double costs = 0, sizes = 0;
    for (int32_t i = 0; p->targets && i < p->size; i++)
        costs += cost_of(p, i), sizes += cost_of(p, i) * fabs(p->targets[i]);
    return costs > 0 ? sizes / costs : 1;
}

/* FSVM_CONVERGED while neither limit is reached. */
static inline fsvm_status limit_reached(const LinearProblem *p, const Limits *limits) {
    if (limits->steps >= limits->max_steps)
        return FSVM_MAX_ITER;
    const bool is_late = team_clock(p->worker) >= limits->deadline;
    return is_late && limits->steps >= limits->least_steps ? FSVM_MAX_TIME : FSVM_CONVERGED;
}
