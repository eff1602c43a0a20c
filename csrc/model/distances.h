/* Distances in feature space between a Gram matrix's rows, in blocks of rows. Blocks are held while
 * they fit a budget, and the rest are computed again. Either way gives the same bits. */
#pragma once

#include "backend.h"

enum { DISTANCE_ROWS = 96 }; /* enough to pay for the back end's pass over the other side */

typedef struct {
    Reader reader;
    const Precision *precision;
    int32_t *numbers; /* 0, 1, 2 and so on */
    double **held;    /* one a block, or NULL */
    double *passing;  /* for a block that is not held */
    double *between;  /* for distances_between, while that block is in use */
    size_t bytes_left;
} Distances;

/* They last until the call ends. */
bool distances_open(Worker *worker, fsvm_gram *gram, size_t budget, Distances *distances);

/* The block's rows against all rows, until the next call. NULL on failure. */
const double *distances_block(Distances *distances, int64_t block);

/* Takes the distance from a's i-th row to the Gram matrix's row `row`. */
typedef void (*DistanceTaker)(void *context, int32_t i, int32_t row, double distance);

bool distances_between(Distances *distances, RowList a, RowList b, DistanceTaker take,
                       void *context);
