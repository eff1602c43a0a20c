/* The Newton phase: proximal steps with a falling ridge, and when to take them in place of SMO.
 * The manual calls them direct steps.
 *
 * SMO's steps grow with the conditioning, and Newton's hardly do. Neither cost is known beforehand,
 * so SMO runs until it has spent a fair share of what Newton would, and still looks far from done.
 * Costs are counted in estimated cycles, never timed, so that every run makes the same choice. */
#pragma once

#include "solver/newton.h"

typedef struct {
    bool shrinks;  /* if the caller allows it, even where SMO has stopped doing so */
    double ridge;  /* of the next step, or 0 at the start of a descent */
    double room;   /* for shrinking, in gaps */
    double cycles; /* this phase's share of the solve's; the rest are SMO's */
    double compared_gap, compared_cycles, next_comparison; /* of the two costs, in SMO's cycles */
    Newton newton;
    void *memory; /* Newton's, taken when it is first needed */
} Proximal;

/* Whether this phase is expected to reach `goal` sooner than SMO, whose precision this is. */
bool proximal_pays(Proximal *p, const Active *active, const Budget *budget,
                   const Precision *precision, double goal, double first_gap);
/* Changes beta only if Newton's method converges. */
NewtonStatus proximal_step(Proximal *p, Active *active, Dual *dual, const Budget *budget,
                           const Precision *precision, double goal);
void proximal_free(Proximal *p);
