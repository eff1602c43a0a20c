/* The certificate: v from beta alone, in float64, which undoes shrinking and all drift.
 *
 * Only some variables need float64. One at 0 whose float32 v is further from violating than its
 * proven error changes neither gap, the objective nor the multiplier. */
#include <float.h>
#include <string.h>

#include "solver/solver.h"

/* Times tol; and times float32's usual error, which the next steps would chase between a row that
 * is exact and a copy that is not. A tol that follows the margin can fall that far at any step. */
static const double PLAINLY_OVER = 2, ABOVE_NOISE = 10;
static const double WORTH_BOUNDING = 1e6;  /* cycles of screening */
static const double ROOM_FOR_STALE = 1.25; /* times its error */

static const double PROOF_SHARE = 0.05; /* of tol, above which an error bound calls for more care */
static const double WORTH_CARE = 1.2;   /* times its error, for the slowest method to be taken */

/* How one float64 product is computed. */
typedef struct {
    const Precision *level;
    Summation summation;
} Method;

static void list_sum(Solver *s, int32_t i, int32_t *count) {
    s->sum_variables[*count] = i;
    s->sum_rows[*count] = s->rows[i];
    s->sums[*count] = s->sums[variable_count(s) + (int64_t)*count] = 0;
    ++*count;
}

/* Carries take the place of a second column. */
static bool sum_terms(Solver *s, Method method, Terms terms, int32_t count, int columns) {
    const int64_t n = variable_count(s);
    const Product sums = {.columns = columns,
                          .coefficients = s->coefficients,
                          .coefficient_stride = n,
                          .out = s->sums,
                          .out_stride = n,
                          .summation = method.summation,
                          .carries = method.summation == SUM_PLAIN ? NULL : s->sums + n};
    return multiply(s, method.level, terms.rows, (RowList){s->sum_rows, count}, &sums,
                    method.level == s->level ? REUSE_CACHED : REUSE_NOTHING);
}

/* Of the last product. Beside that of the sums, it has the rounding of the coefficients: a model
 * may hold multiples of them, and a change is a difference of two, which may be merged with
 * another. */
static ValueError error_of(const Solver *s, Method method, Norms load, bool of_changes) {
    const ErrorModel *rounding = &s->reader.traits->errors;
    const bool linear = s->reader.traits->linear;
    ValueError error = linear && method.summation != SUM_PLAIN
                           ? product_error_through_w(rounding, s->w_length, load)
                           : product_error(rounding, method.level, method.summation, load);
    error.relative +=
        roundings(of_changes ? 4 : !linear || (s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP)) *
        load.weighted;
    return error;
}

static double error_at(const Solver *s, ValueError error, int32_t i) {
    return error.relative * s->reader.traits->errors.sizes[s->rows[i]] + error.absolute;
}

/* The length of the change in w, which by Cauchy and Schwarz bounds that of any v for each unit of
 * its row's size. Infinite where finding it would not pay. */
static double length_of(Solver *s, Terms changes) {
    const GramTraits *gram = s->reader.traits;
    const double count = changes.rows.count, others = variable_count(s) - support_count(s);
    if (gram->indefinite || s->reader.traits->errors.float64->cost * count > others / 2 ||
        product_cycles(gram, s->reader.traits->errors.precisions, count, others) < WORTH_BOUNDING ||
        s->audit.is_fresh)
        return INFINITY;
    memset(s->sums, 0, (size_t)changes.rows.count * sizeof *s->sums);
    multiply(s, s->reader.traits->errors.float64, changes.rows, changes.rows,
             &(Product){.columns = 1, .coefficients = s->coefficients, .out = s->sums},
             REUSE_NOTHING);
    const ValueError error =
        error_of(s, (Method){s->reader.traits->errors.float64, SUM_PLAIN}, changes.load, true);
    double square =
        2 * (error.relative * changes.load.weighted + error.absolute * changes.load.total);
    for (int32_t k = 0; k < changes.rows.count; k++)
        square += s->coefficients[k] * s->sums[k];
    return square >= 0 ? sqrt(square) : INFINITY;
}

/* Lists the variables that float32 must bring up to date. The rest of those that will not be exact
 * are so far from the margin that a bound on their change will do. */
