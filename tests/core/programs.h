/* Programs for the core's checks, and their values in plain C. */
#ifndef CHECK_PROGRAMS_H
#define CHECK_PROGRAMS_H

#include "check.h"

enum { MOST_STEPS = 64, LEAVES = 9 };

typedef struct {
    fsvm_step steps[MOST_STEPS];
    fsvm_kernel kernel;
    bool non_negative; /* its rows must be */
} Sample;

/* Each gives the last step that it added. `centred` is a step whose product to share, or -1. */
int add(Sample *sample, fsvm_operation operation, int first, int second, int degree, double a,
        double b);
int base(Sample *sample, fsvm_operation operation, int centred);
int add_leaf(Sample *sample, int kind, int centred);
int add_tree(Sample *sample, int depth, int centred);
int add_shared(Sample *sample); /* a Gaussian and a cubic, from one product */

double value_of(const fsvm_step *steps, int at, const double *x, const double *z, int width);

#endif
