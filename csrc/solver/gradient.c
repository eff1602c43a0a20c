#include "solver/gradient.h"

void gradient_lay_out(FullGradient *g, Arena *arena, const Dual *dual) {
    const int64_t n = dual->size;
    g->dual = dual;
    TAKE(g->beta, n), TAKE(g->values, n), TAKE(g->errors, n), TAKE(g->qualities, n);
    TAKE(g->terms.rows, n), TAKE(g->terms.coefficients, 2 * n);
    TAKE(g->sums.variables, n), TAKE(g->sums.rows, n), TAKE(g->sums.values, 2 * n);
    g->sums.second = g->sums.values ? g->sums.values + n : NULL;
    TAKE(g->support_rows, dual->kernel->may_repeat_rows ? dual->traits->count : 0);
}

void gradient_reset(FullGradient *g, const double *estimate) {
    g->at_zero = !estimate;
    g->of_samples = g->screen_took_shortcuts = g->exact_took_shortcuts = false;
    for (int32_t i = 0; i < g->dual->size; i++) {
        g->beta[i] = estimate ? g->dual->beta[i] : 0;
        g->values[i] = estimate ? estimate[i] : g->dual->target[i];
        g->errors[i] = 0;
        g->qualities[i] = estimate ? ESTIMATED : SCREENED;
    }
}

enum { MOST_PIECES = 64, PIECE_VARIABLES = 2048 };

typedef struct {
    const FullGradient *gradient;
    int32_t first, count, pieces;
    Quality least;
    double errors;
    Extremes found[MOST_PIECES];
} ExtremesJob;

static void find_extremes(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    ExtremesJob *job = context;
    const FullGradient *g = job->gradient;
    const int32_t first = job->first + (int32_t)(job->count * piece / job->pieces);
    const int32_t last = job->first + (int32_t)(job->count * (piece + 1) / job->pieces);
    Extremes extremes = NO_EXTREMES;
    for (int32_t i = first; i < last; i++)
        if (g->qualities[i] >= job->least)
            widen(&extremes, moves_of(g->dual, i), g->values[i] + job->errors * g->errors[i],
                  g->values[i] - job->errors * g->errors[i]);
    job->found[piece] = extremes;
}

Extremes gradient_extremes(const FullGradient *g, int part, Quality least, double errors) {
    ExtremesJob job;
    job.gradient = g, job.least = least, job.errors = errors;
    job.first = g->dual->starts[part], job.count = g->dual->starts[part + 1] - job.first;
    job.pieces = (int32_t)min_int(job.count / PIECE_VARIABLES, MOST_PIECES);
    if (job.pieces < 2 || !team_run(g->dual->kernel->worker, job.pieces,
                                    CERTIFIED_VARIABLE_CYCLES * job.count, find_extremes, &job)) {
        job.pieces = 1; /* a call that has stopped still needs an answer */
        find_extremes(NULL, &job, 0);
    }
    Extremes extremes = NO_EXTREMES;
    for (const Extremes *found = job.found; found < job.found + job.pieces; found++)
        widen(&extremes, FREE, found->up, found->low);
    return extremes;
}

/* ---- Products and their errors ---- */

static void list_sum(FullGradient *g, int32_t i) {
    Sums *sums = &g->sums;
    sums->variables[sums->count] = i;
    sums->rows[sums->count] = g->dual->rows[i];
    sums->values[sums->count] = sums->second[sums->count] = 0;
    sums->count++;
}

/* The listed terms' product for the listed sums. Carries take the place of a second column. */
static bool multiply(FullGradient *g, Method method, int columns, Slack *slack, double *w_length) {
    const Dual *dual = g->dual;
    const RowList terms = {g->terms.rows, g->terms.count}, rows = {g->sums.rows, g->sums.count};
    Product product = {method.precision, terms, rows, .columns = columns};
    product.coefficients = g->terms.coefficients, product.coefficient_stride = dual->size;
    product.out = g->sums.values, product.out_stride = dual->size;
    product.reuse = method.precision == g->request.precision ? REUSE_CACHED : REUSE_NOTHING;
    product.summation = method.summation, product.w_length = w_length, product.slack = slack;
    product.carries = method.summation == SUM_PLAIN ? NULL : g->sums.second;
    return dual->kernel->backend->multiply(dual->kernel, &product);
}

/* What the error of a product depends on, beside its method. */
typedef struct {
    Norms norms;
    int roundings; /* of each coefficient */
} Coefficients;

