#include "kernel/assess.h"

#include "kernel/errors.h"

static const double WORST_NOISE = 0.02; /* the share of a value that a precision may be off by */

/* What one pass over the rows finds out about one precision. */
typedef struct {
    bool fits; /* no number leaves its range, and its bounds are of use */
    /* How much powers, and distances by each formula, usually magnify rounding. */
    double magnification[2];
} Findings;

bool assess_begin(Worker *worker, const Precision *precisions, int precision_count, int32_t count,
                  ErrorModel *model) {
    *model = (ErrorModel){precisions, .float64 = precisions,
                          .compensated = precisions + precision_count - 1};
    while (is_reduced(model->float64))
        model->float64++;
    for (model->differences = model->float64; model->differences->distances != FROM_DIFFERENCES;)
        model->differences++;
    /* The first precision's pass finds the sizes, so it has one even if it is not reduced. */
    const int64_t passes = max_int(model->float64 - precisions, 1);
    model->sizes = team_allocate(worker, (1 + passes) * count, sizeof(double));
    if (!model->sizes)
        return false;
    memset(model->sizes, 0, (size_t)count * sizeof(double));
    for (int64_t i = 0; i < passes; i++)
        model->accuracies[i].row_errors = model->sizes + (1 + i) * count;
    return true;
}

/* An exponential of one distance has a much closer bound than other programs, as it is relative.
 * With e = gamma |x|^2 times the error of a sum, the exponent is within e_i + e_j. So a term's
 * relative error is at most some a_i + a_j, and a + b <= (s + a)(s + b) / 2s for any s that is
 * below both. */
static Findings assess_rbf(const Survey *survey, const Precision *precision, double *sizes,
                           Accuracy *accuracy) {
    const Step *distance = survey->program->steps;
    const double gamma = survey->program->steps[1].scaled.a;
    double largest = 0, worst = 0, mean = 0, *errors = accuracy->row_errors;
    for (int32_t i = 0; i < survey->count; i++) {
        const Extent extent = survey->extents[i];
        errors[i] = bounds_sum_error(distance, precision, extent) * gamma * extent.norm +
                    gamma * (double)extent.entries * precision->storage->smallest;
        largest = max_real(largest, extent.norm);
        worst = max_real(worst, 2 * errors[i]);
        mean += errors[i] / survey->count;
    }
    const double typical = bounds_term_error(precision) / 2 + mean;
    const double factor = sqrt(exp(worst) / (2 * typical)); /* expm1(x) <= x exp(x) */
    for (int32_t i = 0; i < survey->count; i++) {
        sizes[i] = 1;
        errors[i] = (2 * typical + max_real(errors[i] - mean, 0)) * factor;
    }
    accuracy->relative = true;
    const double exponent = isfinite(largest) ? 2 * gamma * largest : INFINITY;
    const double whitening = distance->given.a ? 2 * distance->given.a * sqrt(exponent) : 0;
    return (Findings){largest < precision_range(precision) && worst < 1,
                      {[FROM_PRODUCTS] = 1 + 2 * exponent, [FROM_DIFFERENCES] = 1 + whitening}};
}

/* A ratio that is NaN comes from an overflow, and so counts as infinite. */
static void magnify(double *magnification, double error, double size) {
    if (size > 0 && !(error / size <= *magnification))
        *magnification = isnan(error) ? INFINITY : error / size;
}

static Findings assess_steps(Worker *worker, const Survey *survey, const Precision *precision,
                             Peak *peaks, double *sizes, Accuracy *accuracy) {
    Bound *bounds = team_temporary(worker, survey->count, sizeof *bounds);
    double largest = INFINITY;
    const bool found = bounds && bounds_find(worker, survey, precision, bounds, peaks, &largest);
    Findings findings = {largest < precision_range(precision), {1, 1}};
    for (int32_t i = 0; found && i < survey->count; i++) {
        const Bound bound = bounds[i];
        sizes[i] = sqrt(bound.size);
        accuracy->row_errors[i] =
            sqrt(bound.error + bounds_term_error(precision) * (bound.size + bound.error));
        magnify(&findings.magnification[FROM_PRODUCTS], bound.by_products, bound.size);
        magnify(&findings.magnification[FROM_DIFFERENCES], bound.by_differences, bound.size);
        findings.fits &= bound.error < precision_range(precision);
        if (!(bound.size < FLOAT64.range))
            team_fail(worker, FSVM_OVERFLOW);
    }
    return findings;
}