static int32_t list_screened(Solver *s, double length) {
    Audit *audit = &s->audit;
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        const double multiplier = active_multiplier(s, part);
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            if (audit->support[i])
                continue;
            const double error =
                audit->error[i] + length * s->reader.traits->errors.sizes[s->rows[i]];
            const double room =
                s->upper[i] > 0 ? multiplier - audit->v[i] : audit->v[i] - multiplier;
            audit->stale[i] = ROOM_FOR_STALE * error + s->active.gap < room;
            if (audit->stale[i])
                audit->error[i] = error;
            else
                list_sum(s, i, &count);
        }
    }
    return count;
}

/* Brings v up to date in float32 for the variables at 0, from what has changed since the last
 * certificate, and adds the bound on that sum's error to theirs. */
static bool screen(Solver *s, Terms terms) {
    const ErrorModel *rounding = &s->reader.traits->errors;
    const int64_t n = variable_count(s);
    const int32_t count = list_screened(s, length_of(s, terms));
    double slack = 0, total = 0;
    for (int32_t k = 0; k < terms.rows.count; k++) {
        s->coefficients[n + k] =
            fabs(s->coefficients[k]) * accuracy_of(rounding, s->level)->row_errors[s->term_rows[k]];
        slack += s->coefficients[n + k];
        total += fabs(s->coefficients[k]) + 1;
    }
    if (!sum_terms(s, (Method){s->reader.traits->errors.precisions, SUM_PLAIN}, terms, count,
                   accuracy_of(rounding, s->level)->relative ? 2 : 1))
        return false;
    for (int32_t k = 0; k < count; k++) {
        int32_t i = s->sum_variables[k];
        s->audit.v[i] += s->sums[k];
        s->audit.error[i] +=
            FLOAT32.floor * total + DBL_EPSILON * (fabs(s->audit.v[i]) + fabs(s->target[i])) +
            accuracy_of(rounding, s->level)->row_errors[s->rows[i]] *
                (accuracy_of(rounding, s->level)->relative ? s->sums[n + k] : slack);
    }
    return true;
}

/* Over the exact variables, with each v moved outwards by `doubt` times its error. */
static Extremes exact_extremes(const Solver *s, int part, double doubt) {
    const Audit *audit = &s->audit;
    Extremes extremes = NO_EXTREMES;
    for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++)
        if (audit->exact[i])
            widen(&extremes, moves_of(s, i), audit->v[i] + doubt * audit->error[i],
                  audit->v[i] - doubt * audit->error[i]);
    return extremes;
}

/* Lists the variables that are not yet exact, and might reach the range of the multiplier, or that
 * cannot move and so are there only for their v. */
static int32_t list_doubtful(Solver *s) {
    const Audit *audit = &s->audit;
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        Extremes known = exact_extremes(s, part, 0);
        double low = min_real(known.top, known.bottom), high = max_real(known.top, known.bottom);
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            bool harmless = s->upper[i] > 0 ? audit->v[i] + audit->error[i] < low
                                            : audit->v[i] - audit->error[i] > high;
            if (!audit->exact[i] && (!harmless || !moves_of(s, i)))
                list_sum(s, i, &count);
        }
    }
    return count;
}

/* Adds the terms, in float64, to the listed variables' v: to what the last certificate found if
 * they are still exact from it, else to their targets. */
static bool make_exact(Solver *s, Method method, Terms terms, int32_t count, bool of_changes) {
    Audit *audit = &s->audit;
    s->w_length = 0;
    if (!sum_terms(s, method, terms, count, 1))
        return false;
    const ValueError error = error_of(s, method, terms.load, of_changes);
    for (int32_t k = 0; k < count; k++) {
        int32_t i = s->sum_variables[k];
        double start = audit->exact[i] ? audit->v[i] : s->target[i];
        const double sum = s->sums[k] + s->sums[variable_count(s) + (int64_t)k];
        audit->v[i] = start + sum;
        /* A target may itself have been rounded twice. */
        audit->error[i] = (audit->exact[i] ? audit->error[i] : 0) + error_at(s, error, i) +
                          roundings(3) * fabs(start) + roundings(2) * fabs(sum);
        audit->exact[i] = true, audit->stale[i] = false;
        if (!isfinite(audit->v[i] + audit->error[i]))
            team_fail(s->reader.worker, FSVM_OVERFLOW);
    }
    return !team_stopped(s->reader.worker);
}

