#include "solver/pivoting.h"

static void lay_out(Pivoting *p, Arena *arena, const Dual *dual) {
    basis_lay_out(&p->basis, arena, dual);
    const int32_t most = p->basis.capacity;
    quadratic_lay_out(&p->quadratic, arena, &p->basis.factor, most, MOST_LEAVING);
    TAKE(p->terms.rows, dual->size), TAKE(p->terms.coefficients, dual->size);
    TAKE(p->keys, 2 * MOST_ENTERING + 2);
}

static bool allocate(Pivoting *p, const Dual *dual) {
    Arena arena = {0};
    lay_out(p, &arena, dual);
    arena = (Arena){.memory = p->memory = team_allocate(dual->kernel->worker, 1, arena.used)};
    lay_out(p, &arena, dual);
    return p->memory;
}

void pivoting_free(Pivoting *p) {
    basis_free(&p->basis);
    quadratic_free(&p->quadratic);
    memory_free(p->memory);
}

/* Far from the end, the basis turns over several times, and every step meets most of the rows. */
double pivoting_cycles(const Active *active, double distance) {
    const Dual *dual = active->dual;
    const double far = sqrt(distance), free = active->free_count * (1 - PASSING_SHARE * far);
    const double entering = min_real(FEWEST_ENTERING, (dual->size - free) / 2);
    const double size = min_real(free, LARGEST_BASIS) + entering;
    const double steps = FEWEST_PIVOTINGS + far * (MORE_PIVOTINGS + support_count(dual) / size);
    const double rows = active_count(active) + far * (dual->size - active_count(active));
    const double factoring = MULTIPLY_ADD_CYCLES * size * size * size / 6;
    return (factoring * (FEWEST_FACTORINGS + far * MORE_FACTORINGS) +
            steps * (PIVOT_PAIR_CYCLES * entering * entering + ACTIVE_VARIABLE_CYCLES * rows +
                     product_cycles(dual->traits, dual->errors->float64, size, rows))) *
           max_real(free / LARGEST_BASIS, 1);
}

/* ---- The problem on the basis ---- */

static int part_of(const Active *active, int32_t place) { return place >= active->starts[1]; }

/* The mean gradient of the part's basis, which a step has left level. */
static double basis_multiplier(const Basis *basis, const Active *active, int part) {
    double sum = 0;
    int32_t count = 0;
    for (int32_t k = 0; k < basis->count; k++)
        if (part_of(active, basis->places[k]) == part)
            sum += active->gradient[basis->places[k]], count++;
    return multiplier_of(sum, count, active->extremes[part]);
}

static void add_violators(Pivoting *p, const Active *active, int part, double multiplier,
                          int32_t each_side, double least) {
    Ranking sides[] = {{.keys = p->keys, .want = each_side},
                       {.keys = p->keys + 2 * each_side + 1, .want = each_side}};
    const double per_gap = 1 / active->gap;
    const RowList listed = active->scans[part].places;
    for (int32_t k = 0; k < listed.count; k++) {
        const int32_t at = listed.rows[k];
        const double reduced = active->gradient[at] - multiplier;
        const bool can_move = active->flags[at] & (reduced > 0 ? CAN_GROW : CAN_SHRINK);
        if (can_move && fabs(reduced) > least && p->basis.positions[active->variables[at]] < 0)
            offer(&sides[reduced > 0], key_of((float)(fabs(reduced) * per_gap), at), true);
    }
    for (int side = 0; side < 2; side++) {
        keep_highest(&sides[side]);
        for (int32_t k = 0; k < sides[side].count; k++)
            basis_add(&p->basis, active, (int32_t)((uint32_t)sides[side].keys[k] * UNSCRAMBLE));
    }
}

/* At this ridge, a gradient the size of the goal can still move a variable across its range. */
static void choose_ridge(Basis *basis, const Active *active, const Precision *precision,
                         double goal) {
    const Dual *dual = active->dual;
    double range = 0;
    for (int32_t k = 0; k < basis->count; k++)
        range =
            max_real(range, dual->upper[basis->variables[k]] - dual->lower[basis->variables[k]]);
    const double ridge = RIDGE_SHARE * max_real(goal, LEAST_GOAL_SHARE * active->gap) / range;
    if (precision != basis->precision || ridge * STALE_RIDGE < basis->ridge) {
        basis->precision = precision;
        basis->ridge = ridge;
        basis_forget_factor(basis);
    }
}

/* The sums are that of all, and that of the second part. One for each part would be ill-conditioned
 * where two variables share a row. Each also makes up for what rounding has moved it. */
