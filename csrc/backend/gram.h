/* A Gram matrix as back ends see it. All but its `state` is the same for each of them. */
#pragma once

#include "backend.h"
#include "kernel/fingerprints.h"

struct fsvm_gram {
    const fsvm_backend *backend;
    GramTraits traits;
    Rows rows;
    int32_t inputs;
    Program program;
    _Atomic(Fingerprints *) fingerprints; /* from the first solve on */
    double *diagonals;                    /* [step][row] */
    void *state;                          /* the back end's */
};

extern const fsvm_backend CPU_BACKEND;
