/* Direct methods, and when to take them in place of SMO. The linear engine solves the whole problem
 * at once if the kernel is linear or its matrix has low rank. Pivoting steps suit any rank.
 *
 * SMO's steps grow with the conditioning, and these hardly do. Neither cost is known beforehand, so
 * SMO runs until it has spent a fair share of what these would, and still looks far from done.
 * Costs are counted in estimated cycles, never timed, so that every run makes the same choice. */
#pragma once

#include "solver/pivoted.h"
#include "solver/pivoting.h"

typedef struct {
    bool shrinks;  /* if the caller allows it, even where SMO has stopped doing so */
    double room;   /* for shrinking, in gaps */
    bool low_rank; /* the linear engine is next */
    double trial;  /* or it is once the solve has spent so many cycles */
    double cycles; /* this phase's share of the solve's; the rest are SMO's */
    double compared_gap, compared_cycles, next_comparison; /* of the two costs, in SMO's cycles */
    double next_probe;                                     /* of the rank, in this phase's cycles */
    bool has_used_engine;
    Pivoted pivoted;
    Pivoting pivoting;
} Direct;

/* Whether they are expected to reach `goal` sooner than SMO, whose precision this is. `scale` is
 * the gap of a solve that has yet to begin. */
bool direct_pays(Direct *d, const Active *active, const Budget *budget, const Precision *precision,
                 double goal, double scale);
/* From the start, in beta. */
void direct_begin(Direct *d, const Dual *dual, const Stopping *stop, const Budget *budget);

static inline bool engine_is_due(const Direct *d, const Dual *dual) {
    return d->low_rank || dual->kernel->cycles >= d->trial;
}

/* As `solve_hyperplane`. It comes only once. */
bool direct_solve(Direct *d, Dual *dual, const fsvm_problem *problem, const Stopping *stop,
                  const double multipliers[PARTS], Budget *budget);
/* Of direct steps, or else of SMO's, which get time to show their rate on the new active set. */
void direct_begin_descent(Direct *d, const Active *active, bool steps_directly);
StepStatus direct_step(Direct *d, Active *active, Dual *dual, const Budget *budget,
                       const Precision *precision, double goal, double scale);
void direct_free(Direct *d);
