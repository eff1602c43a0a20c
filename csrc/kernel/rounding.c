#include "kernel/rounding.h"

#include <float.h>
#include <math.h>

#include "runtime/base.h"

static const double UNIT = FLT_EPSILON / 2;
/* In units of float32 rounding: a tile's sum, the coefficient and the transform; and what
 * rounding the rows, the offsets and gamma adds to the terms of a dot product. */
static const double SUM_ERRORS = TILE_ROWS + 16, DOT_ERRORS = 16;
static const double DOUBLE_RANGE = 1e300;  /* leaves room for sums of kernel values */
static const double WORST_EXPONENT = 0.01; /* the error in RBF's exponent that a level may make */

/* A float32 dot product is within the root of the product of both rows' values of this, times
 * their lengths: it rounds once for each entry that they share, within each run of dense columns.
 */
static double dot_error(const Frame *frame, Extent extent) {
    int64_t terms = extent.entries;
    if (frame->layout == LAYOUT_DENSE)
        terms = min_int(terms, DENSE_RUN) + 4 * divide_up(frame->width, DENSE_RUN);
    double error = ((double)terms + DOT_ERRORS) * UNIT;
    return error * (1 + 2 * error);
}

/* With e = dot_error * gamma |x|^2, the exponent is within e_i + e_j. So a term's relative error is
 * at most some a_i + a_j, and a + b <= (s + a)(s + b) / 2s for any s that is below both. */
static void assess_gaussian(const Frame *frame, double gamma, const Extent *extents, int32_t count,
                            Rounding *rounding) {
    double largest = 0, worst = 0, mean = 0, *errors = rounding->slacks;
    for (int32_t i = 0; i < count; i++) {
        errors[i] = dot_error(frame, extents[i]) * gamma * extents[i].norm;
        largest = max_real(largest, extents[i].norm);
        worst = max_real(worst, 2 * errors[i]);
        mean += errors[i] / count;
    }
    double reach = isfinite(largest) ? 2 * gamma * largest : INFINITY;
    rounding->cancellation = 1 + 2 * reach;
    rounding->relative = true;
    rounding->highest = LEVEL_EXACT;
    if (largest < SINGLE_RANGE && reach * UNIT < WORST_EXPONENT && worst < 1)
        rounding->lowest = LEVEL_SINGLE;
    else
        rounding->lowest = reach * DBL_EPSILON < WORST_EXPONENT ? LEVEL_DOUBLE : LEVEL_EXACT;

    double typical = SUM_ERRORS * UNIT / 2 + mean;
    double factor = sqrt(exp(worst) / (2 * typical)); /* expm1(x) <= x exp(x) */
    for (int32_t i = 0; i < count; i++) {
        rounding->sizes[i] = 1;
        rounding->slacks[i] = (2 * typical + max_real(errors[i] - mean, 0)) * factor;
    }
}

/* With z = gamma |x|^2 + |coef0|, the kernel's argument is at most sqrt(z_i z_j), and its error is
 * at most the dot product's times that. False if the kernel can overflow. */
static bool assess_dot_kernel(const Frame *frame, const fsvm_kernel *kernel, const Extent *extents,
                              int32_t count, Rounding *rounding) {
    double largest = 0, worst = 0;
    for (int32_t i = 0; i < count; i++)
        worst = max_real(worst, dot_error(frame, extents[i]));
    for (int32_t i = 0; i < count; i++) {
        double z = kernel->gamma * extents[i].norm + fabs(kernel->coef0);
        if (kernel->kind == FSVM_SIGMOID) {
            /* Where tanh is not saturated, gamma x.z is about as large as coef0, and rounds so. */
            rounding->sizes[i] = sqrt(1 + fabs(kernel->coef0));
            rounding->slacks[i] = sqrt(worst * z + SUM_ERRORS * UNIT);
        } else {
            rounding->sizes[i] = pow(z, kernel->degree / 2.0);
            rounding->slacks[i] =
                rounding->sizes[i] * sqrt(expm1(kernel->degree * worst) + 2 * SUM_ERRORS * UNIT);
        }
        double square = rounding->sizes[i] * rounding->sizes[i];
        largest = max_real(max_real(largest, extents[i].norm), max_real(z, square));
    }
    double power = kernel->kind == FSVM_SIGMOID ? 1 : kernel->degree + 1.0;
    rounding->lowest = largest < SINGLE_RANGE && power * worst < 0.5 ? LEVEL_SINGLE : LEVEL_DOUBLE;
    rounding->highest = LEVEL_DOUBLE;
    rounding->cancellation = max_real(1, power - 1);
    return largest < DOUBLE_RANGE;
}

static void find_largest_size(int32_t count, Rounding *rounding) {
    for (int32_t i = 0; i < count; i++)
        rounding->largest_size = max_real(rounding->largest_size, rounding->sizes[i]);
}

bool rounding_assess(Worker *worker, const Frame *frame, const Extent *extents, int32_t count,
                     Rounding *rounding) {
    fsvm_kernel kernel = frame_kernel(frame, frame->scale);
    if (kernel.kind == FSVM_LINEAR)
        kernel = (fsvm_kernel){.kind = FSVM_POLYNOMIAL, .degree = 1, .gamma = 1};
    if (kernel.kind == FSVM_RBF) {
        assess_gaussian(frame, kernel.gamma, extents, count, rounding);
    } else if (!assess_dot_kernel(frame, &kernel, extents, count, rounding)) {
        team_fail(worker, FSVM_OVERFLOW);
        return false;
    }
    find_largest_size(count, rounding);
    if (rounding->largest_size * rounding->largest_size < 1 / SINGLE_RANGE)
        rounding->lowest = LEVEL_DOUBLE;
    return true;
}

void rounding_assess_precomputed(int32_t count, Rounding *rounding) {
    rounding->lowest = LEVEL_DOUBLE;
    rounding->highest = LEVEL_EXACT;
    rounding->cancellation = INFINITY; /* only LEVEL_EXACT reads the matrix as users do */
    find_largest_size(count, rounding);
}

double rounding_noise(const Rounding *rounding, Level level, double mass) {
    double unit = level == LEVEL_SINGLE ? UNIT : DBL_EPSILON / 2;
    return unit * mass * (level == LEVEL_EXACT ? 1 : rounding->cancellation);
}

Level rounding_level(const Rounding *rounding, Level least, double mass, double tolerance) {
    if (isinf(rounding->cancellation))
        return rounding->highest;
    Level level = least > rounding->lowest ? least : rounding->lowest;
    while (level < rounding->highest &&
           !(rounding_noise(rounding, level, mass) * rounding->largest_size <= tolerance))
        level++;
    return level;
}