static void state_problem(Pivoting *p, const Active *active, const double multipliers[PARTS]) {
    const Dual *dual = active->dual;
    Quadratic *q = &p->quadratic;
    bool present[PARTS] = {false};
    for (int32_t k = 0; k < p->basis.count; k++)
        present[part_of(active, p->basis.places[k])] = true;
    for (int32_t k = 0; k < p->basis.count; k++) {
        const int32_t at = p->basis.places[k], i = p->basis.variables[k];
        q->gradient[k] = active->gradient[at] - multipliers[part_of(active, at)];
        q->lower[k] = dual->lower[i] - dual->beta[i];
        q->upper[k] = dual->upper[i] - dual->beta[i];
        q->members[k] = present[0] && part_of(active, at) ? 3 : 1;
    }
    const double missing[] = {present[0] ? missing_from_total(dual, 0) : 0,
                              present[1] ? missing_from_total(dual, 1) : 0};
    q->sums[0] = missing[0] + missing[1];
    q->sums[1] = missing[1];
}

/* Moves beta, and lists that as terms. A value within rounding of a bound goes on it. */
static void move_basis(Pivoting *p, Dual *dual) {
    const double *x = p->quadratic.x;
    double largest = 0;
    for (int32_t k = 0; k < p->basis.count; k++)
        largest = max_real(largest, fabs(x[k]));
    p->terms.count = 0;
    for (int32_t k = 0; k < p->basis.count; k++) {
        const int32_t i = p->basis.variables[k];
        const double before = dual->beta[i], after = before + x[k];
        const double bound = bound_towards(dual, i, x[k]);
        const double snap = SNAP_SHARE * (largest + fabs(before));
        const double room = x[k] > 0 ? bound - after : after - bound;
        dual->beta[i] = x[k] == 0 ? before : room <= snap ? bound : after;
        add_term(&p->terms, p->basis.rows[k], before - dual->beta[i]);
    }
}

/* ---- The gradient ----
 *
 * Outside the basis it only picks the violators, so a reduced precision often serves. A step would
 * magnify that noise, so a variable gets a float64 gradient as it enters. */

/* Of the basis from `first` on. Returns the largest correction. */
static double correct_gradient(Pivoting *p, Active *active, int32_t first) {
    const Dual *dual = active->dual;
    const Basis *basis = &p->basis;
    double *sums = p->quadratic.x, largest = 0;
    for (int32_t k = first; k < basis->count; k++)
        sums[k] = dual->target[basis->variables[k]];
    list_terms(&p->terms, dual, NULL);
    add_product(dual->kernel, basis->precision, &p->terms,
                (RowList){basis->rows + first, basis->count - first}, REUSE_NOTHING, NULL,
                sums + first);
    for (int32_t k = first; k < basis->count; k++) {
        largest = max_real(largest, fabs(active->gradient[basis->places[k]] - sums[k]));
        active->gradient[basis->places[k]] = sums[k];
    }
    return largest;
}

/* The noise of many steps adds up. Once it chooses the violators, the steps would go in circles. */
static void renew_gradient(Pivoting *p, Active *active) {
    const Dual *dual = active->dual;
    for (int32_t at = 0; at < active_count(active); at++)
        active->gradient[at] = dual->target[active->variables[at]];
    list_terms(&p->terms, dual, NULL);
    add_product(dual->kernel, p->basis.precision, &p->terms, active_rows(active), REUSE_NOTHING,
                NULL, active->gradient);
    p->is_noisy = false;
    p->renewals++;
}

/* The last reduced precision, if its noise from the terms is within the tolerance. */
static const Precision *update_precision(const Pivoting *p, const Dual *dual, double tolerance) {
    const ErrorModel *model = dual->errors;
    if (dual->traits->linear || dual->traits->indefinite || model->lowest == model->float64 ||
        p->overfull)
        return p->basis.precision;
    double squares = 0;
    for (int32_t k = 0; k < p->terms.count; k++)
        squares += p->terms.coefficients[k] * p->terms.coefficients[k];
    const Precision *reduced = model->float64 - 1;
    const double norm = sqrt(squares), range = precision_range(reduced);
    const double noise =
        product_noise(model, reduced, norm * model->largest_size) * model->largest_size;
    return noise < tolerance && norm < range && norm > 1 / range ? reduced : p->basis.precision;
}

/* Returns what the objective has gained. */
static double update_gradient(Pivoting *p, Active *active, const double multipliers[PARTS],
                              double tolerance) {
    const Quadratic *q = &p->quadratic;
    const Precision *precision = update_precision(p, active->dual, tolerance);
    add_product(active->dual->kernel, precision, &p->terms, active_rows(active), REUSE_AND_KEEP,
                NULL, active->gradient);
    p->is_noisy |= is_reduced(precision);
    double gain = 0;
    for (int32_t k = 0; k < p->basis.count; k++) {
        const int32_t at = p->basis.places[k];
        const double multiplier = multipliers[part_of(active, at)];
        if (is_reduced(precision))
            active->gradient[at] = multiplier + q->slopes[k] + ridge_of(&p->basis, k) * q->x[k];
        gain += q->x[k] / 2 * (q->gradient[k] + active->gradient[at] - multiplier);
    }
    return gain;
}

/* ---- The step ---- */

