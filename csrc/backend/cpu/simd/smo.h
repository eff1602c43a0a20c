/* Second-order SMO (Fan, Chen and Lin, 2005) on one working set, whose Gram block is at hand. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

/* Finite, so that it can carry an index, and beyond any scaled gradient. */
static const real BLOCKED = (real)1e30;
/* A variable this close to a bound, beside the size of the step's terms, is on it. */
static const double SNAP = 64 * DBL_EPSILON;
/* A step that goes so far past the pair's optimum gains 9% less, but saves a sixth of the steps.
 * Small sets take exact ones, which solve a textbook's problem exactly. */
static const double STRETCH = 1.3;
enum { FEW_TO_STRETCH = 128 };
enum { STEPS_PER_LOOK = 8 }; /* at the gap, which costs a third of a step */
_Static_assert(MOST_SET_VARIABLES <= 2048, "an index must fit the low bits of a float32");

/* The gradient is shifted and scaled to about [-1/2, 1/2], where float32 resolves it whatever the
 * gap is. For variables that may not move, it holds only the change. */
typedef struct {
    real *gradient, *half_diagonal;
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

/* Applies the last step to the gradient, and finds its largest entry that can grow. */
INLINE int step_and_choose_first(Sweep s, const real *grown, const real *shrunk, real step) {
    vec best[2] = {splat(-BLOCKED), splat(-BLOCKED)};
    words index = lane_numbers();
    for (int at = 0; at < s.size;)
        UNROLLED_FOR (int c = 0; c < 2; c++, at += LANES, index += (word)LANES) {
            vec next =
                fuse(load(shrunk + at) - load(grown + at), splat(step), load(s.gradient + at));
            store(s.gradient + at, next);
            best[c] = larger(tagged(next - load(s.no_grow + at), index), best[c]);
        }
    return best_index(best);
}

/* Finds the partner of i that gains about the most. The gain's root is rise / sqrt(curvature), and
 * a number's bits are nearly its logarithm, so no division is needed. A fall keeps its sign. */
INLINE int choose_second(Sweep s, int i, const real *row) {
    const vec top = splat(s.gradient[i]), own = splat(s.half_diagonal[i]);
    vec best[2] = {splat(0), splat(0)};
    words index = lane_numbers();
    for (int at = 0; at < s.size;)
        UNROLLED_FOR (int c = 0; c < 2; c++, at += LANES, index += (word)LANES) {
            const vec rise = top - load(s.gradient + at) - load(s.no_shrink + at);
            const vec curvature =
                larger(load(s.half_diagonal + at) + own - load(row + at), splat(s.least_curvature));
            best[c] = larger(tagged((vec)((words)rise - ((words)curvature >> 1)), index), best[c]);
        }
    return best_index(best);
}

/* The variable that can shrink, and lies furthest below i. */
INLINE int lowest(Sweep s, int i) {
    vec best[2] = {splat(0), splat(0)};
    words index = lane_numbers();
    for (int at = 0; at < s.size;)
        UNROLLED_FOR (int c = 0; c < 2; c++, at += LANES, index += (word)LANES) {
            const vec rise = s.gradient[i] - load(s.gradient + at) - load(s.no_shrink + at);
            best[c] = larger(tagged(rise, index), best[c]);
        }
    return best_index(best);
}

INLINE real rise_of(Sweep s, int i, int j) {
    return s.no_shrink[j] ? 0 : s.gradient[i] - s.gradient[j];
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
                 .half_diagonal = work + block->stride,
                 .no_grow = work + 2 * block->stride,
                 .no_shrink = work + 3 * block->stride,
                 .size = (int)round_up(set->rows.count, 2 * LANES)};
    double top = -INFINITY, bottom = INFINITY, scale = 0;
    for (int i = 0; i < s->size; i++) {
        s->gradient[i] = s->half_diagonal[i] = 0;
        s->no_grow[i] = s->no_shrink[i] = BLOCKED;
    }
    for (int i = run->first; i < run->last; i++) {
        mark_moves(set, *s, i);
        top = max_real(top, s->no_grow[i] ? -INFINITY : set->gradient[i]);
        bottom = min_real(bottom, s->no_shrink[i] ? INFINITY : set->gradient[i]);
        s->half_diagonal[i] = ((const real *)block->values)[i * block->stride + i] / 2;
        scale = max_real(scale, fabs(s->half_diagonal[i]));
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
    const double stretch = set->rows.count > FEW_TO_STRETCH ? STRETCH : 1;
    real step = 0;
    int64_t steps = 0, next_look = 0;
    for (;; steps++) {
        int i = step_and_choose_first(s, grown, shrunk, step);
        if (steps == run->most_steps || i >= set->rows.count || s.no_grow[i])
            break;
        grown = gram + i * block->stride;
        int j = choose_second(s, i, grown);
        /* A rise above the goal shows that the gap is, so the gap is found only now and then. */
        const bool rises = rise_of(s, i, j) > 0;
        if (!rises || (!(rise_of(s, i, j) > goal) && steps >= next_look)) {
            const int worst = lowest(s, i);
            if (!(rise_of(s, i, worst) > goal))
                break;
            j = rises ? j : worst;
            next_look = steps + STEPS_PER_LOOK;
        }
        shrunk = gram + j * block->stride;
        double curvature = 2 * ((double)s.half_diagonal[i] + s.half_diagonal[j] - grown[j]);
        double move = move_pair(
            set, i, j, ((double)s.gradient[i] - s.gradient[j]) * s.unit * stretch, curvature);
        step = (real)min_real(move * per_unit, REAL_MAX);
        mark_moves(set, s, i);
        mark_moves(set, s, j);
    }
    for (int i = 0; i < set->rows.count; i++)
        set->gradient[i] = s.gradient[i] * s.unit +
                           (i >= run->first && i < run->last ? s.middle : set->gradient[i]);
    return steps;
}
