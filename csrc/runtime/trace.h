/* Writes a call's trace: see fsvm_trace. Each function does nothing without one. */
#pragma once

#include "fastsvm.h"
#include "runtime/base.h"

static inline void trace_event(fsvm_trace *trace, double pieces, double cycles) {
    if (trace && trace->count++ < trace->capacity)
        trace->events[trace->count - 1] = (fsvm_event){clock_seconds(), pieces, cycles};
}

static inline void trace_call(fsvm_trace *trace) { trace_event(trace, -1, 0); }
static inline void trace_piece_end(fsvm_trace *trace) { trace_event(trace, 0, 0); }