static int split_roundings(const Dual *dual) { return dual->merged ? SPLIT_ROUNDINGS : 0; }

/* Four roundings: rescaling the old and the new beta, subtracting them, and merging equal rows. The
 * roundings of a model's coefficients grow by no more than their share of the changes. */
static Coefficients list_changes(FullGradient *g) {
    return (Coefficients){list_terms(&g->terms, g->dual, g->beta), 4 + split_roundings(g->dual)};
}

/* A model may hold multiples of beta, which are rounded again; a linear one only if rescaled. */
static Coefficients of_beta(const FullGradient *g) {
    const int scaling = !g->dual->traits->linear || g->request.rescaled;
    return (Coefficients){g->norms, scaling + split_roundings(g->dual)};
}

static ValueError error_of(const Dual *dual, Method method, Coefficients terms, double w_length) {
    const ErrorModel *model = dual->errors;
    ValueError error = dual->traits->linear && method.summation != SUM_PLAIN
                           ? product_error_through_w(model, w_length, terms.norms)
                           : product_error(model, method.precision, method.summation, terms.norms);
    error.relative += roundings(terms.roundings) * terms.norms.weighted;
    return error;
}

static double error_at(ValueError error, double size) {
    return error.relative * size + error.absolute;
}

static double largest_error(const Dual *dual, Method method, Coefficients terms) {
    return error_at(error_of(dual, method, terms, 0), dual->errors->largest_size);
}

/* The cheapest whose error is negligible, or else the best. The sizes of a function's values are
 * known only from a sample, and a compensated sum does not depend on them. */
static Method choose_method(const FullGradient *g, double tol) {
    const Dual *dual = g->dual;
    const ErrorModel *model = dual->errors;
    const Coefficients terms = of_beta(g);
    const double negligible = NEGLIGIBLE_ERROR * tol;
    const Precision *precision = cheapest_precision(model, in_float64(dual, g->request.precision),
                                                    terms.norms.weighted, NEGLIGIBLE_NOISE * tol);
    Method method = {precision, dual->traits->linear ? SUM_PLAIN : SUM_TILED};
    const bool suffices = largest_error(dual, method, terms) <= negligible;
    if (suffices && !dual->traits->sampled_sizes)
        return method;
    if (dual->traits->linear)
        return (Method){precision, SUM_COMPENSATED};
    method.precision = suffices ? precision : model->highest;
    if (largest_error(dual, method, terms) > negligible || dual->traits->sampled_sizes)
        method.summation = SUM_COMPENSATED;
    const Method best = {model->compensated, SUM_COMPENSATED};
    const double enough = WORTH_COMPENSATING * largest_error(dual, best, terms);
    return largest_error(dual, method, terms) > max_real(negligible, enough) ? best : method;
}

bool gradient_is_too_coarse(const FullGradient *g, double tol) {
    if (g->request.depth == ESTIMATE || tol == g->request.tol)
        return false;
    const Method needed = choose_method(g, tol);
    return g->slack > NEGLIGIBLE_ERROR * tol || needed.precision > g->method.precision ||
           needed.summation > g->method.summation;
}

/* Where the sizes rule out an overflow, a device is to blame. */
static fsvm_error why_not_finite(const Dual *dual, Coefficients terms, double start) {
    const double most = fabs(start) + terms.norms.weighted * dual->errors->largest_size;
    const ValueError value = accuracy_of(dual->errors, dual->errors->highest)->value;
    const bool could_overflow = most >= FLOAT64.range || !(value.relative + value.absolute < 1);
    return dual->kernel->backend->recompute && !could_overflow ? FSVM_DEVICE_FAULT : FSVM_OVERFLOW;
}

/* False if it is not finite. A target may itself have been rounded twice. */
static bool set_exact(FullGradient *g, int32_t i, double start, double sum, double error) {
    g->values[i] = start + sum;
    g->errors[i] = error + roundings(3) * fabs(start) + roundings(2) * fabs(sum);
    g->qualities[i] = EXACT;
    return isfinite(g->values[i] + g->errors[i]);
}

/* Adds the terms, in float64, to the listed variables' gradients if those are exact, and else to
 * their targets. */
