/* Variables that are copies of each other, with equal rows, signs and linear terms, act only
 * through their sum. So one variable, whose bound is the sum of theirs, can stand for them all. */
#pragma once

#include "solver/dual.h"

typedef struct {
    fsvm_problem merged;
    int32_t
        *places; /* of the caller's variables among the merged ones; NULL if nothing is merged */
    double *sums, *carries; /* work space */
} Copies;

/* Merges them if that makes the problem clearly smaller. The caller frees `places`. */
Copies merge_copies(Worker *worker, const fsvm_gram *gram, const uint64_t *fingerprints,
                    const fsvm_problem *problem);

/* Hands the merged solution to the caller's variables, filling each before the next. Their sum is
 * off by SPLIT_ROUNDINGS at most, and they can move only in ways that the merged variable can. */
void split_copies(const Copies *copies, const fsvm_problem *problem);
