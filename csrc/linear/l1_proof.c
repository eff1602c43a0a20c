/* With shares s scaled by t, the gap is the sum of |w| - t w sum over the columns, and of cost *
 * ((r+ - t s / 2)^2 + t s r-) over the variables, where r+ - r- is the residual. The triangle
 * inequality bounds the squares for any t, so one pass is enough. Sums round as in proof.c. */
#include "linear/l1_proof.h"

enum { LOSSES, LEAST_LOSSES, SQUARES, HALF_SHARES, MISFITS, OUTSIDE };

typedef struct {
    const LinearProblem *p;
    const L1Audit *audit;
    double product_error;
} Auditing;

static double correction_of(const L1Audit *audit, int32_t at) {
    const double inside = max_real(audit->residuals[at], 0);
    return audit->changes && is_inside(audit, at) ? -min_real(audit->changes[at], inside) : 0;
}

static void audit_block(const void *context, PassBlock *block) {
    const Auditing *auditing = context;
    const LinearProblem *p = auditing->p;
    const L1Audit audit = *auditing->audit;
    Findings found = {0};
    for (int32_t k = 0, at = block->first; k < block->count; k++, at++) {
        const double cost = cost_of(p, block->variables[k]), y = sign_of(p, block->variables[k]);
        const double residual = audit.residuals[at] = 1 - y * block->products[k];
        const double error = auditing->product_error + UNIT * (1 + 4 * fabs(residual));
        const double inside = max_real(residual, 0), least = max_real(residual - error, 0);
        const double correction = correction_of(&audit, at), half_share = inside + correction;
        const double misfit = fabs(correction) + min_real(max_real(residual + error, 0), error);
        found.sums[LOSSES] += cost * inside * inside;
        found.sums[LEAST_LOSSES] += cost * least * least;
        found.sums[SQUARES] += (2 * cost * inside) * (2 * cost * inside);
        found.sums[HALF_SHARES] += cost * half_share * half_share;
        found.sums[MISFITS] += cost * misfit * misfit;
        found.sums[OUTSIDE] += 2 * cost * half_share * max_real(error - residual, 0);
        block->coefficients[k] = 2 * y * cost * inside;
    }
    block->found = found;
}

static void correct_block(const void *context, PassBlock *block) {
    const Auditing *auditing = context;
    for (int32_t k = 0; k < block->count; k++) {
        const int32_t i = block->variables[k];
        const double cost = cost_of(auditing->p, i);
        const double correction = correction_of(auditing->audit, block->first + k);
        block->coefficients[k] = 2 * sign_of(auditing->p, i) * cost * correction;
        block->found.sums[SQUARES] += block->coefficients[k] * block->coefficients[k];
        block->found.sums[MISFITS] += cost * correction * correction;
    }
}

bool l1_prove(const LinearProblem *p, const L1Audit *audit, Proof *proof) {
    const int64_t columns = columns_in(p);
    const double *w = audit->w, rows = audit->variables.count;
    double *sum = audit->sum, reach = 0, penalty = 0;
    for (int64_t column = 0; column < columns; column++)
        reach += fabs(w[column]) * norm_of(p, column), penalty += fabs(w[column]);
    const Auditing auditing = {p, audit, product_rounding(p, w, reach, audit->compensated)};
    const Pass pass = {audit->variables, w,   audit_block,
                       &auditing,        sum, audit->compensated ? PASS_COMPENSATED : PASS_PLAIN};
    const Pass correction = {audit->variables, NULL, correct_block, &auditing, sum, PASS_PLAIN};
    Findings found, corrected = {0};
    memset(sum, 0, (size_t)columns * sizeof *sum);
    if (!pass_run(p, &pass, &found) || (audit->changes && !pass_run(p, &correction, &corrected)))
        return false;

    /* A column's sum is off by so much for each unit of its norm, and by a share of itself. */
    const double terms = ceil(rows / (double)pass_pieces(p, &pass));
    const double error =
        sum_error(terms, audit->compensated) * sqrt(found.sums[SQUARES] + rows * DBL_MIN) +
        2 * sum_error(rows, false) * sqrt(corrected.sums[SQUARES] + rows * DBL_MIN);
    const double own_error = 4 * UNIT + (audit->changes ? sum_error(rows, false) : 0);
    double largest = 1, most = 1, violation = 0;
    for (int64_t column = 0; column < columns; column++) {
        const double size = fabs(sum[column]);
        largest = max_real(largest, size);
        most = max_real(most, (size + error * norm_of(p, column)) * (1 + own_error));
        violation =
            max_real(violation, w[column] ? fabs(sum[column] - copysign(1, w[column])) : size - 1);
    }
    double unaligned = 0, most_unaligned = 0;
    for (int64_t column = 0; column < columns; column++) {
        const double along = w[column] < 0 ? -sum[column] : sum[column];
        unaligned += fabs(w[column]) * (largest - along) / largest;
        most_unaligned += fabs(w[column]) * (most - along) / most;
    }
    most_unaligned += error * reach / most + own_error * penalty;
    const double shares = sqrt(found.sums[HALF_SHARES]);
    const double misfit = sqrt(found.sums[MISFITS]) + (most - 1) / most * shares;
    const double most_gap = most_unaligned + misfit * misfit + found.sums[OUTSIDE];
    const double apart = sqrt(corrected.sums[MISFITS]) + (1 - 1 / largest) * shares;
    *proof = (Proof){penalty + found.sums[LOSSES], unaligned + apart * apart, violation,
                     .proven_share = SAFETY * most_gap / (penalty + found.sums[LEAST_LOSSES])};
    if (!rows && !penalty)
        *proof = (Proof){0};
    else if (!(proof->proven_share >= 0) || !isfinite(proof->primal))
        proof->proven_share = INFINITY;
    return true;
}
