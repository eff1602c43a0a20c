/* Tasks for a program's tile kernel, fed from the row cache where there is one. */
#pragma once

#include "backend/cuda/device/tasks.h"
#include "backend/cuda/requests.h"
#include "backend/cuda/rows.h"

enum {
    MOST_REQUEST_BYTES = 32 << 20, /* of its values or its partial sums */
    MOST_TERMS = 8192,             /* of a request */
};

/* Some rows, of which each request takes a run. Their list is on the host or on the card, or with
 * neither they are 0, 1, 2 and so on. */
typedef struct {
    const DeviceRows *rows;
    const int32_t *list;
    Address on_card;
    int32_t count;
} DeviceSide;

/* The groups of the Gram matrix that some rows lie in, if they are one or two; else none. */
typedef struct {
    int count;
    int32_t numbers[2], members[2];
} Groups;

/* Also none if the Gram matrix has no cache, or nothing is to be reused. */
Groups groups_of(const fsvm_gram *gram, RowList rows, Reuse reuse);

/* What a product needs to leave out far terms. Its sides are in the tree's order, with no cache. */
typedef struct {
    Reach reach;         /* but for the arrays of each request */
    const float *limits; /* of all of the terms */
} Skips;

/* All the terms against all the lanes, as a sequence of slices that each fit one request. */
typedef struct {
    Reader *reader;
    const Precision *precision;
    Function kernel;
    DeviceSide terms, lanes;
    Reuse reuse;
    Groups groups;                  /* of the lanes, if both sides are own rows */
    const Skips *skips;             /* or NULL */
    int32_t most_terms, most_lanes; /* of a slice */
    int32_t first_term, term_count, first_lane, lane_count; /* the current one */
    double value_bytes, term_bytes;                         /* the second, of coefficients */
    Loan *loans;                                            /* one a group */
    int borrowed;
    int64_t evaluations;        /* of the current one */
    const int32_t *near_counts; /* likewise, as the card gives them */
} Slices;

/* Takes the sides, the reuse and the groups from `slices`. A slice has at most `most_terms`, which
 * are whole segments, and takes `value_bytes` of memory for each of its values. False on failure,
 * and then there is nothing to run. */
bool slices_open(Slices *slices, Reader *reader, const Precision *precision, int32_t most_terms,
                 double value_bytes);
/* Runs a request for each slice, and closes them. Each run of lanes gets its terms in order. */
void slices_run(Slices *slices, Errand errand);

/* Part of a side, for a task. */
TaskSide side_for_task(Request *request, const DeviceSide *side, int32_t first, int32_t count);

/* For a request's `build`: completes the task with the current slice, and adds it in the second
 * stage. The first fills new rows of the cache. The request's `collect` must then call the other.
 */
void slice_add_task(Request *request, Slices *slices, TileTask task);
void slice_collect(Slices *slices, bool done);

/* The program's kernel, or NULL on failure. */
Function tile_kernel(Reader *reader, const Precision *precision);
