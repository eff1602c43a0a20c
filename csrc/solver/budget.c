#include "solver/budget.h"

/* A certificate is a pass in reduced precision, then in float64 half of the support vectors' square
 * and some other rows, at the pace so far. A linear kernel's costs no more than a round. */
bool time_is_up(const Budget *budget, const Dual *dual, double gap_share) {
    if (isinf(budget->deadline) || dual->traits->linear)
        return lacks_time(budget, 0);
    const double rows = (double)min_int(dual->size, dual->traits->count);
    const double support = min_real(support_count(dual), rows); /* variables may share rows */
    const double exact = support / 2 + (rows - support) * min_real(1, gap_share);
    const double values = support * (rows + dual->errors->float64->cost * exact);
    const double modelled = dual->kernel->cycles / dual->traits->costs.computed_value;
    const double done = max_real((double)dual->kernel->evaluations, modelled);
    const double pace = (clock_of(budget) - budget->started) / max_real(done, support * rows + 1);
    return lacks_time(budget, pace * values);
}

void end_stage(Budget *budget, fsvm_stage stage) {
    if (!budget->profile)
        return;
    const fsvm_effort now = {(int64_t)(1e9 * clock_of(budget)), budget->kernel->evaluations};
    fsvm_effort *sum = &budget->profile[stage], last = budget->booked;
    __sync_fetch_and_add(&sum->nanoseconds, now.nanoseconds - last.nanoseconds);
    __sync_fetch_and_add(&sum->kernel_evaluations,
                         now.kernel_evaluations - last.kernel_evaluations);
    budget->booked = now;
}
