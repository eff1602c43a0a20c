#include "solver/progress.h"

#include "solver/certificate.h"

static void show_share(Budget *budget, double share_done) {
    team_advance(budget->kernel->worker, budget->share * share_done - budget->shown);
    budget->shown = budget->share * share_done;
}

static void expect(Budget *budget, double cycles_to_come) {
    const double spent = budget->kernel->cycles;
    budget->next_estimate = ESTIMATE_AGAIN * spent;
    show_share(budget, spent / (spent + cycles_to_come + 1));
}

void show_sample(Budget *budget, const Dual *dual, const Precision *precision, double share) {
    if (!budget->gap)
        return;
    const double support = support_count(dual) / share;
    const double rows = (double)min_int(dual->size, dual->traits->count);
    expect(budget, product_cycles(dual->traits, precision, support, rows) +
                       product_cycles(dual->traits, dual->errors->float64, support, support / 2));
}

/* The gap falls about geometrically, and shrinking makes the later rounds ever cheaper. */
void show_round(Budget *budget, const Dual *dual, const Precision *precision, double gap,
                double first_gap) {
    if (!budget->gap)
        return;
    __atomic_store(budget->gap, &gap, __ATOMIC_RELAXED);
    const double spent = budget->kernel->cycles;
    if (spent < budget->next_estimate)
        return;
    const double left = min_real(log(max_real(gap, 1)) / log(max_real(first_gap, 2)), 1);
    expect(budget, ROUNDS_TO_COME * left * left * spent + certificate_cycles(dual, precision));
}

void show_end(Budget *budget) { show_share(budget, 1); }
