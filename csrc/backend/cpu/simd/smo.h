/* Second-order SMO (Fan, Chen and Lin, 2005) on one working set, whose Gram block is at hand. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

/* Finite, so that it can carry an index, and beyond any scaled gradient. */
static const real BLOCKED = (real)1e30;
/* A variable this close to a bound, beside the size of the step's terms, is on it. */
static const double SNAP = 64 * DBL_EPSILON;
_Static_assert(MOST_SET_VARIABLES <= 2048, "an index must fit the low bits of a float32");

/* The gradient is shifted and scaled to about [-1/2, 1/2], where float32 resolves it whatever the
 * gap is. For variables that may not move, it holds only the change. */
typedef struct {
    real *gradient, *diagonal;
    real *no_grow, *no_shrink; /* 0 where the variable may move that way, else BLOCKED */
    int size;                  /* padded to two vectors */
    double middle, unit;
    real least_curvature;
} Sweep;

/* A score with its index in its lowest bits, so that a plain maximum finds both. */
INLINE vec tagged(vec score, words index) {
    return (vec)(((words)score & ~(word)(MOST_SET_VARIABLES - 1)) | index);
}

INLINE int best_index(const vec best[2]) {
    real top = largest_lane(larger(best[0], best[1]));
    word bits;
    memcpy(&bits, &top, sizeof bits);
    return (int)(bits & (MOST_SET_VARIABLES - 1));
}

INLINE words first_indices(void) {
    words index;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        index[l] = (word)l;
    return index;
}

/* Applies the last step to the gradient, and finds its largest entry that can grow. */
INLINE int step_and_choose_first(Sweep s, const real *grown, const real *shrunk, real step) {
    vec best[2] = {splat(-BLOCKED), splat(-BLOCKED)};
    words index = first_indices();
    for (int at = 0; at < s.size;)
        UNROLLED_FOR (int c = 0; c < 2; c++, at += LANES, index += (word)LANES) {
            vec next =
                fuse(load(shrunk + at) - load(grown + at), splat(step), load(s.gradient + at));
            store(s.gradient + at, next);
            best[c] = larger(tagged(next - load(s.no_grow + at), index), best[c]);
        }
    return best_index(best);
}

/* Finds the partner of i that gains the most, and the gap. */
INLINE int choose_second(Sweep s, int i, const real *row, real *gap) {
    vec best[2] = {splat(0), splat(0)}, widest[2] = {splat(0), splat(0)};
    const vec top = splat(s.gradient[i] - s.no_grow[i]), own = splat(s.diagonal[i]);
    words index = first_indices();
    for (int at = 0; at < s.size;)
        UNROLLED_FOR (int c = 0; c < 2; c++, at += LANES, index += (word)LANES) {
            vec rise = larger(top - load(s.gradient + at) - load(s.no_shrink + at), splat(0));
            vec curvature = fuse(load(row + at), splat(-2), load(s.diagonal + at) + own);
            vec gain = rise * rise / larger(curvature, splat(s.least_curvature));
            best[c] = larger(tagged(gain, index), best[c]);
            widest[c] = larger(rise, widest[c]);
        }
    *gap = largest_lane(larger(widest[0], widest[1]));
    return best_index(best);
}

INLINE void mark_moves(const Subproblem *set, Sweep s, int i) {
    s.no_grow[i] = set->beta[i] < set->upper[i] ? 0 : BLOCKED;
    s.no_shrink[i] = set->beta[i] > set->lower[i] ? 0 : BLOCKED;
}

/* False if there is nothing to do. */
static bool begin_sweeps(const Subproblem *set, const SmoRun *run, Sweep *s) {
    const SetBlock *block = set->block;
    real *work = block->work;
    *s = (Sweep){.gradient = work,
                 .diagonal = work + block->stride,
                 .no_grow = work + 2 * block->stride,
                 .no_shrink = work + 3 * block->stride,
                 .size = (int)round_up(set->rows.count, 2 * LANES)};
    double top = -INFINITY, bottom = INFINITY, scale = 0;
    for (int i = 0; i < s->size; i++) {
        s->gradient[i] = s->diagonal[i] = 0;
        s->no_grow[i] = s->no_shrink[i] = BLOCKED;
    }
    for (int i = run->first; i < run->last; i++) {
        mark_moves(set, *s, i);
        top = max_real(top, s->no_grow[i] ? -INFINITY : set->gradient[i]);
        bottom = min_real(bottom, s->no_shrink[i] ? INFINITY : set->gradient[i]);
        s->diagonal[i] = ((const real *)block->values)[i * block->stride + i];
        scale = max_real(scale, fabs(s->diagonal[i]));
    }
    if (!(top - bottom > run->goal))
        return false;
    s->unit = top - bottom;
    s->middle = bottom + s->unit / 2;
    s->least_curvature = (real)max_real(scale * REAL_EPSILON, sqrt(REAL_MIN));
    for (int i = run->first; i < run->last; i++)
        s->gradient[i] =
            (real)max_real(min_real((set->gradient[i] - s->middle) / s->unit, 1e20), -1e20);
    return true;
}

/* Moves mass from j to i, as far as pays. Without positive curvature that is up to a bound. */
INLINE double move_pair(const Subproblem *set, int i, int j, double rise, double curvature) {
    double *beta = set->beta;
    double room_i = set->upper[i] - beta[i], room_j = beta[j] - set->lower[j];
    double move = min_real(room_i, room_j);
    if (curvature > 0)
        move = min_real(move, rise / curvature);
    double snap = SNAP * (fabs(beta[i]) + fabs(beta[j]) + move);
    beta[i] = room_i - move <= snap ? set->upper[i] : beta[i] + move;
    beta[j] = room_j - move <= snap ? set->lower[j] : beta[j] - move;
    return move;
}

static int64_t smo(const Subproblem *set, const SmoRun *run) {
    Sweep s;
    if (!begin_sweeps(set, run, &s))
        return 0;
    const SetBlock *block = set->block;
    const real *gram = block->values, *grown = gram, *shrunk = gram;
    const double goal = run->goal / s.unit, per_unit = 1 / s.unit;
    real step = 0, gap;
    int64_t steps = 0;
    for (;; steps++) {
        int i = step_and_choose_first(s, grown, shrunk, step);
        if (steps == run->most_steps || i >= set->rows.count)
            break;
        grown = gram + i * block->stride;
        int j = choose_second(s, i, grown, &gap);
        if (!(gap > goal) || s.no_grow[i] || s.no_shrink[j] || !(s.gradient[i] > s.gradient[j]))
            break;
        shrunk = gram + j * block->stride;
        double curvature = (double)s.diagonal[i] + s.diagonal[j] - 2.0 * grown[j];
        double move =
            move_pair(set, i, j, ((double)s.gradient[i] - s.gradient[j]) * s.unit, curvature);
        step = (real)min_real(move * per_unit, REAL_MAX);
        mark_moves(set, s, i);
        mark_moves(set, s, j);
    }
    for (int i = 0; i < set->rows.count; i++)
        set->gradient[i] = s.gradient[i] * s.unit +
                           (i >= run->first && i < run->last ? s.middle : set->gradient[i]);
    return steps;
}
