/* The gap is |w - sum|^2 / 2, plus each variable's cost times its loss less its gain. A plain sum
 * of n terms is off by at most n roundings of their magnitudes. A compensated one is off by one
 * rounding of itself and the square of that. Cauchy and Schwarz bound the magnitudes by the
 * columns' norms.
 *
 * An exact fit has an objective near 0, beside which the last digit of a residual can be large. Its
 * gap is then measured against 1, if w is also within that share of the optimum for targets that
 * differ from the caller's only in their last digits. */
#include "linear/proof.h"

enum { LOSSES, GAPS, MOST_GAPS, LEAST_LOSSES, SQUARES, MOST_ERRORS };

typedef struct {
    const LinearProblem *p;
    const double *shares, *low;
    double *residuals;
    double product_error;
} Audit;

/* How far a residual is from those for which this share is the best. */
static double violation_of(const Loss *loss, double share, double residual) {
    const double slope = residual - loss->curvature * share, epsilon = loss->epsilon;
    const double up = share < loss->upper ? slope - (share < 0 ? -epsilon : epsilon) : 0;
    return max_real(up, share > loss->lower ? (share > 0 ? epsilon : -epsilon) - slope : 0);
}

static void audit_block(const void *context, PassBlock *block) {
    const Audit *audit = context;
    const LinearProblem *p = audit->p;
    const Loss loss = p->loss;
    Findings found = {0};
    for (int32_t k = 0; k < block->count; k++) {
        const int32_t i = block->variables[k];
        const double cost = cost_of(p, i), share = audit->shares[i], y = sign_of(p, i);
        const double residual = target_of(p, i) - y * block->products[k];
        const double error =
            audit->product_error + UNIT * (fabs(block->products[k]) + 4 * fabs(residual));
        /* A variable's gap is convex in its residual, so it is greatest at one end. */
        const double own = loss_at(&loss, residual), gain = gain_at(&loss, share, residual);
        const double above = loss_at(&loss, residual + error);
        const double below = loss_at(&loss, residual - error);
        const double most = max_real(above - share * error, below + share * error) - gain;
        const double terms = above + below + fabs(share) * (fabs(residual) + error + loss.epsilon) +
                             loss.curvature * share * share;
        found.sums[LOSSES] += cost * own;
        found.sums[GAPS] += cost * (own - gain);
        const double low = audit->low ? fabs(audit->low[block->first + k]) : 0;
        const double of_low =
            low * (fabs(residual) + error + loss.epsilon + loss.curvature * (fabs(share) + low));
        found.sums[MOST_GAPS] += cost * (most + 16 * UNIT * terms + 2 * of_low);
        found.sums[LEAST_LOSSES] +=
            cost * min_real(above, below) * (!loss.lower || fabs(residual) > error + loss.epsilon);
        found.sums[SQUARES] += (cost * share) * (cost * share);
        const double shift = error + loss.curvature * low; /* of a target, beyond the violation */
        found.sums[MOST_ERRORS] += shift * shift;
        found.largest = max_real(found.largest, violation_of(&loss, share, residual));
        block->coefficients[k] = y * cost * share;
        if (audit->residuals)
            audit->residuals[block->first + k] = residual;
    }
    block->found = found;
}

static void give_low(const void *context, PassBlock *block) {
    const Audit *audit = context;
    for (int32_t k = 0; k < block->count; k++) {
        const int32_t i = block->variables[k];
        const double term =
            sign_of(audit->p, i) * cost_of(audit->p, i) * audit->low[block->first + k];
        block->coefficients[k] = term, block->found.sums[SQUARES] += term * term;
    }
}

static bool audit_all(Audit audit, const double *w, RowList variables, bool compensated,
                      double *sum, Proof *proof) {
    const LinearProblem *p = audit.p;
    const Features *features = p->features;
    const int64_t width = features->x.width, columns = columns_in(p);
    double reach = 0, bias_terms = 0;
    for (int64_t column = 0; column < columns; column++)
        reach += fabs(w[column]) * (column < width ? features->norms[column] : p->bias);
    audit.product_error = product_rounding(p, w, reach, compensated);
    Pass pass = {variables, w,   audit_block,
                 &audit,    sum, compensated ? PASS_COMPENSATED : PASS_PLAIN};
    Findings found, of_low = {0};
    memset(sum, 0, (size_t)columns * sizeof *sum);
    if (!pass_run(p, &pass, &found))
        return false;
    const double terms = ceil((double)variables.count / (double)pass_pieces(p, &pass));
    const double first_length = sqrt(dot_product(sum, sum, columns));
    pass.vector = NULL, pass.visit = give_low;
    if (audit.low && !pass_run(p, &pass, &of_low))
        return false;

    const int64_t penalised = penalised_columns(p);
    double apart = 0, worst = found.largest;
    for (int64_t column = 0; column < penalised; column++) {
        apart += (w[column] - sum[column]) * (w[column] - sum[column]);
        worst = p->has_free_bias ? worst : max_real(worst, fabs(w[column] - sum[column]));
    }
    for (int64_t column = penalised; column < columns; column++)
        bias_terms += p->bias * w[column] * p->totals[column - width];
    const double penalty = dot_product(w, w, penalised) / 2;
    const double all_norms = sqrt(features->squares + p->bias * p->bias * variables.count);
    const double coefficients =
        sqrt(found.sums[SQUARES] + of_low.sums[SQUARES] + variables.count * DBL_MIN);
    const double distance =
        sqrt(apart) + 2 * UNIT * (first_length + sqrt(dot_product(sum, sum, columns))) +
        (1 + !!audit.low) * sum_error(terms, compensated) * all_norms * coefficients;
    const double of_w = SAFETY * distance * distance / 2 + DBL_MIN; /* for any underflow */
    const double most = of_w + SAFETY * found.sums[MOST_GAPS];
    const double least = penalty + found.sums[LEAST_LOSSES];
    *proof = (Proof){penalty + found.sums[LOSSES] + bias_terms, apart / 2 + found.sums[GAPS], worst,
                     most / least, found.largest};
    if (least < 1 && found.largest + sqrt(found.sums[MOST_ERRORS]) <= LAST_DIGITS * target_size(p))
        proof->proven_share = fmin(proof->proven_share, fmax(most, of_w / penalty));
    if (proof->primal == 0 && worst == 0 && reach == 0 && !p->has_free_bias)
        *proof = (Proof){0}; /* w = 0 has no loss, so nothing is better */
    else if (p->has_free_bias || !(proof->proven_share >= 0) || !isfinite(least))
        proof->proven_share = INFINITY;
    return true;
}

bool prove(const LinearProblem *p, LinearPoint point, RowList variables, bool compensated,
           double *sum, double *residuals, Proof *proof) {
    const Audit audit = {p, point.shares, .residuals = residuals};
    return audit_all(audit, point.w, variables, compensated, sum, proof);
}

bool prove_longer(const LinearProblem *p, LinearPoint point, RowList variables, const double *low,
                  double *sum, Proof *proof) {
    return audit_all((Audit){p, point.shares, .low = low}, point.w, variables, true, sum, proof);
}

/* Shares of 0 are a dual point too, whose objective is 0. */
void write_record(const Proof *proof, const Limits *limits, fsvm_status status,
                  fsvm_certificate *record) {
    const double gap = fmin(fmax(proof->gap, 0), proof->primal);
    *record = (fsvm_certificate){.kkt_gap = proof->violation,
                                 .proven_gap = proof->proven_share,
                                 .dual_objective = proof->primal - gap,
                                 .duality_gap = gap,
                                 .steps = limits->steps,
                                 .status = status};
}
