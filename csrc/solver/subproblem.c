/* The inner level: SMO steps on the working set alone. */
#include <string.h>

#include "solver/solver.h"

/* Steps beyond this share of the gap would be undone by the variables outside the set. */
static const double GAP_REDUCTION = 0.15;
/* In the last rounds they go a little past the goal, so that the other variables do not miss it. */
static const double OVERSHOOT = 0.7;
enum {
    STEPS_PER_VARIABLE = 100, /* on an ill-conditioned block, a fresh set then does more good */
    STEPS_PER_POLL = 4096,
    STEPS_PER_TURN = 32, /* of each of two parts: about ten times what a turn costs to set up */
};

static bool gather_block(Solver *s) {
    WorkingSet *set = &s->set;
    const int32_t count = set->starts[PARTS];
    for (int32_t k = 0; k < count; k++) {
        int32_t at = set->places[k], i = s->active.variables[at];
        set->rows[k] = s->active.rows[at];
        set->v[k] = s->active.v[at];
        set->beta[k] = s->beta[i];
        set->lower[k] = s->lower[i];
        set->upper[k] = s->upper[i];
    }
    set->loaded =
        (Subproblem){s->level, {set->rows, count}, set->v, set->beta, set->lower, set->upper, NULL};
    return s->reader.backend->load(&s->reader, &set->loaded);
}

bool solve_working_set(Solver *s, double goal) {
    if (!gather_block(s))
        return false;
    end_stage(s, FSVM_BLOCK);
    const int32_t *starts = s->set.starts;
    const int64_t turn = starts[1] > 0 && starts[1] < starts[2] ? STEPS_PER_TURN : STEPS_PER_POLL;
    const double reduction = starts[PARTS] < variable_count(s) ? GAP_REDUCTION : 0;
    int64_t last_step = s->steps + STEPS_PER_VARIABLE * starts[PARTS];
    if (s->settings->max_steps >= 0)
        last_step = min_int(last_step, s->settings->max_steps);

    for (bool again = true; again && !team_stopped(s->reader.worker);) {
        again = false;
        for (int part = 0; part < PARTS && s->steps < last_step; part++) {
            if (starts[part] == starts[part + 1])
                continue;
            Descent descent = {starts[part], starts[part + 1],
                               max_real(goal * OVERSHOOT, reduction * s->active.gap),
                               min_int(turn, last_step - s->steps)};
            int64_t steps = s->reader.backend->descend(&s->reader, &s->set.loaded, &descent);
            s->steps += steps;
            again |= turn == STEPS_PER_TURN ? steps > 0 : steps == turn;
        }
    }
    overrelax(s);
    end_stage(s, FSVM_STEPS);
    return !team_stopped(s->reader.worker);
}
