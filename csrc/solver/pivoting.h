/* An active-set method that pivots in blocks, for a kernel matrix of any rank.
 *
 * Each step adds the worst violators to the basis, and solves for all of that exactly, within the
 * bounds. Those that land on a bound then leave it. A small ridge about the current beta keeps the
 * equations definite. */
#pragma once

#include "algebra/quadratic.h"
#include "solver/basis.h"

typedef struct {
    bool takes_all_free; /* in the next step, as they are likely to stay free */
    bool overfull;       /* the last step had more bounds to meet than room for them */
    bool is_noisy;       /* the gradient outside the basis may be from a reduced precision */
    int renewals;        /* of that gradient, as its noise had grown too large */
    Basis basis;
    Quadratic quadratic;
    Terms terms;
    uint64_t *keys;
    void *memory; /* of those four, taken when it is first needed */
} Pivoting;

typedef enum {
    STEP_GAINED,
    STEP_GAVE_UP,    /* for a limit, or as the call has stopped */
    STEP_INDEFINITE, /* the basis has no factor, whatever the jitter */
    STEP_STALLED,    /* rounding left it no gain */
} StepStatus;

/* An estimate for all the steps of a solve. `distance` runs from 0 at its end to 1 at its start. */
double pivoting_cycles(const Active *active, double distance);
/* `scale` is the gap of a solve that has yet to begin. */
StepStatus pivoting_step(Pivoting *p, Active *active, Dual *dual, const Budget *budget,
                         const Precision *precision, double goal, double scale);
void pivoting_free(Pivoting *p);
