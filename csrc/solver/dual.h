/* The dual problem in the solver's variables, with its current solution.
 *
 * The variables are beta = y * alpha, which takes the labels' signs out of the kernel. The solver
 * maximises target'beta - beta'K beta / 2 within bounds, keeping the sum of each part. The gradient
 * is target - K beta, and a variable's reduced gradient is that less its part's multiplier. */
#pragma once

#include "backend.h"
#include "runtime/ranking.h"
#include "solver/tuning.h"

typedef struct {
    Reader *kernel;
    const GramTraits *traits; /* the kernel's, and its error model */
    const ErrorModel *errors;
    int32_t size, starts[PARTS + 1];
    const int32_t *rows;
    const double *totals;
    double *lower, *upper; /* one of each variable's two bounds is 0 */
    double *target, target_range;
    bool merged;  /* variables stand for sums of the caller's: see copies.h */
    double *beta; /* no function changes it through a const Dual */
} Dual;

/* The rows and coefficients of a product with the kernel matrix. */
typedef struct {
    int32_t count, *rows;
    double *coefficients;
} Terms;

static inline double row_size(const Dual *dual, int32_t i) {
    return dual->errors->sizes[dual->rows[i]];
}

/* By row, so that a row's variables stay together, and each sample holds the smaller ones. */
static inline bool is_sampled(const Dual *dual, int32_t i, double share) {
    return (uint32_t)dual->rows[i] * SCRAMBLE < share * 0x1p32;
}

/* The least that direct steps and certificates take, after SMO's steps in this precision. */
static inline const Precision *in_float64(const Dual *dual, const Precision *precision) {
    return is_reduced(precision) ? dual->errors->float64 : precision;
}

static inline bool has_totals(const Dual *dual) { return dual->totals[0] || dual->totals[1]; }
static inline bool has_two_parts(const Dual *dual) { return dual->starts[1] < dual->size; }

static inline uint8_t moves_within(double beta, double lower, double upper) {
    return (uint8_t)((beta < upper) * CAN_GROW + (beta > lower) * CAN_SHRINK);
}

static inline uint8_t moves_from(const Dual *dual, int32_t i, double beta) {
    return moves_within(beta, dual->lower[i], dual->upper[i]);
}

static inline uint8_t moves_of(const Dual *dual, int32_t i) {
    return moves_from(dual, i, dual->beta[i]);
}

static inline double bound_towards(const Dual *dual, int32_t i, double direction) {
    return (direction > 0 ? dual->upper : dual->lower)[i];
}

/* A term whose coefficient is 0 is left out. */
static inline void add_term(Terms *terms, int32_t row, double coefficient) {
    terms->rows[terms->count] = row;
    terms->coefficients[terms->count] = coefficient;
    terms->count += coefficient != 0;
}

/* Each phase's `lay_out` is called twice: to count its bytes, and to point at them. */
void dual_lay_out(Dual *dual, Arena *arena, Reader *kernel, const fsvm_problem *problem);
void dual_read(Dual *dual, const fsvm_problem *problem);

void set_to_zero(Dual *dual);
double support_count(const Dual *dual);

/* Of the variables that can move. */
double mean_bound(const Dual *dual);

/* Means over the pairs of a few rows, in feature space. */
typedef struct {
    double curvature; /* their squared distance, which is the curvature of a step */
    double coherence; /* their squared cosine, weighted by their squared lengths */
} Probe;

Probe probe_rows(const Dual *dual);

/* The usual rounding of a free variable's gradient, at the highest precision. */
double gradient_noise(const Dual *dual);
/* As in LIBSVM: the free variables' mean gradient, or with none the middle of what is allowed. */
double multiplier_of(double free_sum, int32_t free_count, Extremes allowed);

/* Lists the terms of K (from - beta), where NULL stands for 0. */
Norms list_terms(Terms *terms, const Dual *dual, const double *from);
/* Adds the terms' plain sum for each of the rows to `out`. */
bool add_product(Reader *kernel, const Precision *precision, const Terms *terms, RowList rows,
                 Reuse reuse, Slack *slack, double *out);

double missing_from_total(const Dual *dual, int part);
/* Both change as few variables as they can. The first gives each part its total. The second gives
 * it a share of that, as far as some variables allow, which are listed part by part. */
void restore_sums(Dual *dual);
void restore_sums_by(Dual *dual, const int32_t *variables, const int32_t *starts, double share);
