#include "kernel/error_model.h"

static const double SAFETY = 1.01; /* covers the rounding of the sizes, and of a bound itself */

/* A compensated sum of n terms is off by its own rounding, and by the square of n roundings of the
 * terms' magnitudes (Ogita, Rump and Oishi, Accurate sum and dot product, 2005). */
static double sum_error(const Precision *precision, Summation summation, double count) {
    const double all = roundings(count + precision->term_run);
    return summation == SUM_PLAIN   ? all
           : summation == SUM_TILED ? roundings(precision->term_run + 1) + all * all
                                    : all * all;
}

ValueError product_error(const ErrorModel *model, const Precision *precision, Summation summation,
                         Norms norms) {
    const ValueError value = accuracy_of(model, precision)->value;
    const double sum = sum_error(precision, summation, norms.count);
    if (!norms.count)
        return (ValueError){0};
    return (ValueError){SAFETY * (value.relative * (1 + sum) + sum) * norms.weighted,
                        SAFETY * value.absolute * norms.total + norms.count * DBL_TRUE_MIN};
}

/* A row's product with w is off like that of any two rows, and w has a rounding of its own. */
ValueError product_error_through_w(const ErrorModel *model, double length, Norms norms) {
    const ValueError value = accuracy_of(model, model->float64)->value;
    const double sum = sum_error(model->float64, SUM_COMPENSATED, norms.count);
    const double of_w = (sum + model->encoding) * norms.weighted;
    return (ValueError){SAFETY * ((value.relative + DOUBLE_UNIT) * length + of_w), value.absolute};
}

const Precision *cheapest_precision(const ErrorModel *model, const Precision *least,
                                    double weighted_norm, double tolerance) {
    const Precision *precision = least > model->lowest ? least : model->lowest;
    while (precision < model->highest &&
           !(product_noise(model, precision, weighted_norm) * model->largest_size <= tolerance))
        precision++;
    return precision;
}
