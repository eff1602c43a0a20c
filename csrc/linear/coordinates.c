/* A sweep visits the variables that are awake, in a random order. One that is at a bound, and far
 * from leaving it, sleeps until the residuals have travelled about that far. The few that moved
 * most are then visited again and again: they are nearly parallel rows, which would set the rate.
 *
 * The bias would double every row's square and so halve every step. It takes proximal steps
 * instead, one for each sweep, which for a free bias is the method of multipliers. */
#include "linear/coordinates.h"

#include "backend/cpu/simd/simd.h"
#include "linear/coordinates_tuning.h"
#include "runtime/costs.h"

typedef struct {
    const LinearProblem *p;
    LinearPoint point; /* but for the bias, w is what the shares add up to */
    Goal goal;
    Limits *limits;
    double *sum;      /* for each column; only the bias's follow the steps */
    double *start;    /* a warm start's w */
    int32_t *order;   /* of the visits */
    double *alarms;   /* the travel at which a variable wakes; or minus its last move */
    double travel;    /* the sum of each sweep's typical move of a residual */
    double square;    /* of a typical row */
    double bias_step; /* the share of a change in its sum that the bias follows at once */
    double objective; /* about the size of the dual's */
    double epochs;    /* so far */
    uint64_t draws;
} Descent;

/* What the visits find. A move is the change in a variable's violation that its step makes. */
typedef struct {
    double gap, gain;
    double movers, squared_moves, largest_move;
} Sweep;

double mean_cost(const LinearProblem *p, double *variables) {
    double costs = 0;
    int32_t count = 0;
    for (int32_t i = 0; i < p->size; i++)
        costs += cost_of(p, i), count += cost_of(p, i) > 0;
    *variables = count;
    return costs / count;
}

double epoch_cycles(const LinearProblem *p) {
    return pass_cycles(p->features, p->size) + VISIT_CYCLES * p->size;
}

static bool must_stop(const Descent *d) {
    return team_stopped(d->p->worker) || team_clock(d->p->worker) >= d->limits->deadline;
}

/* ---- The order ---- */

/* Shuffles `count` runs of variables. */
static inline void shuffle(Descent *d, int32_t *order, int64_t count, int run) {
    for (int64_t at = 1; at < count; at++) {
        const uint64_t draw = stir(stir(0, ++d->draws), 0) >> 32;
        int32_t *one = order + at * run, *other = order + (draw * (uint64_t)(at + 1) >> 32) * run;
        for (int k = 0; k < run; k++) {
            const int32_t i = one[k];
            one[k] = other[k], other[k] = i;
        }
    }
}

static RowList list_awake(Descent *d, double travel) {
    int32_t count = 0;
    for (int32_t i = 0; i < d->p->size; i++)
        d->order[count] = i, count += d->alarms[i] <= travel;
    shuffle(d, d->order, count / RUN_VARIABLES, RUN_VARIABLES);
    for (int64_t at = 0; at < count; at += MIXED_VARIABLES)
        shuffle(d, d->order + at, min_int(MIXED_VARIABLES, count - at), 1);
    d->epochs += LISTED_VARIABLE_CYCLES * d->p->size / epoch_cycles(d->p);
    return (RowList){d->order, count};
}

/* ---- Visits ---- */

typedef struct {
    EntryRange row;
    double sign, cost, target, share;
} Variable;

/* How far its residual may move before a share leaves its bound. */
static double distance_to_bend(const Loss *loss, double share, double residual) {
    return share == 0                   ? loss->epsilon - (loss->lower ? fabs(residual) : residual)
           : fabs(share) == loss->upper ? share * residual - loss->epsilon
                                        : 0;
}

static double alarm_after(const Descent *d, double distance) {
    return min_real(d->travel + distance / WAKING_ROOM, DBL_MAX);
}

/* The best share, if the dual had this curvature along it. */
static double best_share(const Loss *loss, double share, double residual, double curvature) {
    const double slope = residual - loss->curvature * share;
    const double positive = max_real(share + (slope - loss->epsilon) / curvature, 0);
    const double negative =
        loss->lower ? min_real(share + (slope + loss->epsilon) / curvature, 0) : 0;
    return min_real(max_real(positive + negative, loss->lower), loss->upper);
}

/* Visits the list's first `count`. They are looked up first, so that those loads
 * overlap. */
