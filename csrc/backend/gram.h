/* A Gram matrix as back ends see it. All but its `state` is the same for each of them. */
#pragma once

#include "backend.h"
#include "kernel/fingerprints.h"
#include "kernel/tree.h"

enum { FEWEST_TREE_ROWS = 2048 }; /* with fewer, boxes are too large to rule much out */

struct fsvm_gram {
    const fsvm_backend *backend;
    GramTraits traits;
    Rows rows;
    int32_t inputs;
    Program program;
    _Atomic(Fingerprints *) fingerprints; /* from the first solve on */
    _Atomic(Tree *) tree;                 /* from the first use on */
    _Atomic(BoxedTerms *) boxed;          /* likewise */
    double *diagonals;                    /* [step][row], or NULL if no step needs them */
    void *state;                          /* the back end's */
};

/* NULL unless the kernel is narrow, and there are rows enough for that to matter. */
const Tree *gram_tree(Worker *worker, fsvm_gram *gram);

extern const fsvm_backend CPU_BACKEND;
