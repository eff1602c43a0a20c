#include "linear/stages.h"

#include "linear/proof.h"
#include "linear/tuning.h"

/* What one stage has done so far. */
typedef struct {
    int steps;
    int idle_steps; /* in a row, that gained nothing beyond rounding */
    int far_steps;  /* that gained more than the proximal term holds */
    double least_square;
} Stage;

static const Stage NEW_STAGE = {.least_square = INFINITY};

double stages_find_gradient(Stages *s) {
    const LinearProblem *p = s->p;
    const Working *w = &s->working;
    const int64_t penalised = penalised_columns(p), columns = columns_in(p);
    for (int64_t column = 0; column < penalised; column++)
        s->gradient[column] = w->point.w[column] - w->sum[column];
    for (int64_t column = penalised; column < columns; column++)
        s->gradient[column] = p->bias * p->totals[column - penalised] - w->sum[column];
    if (!s->is_shrunk)
        s->objective = w->measures.loss + dot_product(w->point.w, w->point.w, penalised) / 2;
    return dot_product(s->gradient, s->gradient, columns);
}

/* The largest square of the gradient that meets the goal. */
static double enough_square(const Stages *s) {
    const double violation = goal_violation(s->p, s->goal, s->working.point.w) / OUTLYING_ROW;
    return fmin(s->goal.gap * s->objective,
                violation * violation / mean_row_square(s->p->features));
}

/* Whether the shares are still too far from their centres. */
static bool has_gap(const Stages *s) {
    const Measures *measures = &s->working.measures;
    return measures->violation > s->resolution &&
           (measures->gap > s->goal.gap * s->objective / 2 ||
            measures->violation > goal_violation(s->p, s->goal, s->working.point.w));
}

/* ---- A step ---- */

bool stages_find_direction(Stages *s, double enough) {
    Working *w = &s->working;
    return system_solve(&s->system, (RowList){w->unclipped, w->unclipped_count}, w->ramp.slope,
                        s->gradient, enough, s->limits->deadline, s->direction) &&
           working_aim(w, s->direction);
}

/* The root of the slope along the direction, by Newton's method within a bracket. */
static double search_line(const Stages *s, double first_slope) {
    const double square = dot_product(s->direction, s->direction, penalised_columns(s->p));
    double low = 0, high = INFINITY, length = 1, losses[2];
    for (int tries = 0; tries < MOST_LINE_TRIES; tries++) {
        working_along(&s->working, length, losses);
        const double slope = first_slope + length * square + losses[0];
        if (fabs(slope) <= -LEVEL_SLOPE * first_slope)
            return length;
        *(slope < 0 ? &low : &high) = length;
        length -= slope / (square + losses[1]);
        if (!(length > low && length < high && length <= LONGEST_GROWTH * max_real(low, 1)))
            length = isinf(high)                   ? LONGEST_GROWTH * low
                     : low > high / LONGEST_GROWTH ? (low + high) / 2
                     : low                         ? sqrt(low * high)
                                                   : high / LONGEST_GROWTH;
    }
    return low;
}

static void shrink_after(Stages *s, double length) {
    Working *w = &s->working;
    const double room = s->room * max_real(length, LEAST_SHRINKING_LENGTH);
    s->slack -= length * w->typical_change;
    if ((!s->is_shrunk || s->slack > 0) && working_shrink(w, room)) {
        const double slack = SLACK_SHARE * room * w->typical_change;
        s->slack = s->is_shrunk ? min_real(s->slack, slack) : slack;
        s->is_shrunk = true;
    }
}

/* About what a step gained, and what Newton's model promised. Both are 0 with no way down. */
typedef struct {
    double taken, promised;
} Gain;

static Gain follow_direction(Stages *s) {
    Working *w = &s->working;
    const int64_t columns = columns_in(s->p);
    const double slope = dot_product(s->gradient, s->direction, columns);
    double length = slope < 0 && isfinite(w->typical_change) ? search_line(s, slope) : 0;
    if (s->is_shrunk && s->p->has_free_bias) /* without the rest, the sums may be out of reach */
        length = fmin(length, fmax(1, 2 * s->slack / w->typical_change));
    s->limits->steps++;
    if (!length)
        return (Gain){0, 0};
    for (int64_t column = 0; column < columns; column++)
        w->point.w[column] += length * s->direction[column];
    if (working_move(w, length))
        shrink_after(s, length);
    return (Gain){-slope * length / 2, -slope * max_real(length, 1) / 2};
}

/* ---- A stage ---- */

/* The ramp narrows as far as keeps a fair share of its variables, and less after a stage of many
 * steps. It stays as it is while that closes the gap quickly, as a steeper one costs digits. */
