/* Making a start feasible, with as few changes as will do. */
#include "solver/solver.h"

/* A share of a bound or a total that is only the rounding of a rescaled start, or of its sum. */
static const double ROUNDING = 1e-12;
/* A prime above any count, which visits variables in an order unrelated to the caller's. */
static const int64_t STRIDE = 2654435761;

/* Moves by what is missing from the total, in order of how little harm that does. */
typedef enum { TOWARDS_ZERO, ALREADY_MOVED, ANY, PASSES } Pass;

static void reach_total(Solver *s, int part, double total) {
    const int64_t first = s->starts[part], count = s->starts[part + 1] - first;
    double missing = total, mass = 0;
    for (int64_t i = first; i < first + count; i++) {
        missing -= s->beta[i];
        mass += fabs(s->beta[i]);
    }
    const double rounding = ROUNDING * max_real(mass, fabs(total));
    for (Pass pass = 0; pass < PASSES; pass++)
        for (int64_t k = 0; k < count && fabs(missing) > rounding; k++) {
            const int64_t i = first + k * STRIDE % count;
            const double bound = missing > 0 ? s->upper[i] : s->lower[i], room = bound - s->beta[i];
            if ((pass == TOWARDS_ZERO && bound != 0) || (pass == ALREADY_MOVED && s->beta[i] == 0))
                continue;
            const bool fills = fabs(room) <= fabs(missing) + rounding;
            s->beta[i] = fills ? bound : s->beta[i] + missing;
            missing = fills ? missing - room : 0;
        }
}

void make_feasible(Solver *s, const double totals[PARTS]) {
    for (int32_t i = 0; i < variable_count(s); i++) {
        const double bound = s->lower[i] + s->upper[i];
        if (fabs(s->beta[i]) >= (1 - ROUNDING) * fabs(bound))
            s->beta[i] = bound;
    }
    for (int part = 0; part < PARTS; part++)
        reach_total(s, part, totals[part]);
}
