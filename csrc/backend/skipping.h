/* A narrow kernel's product leaves out each term for the panels of rows that are beyond its reach.
 * This plans that for any back end. Each term may lose an equal share of the product's slack. */
#pragma once

#include "backend/boxes.h"

typedef struct {
    const Regions *regions; /* of the product's rows */
    const Probes *probes;
    const int32_t *terms; /* each probe's place among the product's terms */
    double share;         /* of the values that are left, by an estimate */
    void *memory;         /* the caller frees it, and all of the plan with it */
} Skipping;

/* The back end's cycles for a value that is left, and for each panel of rows. */
typedef struct {
    double value, panel;
} SkippingCosts;

/* False if the product would not take less than `cycles` this way, or on failure. Otherwise it also
 * books the slack. */
bool skipping_plan(Reader *reader, const Product *product, SkippingCosts costs, double cycles,
                   Skipping *plan);

/* Whether the reader's last product with REUSE_AND_KEEP got a plan. */
bool skipped_last_round(const Reader *reader);