static bool make_exact(FullGradient *g, Method method, Coefficients terms, double slack_share) {
    const Dual *dual = g->dual;
    double w_length = 0;
    Slack slack = {.allowed = slack_share * g->request.tol / (1 + g->request.caution)};
    if (!multiply(g, method, 1, &slack, &w_length))
        return false;
    ValueError error = error_of(dual, method, terms, w_length);
    error.absolute += slack.used, g->slack = max_real(g->slack, slack.used);
    g->exact_took_shortcuts |= slack.used > 0;
    for (int32_t k = 0; k < g->sums.count; k++) {
        const int32_t i = g->sums.variables[k];
        const bool was_exact = g->qualities[i] == EXACT;
        const double start = was_exact ? g->values[i] : dual->target[i];
        const double sum = g->sums.values[k] + g->sums.second[k];
        if (!set_exact(g, i, start, sum,
                       (was_exact ? g->errors[i] : 0) + error_at(error, row_size(dual, i))))
            team_fail(dual->kernel->worker, why_not_finite(dual, terms, start));
    }
    return !team_stopped(dual->kernel->worker);
}

/* ---- Screening ---- */

/* A row's values are computed once for all of its variables, so they all count as support. */
static void mark_support_rows(FullGradient *g) {
    const Dual *dual = g->dual;
    for (int32_t i = 0; dual->kernel->may_repeat_rows && i < dual->size; i++)
        g->support_rows[dual->rows[i]] = false;
    for (int32_t i = 0; dual->kernel->may_repeat_rows && i < dual->size; i++)
        g->support_rows[dual->rows[i]] |= dual->beta[i] != 0;
}

static bool is_support(const FullGradient *g, int32_t i) {
    return g->dual->kernel->may_repeat_rows ? g->support_rows[g->dual->rows[i]]
                                            : g->dual->beta[i] != 0;
}

/* The length of the change in w, which by Cauchy and Schwarz bounds the change in any gradient for
 * each unit of its row's size. Infinite where finding it would not pay. */
static double change_in_w(FullGradient *g, Coefficients changes) {
    const Dual *dual = g->dual;
    const Method method = {dual->errors->float64, SUM_PLAIN};
    const int32_t count = g->terms.count;
    const double others = dual->size - support_count(dual);
    if (g->at_zero || g->of_samples || dual->traits->indefinite ||
        method.precision->cost * count > others / 2 ||
        product_cycles(dual->traits, g->request.precision, count, others) < WORTH_BOUNDING_CYCLES)
        return INFINITY;
    double *sums = memset(g->sums.values, 0, (size_t)count * sizeof *sums);
    Slack slack = {.allowed = EXACT_SLACK * g->request.tol};
    add_product(dual->kernel, method.precision, &g->terms, (RowList){g->terms.rows, count},
                REUSE_NOTHING, &slack, sums);
    ValueError error = error_of(dual, method, changes, 0);
    error.absolute += slack.used;
    double square =
        2 * (error.relative * changes.norms.weighted + error.absolute * changes.norms.total);
    for (int32_t k = 0; k < count; k++)
        square += g->terms.coefficients[k] * sums[k];
    return square >= 0 ? sqrt(square) : INFINITY;
}

/* Lists the variables outside the support, but for those so far from the margin that a bound on
 * their change will do. */
static void list_screened(FullGradient *g, double w_change) {
    const Dual *dual = g->dual;
    g->sums.count = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            if (is_support(g, i))
                continue;
            const double error = g->errors[i] + w_change * row_size(dual, i);
            const double reduced = g->values[i] - g->request.multipliers[part];
            const double room = dual->upper[i] > 0 ? -reduced : reduced;
            g->qualities[i] = STALE_ROOM * error + g->request.gap < room ? STALE : SCREENED;
            if (g->qualities[i] == STALE)
                g->errors[i] = error;
            else
                list_sum(g, i);
        }
}

/* The terms' product for the listed variables in a reduced precision, with a bound on each error in
 * its second column. Where that is relative to the kernel's values, the product sums it. */
static bool multiply_reduced(FullGradient *g, const Precision *precision, Slack slack) {
    const Dual *dual = g->dual;
    const Accuracy *accuracy = accuracy_of(dual->errors, precision);
    double *term_errors = g->terms.coefficients + dual->size, total_error = 0, total = 0;
    for (int32_t k = 0; k < g->terms.count; k++) {
        term_errors[k] = fabs(g->terms.coefficients[k]) * accuracy->row_errors[g->terms.rows[k]];
        total_error += term_errors[k];
        total += fabs(g->terms.coefficients[k]) + 1;
    }
    slack.sums_sizes = accuracy->relative;
    if (!multiply(g, (Method){precision, SUM_PLAIN}, 1 + accuracy->relative, &slack, NULL))
        return false;
    g->screen_took_shortcuts |= slack.used > 0;
    const double least = precision->accumulation->floor * total + slack.used;
    for (int32_t k = 0; k < g->sums.count; k++)
        g->sums.second[k] = least + accuracy->row_errors[g->sums.rows[k]] *
                                        (accuracy->relative ? g->sums.second[k] : total_error);
    return true;
}

