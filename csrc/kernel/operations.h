/* The families of a program's steps. */
#pragma once

#include "fastsvm.h"

static inline bool reads_vectors(const fsvm_step *step) {
    return step->operation <= FSVM_CHI_SQUARED;
}

static inline bool reads_strings(const fsvm_step *step) {
    return step->operation >= FSVM_MISMATCH && step->operation <= FSVM_WEIGHTED_DEGREE;
}

static inline bool reads_input(const fsvm_step *step) { return step->operation <= FSVM_FUNCTION; }

static inline bool is_distance(const fsvm_step *step) {
    return step->operation >= FSVM_DISTANCE && step->operation <= FSVM_CHI_SQUARED;
}

/* Of a step on vectors: whether it grows as the square of their entries, or as the entries do. */
static inline bool is_quadratic(const fsvm_step *step) {
    return step->operation <= FSVM_CENTRED || step->operation == FSVM_DISTANCE;
}

/* Whether a step needs each row's value with itself, from its first step. */
static inline bool uses_diagonal(const fsvm_step *step) {
    return step->operation == FSVM_NORMALIZE || step->operation == FSVM_TANIMOTO;
}

/* Whether a step uses its first only as `a` times it, so that `a` can undo a change of units. */
static inline bool has_factor(const fsvm_step *step) {
    return step->operation >= FSVM_RBF && step->operation <= FSVM_TANH;
}