static void visit_batch(Descent *d, RowList list, int32_t count, double overshoot, Sweep *sweep) {
    const LinearProblem *p = d->p;
    const fsvm_rows *x = &p->features->x;
    const SingleRowRoutines routines = float64_routines(p->worker)->single_row;
    const Loss loss = p->loss;
    const double bias_square = d->bias_step * p->bias * p->bias;
    double *w = d->point.w;
    Variable batch[BATCH_VARIABLES + FETCHED_AHEAD];
    for (int32_t k = 0; k < count + FETCHED_AHEAD; k++) {
        const int32_t i = list.rows[min_int(k, list.count - 1)], row = row_of(p, i);
        const EntryRange entries = {row_start(x, row), row_end(x, row)};
        batch[k] =
            (Variable){entries, sign_of(p, i), cost_of(p, i), target_of(p, i), d->point.shares[i]};
    }
    Sweep found = *sweep;
    for (int32_t k = 0; k < count; k++) {
        const Variable *v = &batch[k];
        const int32_t i = list.rows[k];
        const int64_t bias = bias_column(p, i);
        const double product = routines.dot(x, v->row, v[FETCHED_AHEAD].row, w) + p->bias * w[bias];
        const double residual = v->target - v->sign * product;
        const double distance = distance_to_bend(&loss, v->share, residual);
        if (distance > 0) {
            d->alarms[i] = alarm_after(d, distance);
            continue;
        }
        const double stiffness = v->cost * (routines.square(x, v->row) + bias_square);
        const double curvature = max_real((stiffness + loss.curvature) / overshoot, DBL_MIN);
        const double share = best_share(&loss, v->share, residual, curvature);
        const double step = share - v->share, coefficient = v->sign * v->cost * step;
        routines.add(x, v->row, coefficient, w);
        w[bias] += d->bias_step * p->bias * coefficient, d->sum[bias] += p->bias * coefficient;

        const double before = gain_at(&loss, v->share, residual), move = fabs(curvature * step);
        d->point.shares[i] = share, d->alarms[i] = -move;
        found.gap += v->cost * (loss_at(&loss, residual) - before);
        found.gain +=
            v->cost * (gain_at(&loss, share, residual) - before - stiffness * step * step / 2);
        found.movers++, found.squared_moves += move * move;
        found.largest_move = max_real(found.largest_move, move);
    }
    *sweep = found;
}

static Sweep visit(Descent *d, RowList list, double overshoot) {
    Sweep sweep = {0};
    const int32_t most =
        (int32_t)min_real(1 + BATCH_ENTRIES / d->p->features->mean_entries, BATCH_VARIABLES);
    for (int64_t at = 0; at < list.count && !(at && must_stop(d)); at += most)
        visit_batch(d, some_rows(list, at, list.count), (int32_t)min_int(most, list.count - at),
                    overshoot, &sweep);
    d->epochs += (list.count + ROUND_VISITS) / d->p->size;
    d->objective += sweep.gain;
    return sweep;
}

static double typical_move(const Sweep *sweep) {
    return sqrt(sweep->squared_moves / max_real(sweep->movers, 1));
}

/* Goes on while a visit gains more than one of the sweep's did. The longer that lasts, the more
 * nearly parallel the rows are, and the nearer to 2 is their best overshoot. */
static void visit_laggards(Descent *d, RowList swept, const Sweep *sweep) {
    const double least_move = LAGGING_MOVE * typical_move(sweep);
    RowList laggards = {d->order, 0};
    for (int32_t at = 0; at < swept.count; at++) {
        const int32_t i = d->order[laggards.count] = swept.rows[at];
        laggards.count += d->alarms[i] < -least_move;
    }
    const double share = (laggards.count + ROUND_VISITS) / swept.count;
    for (int round = 0; laggards.count && (round + 1) * share <= LAGGARDS_SWEEPS && !must_stop(d);
         round++) {
        const double overshoot = 2 - (2 - OVERSHOOT) / (1 + round / OVERSHOOT_ROUNDS);
        if (!(visit(d, laggards, overshoot).gain > share * sweep->gain))
            break;
    }
}

/* ---- The bias ---- */

/* The slope of the primal objective, downhill, along a bias. */
static double imbalance(const Descent *d, int64_t column) {
    const LinearProblem *p = d->p;
    return d->sum[column] - (p->has_free_bias ? p->bias * p->totals[column - p->features->x.width]
                                              : d->point.w[column]);
}

static void step_biases(Descent *d) {
    for (int64_t column = d->p->features->x.width; column < columns_in(d->p); column++)
        d->point.w[column] += d->bias_step * imbalance(d, column);
}

