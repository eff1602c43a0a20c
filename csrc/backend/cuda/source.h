/* The CUDA C++ that the back end compiles. The caller frees each text. NULL on failure. */
#pragma once

#include "kernel/precision.h"
#include "kernel/program.h"

/* Of `run_tiles`, for one program and precision. It holds no parameter but degrees, so one
 * compilation serves a whole search. With no program, of the kernels in passes.cu. */
char *source_of(Worker *worker, const Program *program, const Precision *precision);
