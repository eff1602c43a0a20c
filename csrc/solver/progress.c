#include "solver/progress.h"

#include "solver/certificate.h"

static void show_share(Budget *budget, double share_done) {
    team_advance(budget->kernel->worker, budget->share * share_done - budget->shown);
    budget->shown = budget->share * share_done;
}

/* From the cycles of all rounds, and of a certificate that takes no shortcut. */
static void expect(Budget *budget, double rounds, double certificate) {
    const double spent = budget->kernel->cycles;
    budget->next_estimate = ESTIMATE_AGAIN * spent;
    show_share(budget, spent / (rounds + min_real(certificate, MOST_CERTIFYING * rounds) + 1));
}

void show_sample(Budget *budget, const Dual *dual, const Precision *precision, double share) {
    if (!budget->gap || share < TELLING_SHARE)
        return;
    const double rounds = budget->kernel->cycles / pow(share, SAMPLE_POWER);
    expect(budget, rounds, certificate_cycles(dual, precision) / share);
}

/* The gap falls about geometrically, and shrinking makes the later rounds ever cheaper. */
void show_round(Budget *budget, const Dual *dual, const Precision *precision, double gap,
                double first_gap, Lap lap) {
    if (!budget->gap)
        return;
    __atomic_store(budget->gap, &gap, __ATOMIC_RELAXED);
    const double spent = budget->kernel->cycles;
    if (spent < budget->next_estimate)
        return;
    const double left = min_real(log(max_real(gap, 1)) / log(max_real(first_gap, 2)), 1);
    const double to_come = lap == FIRST_LAP ? ROUNDS_TO_COME * left * left : MENDING_TO_COME;
    expect(budget, (1 + to_come) * spent,
           lap == AFTER_CERTIFICATE ? 0 : certificate_cycles(dual, precision));
}

void show_end(Budget *budget) { show_share(budget, 1); }
