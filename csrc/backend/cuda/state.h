/* What the CUDA back end keeps: for a card, and for a Gram matrix. */
#pragma once

#include "backend/cuda/modules.h"
#include "backend/gram.h"

enum { TENSOR, SINGLE, DOUBLE, DIFFERENCES, COMPENSATED, PRECISIONS };

typedef struct {
    fsvm_backend table; /* first, so that a pointer to either is one to both */
    Precision precisions[PRECISIONS];
    Card card;
    Pool pool;
    Modules modules;
} Device;

typedef struct DeviceRows DeviceRows;

/* The Gram matrix's `state`. Rows and kernels are made on first use. */
typedef struct {
    _Atomic(DeviceRows *) rows[PRECISIONS];
    _Atomic(Function) kernels[PRECISIONS];
    _Atomic(Buffer *) points; /* of the rows, in a narrow kernel's space */
    DeviceCache cache;        /* holds NULL where computing a value is as cheap as reading it */
    bool keeps_w_on_host; /* a linear kernel's, where sending it would cost more than using it */
} CudaState;

static inline Device *device_of(const fsvm_gram *gram) { return (Device *)gram->backend; }
static inline CudaState *state_of(const fsvm_gram *gram) { return gram->state; }

static inline int precision_number(const fsvm_gram *gram, const Precision *precision) {
    return (int)(precision - gram->backend->precisions);
}
