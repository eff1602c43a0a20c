#include "solver/budget.h"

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
