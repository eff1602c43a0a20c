#include "solver/strategy.h"

static double true_active_gap(const FullGradient *gradient, const Active *active) {
    double gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        Extremes extremes = NO_EXTREMES;
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            widen(&extremes, moves_of(active->dual, i), gradient->values[i], gradient->values[i]);
        }
        gap = max_real(gap, extremes.up - extremes.low);
    }
    return gap;
}

void revise_strategy(Strategy *strategy, const Certificate *certificate, const Active *active,
                     double start_gap) {
    const double active_gap = true_active_gap(&certificate->gradient, active);
    const bool drifted = active_gap - active->gap > MOST_DRIFT * start_gap;
    const bool gained =
        certificate->objective > strategy->best_objective + certificate->objective_noise;
    const bool closer = certificate->gap < CLOSER * strategy->best_gap;
    strategy->best_objective = max_real(strategy->best_objective, certificate->objective);
    if (closer) {
        strategy->best_gap = certificate->gap;
        strategy->setbacks = strategy->direct_stalls = 0;
    }
    /* Each such descent may gain a little, and yet cost as much as the whole solve. */
    const bool misled = !strategy->steps_directly && active_gap < MISLED_SHARE * certificate->gap &&
                        certificate->gap > start_gap / 2;
    strategy->times_misled += misled;
    strategy->shrinks &= strategy->times_misled < MOST_MISLED;
    if (!drifted && (gained || closer))
        return;
    if (!strategy->slack_cuts++ && active->dual->kernel->skipped)
        return;
    if (strategy->shrinks && !drifted && active_gap < CLOSER * certificate->gap)
        strategy->shrinks = false;
    else if (strategy->precision < active->dual->errors->highest)
        strategy->precision++;
    else
        strategy->setbacks++;
}
