#include "solver/proximal.h"

static bool allocate(Proximal *p, const Dual *dual) {
    Arena arena = {0};
    newton_lay_out(&p->newton, &arena, dual);
    arena = (Arena){.memory = p->memory = team_allocate(dual->kernel->worker, 1, arena.used)};
    newton_lay_out(&p->newton, &arena, dual);
    return p->memory;
}

void proximal_free(Proximal *p) {
    low_rank_free(&p->newton.system);
    memory_free(p->memory);
}

/* The ridge at which a gradient the size of the gap moves a variable by the largest of them. */
static double natural_ridge(const Active *active) {
    double largest = 0;
    for (int32_t at = 0; at < active_count(active); at++)
        largest = max_real(largest, fabs(active->dual->beta[active->variables[at]]));
    return active->gap / largest;
}

double first_ridge(const Active *active) { return FIRST_RIDGE * natural_ridge(active); }

/* Of a Newton iteration with so many unclipped variables, but for its linear system. */
static double iteration_cycles(const Active *active, int32_t unclipped) {
    const GramTraits *traits = active->dual->traits;
    return ACTIVE_VARIABLE_CYCLES * active_count(active) +
           product_cycles(traits, traits->errors.float64, unclipped, active_count(active));
}

bool proximal_is_affordable(Proximal *p, const Active *active, const Precision *precision,
                            double distance, double cycles) {
    const double decades = min_real(max_real(LAST_DECADE + log10(distance), 0), LAST_DECADE - 1);
    double allowance = cycles / (FEWEST_ITERATIONS + ITERATIONS_PER_DECADE * decades);
    const double ridge = first_ridge(active);
    if (!isnormal(ridge) || allowance < iteration_cycles(active, 0) ||
        !(p->memory || allocate(p, active->dual)))
        return false;
    newton_begin(&p->newton, active, precision, ridge);
    RowList rows = find_unclipped(&p->newton, active, true);
    allowance -= iteration_cycles(active, rows.count);
    /* A few rows would not show the rank, so others join them. */
    const int32_t probed = (int32_t)min_int(FEWEST_PROBED, active_count(active));
    for (; rows.count < probed; rows.count++)
        p->newton.unclipped_rows[rows.count] =
            active->rows[(int64_t)rows.count * active_count(active) / probed];
    LowRank *system = &p->newton.system;
    const bool is_low = rows.count > FREE_PER_RANK * system->room &&
                        low_rank_find(system, p->newton.precision, rows, ridge, allowance) &&
                        rows.count > FREE_PER_RANK * system->rank;
    if (!is_low)
        low_rank_free(system);
    return is_low;
}

static void move_to_trial(const Newton *n, Active *active, Dual *dual) {
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            dual->beta[active->variables[at]] = n->trial.beta[at];
            active->gradient[at] = n->trial.reduced[at] + n->multipliers[part];
        }
}

bool proximal_step(Proximal *p, Active *active, Dual *dual, const Budget *budget,
                   const Precision *precision, double goal, double most_cycles) {
    p->ridge = p->ridge ? p->ridge : first_ridge(active);
    newton_begin(&p->newton, active, precision, p->ridge);
    if (!newton_solve(&p->newton, active, budget, goal, dual->kernel->cycles + most_cycles))
        return false;
    move_to_trial(&p->newton, active, dual);
    active_refresh(active);
    /* The fewer iterations the step took, the further the ridge falls. */
    const int iterations = p->newton.iterations;
    const double least = p->ridge / MOST_RIDGE_FALL * iterations;
    const double most = p->ridge / LEAST_RIDGE_FALL / (iterations == 1 ? LEAST_RIDGE_FALL : 1);
    p->ridge = min_real(max_real(LATER_RIDGE * natural_ridge(active), least), most);
    return true;
}
