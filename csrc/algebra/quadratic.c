#include "algebra/quadratic.h"

#include <stdlib.h>

#include "algebra/squares.h"
#include "runtime/costs.h"
#include "runtime/ranking.h"

/* The first band of normals holds the gradient, as if it were one, and then the sums. */
enum { GRADIENT = 0, FIRST_SUM = 1, FIRST_BOUND = FIRST_SUM + MOST_SUMS };
/* Times the root of the rows. Larger batches hold more bounds that will not bind, and smaller ones
 * take more trial points. */
static const double BATCH_PER_ROOT = 4;

void quadratic_lay_out(Quadratic *q, Arena *arena, const Factor *factor, int32_t size,
                       int32_t constraints) {
    size = BAND * bands_for(size);
    constraints = BAND * bands_for(min_int(constraints, BAND + size));
    q->factor = factor;
    TAKE(q->gradient, size), TAKE(q->lower, size), TAKE(q->upper, size), TAKE(q->members, size);
    TAKE(q->x, size), TAKE(q->slopes, size), TAKE(q->constrained, size), TAKE(q->keys, size + 1);
    TAKE(q->normals, constraints / BAND), TAKE(q->variables, constraints);
    constraints_lay_out(&q->constraints, arena, factor->worker, constraints);
}

void quadratic_free(Quadratic *q) { factor_free(&q->constraints.factor); }

int64_t quadratic_lines(const Quadratic *q, int32_t size) {
    return round_up(size, BAND) * bands_for(min_int(q->constraints.capacity, BAND + size));
}

static int32_t padded_size(const Quadratic *q) { return BAND * bands_for(q->factor->size); }

/* ---- Normals ---- */

typedef struct {
    const Quadratic *q;
    int32_t first, last; /* the new bands */
} Batch;

static void multiply_normals(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    const int64_t band = batch->first + index / batch->last, other = index % batch->last;
    if (other > band)
        return;
    const Sides a = batch->q->normals[band], b = batch->q->normals[other];
    const int32_t from = BAND * (int32_t)max_int(a.first, b.first);
    _Alignas(CACHE_LINE) Line square[BAND] = {0};
    band_routines(worker)->subtract_products(square, b.lines + from, a.lines + from,
                                             padded_size(batch->q) - from);
    Line *own = products_of(&batch->q->constraints, band) + other * BAND;
    Line *mirrored = products_of(&batch->q->constraints, other) + band * BAND;
    for (int c = 0; c < BAND; c++)
        for (int r = 0; r < BAND; r++)
            own[c][r] = mirrored[r][c] = -square[c][r];
}

/* From the right-hand sides that the new bands hold, their normals and the products of those. */
static bool find_normals(Quadratic *q, int32_t last) {
    Batch batch = {q, q->constraints.count / BAND, last};
    double solving = 0, multiplying = 0;
    for (int32_t band = batch.first; band < last; band++) {
        const double length = padded_size(q) - BAND * q->normals[band].first;
        solving += MULTIPLY_ADD_CYCLES * BAND * length * length / 2;
        multiplying += MULTIPLY_ADD_CYCLES * BAND * BAND * length * (band + 1);
    }
    q->cycles += solving + multiplying;
    return solve_forward(q->factor, q->normals + batch.first, last - batch.first) &&
           team_run(q->factor->worker, (last - batch.first) * last, multiplying, multiply_normals,
                    &batch);
}

