/* The outer level: the steps' effect on every active variable, as one product. */
#include "solver/solver.h"

bool update_gradient(Solver *s) {
    Active *active = &s->active;
    const WorkingSet *set = &s->set;
    int32_t changed = 0;
    for (int32_t k = 0; k < set->starts[PARTS]; k++) {
        int32_t at = set->places[k], i = active->variables[at];
        s->term_rows[changed] = set->rows[k];
        s->coefficients[changed] = s->beta[i] - set->beta[k];
        changed += s->beta[i] != set->beta[k];
        s->beta[i] = set->beta[k];
        active->flags[at] = moves_of(s, i);
    }
    return changed && update_and_measure(s, changed);
}
