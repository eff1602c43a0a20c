/* Compiled code on the card. Each source is loaded on first use, and stays until the card closes.
 */
#pragma once

#include <stdatomic.h>

#include "backend/cuda/pool.h"

typedef enum { DOT_ROWS, ADD_SEGMENTS, EXCHANGE_SET, SCAN_GRADIENT, RANK_ROWS, PASSES } Pass;

typedef struct Loaded Loaded;

typedef struct {
    Pool *pool;
    fsvm_cuda_settings settings;
    _Atomic(Loaded *) newest;
    _Atomic(Function) passes[PASSES];
} Modules;

void modules_close(Modules *modules);

/* A kernel of a source, which this takes over, and which may be NULL. NULL on failure. */
Function modules_load(Worker *worker, Modules *modules, char *source, const char *name);
/* One of the kernels in passes.cu, likewise. It enters the team. */
Function modules_pass(Worker *worker, Modules *modules, Pass pass);
