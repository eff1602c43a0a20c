#include "solver/proximal.h"

#include "solver/certificate.h"

static bool allocate(Proximal *p, const Dual *dual) {
    Arena arena = {0};
    newton_lay_out(&p->newton, &arena, dual);
    arena = (Arena){.memory = p->memory = team_allocate(dual->kernel->worker, 1, arena.used)};
    newton_lay_out(&p->newton, &arena, dual);
    return p->memory;
}

void proximal_free(Proximal *p) {
    system_free(&p->newton.system);
    memory_free(p->memory);
}

/* The ridge at which a gradient the size of the gap moves a variable by the largest of them. */
static double natural_ridge(const Active *active) {
    double largest = 0;
    for (int32_t at = 0; at < active_count(active); at++)
        largest = max_real(largest, fabs(active->dual->beta[active->variables[at]]));
    return active->gap / largest;
}

/* Of a Newton iteration with so many unclipped variables, but for its linear system. */
static double iteration_cycles(const Active *active, int32_t unclipped) {
    const GramTraits *traits = active->dual->traits;
    return ACTIVE_VARIABLE_CYCLES * active_count(active) +
           product_cycles(traits, traits->errors.float64, unclipped, active_count(active));
}

bool proximal_pays(Proximal *p, const Active *active, const Budget *budget,
                   const Precision *precision, double goal, double first_gap) {
    const Dual *dual = active->dual;
    const double spent = dual->kernel->cycles - p->cycles, gap = active->gap;
    if (spent < p->next_comparison || !(gap > goal))
        return false;
    const double fallen = log(p->compared_gap / gap), needed = log(gap / goal);
    const double to_come = fallen > 0 ? (spent - p->compared_cycles) * needed / fallen : INFINITY;
    p->compared_gap = gap;
    p->compared_cycles = spent;
    p->next_comparison = COMPARE_AGAIN * spent;
    p->room = 0;
    /* Early steps only move variables to their bounds, so the gap does not yet show SMO's rate. */
    if ((double)budget->steps < support_count(dual))
        return false;

    const double decades = log10(pow(10, LAST_DECADE) * gap / first_gap);
    const double iterations =
        FEWEST_ITERATIONS + ITERATIONS_PER_DECADE * min_real(max_real(decades, 0), LAST_DECADE - 1);
    const double in_all = min_real(NEWTON_EXPECTED_COST * spent, to_come);
    const double allowance = (in_all - certificate_cycles(dual, precision)) / iterations;
    const double ridge = FIRST_RIDGE * natural_ridge(active);
    if (!isnormal(ridge) || allowance < iteration_cycles(active, 0) ||
        !(p->memory || allocate(p, dual)))
        return false;
    newton_begin(&p->newton, active, precision, ridge);
    const RowList rows = find_unclipped(&p->newton, active, true);
    return system_affordable(&p->newton.system, p->newton.precision, rows, ridge,
                             allowance - iteration_cycles(active, rows.count));
}

static void move_to_trial(const Newton *n, Active *active, Dual *dual) {
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            dual->beta[active->variables[at]] = n->trial.beta[at];
            active->gradient[at] = n->trial.reduced[at] + n->multipliers[part];
        }
}

NewtonStatus proximal_step(Proximal *p, Active *active, Dual *dual, const Budget *budget,
                           const Precision *precision, double goal) {
    const double before = dual->kernel->cycles, by_smo = before - p->cycles;
    if (!p->ridge) {
        p->ridge = FIRST_RIDGE * natural_ridge(active);
        p->room = max_real(1, ROOM_GROWTH * p->room);
    }
    if (p->shrinks)
        shrink(active, p->room * active->gap);
    const double last_cycle = (1 + NEWTON_MOST_COST) * by_smo + UNNOTICED_CYCLES;
    newton_begin(&p->newton, active, precision, p->ridge);
    const NewtonStatus status = newton_solve(&p->newton, active, budget, goal, last_cycle);
    p->cycles += dual->kernel->cycles - before;
    if (status == NEWTON_CONVERGED)
        move_to_trial(&p->newton, active, dual);
    active_refresh(active);
    if (status != NEWTON_CONVERGED) {
        p->next_comparison = RETRY_NEWTON * by_smo;
        return status;
    }
    /* The fewer iterations the step took, the further the ridge falls. */
    const int iterations = p->newton.iterations;
    const double least = p->ridge / MOST_RIDGE_FALL * iterations;
    const double most = p->ridge / LEAST_RIDGE_FALL / (iterations == 1 ? LEAST_RIDGE_FALL : 1);
    p->ridge = min_real(max_real(LATER_RIDGE * natural_ridge(active), least), most);
    return status;
}
