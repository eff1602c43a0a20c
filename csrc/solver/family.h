/* A family's problems are solved in turn, and share the passes that prove them.
 *
 * Each takes its steps until its gap seems closed. Their coefficients are then the columns of one
 * product in float64, so each kernel value serves them all. Small ones share one block instead. */
#pragma once

#include "solver/budget.h"

/* Every `stride`-th problem of a batch, and its record. */
typedef struct {
    const fsvm_problem *problems;
    fsvm_certificate *records;
    int64_t count, stride;
} Family;

static inline const fsvm_problem *member_of(Family family, int64_t number) {
    return family.problems + number * family.stride;
}

static inline fsvm_certificate *record_of(Family family, int64_t number) {
    return family.records + number * family.stride;
}

bool have_same_rows(const fsvm_problem *one, const fsvm_problem *other);

/* What the members will share. The second is true only where the first is false. */
bool family_shares_block(const Reader *kernel, Family family);
bool family_shares_proofs(const Reader *kernel, Family family);

bool awaits_proof(Family family, int64_t number);

/* K beta in float64, for the variables of each member that awaits its proof, end to end. The caller
 * frees them. NULL if none does, or on failure. */
double *family_products(Reader *kernel, Family family);