/* How many times too large a gap and a violation are, with the biases' parts in them. A violation
 * counts by its square, as it does in a gap. */
static double excess_of(const Descent *d, double gap, double violation) {
    const LinearProblem *p = d->p;
    for (int64_t column = p->features->x.width; column < columns_in(p); column++) {
        const double slope = fabs(imbalance(d, column));
        if (p->has_free_bias)
            violation = max_real(IMBALANCE_WEIGHT * slope / p->bias * d->square, violation);
        else
            gap += slope * slope / 2;
    }
    return fmax(gap / (d->goal.gap * d->objective),
                pow(violation / goal_violation(p, d->goal, d->point.w), 2));
}

/* ---- Looks at all variables ---- */

/* Leaves each variable's residual in its alarm, or infinity if it has no cost. */
static bool look(Descent *d, Proof *proof) {
    const LinearProblem *p = d->p;
    int32_t count = 0;
    for (int32_t i = 0; i < p->size; i++)
        d->order[count] = i, count += cost_of(p, i) > 0;
    if (!prove(p, d->point, (RowList){d->order, count}, false, d->sum, d->alarms, proof))
        return false;
    for (int32_t i = p->size - 1; i >= 0; i--)
        d->alarms[i] = cost_of(p, i) > 0 ? d->alarms[--count] : INFINITY;
    return true;
}

static bool is_done(const Descent *d, const Proof *proof) {
    return isfinite(proof->primal) && excess_of(d, 0, proof->violation) <= PROVEN_LEEWAY &&
           proof->gap <= PROVEN_LEEWAY * d->goal.gap * fabs(proof->primal);
}

static void set_alarms(Descent *d) {
    for (int32_t i = 0; i < d->p->size; i++) {
        const double distance = distance_to_bend(&d->p->loss, d->point.shares[i], d->alarms[i]);
        if (cost_of(d->p, i) > 0)
            d->alarms[i] = distance > 0 ? alarm_after(d, distance) : 0;
    }
}

/* ---- Warm starts ---- */

static bool is_zero(const double *values, int64_t count) {
    int64_t at = 0;
    while (at < count && values[at] == 0)
        at++;
    return at == count;
}

/* Gives each variable the share that suits the residual in its alarm. */
static void imply_shares(Descent *d) {
    const Loss *loss = &d->p->loss;
    for (int32_t i = 0; i < d->p->size; i++)
        if (cost_of(d->p, i) > 0)
            d->point.shares[i] =
                best_share(loss, 0, d->alarms[i], max_real(loss->curvature, DBL_MIN));
}

/* Takes the best fraction of the shares, and the w that they add up to. */
static void adopt_shares(Descent *d) {
    const LinearProblem *p = d->p;
    const int64_t columns = penalised_columns(p);
    double *shares = d->point.shares, slope = 0, curvature = dot_product(d->sum, d->sum, columns);
    for (int32_t i = 0; i < p->size; i++) {
        const double alpha = cost_of(p, i) * shares[i];
        slope += alpha * target_of(p, i) - p->loss.epsilon * fabs(alpha);
        curvature += alpha * shares[i] * p->loss.curvature;
    }
    const bool keeps_totals = p->has_free_bias && size_of_totals(p);
    const double fraction = keeps_totals ? 1 : min_real(max_real(slope / curvature, 0), 1);
    for (int32_t i = 0; i < p->size; i++)
        shares[i] = fraction ? fraction * shares[i] : 0;
    for (int64_t column = 0; column < columns_in(p); column++)
        d->sum[column] = fraction ? fraction * d->sum[column] : 0;
    memcpy(d->point.w, d->sum, (size_t)columns * sizeof *d->sum);
    d->objective = fraction ? fabs(fraction * (slope - fraction * curvature / 2)) : 0;
}

/* ---- The descent ---- */

/* The least excess so far, and what it was when the rate was last judged. */
typedef struct {
    double least, earlier, earlier_epochs;
} Progress;

/* Whether, at the rate since it was last asked, the rest would take longer than the rival. */
static bool is_too_slow(const Descent *d, Progress *progress, double rival_epochs) {
    const double rate =
        log(progress->earlier / progress->least) / (d->epochs - progress->earlier_epochs);
    progress->earlier = progress->least, progress->earlier_epochs = d->epochs;
    return d->epochs >= TRIAL_SHARE * rival_epochs &&
           !(log(progress->least) <= rate * rival_epochs);
}

