/* The problem as one for the linear engine, on features whose products are the kernel's values. */
#pragma once

#include "linear/problem.h"
#include "solver/budget.h"
#include "solver/stopping.h"

typedef struct {
    const Features *features;
    const int32_t *rows; /* of each variable, among those */
} Embedding;

/* The variables' rows, without a second half that repeats the first, as a regression's does. */
RowList rows_once(const Dual *dual);

/* An estimate for a whole solve, on features of this width with so many entries a row. */
double hyperplane_cycles(const Dual *dual, double width, double entries);

/* Whether the engine's coordinate descent should be quick, however wide the rows are. */
bool suits_descent(const Dual *dual, const Features *features);

/* Goes on from beta towards the rule's gap. False, with beta as it was, if it found nothing better.
 * The sums may be off by rounding, and no gradient is up to date. */
bool solve_hyperplane(Dual *dual, const fsvm_problem *problem, Embedding embedding,
                      const Stopping *stop, const double multipliers[PARTS], Budget *budget);
