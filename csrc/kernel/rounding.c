#include "kernel/rounding.h"

#include <math.h>

#include "kernel/bounds.h"
#include "runtime/base.h"

/* In units of float32 rounding: a tile's sum, the coefficient and a last step. */
static const double SUM_ERRORS = TILE_ROWS + 16;
static const double SAFETY = 1.01; /* covers the rounding of the sizes, and of a bound itself */
static const double WORST_ERROR = 0.02; /* the usual share of a value that a level may be off by */

static Level lowest_level(const Rounding *rounding, bool fits_single) {
    if (fits_single && rounding->cancellation * SINGLE_UNIT < WORST_ERROR)
        return LEVEL_SINGLE;
    return rounding->cancellation * DBL_EPSILON < WORST_ERROR ? LEVEL_DOUBLE : rounding->highest;
}

/* An exponential of one distance has a much closer bound than other programs, as it is relative.
 * With e = gamma |x|^2 times the error of a sum, the exponent is within e_i + e_j. So a term's
 * relative error is at most some a_i + a_j, and a + b <= (s + a)(s + b) / 2s for any s that is
 * below both. */
static void assess_rbf(const Step *distance, double gamma, const Extent *extents, int32_t count,
                       Rounding *rounding) {
    double largest = 0, worst = 0, mean = 0, *errors = rounding->slacks;
    for (int32_t i = 0; i < count; i++) {
        errors[i] = bounds_sum_error(distance, extents[i]) * gamma * extents[i].norm;
        largest = max_real(largest, extents[i].norm);
        worst = max_real(worst, 2 * errors[i]);
        mean += errors[i] / count;
    }
    double reach = isfinite(largest) ? 2 * gamma * largest : INFINITY;
    rounding->cancellation = 1 + 2 * reach;
    rounding->relative = true;
    rounding->highest = LEVEL_EXACT;
    rounding->exact_cancellation =
        1 + (distance->given.a ? 2 * distance->given.a * sqrt(reach) : 0);
    rounding->lowest = lowest_level(rounding, largest < SINGLE_RANGE && worst < 1);

    double typical = SUM_ERRORS * SINGLE_UNIT / 2 + mean;
    double factor = sqrt(exp(worst) / (2 * typical)); /* expm1(x) <= x exp(x) */
    for (int32_t i = 0; i < count; i++) {
        rounding->sizes[i] = 1;
        rounding->slacks[i] = (2 * typical + max_real(errors[i] - mean, 0)) * factor;
    }
}

static bool has_distance(const Program *program) {
    return program_has(program, FSVM_DISTANCE) || program_has(program, FSVM_MANHATTAN) ||
           program_has(program, FSVM_CHI_SQUARED);
}

/* A ratio that is NaN comes from an overflow, and so counts as infinite. */
static void magnify(double *cancellation, double error, double size) {
    if (size > 0 && !(error / size <= *cancellation))
        *cancellation = isnan(error) ? INFINITY : error / size;
}

/* False if the kernel can overflow. */
static bool assess_bounds(const Program *program, const Bound *bounds, int32_t count,
                          double largest, Rounding *rounding) {
    bool fits_single = largest < SINGLE_RANGE, fits_double = true;
    rounding->cancellation = rounding->exact_cancellation = 1;
    for (int32_t i = 0; i < count; i++) {
        const Bound bound = bounds[i];
        rounding->sizes[i] = sqrt(bound.size);
        rounding->slacks[i] =
            sqrt(bound.single + SUM_ERRORS * SINGLE_UNIT * (bound.size + bound.single));
        magnify(&rounding->cancellation, bound.usual, bound.size);
        magnify(&rounding->exact_cancellation, bound.exact, bound.size);
        fits_single &= bound.single < SINGLE_RANGE;
        fits_double &= bound.size < DOUBLE_RANGE;
    }
    rounding->highest = has_distance(program) ? LEVEL_EXACT : LEVEL_DOUBLE;
    rounding->lowest = lowest_level(rounding, fits_single);
    return fits_double;
}