/* Chooses the basis. Returns how many of its variables are from the last step, or -1. */
static int32_t choose_basis(Pivoting *p, const Active *active, double goal,
                            double multipliers[PARTS]) {
    Basis *basis = &p->basis;
    const Dual *dual = active->dual;
    const int parts = has_two_parts(dual) ? 2 : 1;
    const double wanted = max_real(FEWEST_ENTERING, ENTERING_SHARE * basis->count);
    const int32_t entering = (int32_t)min_real(wanted, MOST_ENTERING);
    /* The variables that a basis has no room for stay as they are, and take turns as violators. */
    const int32_t room = basis->capacity - (basis->capacity < dual->size ? entering : 0);
    const int32_t most = p->overfull ? (int32_t)min_int(basis->count / 2, room) : room;
    if (!basis_keep_free(basis, active, most))
        return -1;
    const int32_t kept = basis->count;
    for (int32_t at = 0; p->takes_all_free && at < active_count(active) && basis->count < most;
         at++)
        if (active->flags[at] == FREE && basis->positions[active->variables[at]] < 0)
            basis_add(basis, active, at);
    p->takes_all_free = false;
    for (int part = 0; part < PARTS; part++) {
        multipliers[part] = basis_multiplier(basis, active, part);
        add_violators(p, active, part, multipliers[part], entering / (2 * parts), goal / 4);
    }
    dual->kernel->cycles += ACTIVE_VARIABLE_CYCLES * active_count(active);
    return kept;
}

/* The caller's values may have been rounded to float32, by a function otherwise in each block. The
 * distance between two hulls could then be only that rounding, which the solve must find out. */
static double most_jitter(const Dual *dual) {
    const GramTraits *traits = dual->traits;
    const bool is_given = traits->precomputed || traits->sampled_sizes;
    const bool has_hulls = has_two_parts(dual) && dual->target_range == 0;
    return is_given && !traits->indefinite && !has_hulls ? MOST_CALLER_JITTER : MOST_JITTER;
}

/* If rounding makes it fail, it tries again with more jitter. */
static StepStatus solve_basis(Pivoting *p, Reader *kernel, const Budget *budget) {
    Basis *basis = &p->basis;
    bool definite = false;
    for (; basis->jitter <= most_jitter(basis->dual) && !team_stopped(kernel->worker);
         basis->jitter *= JITTER_GROWTH) {
        definite = basis_complete(basis, budget);
        if (!definite && lacks_time(budget, 0))
            return STEP_GAVE_UP;
        if (definite && basis_work(basis, quadratic_lines(&p->quadratic, basis->count))) {
            const QuadraticStatus status = quadratic_solve(&p->quadratic, basis->work);
            kernel->cycles += p->quadratic.cycles;
            p->overfull = status == QUADRATIC_IMPROVED;
            if (status != QUADRATIC_FAILED)
                return STEP_GAINED;
        }
        basis_forget_factor(basis);
    }
    basis->jitter = LEAST_JITTER;
    return definite ? STEP_STALLED : STEP_INDEFINITE;
}

static StepStatus take_step(Pivoting *p, Active *active, Dual *dual, const Budget *budget,
                            const Precision *precision, double goal, double scale) {
    double multipliers[PARTS];
    if (!active->resumes) /* shrinking has made the scan's lists useless */
        active_refresh(active);
    active_gradient(active);
    const int32_t kept =
        p->memory || allocate(p, dual) ? choose_basis(p, active, goal, multipliers) : -1;
    if (kept < 0 || !p->basis.count)
        return kept < 0 ? STEP_GAVE_UP : STEP_STALLED;
    choose_ridge(&p->basis, active, precision, goal);
    const double correction = p->is_noisy ? correct_gradient(p, active, kept) : 0;
    const bool corrected = correction > goal / 8;
    if (correction > MOST_DRIFT * active->gap)
        renew_gradient(p, active);
    state_problem(p, active, multipliers);
    const StepStatus status = solve_basis(p, dual->kernel, budget);
    double gain = 0;
    if (status == STEP_GAINED) {
        const double noise = PRICING_NOISE * pow(NOISE_FALL, -p->renewals);
        move_basis(p, dual);
        gain = update_gradient(p, active, multipliers, noise * min_real(active->gap, scale));
    }
    active_refresh(active);
    return status == STEP_GAINED && !(gain > 0 || corrected || p->overfull) ? STEP_STALLED : status;
}

/* A step misses the sums by a share of its gap over the ridge. A certificate would put that on one
 * variable, which can open the gap again, so a step from the closed gap makes up for it first. */
StepStatus pivoting_step(Pivoting *p, Active *active, Dual *dual, const Budget *budget,
                         const Precision *precision, double goal, double scale) {
    const StepStatus status = take_step(p, active, dual, budget, precision, goal, scale);
    if (status != STEP_GAINED || active->gap > goal)
        return status;
    const double missing = fabs(missing_from_total(dual, 0)) + fabs(missing_from_total(dual, 1));
    if (missing * dual->errors->largest_size * dual->errors->largest_size > goal)
        take_step(p, active, dual, budget, precision, goal, scale);
    return status;
}
