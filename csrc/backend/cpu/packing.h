/* Packing rows for one step of a program. */
#pragma once

#include "backend/cpu/simd/simd.h"
#include "kernel/program.h"

/* How a step gets its values in one precision. */
typedef enum {
    NOT_NEEDED,
    BY_PRODUCTS,
    BY_INTEGER_PRODUCTS,
    BY_COMPENSATED_PRODUCTS,
    BY_DIFFERENCES,
    BY_JOINING, /* from its first step's, and the offsets of the row and the lane */
    BY_TRANSFORMING,
    BY_READING,  /* from a precomputed matrix, in place */
    BY_FUNCTION, /* by the caller's function */
} StepMethod;

/* One step's share of an operand. */
typedef struct {
    StepMethod method;
    const fsvm_step *step; /* in the coordinates of `packed` */
    PackedRows packed;
} PackedStep;

static inline bool has_rows(const PackedStep *part) {
    return part->method == BY_PRODUCTS || part->method == BY_INTEGER_PRODUCTS ||
           part->method == BY_COMPENSATED_PRODUCTS || part->method == BY_DIFFERENCES;
}

typedef struct {
    const Precision *precision;
    Rows rows;
    PackedStep *part;
    void *owner; /* of what is allocated */
} Target;

/* The rows themselves, and their offsets. */
bool pack_rows(Worker *worker, Target target, const Frame *frame);

/* The offsets that turn the product in a centred frame into the part's product or distance. */
bool pack_shifts(Worker *worker, Target target, const Frame *centred);

/* The offsets of a step that uses its first step's diagonal. */
bool pack_diagonal(Worker *worker, Target target, const double *diagonal);
