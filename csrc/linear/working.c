#include "linear/working.h"

#include "backend/cpu/simd/simd.h"
#include "linear/tuning.h"
#include "runtime/costs.h"

enum { LOSS, GAP, MOVEMENT, SWITCHED, PADDING = CACHE_LINE / sizeof(double) };

void working_lay_out(Working *w, Arena *arena, const LinearProblem *p) {
    const int64_t size = round_up(p->size, PADDING);
    w->p = p;
    TAKE(w->sum, columns_in(p)), TAKE(w->variables, size + 1), TAKE(w->unclipped, size + 1);
    TAKE(w->costs, size + 1), TAKE(w->shifted, size), TAKE(w->centres, size),
        TAKE(w->changes, size);
}

static void pad(Working *w) {
    for (int64_t at = w->count; at % PADDING; at++)
        w->costs[at] = w->shifted[at] = w->changes[at] = 0;
}

RowList working_open(Working *w, double share) {
    const LinearProblem *p = w->p;
    const uint64_t limit = (uint64_t)(share * 0x1p32);
    int32_t count = 0;
    for (int32_t i = 0; i < p->size; i++) {
        w->variables[count] = i;
        w->costs[count] = cost_of(p, i);
        count += w->costs[count] > 0 && (share == 1 || stir(1, (uint64_t)i) >> 32 < limit);
    }
    w->count = count, w->width = 0;
    pad(w);
    return (RowList){w->variables, count};
}

void working_centre(Working *w, double width) {
    const Loss *loss = &w->p->loss;
    for (int32_t at = 0; at < w->count; at++) {
        const double residual =
            w->width ? w->shifted[at] - w->width * w->centres[at] : w->shifted[at];
        w->centres[at] = w->point.shares[w->variables[at]];
        w->shifted[at] = residual + width * w->centres[at];
    }
    w->width = width;
    w->ramp = (Ramp){loss->epsilon, 1 / (width + loss->curvature), loss->lower, loss->upper};
}

static void keep_changes(const void *context, PassBlock *block) {
    const Working *w = context;
    double squares = 0;
    for (int32_t k = 0; k < block->count; k++) {
        w->changes[block->first + k] = sign_of(w->p, block->variables[k]) * block->products[k];
        squares += block->products[k] * block->products[k];
    }
    block->found.sums[0] = squares;
}

bool working_aim(Working *w, const double *direction) {
    Findings found;
    const bool going = pass_run(
        w->p, &(Pass){{w->variables, w->count}, direction, keep_changes, .context = w}, &found);
    w->typical_change = sqrt(found.sums[0] / max_real(w->count, 1));
    return going;
}

static double before_clipping(const Ramp *ramp, double shifted) {
    return (shifted - min_real(max_real(shifted, -ramp->epsilon), ramp->epsilon)) * ramp->slope;
}

/* At the bound of a one-sided loss, a share of 0 is clipped. Without epsilon, no other is. */
static int is_unclipped(const Ramp *ramp, double share) {
    return (ramp->lower < share) & (share < ramp->upper) & ((share != 0) | (ramp->epsilon == 0));
}

double working_retained(const Working *w, double width) {
    Ramp next = w->ramp;
    next.slope = 1 / (width + w->p->loss.curvature);
    double before = 1, after = 1;
    for (int32_t at = 0; at < w->count; at += 1 + w->unclipped_count / PROBED_VARIABLES) {
        const double share = w->point.shares[w->variables[at]];
        const double shifted = w->shifted[at] - w->width * w->centres[at] + width * share;
        const bool is_in = is_unclipped(&w->ramp, share);
        before += is_in, after += is_in && is_unclipped(&next, before_clipping(&next, shifted));
    }
    return after / before;
}

static void predict_block(const void *context, PassBlock *block) {
    const Working *w = context;
    for (int32_t k = 0, at = block->first; k < block->count; k++, at++) {
        const double centre = w->centres[at];
        const double share = (w->shifted[at] - copysign(w->ramp.epsilon, centre)) * w->ramp.slope;
        block->coefficients[k] =
            !is_unclipped(&w->ramp, centre)
                ? 0
                : sign_of(w->p, block->variables[k]) * w->costs[at] * (centre - share);
    }
}

bool working_predict(const Working *w, double *gradient) {
    return pass_run(
        w->p, &(Pass){{w->variables, w->count}, NULL, predict_block, w, .out = gradient}, NULL);
}

typedef struct {
    const Working *w;
    double length;
} Move;

