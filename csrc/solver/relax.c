/* Over-relaxation. Where the free variables far outnumber a working set, the rounds take turns over
 * them like Gauss-Seidel's method, which converges faster if each goes past its own optimum. */
#include <string.h>

#include "solver/solver.h"

/* Measured: the share of a move that is added, and the working sets that the free variables must
 * fill for that to pay. */
static const double EXTRA = 0.3, FEWEST_SETS = 2;
static const double MOST_LOSS = 0.2; /* of the steps' gain; without bounds it is EXTRA squared */

/* A share of each move again, as far as the bounds allow and the part's sum is kept. */
static void find_extras(const Solver *s, int part, double *extras) {
    const WorkingSet *set = &s->set;
    double sums[2] = {0};
    for (int32_t k = set->starts[part]; k < set->starts[part + 1]; k++) {
        const double beta = set->beta[k],
                     move = beta - s->beta[s->active.variables[set->places[k]]];
        extras[k] = max_real(min_real(EXTRA * move, set->upper[k] - beta), set->lower[k] - beta);
        sums[extras[k] > 0] += fabs(extras[k]);
    }
    const double both = min_real(sums[0], sums[1]);
    for (int32_t k = set->starts[part]; k < set->starts[part + 1]; k++)
        extras[k] *= both > 0 ? both / sums[extras[k] > 0] : 0;
}

void overrelax(Solver *s) {
    WorkingSet *set = &s->set;
    const int32_t count = set->starts[PARTS];
    if (s->reader.traits->indefinite || s->active.free_count < FEWEST_SETS * count)
        return;
    double extras[MOST_SET_VARIABLES], products[MOST_SET_VARIABLES] = {0}, gain = 0, loss = 0;
    for (int part = 0; part < PARTS; part++)
        find_extras(s, part, extras);
    s->reader.backend->apply(&s->reader, &set->loaded, extras, products);
    for (int32_t k = 0; k < count; k++) {
        const int32_t at = set->places[k];
        gain +=
            (set->beta[k] - s->beta[s->active.variables[at]]) * (s->active.v[at] + set->v[k]) / 2;
        loss += extras[k] * (products[k] / 2 - set->v[k]);
    }
    /* Bounds can spoil the direction. The loss is convex, so a share of it loses that at most. */
    const double share = loss > MOST_LOSS * gain ? MOST_LOSS * gain / loss : 1;
    for (int32_t k = 0; gain > 0 && isfinite(loss) && k < count; k++)
        set->beta[k] =
            max_real(min_real(set->beta[k] + share * extras[k], set->upper[k]), set->lower[k]);
}
