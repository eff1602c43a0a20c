/* A problem of so few variables that its whole matrix is one block in float64. That block serves
 * both its steps and its certificate, and there is nothing to select, shrink or screen. */
#pragma once

#include "solver/smo.h"
#include "solver/stopping.h"

enum { MOST_SMALL_VARIABLES = 256 };
_Static_assert(MOST_BLOCK_VARIABLES % MOST_SMALL_VARIABLES == 0, "a family's block is no smaller");

/* With more, reduced precision and screening usually save time. They save less where values are
 * costly, and many class pairs share them; and a precomputed matrix has neither. */
static inline int32_t small_variables(const GramTraits *traits) {
    enum { MANY_GROUPS = 8 };
    const bool shares = traits->costs.caches_rows && traits->groups >= MANY_GROUPS;
    return shares || traits->precomputed ? MOST_SMALL_VARIABLES : MOST_SMALL_VARIABLES / 2;
}

/* That of a small problem's block; or NULL where none counts as small, as a device must be audited,
 * and a function's values need compensated sums. */
const Precision *small_precision(const Reader *kernel);

/* Steps until the problem is solved, or proves to need more than SMO.
 * True if the certificate is then up to date. */
bool solve_small(Dual *dual, Stopping *stop, Certificate *certificate, Budget *budget);
