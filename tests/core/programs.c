#include "programs.h"

typedef double Real;
#include "formula.h"

int add(Sample *sample, fsvm_operation operation, int first, int second, int degree, double a,
        double b) {
    fsvm_step *step = &sample->steps[sample->kernel.count];
    *step = (fsvm_step){operation, 0, first, second, degree, a, b};
    sample->kernel = (fsvm_kernel){sample->steps, sample->kernel.count + 1, 1,
                                   sample->kernel.indefinite || operation == FSVM_TANH};
    sample->non_negative |= operation == FSVM_MINIMUM || operation == FSVM_CHI_SQUARED;
    return sample->kernel.count - 1;
}

int base(Sample *sample, fsvm_operation operation, int centred) {
    return add(sample, operation, centred, -1, 0, 0, 0);
}

int add_leaf(Sample *s, int kind, int centred) {
    switch (kind) {
    case 0:
        return add(s, FSVM_RBF, base(s, FSVM_DISTANCE, centred), -1, 0, 1.5, 0);
    case 1:
        return base(s, FSVM_PRODUCT, centred);
    case 2:
        return add(s, FSVM_POLYNOMIAL, base(s, FSVM_PRODUCT, centred), -1, 3, 0.3, 1);
    case 3:
        return add(s, FSVM_TANH, base(s, FSVM_PRODUCT, centred), -1, 0, 0.7, -0.2);
    case 4:
        return add(s, FSVM_RBF, base(s, FSVM_MANHATTAN, -1), -1, 0, 0.2, 0);
    case 5:
        return add(s, FSVM_RBF, base(s, FSVM_CHI_SQUARED, -1), -1, 0, 0.2, 0);
    case 6:
        return base(s, FSVM_MINIMUM, -1);
    case 7:
        return add(s, FSVM_MATERN, base(s, FSVM_DISTANCE, centred), -1, 1 + lrand48() % 2, 5, 0);
    default:
        return add(s, FSVM_TANIMOTO, base(s, FSVM_PRODUCT, centred), -1, 0, 0, 0);
    }
}

int add_tree(Sample *s, int depth, int centred) {
    if (!depth)
        return add_leaf(s, (int)(lrand48() % LEAVES), centred);
    const int first = add_tree(s, depth - 1, centred);
    switch (lrand48() % 6) {
    case 0:
        return add(s, FSVM_EXP, add(s, FSVM_POLYNOMIAL, first, -1, 1, 0.01, 0), -1, 0, 0, 0);
    case 1:
        return add(s, FSVM_POLYNOMIAL, first, -1, 2, 0.5, 0.25);
    case 2:
        return s->kernel.indefinite ? first : add(s, FSVM_NORMALIZE, first, -1, 0, 0, 0);
    case 3:
        return add(s, FSVM_TIMES, first, add_tree(s, depth - 1, centred), 0, 0, 0);
    default:
        return add(s, FSVM_SUM, first, add_tree(s, depth - 1, centred), 0, 1, 0.3);
    }
}

int add_shared(Sample *s) {
    const int centred = base(s, FSVM_CENTRED, -1), rbf = add_leaf(s, 0, centred);
    return add(s, FSVM_SUM, rbf, add_leaf(s, 2, centred), 0, 1, 0.5);
}

double value_of(const fsvm_step *steps, int at, const double *x, const double *z, int width) {
    return formula(steps, at, x, z, width);
}
