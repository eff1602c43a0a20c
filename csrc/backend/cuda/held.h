/* What a solve keeps from round to round: a reader's `held`. */
#pragma once

#include "backend/cuda/tiles.h"

enum { GRADIENT, MOVES, CHANGES, CHANGE_PLACES, ROWS, HELD_ARRAYS };

typedef struct {
    Buffer block;                /* a large working set's, in pinned memory */
    Buffer buffers[HELD_ARRAYS]; /* each for all of the solve's variables, from its first use */
    bool is_current;             /* they hold the last update's variables */
    int32_t count, distinct_rows;
    Groups groups;
    const Tree *tree; /* in whose order the rows are, or NULL */
    double forgone;   /* the cycles that this order would have saved the variables' rounds */
} Held;

/* Made on first use. NULL on failure. */
Held *held_by(Reader *reader);
