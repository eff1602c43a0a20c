/* A model's terms in boxes, so that each query meets only the panels within its reach. For any
 * back end; backend.h describes its functions. */
#pragma once

#include "backend/boxes.h"

/* Queries seldom need a level below the first. Each step up lets a few more panels through. */
enum { FIRST_QUERY_LEVEL = 44, QUERY_LEVEL_STEP = 8 };
enum { QUERY_LEVELS = (LEVELS - 1 - FIRST_QUERY_LEVEL) / QUERY_LEVEL_STEP + 1 };

struct BoxedTerms {
    const Space *space; /* NULL if boxes would rule out too little */
    int32_t count, groups;
    double least_size;           /* of its rows */
    double shares[QUERY_LEVELS]; /* of the values that are left, for a query like the terms */
    const Regions *regions[];    /* of each group; NULL for an empty one */
};

/* The distance from which |k(x, z)| is at most the cutoff. It may be infinite. */
static inline float limit_of_cutoff(const Space *space, double cutoff) {
    return space_limit(space, 1, cutoff);
}