static void add_reduced(FullGradient *g) {
    for (int32_t k = 0; k < g->sums.count; k++) {
        const int32_t i = g->sums.variables[k];
        g->values[i] += g->sums.values[k];
        g->errors[i] +=
            g->sums.second[k] + DBL_EPSILON * (fabs(g->values[i]) + fabs(g->dual->target[i]));
    }
}

static bool screen(FullGradient *g, const Precision *precision) {
    if (!multiply_reduced(g, precision, (Slack){.allowed = SCREEN_SLACK * g->request.tol}))
        return false;
    add_reduced(g);
    return true;
}

/* ---- The proof ---- */

/* The noise of rounded rows often leaves the gap just above tol. The changes that mend it are so
 * small that the cached values may give them with an error far below tol. False if they do not. A
 * rescaled problem judges its margin by these errors, so it keeps them least. */
static bool add_cached_changes(FullGradient *g) {
    const Precision *precision = g->request.precision;
    if (!precision->rounds_rows || !g->dual->traits->costs.caches_rows || g->request.rescaled ||
        !g->sums.count || !multiply_reduced(g, precision, (Slack){0}))
        return false;
    bool suffices = true;
    for (int32_t k = 0; k < g->sums.count; k++)
        suffices &=
            g->errors[g->sums.variables[k]] + g->sums.second[k] <= CACHED_ERROR * g->request.tol;
    if (suffices)
        add_reduced(g);
    for (int32_t k = 0; k < g->sums.count; k++)
        g->sums.values[k] = g->sums.second[k] = 0;
    return suffices;
}

/* If few variables have moved since the last certificate, adds only their changes to the exact
 * gradients, as long as the errors stay negligible. No other gradient stays exact. */
static bool update_support(FullGradient *g, Coefficients changes, bool pays) {
    const Dual *dual = g->dual;
    const Method method = {dual->errors->float64, SUM_TILED};
    const ValueError added = error_of(dual, method, changes, 0);
    g->sums.count = 0;
    for (int32_t i = 0; i < dual->size; i++) {
        const double error = g->errors[i] + error_at(added, row_size(dual, i));
        if (pays && g->qualities[i] == EXACT && error <= NEGLIGIBLE_ERROR * g->request.tol)
            list_sum(g, i);
        else if (is_evaluated(g, i))
            g->qualities[i] = STALE;
    }
    return add_cached_changes(g) || make_exact(g, method, changes, EXACT_SLACK);
}

/* Lists the variables that are not yet exact, and might reach the range of the multiplier, or that
 * cannot move and so are there only for their gradient. */
static int32_t list_undecided(FullGradient *g) {
    const Dual *dual = g->dual;
    g->sums.count = 0;
    for (int part = 0; part < PARTS; part++) {
        const Extremes known = gradient_extremes(g, part, EXACT, 0);
        const double low = min_real(known.up, known.low);
        const double high = max_real(known.up, known.low);
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            const bool harmless = dual->upper[i] > 0 ? g->values[i] + g->errors[i] < low
                                                     : g->values[i] - g->errors[i] > high;
            if (g->qualities[i] != EXACT && (!harmless || !moves_of(dual, i)))
                list_sum(g, i);
        }
    }
    return g->sums.count;
}

/* After a screen of all of beta, a closer bound may decide many of the listed variables. Lists the
 * ones that are left, and finds the share of their errors that is left. */
static bool tighten(FullGradient *g, double *share) {
    const Dual *dual = g->dual;
    const RowList terms = {g->terms.rows, g->terms.count}, rows = {g->sums.rows, g->sums.count};
    const Product product = {g->request.precision, terms, rows, .columns = 1,
                             .coefficients = g->terms.coefficients};
    if (!product.precision->rounds_rows || g->screen_took_shortcuts ||
        (double)rows.count * terms.count < TIGHTENING_VALUES * (rows.count + terms.count))
        return true;
    for (int32_t k = 0; k < rows.count; k++)
        g->sums.second[k] = g->errors[g->sums.variables[k]];
    if (!gram_tighten_errors(dual->kernel, &product, g->sums.second))
        return false;
    double before = 0, after = 0;
    for (int32_t k = 0; k < rows.count; k++) { /* with the rounding of adding the target again */
        const int32_t i = g->sums.variables[k];
        before += g->errors[i], after += g->sums.second[k];
        g->errors[i] =
            g->sums.second[k] + roundings(8) * (fabs(g->values[i]) + fabs(dual->target[i]));
    }
    *share = after / before;
    list_undecided(g);
    return true;
}

