#include "solver/smo.h"

void smo_lay_out(Smo *smo, Arena *arena, const Dual *dual, int32_t largest_set) {
    working_set_lay_out(&smo->set, arena, dual, largest_set);
    const int32_t q = smo->set.capacity;
    TAKE(smo->rows, q), TAKE(smo->gradient, q), TAKE(smo->beta, q);
    TAKE(smo->lower, q), TAKE(smo->upper, q), TAKE(smo->old_gradient, q), TAKE(smo->old_beta, q);
    TAKE(smo->terms.rows, q), TAKE(smo->terms.coefficients, q);
}

static Subproblem gather(Smo *smo, const Active *active, const Precision *precision) {
    const RowList rows = {smo->rows, smo->set.starts[PARTS]};
    for (int32_t k = 0; k < rows.count; k++) {
        const int32_t at = smo->set.places[k], i = smo->set.members[k].variable;
        smo->rows[k] = active->rows[at];
        smo->gradient[k] = smo->old_gradient[k] = active->gradient[at];
        smo->beta[k] = smo->old_beta[k] = active->dual->beta[i];
        smo->lower[k] = active->dual->lower[i];
        smo->upper[k] = active->dual->upper[i];
    }
    return (Subproblem){precision,  rows,       smo->gradient, smo->beta,
                        smo->lower, smo->upper, .block = NULL};
}

int64_t take_steps(Reader *kernel, const Subproblem *subproblem, const int32_t *starts, double goal,
                   int64_t most_steps) {
    const bool alternates = starts[1] > 0 && starts[1] < starts[2];
    /* A small part is soon solved, in steps that the other's would mostly undo. */
    const int64_t turn =
        alternates ? min_int(STEPS_PER_TURN, 2 + starts[PARTS] / 8) : STEPS_PER_POLL;
    int64_t steps = 0;
    for (bool again = true; again && !team_stopped(kernel->worker);) {
        again = false;
        for (int part = 0; part < PARTS && steps < most_steps; part++) {
            if (starts[part] == starts[part + 1])
                continue;
            const SmoRun run = {starts[part], starts[part + 1], goal,
                                min_int(turn, most_steps - steps)};
            const int64_t taken = kernel->backend->smo(kernel, subproblem, &run);
            steps += taken;
            again |= alternates ? taken > 0 : taken == turn;
        }
    }
    return steps;
}

/* Over-relaxation. Where the free variables far outnumber a working set, the rounds take turns over
 * them like Gauss-Seidel's method, which converges faster if each goes past its own optimum. */
static void overrelax(Reader *kernel, const Smo *smo, const Subproblem *sub) {
    const int32_t *starts = smo->set.starts;
    double extras[MOST_SET_VARIABLES], products[MOST_SET_VARIABLES] = {0}, gain = 0, loss = 0;
    /* A share of each move again, as far as the bounds allow and the part's sum is kept. */
    for (int part = 0; part < PARTS; part++) {
        double falls = 0, rises = 0;
        for (int32_t k = starts[part]; k < starts[part + 1]; k++) {
            const double beta = sub->beta[k], move = beta - smo->old_beta[k];
            extras[k] = max_real(min_real(OVERRELAXATION * move, sub->upper[k] - beta),
                                 sub->lower[k] - beta);
            falls -= min_real(extras[k], 0), rises += max_real(extras[k], 0);
            gain += move * (smo->old_gradient[k] + sub->gradient[k]) / 2;
        }
        const double both = min_real(falls, rises);
        const double shares[2] = {both > 0 ? both / falls : 0, both > 0 ? both / rises : 0};
        for (int32_t k = starts[part]; k < starts[part + 1]; k++)
            extras[k] *= shares[extras[k] > 0];
    }
    kernel->backend->apply(kernel, sub, extras, products);
    for (int32_t k = 0; k < sub->rows.count; k++)
        loss += extras[k] * (products[k] / 2 - sub->gradient[k]);
    /* Bounds can spoil the direction. The loss is convex, so a share of it loses that at most. */
    const double share = loss > MOST_RELAXED_LOSS * gain ? MOST_RELAXED_LOSS * gain / loss : 1;
    for (int32_t k = 0; gain > 0 && isfinite(loss) && k < sub->rows.count; k++) {
        sub->beta[k] =
            max_real(min_real(sub->beta[k] + share * extras[k], sub->upper[k]), sub->lower[k]);
        sub->gradient[k] -= share * products[k];
    }
}

/* Writes the subproblem's solution back, and lists what has changed. */
static void scatter(Smo *smo, Active *active, Dual *dual) {
    Terms terms = {0, smo->terms.rows, smo->terms.coefficients};
    for (int32_t k = 0; k < smo->set.starts[PARTS]; k++) {
        const int32_t at = smo->set.places[k];
        add_term(&terms, smo->rows[k], smo->old_beta[k] - smo->beta[k]);
        dual->beta[smo->set.members[k].variable] = smo->beta[k];
        active->flags[at] = moves_within(smo->beta[k], smo->lower[k], smo->upper[k]);
    }
    smo->terms = terms;
}

bool smo_round(Smo *smo, Active *active, Dual *dual, Budget *budget, const Strategy *strategy,
               double goal) {
    Reader *kernel = dual->kernel;
    select_working_set(&smo->set, active, strategy->shrinks);
    end_stage(budget, FSVM_SELECT);

    Subproblem subproblem = gather(smo, active, strategy->precision);
    if (!kernel->backend->load(kernel, &subproblem))
        return false;
    end_stage(budget, FSVM_BLOCK);

    const int32_t count = subproblem.rows.count;
    const double useful_gap = count < dual->size ? ROUND_GAP_SHARE * active->gap : 0;
    budget->steps +=
        take_steps(kernel, &subproblem, smo->set.starts, max_real(OVERSHOOT * goal, useful_gap),
                   min_int(ROUND_STEPS_PER_VARIABLE * count, budget->max_steps - budget->steps));
    if (!kernel->traits->indefinite && active->free_count >= RELAXED_SETS * count)
        overrelax(kernel, smo, &subproblem);
    end_stage(budget, FSVM_STEPS);

    scatter(smo, active, dual);
    const RowList places = {smo->set.places, count};
    const bool changed =
        smo->terms.count && active_update(active, strategy->precision, &smo->terms, places,
                                          is_reduced(strategy->precision) ? smo->gradient : NULL,
                                          step_slack(strategy, goal, smo->terms.count));
    end_stage(budget, FSVM_UPDATE);
    return changed;
}
