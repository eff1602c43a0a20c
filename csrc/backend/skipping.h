/* A narrow kernel's product leaves out each term for the panels of rows that are beyond its reach.
 * This plans that for any back end. Each term may lose an equal share of the product's slack. */
#pragma once

#include "backend/boxes.h"

typedef struct {
    Regions *regions; /* of the product's rows */
    const Probes *probes;
    const int32_t *terms; /* each probe's place among the product's terms */
    double share;         /* of the values that are left, by an estimate */
    /* Where the regions served an earlier round too: a place for one allocation of the back end's,
     * at first NULL, which it must attach to them. Otherwise NULL. */
    void **kept;
    void *memory; /* the caller frees it, and all of the plan with it */
} Skipping;

static inline bool may_skip(const Product *product) {
    return product->slack && product->slack->allowed > 0 && !product->queries;
}

/* The distance from which the term at a place loses no more than its share, in any column. */
static inline float term_limit(const Space *space, const Product *product, int32_t place) {
    const double error = product->slack->allowed / product->terms.count;
    float limit = 0;
    for (int c = 0; c < product->columns; c++) {
        const double coefficient = product->coefficients[c * product->coefficient_stride + place];
        limit = (float)max_real(limit, space_limit(space, coefficient, error));
    }
    return limit;
}

/* The back end's cycles for a value that is left, and for each panel of rows. */
typedef struct {
    double value, panel;
} SkippingCosts;

/* False if the product would not take less than `cycles` this way, or on failure. Otherwise it also
 * books the slack. */
bool skipping_plan(Reader *reader, const Product *product, SkippingCosts costs, double cycles,
                   Skipping *plan);