static double next_width(const Stages *s, const Stage *stage, double last_violation) {
    const Working *w = &s->working;
    const double curvature = s->p->loss.curvature;
    if (w->measures.violation < QUICK_FALL * last_violation && !curvature)
        return w->width;
    double fall = stage->steps <= 1            ? FAST_FALL
                  : stage->steps <= FEW_STEPS  ? USUAL_FALL
                  : stage->steps <= MANY_STEPS ? SLOW_FALL
                                               : 1;
    while (fall > SLOW_FALL && working_retained(w, w->width / fall) <
                                   (fall > USUAL_FALL ? RETAINED_IF_FAST : LEAST_RETAINED))
        fall /= 2;
    const double width = w->width / fall;
    return width < curvature / 2 ? 0 : max_real(width, fmin(w->width, NARROWEST * s->target_size));
}

/* A narrower ramp at first clips many variables that the next solution will not. Newton's method
 * would find them again one by one, so its first step is told to keep them. */
static Stage begin_stage(Stages *s, double width) {
    Working *w = &s->working;
    Stage stage = NEW_STAGE;
    stage.steps = !limit_reached(s->p, s->limits) && working_retained(w, width) < RETAINED_ALREADY;
    working_centre(w, width);
    const bool has_direction = stage.steps && working_predict(w, s->gradient) &&
                               stages_find_direction(s, enough_square(s) / 4);
    if (working_move(w, 0) && has_direction)
        stages_find_gradient(s), follow_direction(s);
    return stage;
}

static void count_step(const Stages *s, Stage *stage, Gain gain, double square) {
    const Working *w = &s->working;
    /* With totals the objective may be 0, and a step that only rounds the shares gains more. */
    const double least = IDLE_GAIN * (s->objective + IDLE_GAIN * w->width * size_of_totals(s->p));
    const bool gains = gain.promised > least ||
                       (w->measures.switched && gain.promised > UNIT * w->measures.movement);
    const bool moves = w->typical_change * gain.taken > UNIT * s->p->loss.epsilon * gain.promised ||
                       w->measures.switched;
    const bool is_idle = !(square < stage->least_square / 2) && !(gains && moves);
    stage->steps++;
    stage->idle_steps = !gain.taken ? MOST_IDLE_STEPS : is_idle ? stage->idle_steps + 1 : 0;
    stage->far_steps += w->measures.switched && gain.taken > FAR_GAIN * w->measures.movement;
    stage->least_square = min_real(stage->least_square, square);
}

/* Half the gradient's square bounds what is left to gain. Rough steps promise too little of it. */
static bool is_solved(const Stages *s, Gain gain, double square) {
    const Measures *measures = &s->working.measures;
    const bool is_rough = s->system.preconditioner == BY_DIAGONAL;
    const double left = min_real((is_rough ? ROUGH_DOUBT : 1) * gain.promised, square / 2);
    return (!is_rough && !measures->switched) || left <= STAGE_ACCURACY * measures->movement;
}

Ending stages_descend(Stages *s, double width) {
    Working *w = &s->working;
    Stage stage = NEW_STAGE;
    double last_violation = 0;
    int stuck_stages = 0;
    s->is_shrunk = false;
    working_centre(w, width);
    working_move(w, 0);
    for (double square = stages_find_gradient(s); !(square <= enough_square(s)) || has_gap(s);) {
        if (limit_reached(s->p, s->limits) || team_stopped(s->p->worker))
            return STOPPED;
        /* Rough steps that make slow progress get finer, until a factor costs less. */
        s->system.accuracy =
            ROUGH_ACCURACY * pow(fmin(1, (double)FEW_STEPS / (stage.steps + 1)), 2);
        const Gain gain =
            stages_find_direction(s, enough_square(s) / 4) ? follow_direction(s) : (Gain){0, 0};
        if (s->is_shrunk && (s->slack < 0 || !w->count))
            return STRAYED;
        square = stages_find_gradient(s);
        count_step(s, &stage, gain, square);
        const bool is_stuck = stage.idle_steps >= MOST_IDLE_STEPS;
        if (is_stuck && !(square <= enough_square(s)) &&
            (!has_gap(s) || ++stuck_stages >= MOST_STUCK_STAGES))
            return STALLED;
        if (has_gap(s) && (is_stuck || is_solved(s, gain, square))) {
            const double violation = w->measures.violation;
            if (violation < LAST_DIGITS / 10 * s->target_size && last_violation &&
                violation > last_violation / 2)
                s->resolution = 2 * violation;
            if (has_gap(s))
                stage = begin_stage(s, next_width(s, &stage, last_violation));
            last_violation = violation;
        } else if (w->width && stage.far_steps >= s->patience) {
            working_centre(w, w->width * USUAL_FALL);
            working_move(w, 0);
            stage = NEW_STAGE, s->patience++;
        }
        square = stages_find_gradient(s);
    }
    return REACHED;
}
