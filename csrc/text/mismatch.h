/* The mismatch kernel adds up, over pairs of substrings, the words within reach of both. */
#pragma once

#include "runtime/team.h"

typedef struct {
    const double *letters;
    int64_t length;
} String;

/* shared[d], for substrings within the alphabet that differ in d places, up to twice the reach. */
void mismatch_tabulate(const fsvm_step *step, double *shared);

/* The sum over the pairs that are not both within the alphabet. */
double mismatch_of_foreign(Worker *worker, const fsvm_step *step, String x, String z);
