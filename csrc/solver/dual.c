#include "solver/dual.h"

void dual_lay_out(Dual *dual, Arena *arena, Reader *kernel, const fsvm_problem *problem) {
    const int32_t n = problem->size, split = problem->split > 0 ? problem->split : n;
    *dual = (Dual){kernel,        kernel->traits, &kernel->traits->errors,  n,
                   {0, split, n}, problem->rows,  .totals = problem->totals};
    TAKE(dual->lower, n), TAKE(dual->upper, n), TAKE(dual->target, n), TAKE(dual->beta, n);
}

void dual_read(Dual *dual, const fsvm_problem *problem) {
    Extremes targets = NO_EXTREMES;
    for (int32_t i = 0; i < dual->size; i++) {
        const bool positive = problem->y[i] > 0;
        dual->beta[i] = positive ? problem->alpha[i] : -problem->alpha[i];
        dual->lower[i] = positive ? 0 : -problem->upper[i];
        dual->upper[i] = positive ? problem->upper[i] : 0;
        dual->target[i] = positive ? -problem->p[i] : problem->p[i];
        widen(&targets, FREE, dual->target[i], dual->target[i]);
    }
    dual->target_range = targets.up - targets.low;
}

void set_to_zero(Dual *dual) { memset(dual->beta, 0, (size_t)dual->size * sizeof *dual->beta); }

double support_count(const Dual *dual) {
    int32_t count = 0;
    for (int32_t i = 0; i < dual->size; i++)
        count += dual->beta[i] != 0;
    return count;
}

double mean_bound(const Dual *dual) {
    double bounds = 0, count = 0;
    for (int32_t i = 0; i < dual->size; i++) {
        bounds += dual->upper[i] - dual->lower[i];
        count += dual->upper[i] > dual->lower[i];
    }
    return bounds / count;
}

enum { PROBED_ROWS = 16 };

Probe probe_rows(const Dual *dual) {
    int32_t rows[PROBED_ROWS];
    double values[PROBED_ROWS][PROBED_ROWS], distances = 0, squares = 0, lengths = 0;
    for (int64_t k = 0; k < PROBED_ROWS; k++)
        rows[k] = dual->rows[(uint32_t)(k + 1) * SCRAMBLE % (uint32_t)dual->size];
    const RowList list = {rows, PROBED_ROWS};
    const Block block = {dual->errors->float64, list, list, .out = values, .stride = PROBED_ROWS};
    if (!dual->kernel->backend->block(dual->kernel, &block))
        return (Probe){0};
    for (int i = 0; i < PROBED_ROWS; i++)
        for (int j = 0; j < PROBED_ROWS; j++) {
            distances += values[i][i] + values[j][j] - 2 * values[i][j];
            squares += rows[i] == rows[j] ? 0 : values[i][j] * values[i][j];
            lengths += rows[i] == rows[j] ? 0 : values[i][i] * values[j][j];
        }
    return (Probe){distances / (PROBED_ROWS * PROBED_ROWS), squares / lengths};
}

double gradient_noise(const Dual *dual) {
    double norm = 0, size = 0;
    for (int32_t i = 0; i < dual->size; i++) {
        norm += fabs(dual->beta[i]) * row_size(dual, i);
        size = max_real(size, (moves_of(dual, i) == FREE) * row_size(dual, i));
    }
    return product_noise(dual->errors, dual->errors->highest, norm) * size;
}

double multiplier_of(double free_sum, int32_t free_count, Extremes allowed) {
    if (free_count)
        return free_sum / free_count;
    if (isfinite(allowed.up) && isfinite(allowed.low))
        return allowed.up / 2 + allowed.low / 2;
    return isfinite(allowed.up) ? allowed.up : isfinite(allowed.low) ? allowed.low : 0;
}

Norms list_terms(Terms *terms, const Dual *dual, const double *from) {
    Norms norms = {0};
    Terms listed = {0, terms->rows, terms->coefficients}; /* a local count stays in a register */
    for (int32_t i = 0; i < dual->size; i++) {
        const double coefficient = (from ? from[i] : 0) - dual->beta[i];
        add_term(&listed, dual->rows[i], coefficient);
        norms.total += fabs(coefficient);
        norms.weighted += fabs(coefficient) * row_size(dual, i);
    }
    norms.count = terms->count = listed.count;
    return norms;
}

