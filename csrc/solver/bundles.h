/* Small class pairs in bundles, each of which computes its pairs' kernel values in one block.
 *
 * A pair alone would spend its time on packing and padding. So the classes are cut into bands, and
 * a bundle holds the pairs between two bands. Each class's values against itself are computed once.
 */
#pragma once

#include "solver/small.h"

typedef struct {
    int32_t
        groups[2]; /* of the Gram matrix, which hold all of its rows: the first before `split` */
    int32_t split;
    int32_t own_values; /* of those groups against themselves, if it is the first to use them */
    int64_t problem;    /* its place in the batch */
} Member;

typedef struct {
    const Reader *reader;
    const fsvm_problem *problems;
    Member *members;        /* of every problem: first those in no bundle, then each bundle's */
    int64_t count, *starts; /* the bundles, and their offsets into the members */
    double **own_blocks;    /* for each group that a bundle uses */
} Bundles;

/* From a call's body. Where there can be no bundle, it lists no members. */
bool bundles_plan(Bundles *bundles, Reader *reader, const fsvm_problem *problems, int64_t count);

/* The values between the rows of two bands, from these rows on. */
typedef struct {
    int32_t firsts[2];
    int64_t stride;
    const double *values;
} Between;

/* It lasts until the worker's next. */
bool bundle_compute(Worker *worker, const Bundles *bundles, int64_t bundle, Between *between);

/* Writes a member's whole block, and returns its share of the values that were computed. */
int64_t bundle_gather(const Bundles *bundles, const Between *between, const Member *member,
                      double *block);
