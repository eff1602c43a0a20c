/* A request is one trip to the card: some arrays go up, some tasks run, and some arrays come down.
 *
 * Small requests travel together, whatever problem, thread or Gram matrix they come from: all that
 * arrive while one batch is on the card form the next. A batch usually has one upload, one launch
 * for each stage, and one download. So small problems cost few calls of the driver, and fill the
 * card between them. A large request is a batch by itself, and leaves at once on its own stream. */
#pragma once

#include "backend/cuda/pool.h"

/* The tasks of one stage do not depend on each other. Stages run in order. */
typedef enum { FIRST_STAGE, SECOND_STAGE, THIRD_STAGE, STAGES } Stage;

typedef struct Request Request;

/* `build` states the request, with the functions below. It must not yield. That of a small request
 * runs under a lock, so it must not wait either. If the memory runs out, those functions give 0 or
 * NULL, and it is called again once there is more. `collect` follows each `build`, and if the
 * request is `done`, may read its outputs. It may be NULL. */
typedef struct {
    void (*build)(Request *request, void *context);
    void (*collect)(void *context, bool done);
    void *context;
    bool is_small;
} Errand;

enum { SMALL_BYTES = 512 << 10 }; /* of its arrays: they take about as long as a trip's overhead */

/* Other fibers run meanwhile. False if the call has stopped. The card is done with it either way.
 */
bool request_run(Worker *worker, Pool *pool, Errand errand);

/* Room for an input, which the caller fills at the address returned; and a copy of one. */
void *request_input(Request *request, size_t bytes, Address *on_card);
Address request_copy(Request *request, const void *from, size_t bytes);
/* Room for an output, which `collect` finds at `*result`; and room that only tasks use. */
Address request_output(Request *request, size_t bytes, const void **result);
Address request_work(Request *request, size_t bytes);
/* Room for an output that comes down to the caller's own pinned memory. */
Address request_output_to(Request *request, size_t bytes, void *pinned);

void request_task(Request *request, Stage stage, Function kernel, const void *task, size_t bytes,
                  int64_t blocks);

/* Between the host and memory that stays on the card, in requests of their own. On the way up,
 * `fill` writes some whole units, from the `first` on, on any thread. */
typedef void (*Fill)(const void *context, int64_t first, int64_t count, void *out);
bool upload_by(Worker *worker, Pool *pool, Address to, int64_t units, size_t unit_bytes, Fill fill,
               const void *context);
bool upload(Worker *worker, Pool *pool, Address to, const void *from, size_t bytes);
bool download(Worker *worker, Pool *pool, void *to, Address from, size_t bytes);
