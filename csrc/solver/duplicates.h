/* Variables with the same row, target and sign act as one, whose bound is the sum of theirs.
 *
 * Direct steps would share a value among them, and so keep them all in the basis. While they are
 * merged, the first holds the value and the others have no room to move. No proof rests on this, as
 * the last certificate follows the split. */
#pragma once

#include "solver/dual.h"

/* Starts zeroed. */
typedef struct {
    bool sought;
    int32_t merged;  /* into others */
    int32_t *firsts; /* of each variable's kind */
    double *bounds;  /* each variable's own, that is not 0 */
    void *memory;
} Duplicates;

/* The first time that it is called, and if there are enough. `terms` is work space. The active set
 * is of no use after either. */
void merge_duplicates(Duplicates *d, Dual *dual, Terms *terms);
void split_duplicates(Duplicates *d, Dual *dual);
