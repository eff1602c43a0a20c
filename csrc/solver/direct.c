#include "solver/direct.h"

#include "solver/certificate.h"

void direct_free(Direct *d) {
    proximal_free(&d->proximal);
    pivoting_free(&d->pivoting);
}

/* What SMO still seems to need, by how the gap has fallen since the last comparison. */
static double cycles_to_come(Direct *d, double spent, double gap, double goal) {
    const double fallen = log(d->compared_gap / gap), since = spent - d->compared_cycles;
    d->compared_gap = gap;
    d->compared_cycles = spent;
    d->next_comparison = COMPARE_AGAIN * spent;
    return fallen > 0 ? since * log(gap / goal) / fallen : INFINITY;
}

/* A limit on SMO's steps bounds this work too, by what so many of those would take. */
static bool has_used_up_steps(const Direct *d, const Budget *budget) {
    const double each = (budget->kernel->cycles - d->cycles) / (double)(budget->steps + 1);
    return d->cycles > MOST_COST * each * (double)budget->max_steps + UNNOTICED_CYCLES;
}

bool direct_pays(Direct *d, const Active *active, const Budget *budget, const Precision *precision,
                 double goal, double scale) {
    const Dual *dual = active->dual;
    const double spent = dual->kernel->cycles - d->cycles, gap = active->gap;
    if (spent < d->next_comparison || !(gap > goal) || has_used_up_steps(d, budget))
        return false;
    const double to_come = cycles_to_come(d, spent, gap, goal);
    /* Early steps only move variables to their bounds, so the gap does not yet show SMO's rate. */
    const double steps_each = (double)budget->steps / support_count(dual);
    if (steps_each < 1)
        return false;
    /* The more steps SMO has taken for each variable, the more it will yet take. */
    const double expected = min_real(spent * steps_each / CRAWLING_STEPS, to_come);
    const double certificate = certificate_cycles(dual, precision);
    const double distance = min_real(gap / scale, 1), pivoting = pivoting_cycles(active, distance);
    const double trusted = min_real(expected, PIVOTING_DOUBT * pivoting);
    const double allowance =
        max_real(min_real(EXPECTED_COST * spent, to_come), trusted) - certificate;
    d->low_rank = proximal_is_affordable(&d->proximal, active, precision, distance, allowance);
    d->pivoting.takes_all_free = distance < FAR_SHARE;
    return d->low_rank || pivoting + certificate < expected;
}

void direct_begin_descent(Direct *d, const Active *active, bool steps_directly) {
    d->proximal.ridge = 0;
    d->room = steps_directly ? max_real(FIRST_ROOM, ROOM_GROWTH * d->room) : 0;
    d->compared_gap = active->gap;
    d->compared_cycles = active->dual->kernel->cycles - d->cycles;
    d->next_comparison = max_real(d->next_comparison, COMPARE_IN_DESCENT * d->compared_cycles);
}

/* Pivoting finishes the work, once few variables are free or if Newton's method fails. */
static void take_proximal_step(Direct *d, Active *active, Dual *dual, const Budget *budget,
                               const Precision *precision, double goal, double scale) {
    LowRank *system = &d->proximal.newton.system;
    const double most_cycles = MOST_COST * dual->kernel->cycles + UNNOTICED_CYCLES;
    const bool converged =
        proximal_step(&d->proximal, active, dual, budget, precision, goal, most_cycles);
    d->low_rank = converged && (active->gap > NEAR_SHARE * scale ||
                                active->free_count > FREE_PER_RANK * system->rank);
    d->pivoting.takes_all_free = converged;
    if (!d->low_rank)
        low_rank_free(system);
}

/* Pivoting is slow where the rank is low, which a long run of it can afford to find out. */
static void probe_rank(Direct *d, const Active *active, const Precision *precision) {
    /* The basis shows the least that the rank can be, which spares most probes. */
    const int32_t rank = basis_rank(&d->pivoting.basis, first_ridge(active));
    LowRank *system = &d->proximal.newton.system;
    system->room = (int32_t)max_int(system->room, rank);
    d->next_probe = COMPARE_AGAIN * d->cycles;
    d->low_rank =
        proximal_is_affordable(&d->proximal, active, precision, 1, PIVOTING_DOUBT * d->cycles);
    d->proximal.ridge = 0;
}

StepStatus direct_step(Direct *d, Active *active, Dual *dual, const Budget *budget,
                       const Precision *precision, double goal, double scale) {
    const double before = dual->kernel->cycles, by_smo = before - d->cycles;
    StepStatus status = STEP_GAINED;
    /* With no variable on a far bound, a certificate costs about one step on all rows. So it pays
     * to solve for few rows at a time, and to let certificates find the next ones. */
    if (d->shrinks)
        shrink(active,
               d->low_rank || support_count(dual) > active->free_count ? d->room * active->gap : 0);
    if (!d->low_rank && d->cycles > d->next_probe && active->gap > FAR_SHARE * scale)
        probe_rank(d, active, precision);
    if (has_used_up_steps(d, budget))
        status = STEP_GAVE_UP;
    else if (d->low_rank)
        take_proximal_step(d, active, dual, budget, precision, goal, scale);
    else
        status = pivoting_step(&d->pivoting, active, dual, budget, in_float64(dual, precision),
                               goal, scale);
    if (status != STEP_GAINED)
        d->next_comparison = RETRY_DIRECT * by_smo;
    d->cycles += dual->kernel->cycles - before;
    return status;
}
