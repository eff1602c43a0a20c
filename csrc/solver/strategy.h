/* How the rounds are run, and the record by which that is revised. A descent is the rounds from one
 * certificate to the next. Each either gains on a bounded objective or is a setback, so every solve
 * ends. */
#pragma once

#include "solver/active.h"
#include "solver/certificate.h"

typedef struct {
    const Precision *precision; /* of SMO's steps */
    bool shrinks;               /* in rounds of SMO */
    bool steps_directly;
    double best_gap, best_objective;
    /* Since the gap last fell: descents that failed with no remedy left, and direct steps that
     * rounding kept from ending. */
    int setbacks, direct_stalls;
    int times_misled;      /* by shrinking: the active variables were solved, and the gap stayed */
    int slack_cuts;        /* one for each descent that failed, or went idle */
    bool found_indefinite; /* by a direct step */
} Strategy;

/* For the product of one round. */
static inline double step_slack(const Strategy *strategy, double goal, int32_t terms) {
    return min_real(STEP_SLACK, TERM_SLACK * terms) * goal * pow(SLACK_FALL, strategy->slack_cuts);
}

/* Judges a descent by its certificate. After a setback, it cuts the slack; and unless skipped terms
 * may be to blame, it stops shrinking if that was, or else raises the precision. */
void revise_strategy(Strategy *strategy, const Certificate *certificate, const Active *active,
                     double start_gap);
