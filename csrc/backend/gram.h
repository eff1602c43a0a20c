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

extern const fsvm_backend CPU_BACKEND;
