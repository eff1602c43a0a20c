/* Features for the linear engine, where the kernel is not linear but its matrix has low rank: a
 * polynomial or a smooth RBF in few dimensions, say. They need not be exact, as the steps that
 * follow use the kernel itself. */
#pragma once

#include "solver/active.h"
#include "solver/hyperplane.h"

/* Starts zeroed. */
typedef struct {
    Features features;
    int32_t *rows;   /* of each variable, among those */
    int32_t refuted; /* a rank that has proved too low */
    Aside aside;
} Pivoted;

/* Whether the rank is so low that the features and the engine take no more cycles than these.
 * `scale` is the gap of a solve that has yet to begin. */
bool pivoted_find(Pivoted *pivoted, const Active *active, const Precision *precision, double scale,
                  double cycles);
void pivoted_free(Pivoted *pivoted);
