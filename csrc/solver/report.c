/* What the caller learns from the last certificate. */
#include "solver/solver.h"

/* As in LIBSVM: the mean v of the free variables, or with none the middle of what the rest allow.
 */
static double multiplier(const Solver *s, int part) {
    Extremes allowed = NO_EXTREMES;
    double sum = 0;
    int32_t free_count = 0;
    for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
        widen(&allowed, s->audit.exact[i] ? moves_of(s, i) : 0, s->audit.v[i], s->audit.v[i]);
        if (moves_of(s, i) == FREE) {
            sum += s->audit.v[i];
            free_count++;
        }
    }
    if (free_count)
        return sum / free_count;
    if (isfinite(allowed.top) && isfinite(allowed.bottom))
        return allowed.top / 2 + allowed.bottom / 2;
    return isfinite(allowed.top) ? allowed.top : isfinite(allowed.bottom) ? allowed.bottom : 0;
}

/* Primal less dual objective, as a sum of terms that are each at least 0: how far each variable is
 * from the bound that its v pulls it to, times that pull. */
static double duality_gap(const Solver *s, const double multipliers[PARTS]) {
    double gap = 0, curvature = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            if (!s->audit.exact[i])
                continue;
            double pull = s->audit.v[i] - multipliers[part];
            gap += pull * ((pull > 0 ? s->upper[i] : s->lower[i]) - s->beta[i]);
            curvature += s->beta[i] * (s->target[i] - s->audit.v[i]);
        }
    /* A precomputed matrix can pass inspection and still give beta'K beta clearly below 0. */
    double clearly = 1e-6 * fabs(s->audit.objective) + 100 * s->audit.objective_noise;
    if (s->reader.gram->indefinite || curvature < -clearly)
        return NAN;
    return gap / max_real(1, fabs(s->audit.objective + gap));
}

void report(const Solver *s, fsvm_status status, fsvm_certificate *certificate) {
    double first = multiplier(s, 0);
    *certificate = (fsvm_certificate){
        .multipliers = {first, s->starts[1] < s->starts[2] ? multiplier(s, 1) : first},
        .kkt_gap = isfinite(s->audit.gap) ? s->audit.gap : 0, /* no pair can move at all */
        .dual_objective = s->audit.objective,
        .steps = s->steps,
        .kernel_evaluations = s->reader.evaluations,
        .status = status,
    };
    certificate->duality_gap = duality_gap(s, certificate->multipliers);
}