static void move_block(const void *context, PassBlock *block) {
    const Working *w = ((const Move *)context)->w;
    const double length = ((const Move *)context)->length, width = w->width;
    const Ramp ramp = w->ramp;
    const Loss loss = w->p->loss;
    Findings found = {0};
    for (int32_t k = 0, at = block->first; k < block->count; k++, at++) {
        const int32_t i = block->variables[k];
        const double shifted = length ? w->shifted[at] - length * w->changes[at] : w->shifted[at];
        const double old = w->point.shares[i], cost = w->costs[at], centre = w->centres[at];
        const double share =
            min_real(max_real(before_clipping(&ramp, shifted), ramp.lower), ramp.upper);
        const double residual = shifted - width * centre, own = loss_at(&loss, residual);
        const bool stays = (share == old) | (is_unclipped(&ramp, share) & is_unclipped(&ramp, old));
        w->shifted[at] = shifted, w->point.shares[i] = share;
        block->coefficients[k] = sign_of(w->p, i) * (cost * share - cost * old);
        found.sums[LOSS] += cost * own;
        found.sums[GAP] += cost * (own - gain_at(&loss, share, residual));
        found.sums[MOVEMENT] += cost * (share - centre) * (share - centre);
        found.sums[SWITCHED] += !stays;
        found.largest = max_real(found.largest, fabs(share - centre));
    }
    block->found = found;
}

bool working_move(Working *w, double length) {
    Findings found;
    const Move move = {w, length};
    if (!pass_run(w->p, &(Pass){{w->variables, w->count}, NULL, move_block, &move, .out = w->sum},
                  &found))
        return false;
    w->measures = (Measures){found.sums[LOSS], found.sums[GAP], w->width * found.sums[MOVEMENT] / 2,
                             w->width * found.largest, found.sums[SWITCHED]};
    const Ramp ramp = w->ramp;
    int32_t count = 0;
    for (int32_t at = 0; at < w->count; at++) {
        w->unclipped[count] = w->variables[at];
        count += is_unclipped(&ramp, w->point.shares[w->variables[at]]);
    }
    w->unclipped_count = count;
    return true;
}

typedef struct {
    const Working *w;
    double length;
    int64_t per_piece;
    double found[MOST_PIECES][2];
} Along;

static void along_piece(Worker *worker, void *context, int64_t piece) {
    Along *along = context;
    const Working *w = along->w;
    const int64_t first = piece * along->per_piece;
    float64_routines(worker)->rows.along_step(
        &w->ramp, w->costs + first, w->shifted + first, w->changes + first,
        min_int(along->per_piece, w->count - first), along->length, along->found[piece]);
}

void working_along(const Working *w, double length, double out[2]) {
    Along along = {
        w, length, round_up(divide_up(w->count + 1, MOST_PIECES), SEARCHED_AT_ONCE), {{0}}};
    const int64_t pieces = divide_up(w->count, along.per_piece);
    team_run(w->p->worker, pieces, SEARCHED_VARIABLE_CYCLES * w->count, along_piece, &along);
    out[0] = out[1] = 0;
    for (int64_t piece = 0; piece < pieces; piece++)
        out[0] += along.found[piece][0], out[1] += along.found[piece][1];
}

static bool is_near(const Working *w, int32_t at, double room) {
    const Ramp *ramp = &w->ramp;
    const double shifted = ramp->lower ? fabs(w->shifted[at]) : w->shifted[at];
    const double above = shifted - ramp->epsilon - ramp->upper / ramp->slope;
    const double distance = max_real(ramp->epsilon - shifted, above);
    /* One that is still moving from its centre has a gap, which only later steps close. */
    const bool has_moved = w->width && w->centres[at] != w->point.shares[w->variables[at]];
    return (distance <= room * (fabs(w->changes[at]) + w->typical_change)) | has_moved;
}

bool working_shrink(Working *w, double room) {
    const int32_t stride = 1 + w->count / PROBED_VARIABLES;
    int32_t count = 0;
    for (int32_t at = 0; at < w->count; at += stride)
        count += is_near(w, at, room);
    if ((double)count * stride > MOST_KEPT * w->count)
        return false;
    count = 0;
    for (int32_t at = 0; at < w->count; at++) {
        const bool stays = is_near(w, at, room);
        w->variables[count] = w->variables[at], w->costs[count] = w->costs[at];
        w->shifted[count] = w->shifted[at], w->centres[count] = w->centres[at];
        count += stays;
    }
    w->count = count;
    pad(w);
    return true;
}
