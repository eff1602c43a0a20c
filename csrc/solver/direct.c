#include "solver/direct.h"

#include "solver/certificate.h"
#include "solver/continuation.h"
#include "solver/small.h"

void direct_free(Direct *d) {
    pivoted_free(&d->pivoted);
    pivoting_free(&d->pivoting);
}

/* What SMO still seems to need, by how the gap has fallen since the last comparison. The gap goes
 * up and down, so its fall from the start limits that: near the goal, to as much again. */
static double cycles_to_come(Direct *d, double spent, double gap, double goal, double scale) {
    const double fallen = log(d->compared_gap / gap), since = spent - d->compared_cycles;
    d->compared_gap = gap;
    d->compared_cycles = spent;
    d->next_comparison = COMPARE_AGAIN * spent;
    const double left = log(gap / goal);
    const double most =
        gap < scale ? max_real(MOST_SLOWING * left / log(scale / gap), 1) : INFINITY;
    return min_real(fallen > 0 ? since * left / fallen : INFINITY, most * spent);
}

/* A limit on SMO's steps bounds this work too, by what so many of those would take. */
static bool has_used_up_steps(const Direct *d, const Budget *budget) {
    const double each = (budget->kernel->cycles - d->cycles) / (double)(budget->steps + 1);
    return d->cycles > MOST_COST * each * (double)budget->max_steps + UNNOTICED_CYCLES;
}

static double linear_cycles(const Dual *dual, const Features *features) {
    return hyperplane_cycles(dual, (double)features->x.width, features->mean_entries);
}

/* Where the engine's work is mostly passes over the rows, SMO seldom beats it. SMO gets a trial
 * from a start that may be near; and on narrow rows with totals, whose problem has no C to make it
 * slow. A sign is mostly proven in a few steps. */
void direct_begin(Direct *d, const Dual *dual, const Stopping *stop, const Budget *budget) {
    const Features *features = budget->features;
    d->trial = INFINITY;
    if (!features || dual->size <= small_variables(dual->traits) || ends_at_sign(stop) ||
        out_of_steps(budget) || lacks_time(budget, 0))
        return;
    const double passes = hyperplane_cycles(dual, 0, features->mean_entries);
    const bool is_narrow = linear_cycles(dual, features) <= NARROW_COST * passes;
    const bool lacks_c = has_totals(dual) && !has_twins(dual);
    if (is_narrow || suits_descent(dual, features))
        d->trial = support_count(dual) || (is_narrow && lacks_c) ? passes : 0;
}

static bool has_low_rank(Direct *d, const Active *active, const Budget *budget,
                         const Precision *precision, double scale, double cycles) {
    if (d->has_used_engine || budget->features)
        return !d->has_used_engine && linear_cycles(active->dual, budget->features) < cycles;
    const double before = active->dual->kernel->cycles;
    const bool found = pivoted_find(&d->pivoted, active, precision, scale, cycles);
    d->cycles += active->dual->kernel->cycles - before;
    return found;
}

bool direct_solve(Direct *d, Dual *dual, const fsvm_problem *problem, const Stopping *stop,
                  const double multipliers[PARTS], Budget *budget) {
    const Embedding embedding = budget->features
                                    ? (Embedding){budget->features, dual->rows}
                                    : (Embedding){&d->pivoted.features, d->pivoted.rows};
    const bool gained = solve_hyperplane(dual, problem, embedding, stop, multipliers, budget);
    double free = 0;
    for (int32_t i = 0; i < dual->size; i++)
        free += moves_of(dual, i) == FREE;
    d->pivoting.takes_all_free = gained && MULTIPLY_ADD_CYCLES * free * free * free / 6 <=
                                               linear_cycles(dual, embedding.features);
    pivoted_free(&d->pivoted);
    d->low_rank = false, d->trial = INFINITY;
    d->has_used_engine = true;
    return gained;
}

bool direct_pays(Direct *d, const Active *active, const Budget *budget, const Precision *precision,
                 double goal, double scale) {
    const Dual *dual = active->dual;
    const double spent = dual->kernel->cycles - d->cycles, gap = active->gap;
    if (spent < d->next_comparison || !(gap > goal) || has_used_up_steps(d, budget))
        return false;
    const double to_come = cycles_to_come(d, spent, gap, goal, scale);
    /* Early steps only move variables to their bounds, so the gap does not yet show SMO's rate. */
    const double steps_each = (double)budget->steps / support_count(dual);
    if (steps_each < 1)
        return false;
    /* The more steps SMO has taken for each variable, the more it will yet take. */
    double expected = min_real(spent * steps_each / CRAWLING_STEPS, to_come);
    /* Variables that take turns in the basis converge little faster than under SMO. So where its
     * rounds skip most terms, they go on until they have cost as much as all of those turns. */
    if (dual->kernel->skipped && active->free_count > LARGEST_BASIS)
        expected = min_real(expected, spent * LARGEST_BASIS / active->free_count);
    const double certificate = certificate_cycles(dual, precision);
    const double distance = min_real(gap / scale, 1), pivoting = pivoting_cycles(active, distance);
    const double trusted = min_real(expected, PIVOTING_DOUBT * pivoting);
    const double allowance =
        max_real(min_real(EXPECTED_COST * spent, to_come), trusted) - certificate;
    d->low_rank = has_low_rank(d, active, budget, precision, scale, allowance);
    d->pivoting.takes_all_free = distance < FAR_SHARE;
    return d->low_rank || pivoting + certificate < expected;
}

void direct_begin_descent(Direct *d, const Active *active, bool steps_directly) {
    d->room = steps_directly ? max_real(FIRST_ROOM, ROOM_GROWTH * d->room) : 0;
    d->compared_gap = active->gap;
    d->compared_cycles = active->dual->kernel->cycles - d->cycles;
    d->next_comparison = max_real(d->next_comparison, COMPARE_IN_DESCENT * d->compared_cycles);
}

StepStatus direct_step(Direct *d, Active *active, Dual *dual, const Budget *budget,
                       const Precision *precision, double goal, double scale) {
    const double before = dual->kernel->cycles, by_smo = before - d->cycles;
    /* With no variable on a far bound, a certificate costs about one step on all rows. So it pays
     * to solve for few rows at a time, and to let certificates find the next ones. */
    if (d->shrinks)
        shrink(active, support_count(dual) > active->free_count ? d->room * active->gap : 0);
    const StepStatus status = has_used_up_steps(d, budget)
                                  ? STEP_GAVE_UP
                                  : pivoting_step(&d->pivoting, active, dual, budget,
                                                  in_float64(dual, precision), goal, scale);
    if (status != STEP_GAINED)
        d->next_comparison = RETRY_DIRECT * by_smo;
    d->cycles += dual->kernel->cycles - before;
    /* Pivoting is slow where the rank is low, which a long run of it can afford to find out. */
    if (status == STEP_GAINED && d->cycles > d->next_probe && active->gap > FAR_SHARE * scale) {
        d->low_rank = has_low_rank(d, active, budget, precision, scale, PIVOTING_DOUBT * d->cycles);
        d->next_probe = COMPARE_AGAIN * d->cycles;
    }
    return status;
}