/* After a near miss few variables move, and the support vectors need only those terms, as long as
 * the rounding that piles up stays negligible. All other variables stop being exact. */
static bool carry_over(Solver *s, Terms changes, bool allowed) {
    const Method method = {s->reader.traits->errors.float64, SUM_TILED};
    const ValueError added = error_of(s, method, changes.load, true);
    int32_t count = 0;
    for (int32_t i = 0; i < variable_count(s); i++) {
        const double error = s->audit.error[i] + error_at(s, added, i);
        s->audit.exact[i] &= allowed && s->audit.support[i] && error <= PROOF_SHARE * s->tol;
        if (s->audit.exact[i])
            list_sum(s, i, &count);
    }
    return make_exact(s, method, changes, count, true);
}

static void summarise(Solver *s, const Precision *level) {
    Audit *audit = &s->audit;
    double doubted_gap = audit->gap = audit->active_gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        Extremes found = exact_extremes(s, part, 0), doubted = exact_extremes(s, part, 1);
        Extremes active = NO_EXTREMES;
        for (int32_t at = s->active.starts[part]; at < s->active.starts[part + 1]; at++) {
            int32_t i = s->active.variables[at];
            widen(&active, moves_of(s, i), audit->v[i], audit->v[i]);
        }
        double free_sum = 0;
        int32_t count = 0;
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            free_sum += moves_of(s, i) == FREE ? audit->v[i] : 0;
            count += moves_of(s, i) == FREE;
        }
        audit->extremes[part] = found;
        audit->multipliers[part] = multiplier_of(free_sum, count, found);
        audit->gap = max_real(audit->gap, found.top - found.bottom);
        audit->active_gap = max_real(audit->active_gap, active.top - active.bottom);
        doubted_gap = max_real(doubted_gap, doubted.top - doubted.bottom);
    }
    audit->doubt = isfinite(audit->gap) ? doubted_gap - audit->gap : 0;
    s->tol = tol_at(s, audit->multipliers, audit->gap);
    const ErrorModel *rounding = &s->reader.traits->errors;
    double mass = 0, targets = 0, free_size = 0;
    audit->objective = audit->objective_error = audit->square = audit->noise = 0;
    for (int32_t i = 0; i < variable_count(s); i++)
        if (s->beta[i] != 0) {
            audit->objective += s->beta[i] * (s->target[i] + audit->v[i]) / 2;
            audit->square += s->beta[i] * (s->target[i] - audit->v[i]);
            audit->objective_error += fabs(s->beta[i]) * audit->error[i];
            audit->noise = max_real(audit->noise, audit->error[i]);
            mass += fabs(s->beta[i]) * rounding->sizes[s->rows[i]];
            free_size = max_real(free_size, (moves_of(s, i) == FREE) * rounding->sizes[s->rows[i]]);
            targets += fabs(s->beta[i] * s->target[i]);
        }
    audit->usual_doubt = 2 * product_noise(rounding, rounding->highest, mass) * free_size;
    const double usual = product_noise(rounding, level, mass) * mass + DBL_EPSILON * targets;
    audit->objective_noise = min_real(usual, audit->objective_error);
    audit->is_fresh = !support_count(s);
    memcpy(audit->beta, s->beta, (size_t)variable_count(s) * sizeof *s->beta);
}

bool estimate(Solver *s) {
    mend_sums(s);
    const Terms changes = list_terms(s, s->audit.beta);
    int32_t count = 0;
    for (int32_t i = 0; i < variable_count(s); i++)
        list_sum(s, i, &count);
    if (!sum_terms(s, (Method){s->level, SUM_PLAIN}, changes, count, 1))
        return false;
    for (int32_t i = 0; i < variable_count(s); i++) {
        s->audit.v[i] += s->sums[i];
        s->audit.exact[i] = true;
    }
    summarise(s, s->level);
    return true;
}

