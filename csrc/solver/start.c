/* Making a start feasible with as few changes as will do, and keeping it so. */
#include <string.h>

#include "solver/solver.h"

/* Shares of a bound, and of a sum's terms, that are only rounding. */
static const double BOUND_ROUNDING = 1e-12, SUM_ROUNDING = 1e-14;
/* A prime above any count, which visits variables in an order unrelated to the caller's. */
static const int64_t STRIDE = 2654435761;

/* Who makes up what is missing from a total, in order of how little harm that does. */
typedef enum { FREE_TOWARDS_ZERO, ANY_FREE, TOWARDS_ZERO, ANY, PASSES } Pass;

/* By Knuth's two-sum, so that it is not mostly the rounding of the sum itself. */
static double missing_from(const Solver *s, int part, double total, double *mass) {
    double missing = total, lost = 0;
    *mass = 0;
    for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
        const double next = missing - s->beta[i], taken = next - missing;
        lost += (missing - (next - taken)) - (s->beta[i] + taken);
        missing = next;
        *mass += fabs(s->beta[i]);
    }
    return missing + lost;
}

/* By moving the active variables, or with NULL any. */
static void reach_total(Solver *s, int part, double total, const Active *active) {
    const int32_t *starts = active ? active->starts : s->starts;
    const int64_t first = starts[part], count = starts[part + 1] - first;
    double mass, missing = missing_from(s, part, total, &mass);
    const double rounding = SUM_ROUNDING * max_real(mass, fabs(total));
    for (Pass pass = 0; pass < PASSES; pass++)
        for (int64_t k = 0; k < count && fabs(missing) > rounding; k++) {
            const int32_t at = (int32_t)(first + k * STRIDE % count);
            const int32_t i = active ? active->variables[at] : at;
            const double bound = missing > 0 ? s->upper[i] : s->lower[i], room = bound - s->beta[i];
            if ((pass <= ANY_FREE && moves_of(s, i) != FREE) ||
                ((pass == FREE_TOWARDS_ZERO || pass == TOWARDS_ZERO) && bound != 0))
                continue;
            const bool fills = fabs(room) <= fabs(missing) + rounding;
            s->beta[i] = fills ? bound : s->beta[i] + missing;
            missing = fills ? missing - room : 0;
        }
    /* Even the rest counts where rows lie far from the origin, so a free variable takes it up. */
    for (int64_t at = first; !active && missing && at < first + count; at++)
        if (moves_of(s, (int32_t)at) == FREE &&
            moves_within(s->beta[at] + missing, s->lower[at], s->upper[at]) == FREE)
            s->beta[at] += missing, missing = 0;
}

void mend_sums(Solver *s) {
    for (int part = 0; part < PARTS; part++)
        reach_total(s, part, s->problem->totals[part], NULL);
}

void mend_active_sums(Solver *s, double share) {
    for (int part = 0; part < PARTS; part++)
        reach_total(s, part, share * s->problem->totals[part], &s->active);
}

void clip_to_bounds(Solver *s) {
    for (int32_t i = 0; i < variable_count(s); i++) {
        const double bound = s->lower[i] + s->upper[i];
        if (fabs(s->beta[i]) >= (1 - BOUND_ROUNDING) * fabs(bound))
            s->beta[i] = bound;
    }
}

void audit_from_zero(Solver *s) {
    s->audit.is_fresh = true;
    for (int32_t i = 0; i < variable_count(s); i++) {
        s->audit.beta[i] = s->audit.error[i] = 0;
        s->audit.v[i] = s->target[i];
        s->audit.exact[i] = s->audit.stale[i] = false;
    }
}

bool drop_harmful_start(Solver *s) {
    const double *totals = s->problem->totals;
    if (totals[0] || totals[1] ||
        !(s->audit.objective < 0 && max_real(s->audit.doubt, s->audit.usual_doubt) > s->tol / 8))
        return false;
    memset(s->beta, 0, (size_t)variable_count(s) * sizeof *s->beta);
    audit_from_zero(s);
    return true;
}
