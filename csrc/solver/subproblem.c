/* The inner level: SMO steps on the working set alone. */
#include <string.h>

#include "solver/solver.h"

/* Steps beyond this share of the gap would be undone by the variables outside the set. */
static const double GAP_REDUCTION = 0.15;
/* In the last rounds they go a little past the goal, so that the other variables do not miss it. */
static const double OVERSHOOT = 0.7;
/* Measured. They count double, as the steps take one thread and all else takes every one. */
static const double STEP_CYCLES = 2 * 150, STEP_CYCLES_PER_VARIABLE = 2 * 1.0;
enum {
    STEPS_PER_VARIABLE = 100, /* on an ill-conditioned block, a fresh set then does more good */
    STEPS_PER_POLL = 4096,
    STEPS_PER_TURN = 32, /* of each of two parts: about ten times what a turn costs to set up */
    STRIDE_PADDING = 16, /* keeps the rows of a block from sharing cache sets */
};

static bool gather_block(Solver *s, Block *block) {
    WorkingSet *set = &s->set;
    const int32_t count = set->starts[PARTS];
    const int64_t padded = round_up(count, PANEL_LANES), stride = padded + STRIDE_PADDING;
    const size_t size = level_real_size(s->level), work = 4 * (size_t)stride * sizeof(double);
    char *memory =
        team_scratch(s->reader.worker, SCRATCH_BLOCK, work + (size_t)(count * stride) * size);
    if (!memory)
        return false;
    for (int32_t k = 0; k < count; k++) {
        int32_t at = set->places[k], i = s->active.variables[at];
        set->rows[k] = s->active.rows[at];
        set->v[k] = s->active.v[at];
        set->beta[k] = s->beta[i];
        set->lower[k] = s->lower[i];
        set->upper[k] = s->upper[i];
        set->gram_rows[k] = memory + work + (size_t)(k * stride) * size;
        memset((char *)set->gram_rows[k] + (size_t)count * size, 0,
               (size_t)(padded - count) * size);
    }
    *block =
        (Block){count, stride, memory + work, memory, set->v, set->beta, set->lower, set->upper};
    return read_block(s, (RowList){set->rows, count}, set->gram_rows);
}

bool solve_working_set(Solver *s, double goal) {
    Block block;
    if (!gather_block(s, &block))
        return false;
    end_stage(s, FSVM_BLOCK);
    const Routines *routines = level_routines(s->reader.worker, s->level);
    const int32_t *starts = s->set.starts;
    const int64_t turn = starts[1] > 0 && starts[1] < starts[2] ? STEPS_PER_TURN : STEPS_PER_POLL;
    const double reduction = block.count < variable_count(s) ? GAP_REDUCTION : 0;
    int64_t last_step = s->steps + STEPS_PER_VARIABLE * block.count;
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
            int64_t steps = routines->descend(&block, &descent);
            s->steps += steps;
            s->cycles += (double)steps * (STEP_CYCLES + level_cost(s->level) *
                                                            STEP_CYCLES_PER_VARIABLE * block.count);
            again |= turn == STEPS_PER_TURN ? steps > 0 : steps == turn;
        }
    }
    overrelax(s);
    end_stage(s, FSVM_STEPS);
    return !team_stopped(s->reader.worker);
}