static bool descend(Descent *d, double rival_epochs, double most_epochs, Proof *proof) {
    Progress progress = {INFINITY, INFINITY, 0};
    double next_waking = INFINITY; /* of all variables, in epochs */
    int failed_proofs = 0;
    for (int32_t i = 0; i < d->p->size; i++)
        d->alarms[i] = cost_of(d->p, i) > 0 ? 0 : INFINITY;
    step_biases(d);
    for (int64_t sweeps = 1; d->epochs < most_epochs && !must_stop(d); sweeps++) {
        const bool wakes_all = d->epochs >= next_waking;
        const RowList awake = list_awake(d, wakes_all ? DBL_MAX : d->travel);
        const Sweep sweep = visit(d, awake, sweeps > PLAIN_SWEEPS ? OVERSHOOT : 1);
        d->travel += typical_move(&sweep);
        visit_laggards(d, awake, &sweep);
        if (!isfinite(d->objective + d->travel) || must_stop(d))
            return false;
        const double excess = excess_of(d, sweep.gap, sweep.largest_move / SWEPT_LEEWAY);
        if (!(excess > SWEPT_LEEWAY)) {
            if (!look(d, proof) || is_done(d, proof))
                return !team_stopped(d->p->worker);
            if (++failed_proofs == MOST_FAILED_PROOFS)
                return false;
            set_alarms(d);
            d->epochs++, next_waking = d->epochs + EPOCHS_PER_WAKING;
        } else if (wakes_all) {
            next_waking = d->epochs + EPOCHS_PER_WAKING;
        } else if (isinf(next_waking) &&
                   (sweep.gain < SETTLED_GAIN * d->objective || d->epochs > EPOCHS_PER_WAKING)) {
            next_waking = 0;
        }
        step_biases(d);
        progress.least = min_real(progress.least, excess);
        if (sweeps >= FIRST_JUDGED_SWEEP && !(sweeps & (sweeps - 1)) &&
            is_too_slow(d, &progress, rival_epochs))
            return false;
    }
    return false;
}

/* The shares come from w if there are none. A warm start's w stays unless a better is found. */
static bool run(Descent *d, double rival_cycles, Proof *proof) {
    const LinearProblem *p = d->p;
    const size_t bytes = (size_t)columns_in(p) * sizeof(double);
    const bool has_shares = !is_zero(d->point.shares, p->size);
    const bool is_warm = has_shares || !is_zero(d->point.w, columns_in(p));
    memset(d->sum, 0, bytes);
    Proof start = {0};
    if (is_warm) {
        if (!has_shares && look(d, proof))
            imply_shares(d);
        if (!look(d, proof) || (!p->has_free_bias && is_done(d, proof)))
            return !team_stopped(p->worker);
        start = *proof;
        memcpy(d->start, d->point.w, bytes);
        adopt_shares(d);
    }
    const double steps = (double)(d->limits->max_steps - d->limits->steps);
    const bool done =
        descend(d, rival_cycles / epoch_cycles(p), DESCENT_STEPS_SHARE * steps, proof);
    d->limits->steps += (int64_t)min_real(ceil(d->epochs), steps);
    if (!isfinite(d->objective + d->travel))
        memset(d->point.shares, 0, (size_t)p->size * sizeof(double)), memset(d->point.w, 0, bytes);
    if (!done && is_warm && !p->has_free_bias && look(d, proof) && !(proof->primal <= start.primal))
        memcpy(d->point.w, d->start, bytes);
    return done;
}

static void lay_out(Descent *d, Arena *arena) {
    TAKE(d->sum, columns_in(d->p)), TAKE(d->start, columns_in(d->p));
    TAKE(d->order, d->p->size), TAKE(d->alarms, d->p->size);
}

bool coordinates_descend(const LinearProblem *p, LinearPoint point, Goal goal, double rival_cycles,
                         Limits *limits, Proof *proof) {
    Descent d = {p, point, goal, limits, .square = mean_row_square(p->features)};
    const double softness =
        (p->loss.curvature ? p->loss.curvature : target_size(p)) / mean_cost(p, &(double){0});
    d.bias_step = BIAS_SHARE * (d.square + softness) / (p->bias * p->bias);
    d.bias_step = p->has_free_bias ? d.bias_step : min_real(d.bias_step, 1);
    Arena arena = {0};
    lay_out(&d, &arena);
    void *memory = team_allocate(p->worker, 1, arena.used);
    if (!memory)
        return false;
    lay_out(&d, &(Arena){.memory = memory});
    const bool done = run(&d, rival_cycles, proof);
    memory_free(memory);
    return done;
}