/* The listed rows' total, of each one's bound on its value with itself. */
static double own_errors(const FullGradient *g, const Precision *precision) {
    const double *row_errors = accuracy_of(g->dual->errors, precision)->row_errors;
    double total = 0;
    for (int32_t k = 0; k < g->sums.count; k++)
        total += row_errors[g->sums.rows[k]] * row_errors[g->sums.rows[k]];
    return total;
}

/* The bounds of rounded rows can leave many variables undecided. If the next precision's are far
 * below even this share of them, it screens those variables afresh, which costs less than float64,
 * and lists the ones that are left. */
static bool screen_again(FullGradient *g, double share) {
    const Dual *dual = g->dual;
    const Precision *coarse = g->request.precision, *finer = coarse + 1;
    if (!coarse->rounds_rows ||
        share * own_errors(g, coarse) < FINER_SCREEN * own_errors(g, finer) ||
        (double)g->sums.count * g->terms.count < PACKING_VALUES * dual->size)
        return true;
    for (int32_t k = 0; k < g->sums.count; k++) {
        const int32_t i = g->sums.variables[k];
        g->values[i] = dual->target[i], g->errors[i] = 0, g->qualities[i] = SCREENED;
    }
    if (!screen(g, finer))
        return false;
    list_undecided(g);
    return true;
}

/* The least that the gap can be, if that is plainly above tol, or else 0. The terms' roundings add
 * up as their root, but for a bias, which cancels as far as their signs do. */
static double refuted_gap(const FullGradient *g) {
    const Dual *dual = g->dual;
    const double net_share = fabs(dual->totals[0] + dual->totals[1]) / g->norms.total;
    const double norm = g->norms.weighted * min_real(net_share + 1 / sqrt(g->norms.count), 1);
    const double noise =
        product_noise(dual->errors, g->request.precision, norm) * dual->errors->largest_size;
    double gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        const Extremes extremes = gradient_extremes(g, part, STALE, -1);
        gap = max_real(gap, extremes.up - extremes.low);
    }
    return gap > max_real(REFUTING_TOLS * g->request.tol, REFUTING_NOISES * noise) ? gap : 0;
}

/* After shortcuts, computes again the few gradients that may be the extremes, so that the gap has
 * all of its digits. */
static bool refine_extremes(FullGradient *g) {
    const Dual *dual = g->dual;
    if (g->refuted_gap || !g->exact_took_shortcuts)
        return true;
    g->sums.count = 0;
    for (int part = 0; part < PARTS; part++) {
        const Extremes inner = gradient_extremes(g, part, EXACT, -1);
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            Extremes own = NO_EXTREMES;
            widen(&own, moves_of(dual, i), g->values[i] + g->errors[i],
                  g->values[i] - g->errors[i]);
            if (g->qualities[i] == EXACT && moves_of(dual, i) &&
                (own.up >= inner.up || own.low <= inner.low))
                list_sum(g, i);
        }
    }
    if (g->sums.count > MOST_REFINED * dual->size)
        return true;
    for (int32_t k = 0; k < g->sums.count; k++)
        g->qualities[g->sums.variables[k]] = STALE;
    return make_exact(g, g->method, of_beta(g), REFINED_SLACK);
}

/* At 0 the gradient is the target. */
static bool prove_at_zero(FullGradient *g) {
    g->norms = (Norms){0}, g->terms.count = 0;
    g->method = choose_method(g, g->request.tol);
    for (int32_t i = 0; i < g->dual->size; i++)
        if (!set_exact(g, i, g->dual->target[i], 0, 0))
            team_fail(g->dual->kernel->worker, FSVM_OVERFLOW);
    return !team_stopped(g->dual->kernel->worker);
}

/* Screens the variables outside the support, makes the support exact, and then any other that
 * might matter, until none is left. */