static void find_largest_size(int32_t count, Rounding *rounding) {
    for (int32_t i = 0; i < count; i++)
        rounding->largest_size = max_real(rounding->largest_size, rounding->sizes[i]);
}

static bool assess_rows(Worker *worker, const Program *program, int32_t count,
                        const Extent *extents, const double *diagonals, Peak *peaks,
                        Rounding *rounding) {
    if (program->count == 2 && program->steps[1].given.operation == FSVM_RBF) {
        assess_rbf(program->steps, program->steps[1].scaled.a, extents, count, rounding);
        peaks[0] = peaks[1] = bounds_peak(program->steps, extents, count);
        return true;
    }
    Bound *bounds = team_allocate(worker, count, sizeof *bounds);
    double largest;
    if (bounds &&
        bounds_find(worker, program, count, extents, diagonals, bounds, peaks, &largest) &&
        !assess_bounds(program, bounds, count, largest, rounding))
        team_fail(worker, FSVM_OVERFLOW);
    memory_free(bounds);
    return !team_stopped(worker);
}

bool rounding_assess(Worker *worker, const Program *program, int32_t count, const Extent *extents,
                     const double *diagonals, Rounding *rounding) {
    Peak *peaks = team_allocate(worker, program->count, sizeof *peaks);
    bool assessed =
        peaks && assess_rows(worker, program, count, extents, diagonals, peaks, rounding);
    for (Level level = LEVEL_DOUBLE; assessed && level < LEVELS; level++)
        assessed = errors_find(worker, program, peaks, level, &rounding->errors[level]);
    if (assessed) {
        rounding->encoding = encoding_error(&program->steps->given, peaks);
        find_largest_size(count, rounding);
        if (rounding->largest_size * rounding->largest_size < 1 / SINGLE_RANGE)
            rounding->lowest = max_int(rounding->lowest, LEVEL_DOUBLE);
    }
    memory_free(peaks);
    return assessed;
}

void rounding_assess_precomputed(int32_t count, Rounding *rounding) {
    rounding->lowest = LEVEL_DOUBLE;
    rounding->highest = LEVEL_EXACT;
    rounding->exact_cancellation = 1;
    rounding->cancellation = INFINITY; /* only LEVEL_EXACT reads the matrix as users do */
    find_largest_size(count, rounding);
}

/* A compensated sum of n terms is off by its own rounding, and by the square of n roundings of the
 * terms' magnitudes (Ogita, Rump and Oishi, Accurate sum and dot product, 2005). */
static double sum_error(Summation summation, double count) {
    const double all = roundings(count + TILE_ROWS);
    return summation == SUM_PLAIN   ? all
           : summation == SUM_TILED ? roundings(TILE_ROWS + 1) + all * all
                                    : all * all;
}

ValueError rounding_bound(const Rounding *rounding, Level level, Summation summation, Load load) {
    const ValueError value = rounding->errors[level];
    const double sum = sum_error(summation, load.count);
    if (!load.count)
        return (ValueError){0};
    return (ValueError){SAFETY * (value.relative * (1 + sum) + sum) * load.mass,
                        SAFETY * value.absolute * load.total + load.count * DBL_TRUE_MIN};
}

/* A row's product with w is off like that of any two rows, and w has a rounding of its own. */
ValueError rounding_bound_through_w(const Rounding *rounding, double length, Load load) {
    const ValueError value = rounding->errors[LEVEL_DOUBLE];
    const double of_w = (sum_error(SUM_COMPENSATED, load.count) + rounding->encoding) * load.mass;
    return (ValueError){SAFETY * ((value.relative + DOUBLE_UNIT) * length + of_w), value.absolute};
}

double rounding_noise(const Rounding *rounding, Level level, double mass) {
    double unit = level == LEVEL_SINGLE ? SINGLE_UNIT : DBL_EPSILON / 2;
    return unit * mass *
           (level >= LEVEL_EXACT ? rounding->exact_cancellation : rounding->cancellation);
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