static bool meet_sums(Quadratic *q, Line *work) {
    Constraints *c = &q->constraints;
    q->normals[0] = (Sides){work, 0};
    clear_lines(work, padded_size(q));
    for (int32_t k = 0; k < q->factor->size; k++) {
        work[k][GRADIENT] = q->gradient[k];
        for (int sum = 0; sum < MOST_SUMS; sum++)
            work[k][FIRST_SUM + sum] = q->members[k] >> sum & 1;
        q->constrained[k] = false;
    }
    constraints_clear(c);
    if (!find_normals(q, 1))
        return false;
    for (int i = 0; i < BAND; i++) {
        const bool is_sum = i >= FIRST_SUM && i < FIRST_BOUND;
        const double sum = is_sum ? q->sums[i - FIRST_SUM] : 0;
        c->list[i] = (Constraint){sum, sum, .state = is_sum ? SLACK : IGNORED};
        c->values[i] = products_of(c, 0)[GRADIENT][i];
        q->variables[i] = -1;
    }
    return constraints_meet(c, BAND);
}

/* The share of its move that a variable has room for. */
static double room_share(const Quadratic *q, int32_t k) {
    return q->x[k] ? fabs((q->x[k] > 0 ? q->upper : q->lower)[k] / q->x[k]) : INFINITY;
}

