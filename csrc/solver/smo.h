/* A round of two-level SMO: select a working set, take two-variable steps on it alone with the
 * second-order rule of Fan, Chen and Lin (2005), and update the active gradient in one product. */
#pragma once

#include "solver/budget.h"
#include "solver/strategy.h"
#include "solver/working_set.h"

typedef struct {
    WorkingSet set;
    int32_t *rows; /* these five hold the subproblem, in the order of the set */
    double *gradient, *beta, *lower, *upper;
    double *old_gradient, *old_beta; /* before the steps */
    Terms terms;                     /* of a product that updates the active gradient */
} Smo;

void smo_lay_out(Smo *smo, Arena *arena, const Dual *dual, int32_t largest_set);
/* Two parts take short turns, until neither can step. Returns the number of steps. */
int64_t take_steps(Reader *kernel, const Subproblem *subproblem, const int32_t *starts, double goal,
                   int64_t most_steps);
/* Steps towards a gap of `goal`. False if nothing changed. */
bool smo_round(Smo *smo, Active *active, Dual *dual, Budget *budget, const Strategy *strategy,
               double goal);
