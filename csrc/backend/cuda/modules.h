/* Compiled code on the card. Each source is loaded on first use, and stays until the card closes.
 */
#pragma once

#include <stdatomic.h>

#include "backend/cuda/pool.h"
#include "kernel/program.h"

typedef enum { DOT_ROWS, ADD_SEGMENTS, EXCHANGE_SET, SCAN_GRADIENT, RANK_ROWS, PASSES } Pass;

typedef struct Loaded Loaded;

typedef struct {
    Pool *pool;
    fsvm_cuda_settings settings;
    _Atomic(Loaded *) newest;
    _Atomic(Function) passes[PASSES];
} Modules;

void modules_close(Modules *modules);

/* Both enter the team, and are NULL on failure. The first is a program's tile kernel, which it
 * keeps in `held` for the next time. The second is one of the kernels in passes.cu. */
Function modules_tiles(Worker *worker, Modules *modules, _Atomic(Function) *held,
                       const Program *program, const Precision *precision);
Function modules_pass(Worker *worker, Modules *modules, Pass pass);
