/* A Gram matrix as back ends see it. All but its `state` is the same for each of them. */
#pragma once

#include "backend.h"
#include "kernel/program.h"

struct fsvm_gram {
    const fsvm_backend *backend;
    GramTraits traits;
    Rows rows;
    Program program;
    double *diagonals; /* [step][row] */
    void *state;       /* the back end's */
};

static inline int32_t group_of(const GramTraits *gram, int32_t row) {
    int32_t low = 0, high = gram->groups;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        *(gram->group_starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

extern const fsvm_backend CPU_BACKEND;
