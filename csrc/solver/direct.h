/* Direct steps, and when to take them in place of SMO's. They are proximal steps while the kernel
 * matrix has low rank and many variables are free, and else pivoting steps.
 *
 * SMO's steps grow with the conditioning, and these hardly do. Neither cost is known beforehand, so
 * SMO runs until it has spent a fair share of what these would, and still looks far from done.
 * Costs are counted in estimated cycles, never timed, so that every run makes the same choice. */
#pragma once

#include "solver/pivoting.h"
#include "solver/proximal.h"

typedef struct {
    bool shrinks;  /* if the caller allows it, even where SMO has stopped doing so */
    double room;   /* for shrinking, in gaps */
    bool low_rank; /* the next step is a proximal one */
    double cycles; /* this phase's share of the solve's; the rest are SMO's */
    double compared_gap, compared_cycles, next_comparison; /* of the two costs, in SMO's cycles */
    double next_probe;                                     /* of the rank, in this phase's cycles */
    Proximal proximal;
    Pivoting pivoting;
} Direct;

/* Whether they are expected to reach `goal` sooner than SMO, whose precision this is. `scale` is
 * the gap of a solve that has yet to begin. */
bool direct_pays(Direct *d, const Active *active, const Budget *budget, const Precision *precision,
                 double goal, double scale);
/* Of direct steps, or else of SMO's, which get time to show their rate on the new active set. */
void direct_begin_descent(Direct *d, const Active *active, bool steps_directly);
StepStatus direct_step(Direct *d, Active *active, Dual *dual, const Budget *budget,
                       const Precision *precision, double goal, double scale);
void direct_free(Direct *d);