static bool prove(FullGradient *g) {
    const Dual *dual = g->dual;
    const bool screens = is_reduced(g->request.precision) && !dual->traits->linear;
    const double support = support_count(dual);
    if (!support)
        return prove_at_zero(g);
    Coefficients changes = list_changes(g);
    if (changes.norms.count > support) {
        gradient_reset(g, NULL);
        changes = list_changes(g);
    }
    mark_support_rows(g);
    if (screens)
        list_screened(g, change_in_w(g, changes));
    if ((screens && !screen(g, g->request.precision)) ||
        !update_support(g, changes, screens && 2 * changes.norms.count <= support))
        return false;

    g->norms = list_terms(&g->terms, dual, NULL);
    g->method = choose_method(g, g->request.tol);
    g->sums.count = 0;
    /* The support vectors come first, in the terms' order, so that a back end can use symmetry. */
    for (int zero = 0; zero < 2; zero++)
        for (int32_t i = 0; i < dual->size; i++)
            if (g->qualities[i] != EXACT && (!screens || is_support(g, i)) &&
                (dual->beta[i] == 0) == zero)
                list_sum(g, i);
    for (bool is_fresh = g->at_zero;; is_fresh = false) {
        if (!make_exact(g, g->method, of_beta(g), EXACT_SLACK))
            return false;
        if (screens && g->request.depth == UNTIL_REFUTED)
            g->refuted_gap = refuted_gap(g);
        if (!refine_extremes(g))
            return false;
        double share = 1;
        if (!screens || g->refuted_gap || !list_undecided(g) || (is_fresh && !tighten(g, &share)) ||
            !screen_again(g, share))
            return !team_stopped(dual->kernel->worker);
    }
}

/* Adds the terms to the listed variables, with no bound on the error. */
static bool add_estimates(FullGradient *g) {
    g->method = (Method){g->request.precision, SUM_PLAIN};
    if (!multiply(g, g->method, 1, &(Slack){.allowed = SCREEN_SLACK * g->request.tol}, NULL))
        return false;
    for (int32_t k = 0; k < g->sums.count; k++) {
        g->values[g->sums.variables[k]] += g->sums.values[k];
        g->qualities[g->sums.variables[k]] = ESTIMATED;
    }
    return true;
}

static bool estimate(FullGradient *g) {
    list_changes(g);
    g->sums.count = 0;
    for (int32_t i = 0; i < g->dual->size; i++)
        list_sum(g, i);
    return add_estimates(g);
}

static void take_beta(FullGradient *g) {
    g->at_zero = !support_count(g->dual);
    memcpy(g->beta, g->dual->beta, (size_t)g->dual->size * sizeof *g->beta);
}

bool gradient_compute(FullGradient *g, Request request) {
    g->request = request;
    g->refuted_gap = g->slack = 0;
    if (!(g->request.depth == ESTIMATE ? estimate : prove)(g))
        return false;
    g->of_samples = false;
    take_beta(g);
    return true;
}

/* Adds the changes since `from` to the variables between two samples. A proof in float64 builds on
 * no screen, so that needs no errors. */
static bool screen_between(FullGradient *g, const double *from, double inner, double outer) {
    const Precision *precision = g->request.precision;
    if (inner == outer || !list_terms(&g->terms, g->dual, from).count)
        return true;
    g->sums.count = 0;
    for (int32_t i = 0; i < g->dual->size; i++)
        if (is_sampled(g->dual, i, outer) && !is_sampled(g->dual, i, inner))
            list_sum(g, i);
    return is_reduced(precision) ? screen(g, precision) : add_estimates(g);
}

bool gradient_screen(FullGradient *g, const Precision *precision, double tol, double known,
                     double share) {
    g->request = (Request){UNTIL_REFUTED, precision, .tol = tol};
    if (!screen_between(g, g->beta, 0, known) || !screen_between(g, NULL, known, share))
        return false;
    g->of_samples = true;
    take_beta(g);
    return true;
}

bool gradient_from_products(FullGradient *g, const Precision *precision, const double *products) {
    const Dual *dual = g->dual;
    g->request = (Request){IN_FULL, precision, .rescaled = true};
    g->method = (Method){precision, SUM_PLAIN};
    g->norms = list_terms(&g->terms, dual, NULL);
    g->at_zero = !g->terms.count, g->refuted_gap = 0;
    const ValueError error = error_of(dual, g->method, of_beta(g), 0);
    bool finite = true;
    for (int32_t i = 0; i < dual->size; i++) {
        g->beta[i] = dual->beta[i];
        finite &=
            set_exact(g, i, dual->target[i], -products[i], error_at(error, row_size(dual, i)));
    }
    return finite;
}