bool add_product(Reader *kernel, const Precision *precision, const Terms *terms, RowList rows,
                 Reuse reuse, Slack *slack, double *out) {
    const Product product = {precision,    {terms->rows, terms->count}, rows, .reuse = reuse,
                             .columns = 1, terms->coefficients,         out,  .slack = slack};
    return kernel->backend->multiply(kernel, &product);
}

/* A prime above any count, which visits variables in an order unrelated to the caller's. */
static const int64_t STRIDE = 2654435761;

/* Which variables make up what is missing from a total, from the least harmful choice on. */
typedef enum { FREE_TOWARDS_ZERO, ANY_FREE, TOWARDS_ZERO, ANY, PASSES } Pass;

/* The sum is Knuth's two-sum, or its own rounding would be most of what is missing. */
static double missing_from(const Dual *dual, int part, double total, double *norm) {
    const double *beta = dual->beta;
    double missing = total, lost = 0, sizes = 0;
    for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
        const double next = missing - beta[i], taken = next - missing;
        lost += (missing - (next - taken)) - (beta[i] + taken);
        missing = next;
        sizes += fabs(beta[i]);
    }
    *norm = sizes;
    return missing + lost;
}

double missing_from_total(const Dual *dual, int part) {
    return missing_from(dual, part, dual->totals[part], &(double){0});
}

/* Moves `count` variables, those listed or with NULL the whole part, and returns what is still
 * missing. */
static double reach_total(Dual *dual, int part, double total, const int32_t *listed,
                          int64_t count) {
    double *beta = dual->beta, norm, missing = missing_from(dual, part, total, &norm);
    const double rounding = SUM_ROUNDING * max_real(norm, fabs(total));
    for (Pass pass = 0; pass < PASSES; pass++)
        for (int64_t k = 0; k < count && fabs(missing) > rounding; k++) {
            const int32_t at = (int32_t)(k * STRIDE % count);
            const int32_t i = listed ? listed[at] : dual->starts[part] + at;
            const double bound = bound_towards(dual, i, missing), room = bound - beta[i];
            if ((pass <= ANY_FREE && moves_of(dual, i) != FREE) ||
                ((pass == FREE_TOWARDS_ZERO || pass == TOWARDS_ZERO) && bound != 0))
                continue;
            const bool fills = fabs(room) <= fabs(missing) + rounding;
            beta[i] = fills ? bound : beta[i] + missing;
            missing = fills ? missing - room : 0;
        }
    return missing;
}

static double nearer_bound(const Dual *dual, int32_t i) {
    return bound_towards(dual, i, dual->beta[i] - dual->lower[i] / 2 - dual->upper[i] / 2);
}

/* With no free variable, the multiplier is the middle of a range, which can be wide. One that only
 * rounding keeps off its bound would move it to an end, and so make it depend on the start. */
static void snap_if_none_is_free(Dual *dual, int part) {
    double norm = 0, moves = 0;
    for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
        const double move = fabs(nearer_bound(dual, i) - dual->beta[i]);
        if (move > BOUND_ROUNDING * (dual->upper[i] - dual->lower[i]))
            return;
        norm += fabs(dual->beta[i]), moves += move;
    }
    for (int32_t i = dual->starts[part]; moves <= SUM_ROUNDING * norm && i < dual->starts[part + 1];
         i++)
        dual->beta[i] = moves_of(dual, i) == FREE ? nearer_bound(dual, i) : dual->beta[i];
}

void restore_sums(Dual *dual) {
    for (int part = 0; part < PARTS; part++) {
        const int32_t first = dual->starts[part], last = dual->starts[part + 1];
        snap_if_none_is_free(dual, part);
        double rest = reach_total(dual, part, dual->totals[part], NULL, last - first);
        /* Large kernel values would magnify even that rest, so a free variable takes it. */
        for (int32_t i = first; rest && i < last; i++)
            if (moves_of(dual, i) == FREE && moves_from(dual, i, dual->beta[i] + rest) == FREE)
                dual->beta[i] += rest, rest = 0;
    }
}

void restore_sums_by(Dual *dual, const int32_t *variables, const int32_t *starts, double share) {
    for (int part = 0; part < PARTS; part++)
        reach_total(dual, part, share * dual->totals[part], variables + starts[part],
                    starts[part + 1] - starts[part]);
}