/* What rounding the rows to integers adds to a precision's unit. */
static double integers_noise(const Program *program, const Precision *precision) {
    double noise = 0;
    for (int32_t i = 0; program && is_reduced(precision) && i < program->count; i++)
        if (step_uses_integers(&program->steps[i], precision))
            noise = max_real(noise, program->steps[i].frame.integers.noise);
    return noise;
}

static void summarise(const Program *program, int32_t count, const double magnification[2],
                      ErrorModel *model) {
    for (int32_t i = 0; i < count; i++)
        model->largest_size = max_real(model->largest_size, model->sizes[i]);
    for (const Precision *precision = model->precisions; precision <= model->compensated;
         precision++)
        model->accuracies[precision - model->precisions].noise =
            (precision_unit(precision) + integers_noise(program, precision)) *
            magnification[precision->distances];
}

/* The first from which every precision up to the highest serves these rows. */
static const Precision *lowest_precision(const ErrorModel *model, const Findings *findings) {
    const Precision *lowest = model->highest;
    for (; lowest > model->precisions; lowest--) {
        const Precision *below = lowest - 1;
        const bool fits = !is_reduced(below) ||
                          (findings[below - model->precisions].fits &&
                           model->largest_size * model->largest_size >= 1 / precision_range(below));
        if (!fits || !(accuracy_of(model, below)->noise < WORST_NOISE))
            break;
    }
    return lowest;
}

void assess_program(Worker *worker, const Survey *survey, ErrorModel *model) {
    const Program *program = survey->program;
    const bool is_rbf = program->count == 2 && program->steps[1].given.operation == FSVM_RBF;
    Peak *peaks = team_temporary(worker, program->count, sizeof *peaks);
    ValueError *work = team_temporary(worker, 2 * (int64_t)program->count, sizeof *work);
    if (peaks && is_rbf)
        peaks[0] = peaks[1] = bounds_peak(program->steps, survey->extents, survey->count);
    Findings findings[MOST_PRECISIONS] = {0};
    const Precision *cheapest = model->precisions; /* without integers, it is just the next */
    const int first = cheapest->rounds_rows && !program_uses_integers(program, cheapest);
    for (int i = first; model->precisions + i <= model->compensated && !team_stopped(worker); i++) {
        const Precision *precision = model->precisions + i;
        Accuracy *accuracy = &model->accuracies[i];
        if (accuracy->row_errors)
            findings[i] =
                is_rbf ? assess_rbf(survey, precision, model->sizes, accuracy)
                       : assess_steps(worker, survey, precision, peaks, model->sizes, accuracy);
        if (!is_reduced(precision) && !team_stopped(worker))
            accuracy->value = value_error(program, peaks, precision, model->differences, work);
    }
    if (team_stopped(worker))
        return;
    const bool has_distance = program_has(program, FSVM_DISTANCE) ||
                              program_has(program, FSVM_MANHATTAN) ||
                              program_has(program, FSVM_CHI_SQUARED);
    summarise(program, survey->count, findings[first].magnification, model);
    model->encoding = encoding_error(&program->steps->given, peaks);
    model->highest = has_distance ? model->differences : model->float64;
    model->lowest = lowest_precision(model, findings);
}

/* The two formulas read the matrix along different sides, and only the second reads it as users
 * do. The first is off by its asymmetry. */
void assess_precomputed(int32_t count, double asymmetry, ErrorModel *model) {
    summarise(NULL, count, (double[]){1, 1}, model);
    Accuracy *turned = &model->accuracies[model->float64 - model->precisions];
    turned->value.absolute = asymmetry;
    turned->noise += asymmetry ? asymmetry / model->largest_size / model->largest_size : 0;
    model->lowest = model->float64;
    model->highest = model->differences;
}
