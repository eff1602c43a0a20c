/* Packing rows for one step of a program. */
#pragma once

#include "backend/cpu/simd/simd.h"
#include "kernel/program.h"

/* How a step gets its values in one precision. */
typedef enum {
    NOT_NEEDED,
    BY_PRODUCTS,
    BY_COMPENSATED_PRODUCTS,
    BY_DIFFERENCES,
    BY_JOINING, /* from its first step's, and the offsets of the row and the lane */
    BY_TRANSFORMING,
    BY_READING,  /* from a precomputed matrix, in place */
    BY_FUNCTION, /* by the caller's function */
} Method;

/* One step's share of an operand. */
typedef struct {
    Method method;
    const fsvm_step *step; /* in the coordinates of `packed` */
    PackedRows packed;
} PackedStep;

static inline bool has_rows(const PackedStep *part) {
    return part->method == BY_PRODUCTS || part->method == BY_COMPENSATED_PRODUCTS ||
           part->method == BY_DIFFERENCES;
}

/* Returns the value as it was stored. */
static inline double put_number(const NumberType *type, void *array, int64_t at, double value) {
    return type == &FLOAT32 ? (((float *)array)[at] = (float)value)
                            : (((double *)array)[at] = value);
}

static inline double get_number(const NumberType *type, const void *array, int64_t at) {
    return type == &FLOAT32 ? ((const float *)array)[at] : ((const double *)array)[at];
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