static int ascending(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Lists as keys, by their rows, the variables that reach a bound first on the way to the trial
 * point. The later ones may well stay inside once those are held. 0 if none reaches one. */
static int32_t list_broken(Quadratic *q, int32_t most) {
    int32_t broken = 0;
    for (int32_t k = 0; k < q->factor->size; k++)
        broken += !q->constrained[k] && room_share(q, k) < 1;
    Ranking first = {q->keys, .want = (int32_t)min_int(round_up(broken, BAND), most)};
    for (int32_t k = 0; first.want && k < q->factor->size; k++)
        offer(&first, key_of(1 / (float)room_share(q, k), k), !q->constrained[k]);
    keep_highest(&first);
    for (int32_t i = 0; i < first.count; i++)
        q->keys[i] = (uint32_t)q->keys[i] * UNSCRAMBLE;
    qsort(q->keys, (size_t)first.count, sizeof *q->keys, ascending);
    return first.count;
}

/* Lists as keys the variables that start on a bound, as most of them would break it. */
static int32_t list_on_bounds(Quadratic *q, int32_t most) {
    int32_t count = 0;
    for (int32_t k = 0; k < q->factor->size && count < most; k++)
        if (q->lower[k] == 0 || q->upper[k] == 0)
            q->keys[count++] = (uint64_t)k;
    return count;
}

/* A band's right-hand sides: a column of the identity for each bound. */
static void start_normals(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    const int32_t *variables = batch->q->variables + (batch->first + index) * BAND;
    const Sides band = batch->q->normals[batch->first + index];
    (void)worker;
    clear_lines(band.lines + band.first * BAND, padded_size(batch->q) - band.first * BAND);
    for (int r = 0; r < BAND && variables[r] >= 0; r++)
        band.lines[variables[r]][r] = 1;
}

/* Their values are from the trial point; or before the first one, from the sums alone. */
static bool meet_bounds(Quadratic *q, int32_t count, bool has_trial) {
    Constraints *c = &q->constraints;
    const int32_t last = c->count + BAND * bands_for(count);
    for (int32_t i = c->count; i < last; i++) {
        const int32_t k = q->variables[i] =
            i - c->count < count ? (int32_t)q->keys[i - c->count] : -1;
        Sides *band = &q->normals[i / BAND];
        if (i % BAND == 0)
            *band = (Sides){band[-1].lines + padded_size(q), k / BAND};
        c->list[i] = k < 0 ? (Constraint){.state = IGNORED}
                           : (Constraint){q->lower[k], q->upper[k], .state = SLACK};
        c->values[i] = k < 0 ? 0 : q->x[k];
        if (k >= 0)
            q->constrained[k] = true;
    }
    Batch batch = {q, c->count / BAND, last / BAND};
    if (!team_run(q->factor->worker, batch.last - batch.first,
                  STREAMED_ENTRY_CYCLES * count * padded_size(q), start_normals, &batch) ||
        !find_normals(q, batch.last))
        return false;
    for (int32_t i = c->count; !has_trial && i < last; i++) {
        Line *products = products_of(c, i / BAND);
        c->values[i] = products[GRADIENT][i % BAND];
        for (int sum = FIRST_SUM; sum < FIRST_BOUND; sum++)
            c->values[i] -= c->multipliers[sum] * products[sum][i % BAND];
    }
    return constraints_meet(c, last);
}

/* ---- The trial point ---- */

enum { PIECE_BANDS = 4 };

static void subtract_normals(Worker *worker, void *context, int64_t index) {
    const Quadratic *q = context;
    const int64_t first = index * PIECE_BANDS * BAND;
    const int64_t last = min_int(first + PIECE_BANDS * BAND, padded_size(q));
    for (int64_t k = first; k < last; k++)
        q->x[k] = q->normals[0].lines[k][GRADIENT];
    for (int32_t band = 0; band < q->constraints.count / BAND; band++) {
        const int64_t from = max_int(first, q->normals[band].first * BAND);
        band_routines(worker)->subtract_dots(q->x + from, q->normals[band].lines + from,
                                             (int32_t)(last - from),
                                             q->constraints.multipliers + band * BAND);
    }
}

static bool find_trial(Quadratic *q) {
    const double size = padded_size(q),
                 normals = STREAMED_ENTRY_CYCLES * size * q->constraints.count;
    q->cycles += normals + STREAMED_ENTRY_CYCLES * size * size / 2;
    return team_run(q->factor->worker, divide_up(padded_size(q), PIECE_BANDS * BAND), normals,
                    subtract_normals, q) &&
           solve_backward(q->factor, q->x);
}

/* Goes as far towards the trial point as the bounds that have no constraint allow. */
static QuadraticStatus finish(Quadratic *q) {
    const Constraints *c = &q->constraints;
    double share = 1;
    for (int32_t k = 0; k < q->factor->size; k++) {
        if (!isfinite(q->x[k]))
            return QUADRATIC_FAILED;
        share = q->constrained[k] ? share : min_real(share, room_share(q, k));
    }
    for (int32_t i = 0; i < c->count; i++)
        if (q->variables[i] >= 0 && c->list[i].state == TIGHT)
            q->x[q->variables[i]] = c->list[i].side > 0 ? c->list[i].upper : c->list[i].lower;
    for (int32_t k = 0; k < q->factor->size; k++)
        q->x[k] =
            room_share(q, k) > share ? share * q->x[k] : (q->x[k] > 0 ? q->upper : q->lower)[k];
    for (int32_t k = 0; k < q->factor->size; k++)
        q->slopes[k] = (q->members[k] & 1) * c->multipliers[FIRST_SUM] +
                       (q->members[k] >> 1) * c->multipliers[FIRST_SUM + 1];
    for (int32_t i = 0; i < c->count; i++)
        if (q->variables[i] >= 0)
            q->slopes[q->variables[i]] += c->multipliers[i];
    return share < 1 ? QUADRATIC_IMPROVED : QUADRATIC_SOLVED;
}

QuadraticStatus quadratic_solve(Quadratic *q, Line *work) {
    Constraints *c = &q->constraints;
    const int32_t size = q->factor->size;
    const int32_t room = (int32_t)(quadratic_lines(q, size) / padded_size(q)) * BAND;
    const int32_t batch = BAND * bands_for((int64_t)(BATCH_PER_ROOT * sqrt(size)));
    q->cycles = c->cycles = 0;
    bool going = meet_sums(q, work);
    const int32_t on_bounds = list_on_bounds(q, room - BAND);
    going = going && (!on_bounds || meet_bounds(q, on_bounds, false)) && find_trial(q);
    for (int32_t count;
         going && (count = list_broken(q, (int32_t)min_int(batch, room - c->count)));)
        going = meet_bounds(q, count, true) && find_trial(q);
    q->cycles += c->cycles;
    return going ? finish(q) : QUADRATIC_FAILED;
}