static double largest_error(const Solver *s, Method method, Norms load) {
    const ValueError error = error_of(s, method, load, false);
    return error.relative * s->reader.traits->errors.largest_size + error.absolute;
}

/* The cheapest whose error is negligible, or else the best. The sizes of a function's values are
 * known only from a sample, and a compensated sum does not depend on them. */
static Method method_for(const Solver *s, Norms load) {
    const GramTraits *gram = s->reader.traits;
    const ErrorModel *rounding = &gram->errors;
    Method method = {
        cheapest_precision(rounding, float64_level(s), load.weighted, NOISE_SHARE * s->tol),
        SUM_TILED};
    const double negligible = PROOF_SHARE * s->tol;
    if (gram->linear) {
        const Method plain = {method.level, SUM_PLAIN};
        return largest_error(s, plain, load) <= negligible
                   ? plain
                   : (Method){method.level, SUM_COMPENSATED};
    }
    if (largest_error(s, method, load) > negligible)
        method.level = rounding->highest;
    if (largest_error(s, method, load) > negligible || gram->sampled_sizes)
        method.summation = SUM_COMPENSATED;
    const Method best = {rounding->compensated, SUM_COMPENSATED};
    if (largest_error(s, method, load) >
        max_real(negligible, WORTH_CARE * largest_error(s, best, load)))
        return best;
    return method;
}

double support_count(const Solver *s) {
    double support = 0;
    for (int32_t i = 0; i < variable_count(s); i++)
        support += s->beta[i] != 0;
    return support;
}

/* A pass at the level of the steps, then in float64 half of the support vectors' square. */
double certificate_cycles(const Solver *s) {
    const GramTraits *gram = s->reader.traits;
    const double support = support_count(s);
    return product_cycles(gram, s->level, support, variable_count(s)) +
           product_cycles(gram, s->reader.traits->errors.float64, support, support / 2);
}

/* The least that the gap can be. */
static double least_gap(const Solver *s) {
    const Audit *audit = &s->audit;
    double gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        Extremes extremes = NO_EXTREMES;
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++)
            widen(&extremes, moves_of(s, i), audit->v[i] - audit->error[i],
                  audit->v[i] + audit->error[i]);
        gap = max_real(gap, extremes.top - extremes.bottom);
    }
    return gap;
}

bool certify(Solver *s, bool in_full) {
    if ((s->problem->rules.stop == FSVM_STOP_ESTIMATED_GAP) && is_reduced(s->level))
        return estimate(s);
    mend_sums(s);
    const bool screens = is_reduced(s->level) && !s->reader.traits->linear;
    if (list_terms(s, s->audit.beta).rows.count > support_count(s))
        audit_from_zero(s);
    mark_support(s);
    const Terms changes = list_terms(s, s->audit.beta);
    if ((screens && !screen(s, changes)) ||
        !carry_over(s, changes, screens && 2 * changes.rows.count <= support_count(s)))
        return false;
    const Terms terms = list_terms(s, NULL);
    const Method method = method_for(s, terms.load);
    int32_t count = 0;
    for (int zero = 0; zero < 2; zero++) /* in the order of the terms, whose square costs half */
        for (int32_t i = 0; i < variable_count(s); i++)
            if (!s->audit.exact[i] && (!screens || s->audit.support[i]) &&
                (s->beta[i] == 0) == zero)
                list_sum(s, i, &count);
    const ErrorModel *rounding = &s->reader.traits->errors;
    const double noise =
        product_noise(rounding, s->reader.traits->errors.precisions, terms.load.weighted) *
        rounding->largest_size;
    double gap;
    do {
        if (!make_exact(s, method, terms, count, false))
            return false;
        gap = screens && !in_full && !(s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP)
                  ? least_gap(s)
                  : 0;
        s->audit.is_partial = gap > max_real(PLAINLY_OVER * s->tol, ABOVE_NOISE * noise);
    } while (!s->audit.is_partial && (count = list_doubtful(s)));
    summarise(s, method.level);
    if (s->audit.is_partial)
        s->audit.gap = max_real(s->audit.gap, gap);
    /* The margin may have turned out too small for this method. */
    const Method needed = method_for(s, terms.load);
    return (needed.level <= method.level && needed.summation <= method.summation) ||
           certify(s, in_full);
}
