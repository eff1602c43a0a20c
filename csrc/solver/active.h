/* The active set: the variables that shrinking has not set aside, with the gradient that the steps
 * keep up to date. They stand side by side in their original order, each at its "place".
 *
 * Its rows, gradient and lists lie in the full gradient's work space. So once that is computed, the
 * variables must be activated again. */
#pragma once

#include "solver/gradient.h"

enum { SELECTED = 4 }; /* beside CAN_GROW and CAN_SHRINK, from selection until the round's update */

typedef struct {
    const Dual *dual;
    FullGradient *full;
    int32_t starts[PARTS + 1];
    int32_t *variables, *rows;
    double *gradient; /* after a round, see active_gradient */
    uint8_t *flags;
    bool resumes;             /* nothing but a round has changed it since the last update */
    Extremes extremes[PARTS]; /* these four are from the last update */
    double gap;
    int32_t free_count;
    PartScan scans[PARTS];
    int32_t *listed; /* holds the scans' places, which shrinking makes useless */
    double band;     /* the size that later descents keep to after samples, or 0: see band.h */
} Active;

static inline int32_t active_count(const Active *active) { return active->starts[PARTS]; }

static inline RowList active_rows(const Active *active) {
    return (RowList){active->rows, active_count(active)};
}

void active_lay_out(Active *active, Arena *arena, FullGradient *full);
/* Lists a share of the variables; given their gradient, with that, and only those not stale. */
void activate(Active *active, const FullGradient *gradient, double share);
/* Finds the flags and the gap, after any change but a round's. */
void active_refresh(Active *active);
/* Adds the terms of a round on these places to the gradient, and finds the gap. The last two
 * are as in an Update. */
bool active_update(Active *active, const Precision *precision, const Terms *terms, RowList set,
                   const double *set_gradient, double slack);

/* Whether a device has kept the gradient, so that the host has it only for the last round's set and
 * for the scans' lists. */
static inline bool is_kept_on_device(const Active *active) {
    return active->dual->kernel->needs_fetch;
}

/* The gradient at every place. */
const double *active_gradient(const Active *active);
double active_multiplier(const Active *active, int part);
/* Keeps the selected variables, and those within `room` of being in a violating pair. */
void shrink(Active *active, double room);
