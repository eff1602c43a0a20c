/* What the caller learns from the last certificate. */
#include "solver/solver.h"

/* Of tol: about how far a prediction's rounding may go. */
static const double GENEROSITY = 0.01;

/* Primal less dual objective, as a sum of terms that are each at least 0: how far each variable is
 * from the bound that its v pulls it to, times that pull. */
static double duality_gap(const Solver *s, const double multipliers[PARTS]) {
    double gap = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            if (!s->audit.exact[i])
                continue;
            double pull = s->audit.v[i] - multipliers[part];
            gap += pull * ((pull > 0 ? s->upper[i] : s->lower[i]) - s->beta[i]);
        }
    return s->reader.traits->indefinite || shows_indefinite(&s->audit) ? NAN : gap;
}

void report(const Solver *s, fsvm_status status, fsvm_certificate *certificate) {
    const Audit *audit = &s->audit;
    *certificate = (fsvm_certificate){
        .kkt_gap = isfinite(audit->gap) ? audit->gap : 0, /* no pair can move at all */
        .proven_gap = isfinite(audit->gap) ? audit->gap + audit->doubt : 0,
        .gradient_error = audit->noise,
        .dual_objective = audit->objective,
        .held_out_value = probe_sum(s) + audit->multipliers[0],
        .steps = s->steps,
        .kernel_evaluations = s->reader.evaluations,
        .status = status,
    };
    for (int part = 0; part < PARTS; part++) {
        certificate->max_up[part] = audit->extremes[part].top;
        certificate->min_low[part] = audit->extremes[part].bottom;
        certificate->multipliers[part] = audit->multipliers[has_two_parts(s) ? part : 0];
        if (s->problem->rules.bias == FSVM_BIAS_UPPER)
            certificate->multipliers[part] =
                max_real(certificate->multipliers[part],
                         audit->extremes[0].top + audit->doubt + GENEROSITY * s->tol);
    }
    certificate->duality_gap = duality_gap(s, certificate->multipliers);
}

void end_stage(Solver *s, fsvm_stage stage) {
    if (!s->settings->profile)
        return;
    const fsvm_effort now = {(int64_t)(1e9 * clock_seconds()), s->reader.evaluations};
    fsvm_effort *sum = &s->settings->profile[stage];
    if (s->booked.nanoseconds) {
        __sync_fetch_and_add(&sum->nanoseconds, now.nanoseconds - s->booked.nanoseconds);
        __sync_fetch_and_add(&sum->kernel_evaluations,
                             now.kernel_evaluations - s->booked.kernel_evaluations);
    }
    s->booked = now;
}
