/* A team of threads that lives for one call, with that call's first error and its interruption.
 *
 * Work is cut into pieces whose results do not depend on who runs them. A piece may itself run
 * pieces: threads with no class pair left help with the tiles of those still being solved. */
#pragma once

#include "fastsvm.h"
#include "runtime/base.h"
#include "runtime/fibers.h"
#include "runtime/memory.h"

typedef struct Worker Worker; /* the thread, or the fiber, that the code is running on */
typedef void (*Piece)(Worker *worker, void *context, int64_t index);

/* Runs `body` on the calling thread, then disbands the team. */
fsvm_error team_call(const fsvm_call *call, void (*body)(Worker *worker, void *context),
                     void *context);

/* Runs pieces 0 to count - 1, which take roughly `cycles` in all; small jobs stay on this thread.
 * After an error the remaining pieces are skipped, and the result is false. */
bool team_run(Worker *worker, int64_t count, double cycles, Piece piece, void *context);

/* Likewise, for pieces that wait for a device. Each thread keeps up to `at_once` of them going, on
 * fibers, so that one piece's wait is another's turn. */
bool team_interleave(Worker *worker, int64_t count, int at_once, double cycles, Piece piece,
                     void *context);

Fibers *team_fibers(const Worker *worker); /* of its thread, or NULL */

/* Whether the call has failed or been interrupted. Long loops ask often: this is what polls. */
bool team_stopped(Worker *worker);
void team_fail(Worker *worker, fsvm_error error);
void team_advance(Worker *worker, double share_done);
int team_isa(const Worker *worker);
/* The other threads that may soon be free to help: none while a job around this worker has pieces
 * left for all. It may decide how work is cut, but nothing that changes a result. */
int team_spare_threads(const Worker *worker);

/* The seconds that time limits count. They stand still while the call waits for a compiler. */
double team_clock(const Worker *worker);
void team_stop_clock_for(Worker *worker, double seconds);

/* For a function that enters the caller's code, which needs the thread's own stack. */
void team_call_back(Worker *worker, void (*function)(void *argument), void *argument);

/* The call's `compare`. False, and not called, once stopped. */
bool team_compare(Worker *worker, const fsvm_objects *a, const fsvm_objects *b, double *out);

/* One worker at a time, for slow set-up that all need. Those that wait help with its pieces. False,
 * and not entered, once stopped. */
bool team_enter(Worker *worker);
void team_leave(Worker *worker);

/* Helps with the pieces of other pieces until `is_ready`, which is asked again after each
 * announcement. False, and never ready, once stopped. */
bool team_await(Worker *worker, bool (*is_ready)(void *context), void *context);
void team_announce(Worker *worker);

/* As memory_allocate, and a failure fails the call. */
void *team_allocate(Worker *worker, int64_t count, size_t size);
/* Likewise, and it is freed when the call ends. Only for the call's body, not its pieces. */
void *team_temporary(Worker *worker, int64_t count, size_t size);

/* 0, 1, 2 and so on, to list consecutive rows. It is a temporary too. */
int32_t *team_numbers(Worker *worker, int64_t count);

/* Before an allocation fails, `reclaim` is asked to free something, until it says that it cannot.
 * Set it before running any pieces. */
void team_set_reclaim(Worker *worker, bool (*reclaim)(void *context), void *context);

/* Each worker keeps one buffer for each use until the call ends. */
typedef enum {
    SCRATCH_ROW,
    SCRATCH_PANEL,
    SCRATCH_SLOTS,
    SCRATCH_INDEX,
    SCRATCH_GATHERED,
    SCRATCH_TILES,
    SCRATCH_COMPARED,
    SCRATCH_WEIGHTS,
    SCRATCH_NEAR, /* these two are held across tiles */
    SCRATCH_NEAR_SUMS,
    SCRATCH_PARTIALS, /* a pass holds this one while its pieces run */
    SCRATCH_BLOCK,    /* callers hold this one across a back end's `multiply` and `block` */
    SCRATCH_SOLVE,    /* and these three across anything */
    SCRATCH_BUNDLE,
    SCRATCH_MEMBER,
    SCRATCH_USES,
} Scratch;

/* Contents last until the buffer has to grow. New slots and weights are zero. */
void *team_scratch(Worker *worker, Scratch use, size_t bytes);
