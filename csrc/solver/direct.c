/* The direct step: when to take it in place of SMO, and its sequence of shrinking ridges.
 *
 * SMO's steps grow with the conditioning, and Newton's hardly do. Neither cost is known beforehand,
 * so SMO runs until it has spent a fair share of what Newton would, and still looks far from done.
 * Costs are counted in estimated cycles, never timed, so that every run makes the same choice. On
 * real and generated data, halving or doubling a constant here hardly changes the time. */
#include "solver/newton.h"

/* Ridges, as shares of the gap over the largest variable. Much smaller ones take many short steps,
 * and larger ones a wide band. */
static const double FIRST_RIDGE = 0.2, LATER_RIDGE = 0.5;
/* From one ridge to the next. The fall is the most after one iteration, and less after more. */
static const double LEAST_FALL = 4, MOST_FALL = 128;
/* Newton's iterations: the fewest, and those for each of the three tenfolds of gap above 1e-4. */
static const double FEWEST_ITERATIONS = 10, ITERATIONS_PER_DECADE = 10;
static const double LOOK_AGAIN = 1.4; /* times SMO's cycles at the last look */
/* Times SMO's cycles: the most that Newton may be expected to take, and may take. */
static const double STAKE = 2, OVERDRAFT = 8;
static const double LEAST_OVERDRAFT = 1e8; /* cycles that no one waits for */
static const double ROOM_GROWTH = 10; /* shrinking gets warier with each descent that it takes */

static double natural_ridge(const Solver *s) {
    double largest = 0;
    for (int32_t at = 0; at < s->active.starts[PARTS]; at++)
        largest = max_real(largest, fabs(s->beta[s->active.variables[at]]));
    return s->active.gap / largest;
}

static bool can_afford_iteration(Solver *s, double allowance) {
    const double ridge = FIRST_RIDGE * natural_ridge(s);
    if (!isnormal(ridge) || allowance < newton_iteration_cycles(s, 0) || !solver_open_newton(s))
        return false;
    newton_begin(s, ridge);
    const RowList band = newton_band(s, true);
    return system_affordable(&s->newton.system, float64_level(s), band, ridge,
                             allowance - newton_iteration_cycles(s, band.count));
}

bool direct_pays(Solver *s, double goal, double first_gap) {
    Direct *direct = &s->direct;
    const double spent = s->reader.cycles - direct->cycles, gap = s->active.gap;
    if (spent < direct->next_look || !(gap > goal))
        return false;
    const double fallen = log(direct->looked_gap / gap), needed = log(gap / goal);
    const double to_come =
        fallen > 0 ? (spent - direct->looked_cycles) * needed / fallen : INFINITY;
    direct->looked_gap = gap;
    direct->looked_cycles = spent;
    direct->next_look = LOOK_AGAIN * spent;
    direct->room = 0;
    if ((double)s->steps < support_count(s)) /* the gap stands still while they fill their bounds */
        return false;

    const double decades = min_real(max_real(log10(1e4 * gap / first_gap), 0), 3);
    const double allowance = (min_real(STAKE * spent, to_come) - certificate_cycles(s)) /
                             (FEWEST_ITERATIONS + ITERATIONS_PER_DECADE * decades);
    return can_afford_iteration(s, allowance);
}

bool direct_round(Solver *s, double goal, double deadline) {
    Direct *direct = &s->direct;
    const double before = s->reader.cycles, by_smo = before - direct->cycles;
    if (!direct->ridge) {
        direct->ridge = FIRST_RIDGE * natural_ridge(s);
        direct->room = max_real(1, ROOM_GROWTH * direct->room);
    }
    const double ridge = direct->ridge, last_cycle = (1 + OVERDRAFT) * by_smo + LEAST_OVERDRAFT;
    if (s->settings->shrinking)
        shrink(s, direct->room * s->active.gap);
    newton_begin(s, ridge);
    const int iterations = isnormal(ridge) ? newton_solve(s, goal, last_cycle, deadline) : 0;
    direct->cycles += s->reader.cycles - before;
    measure_gap(s);
    end_stage(s, FSVM_DIRECT);
    if (!iterations) {
        direct->next_look = 2 * by_smo;
        return false;
    }
    const double wanted = max_real(LATER_RIDGE * natural_ridge(s), ridge / MOST_FALL * iterations);
    direct->ridge = min_real(wanted, ridge / LEAST_FALL / (iterations == 1 ? LEAST_FALL : 1));
    return true;
}
