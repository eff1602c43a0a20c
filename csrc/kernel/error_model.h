/* How wrong a kernel's values and products can be in each precision, and so which a task needs. */
#pragma once

#include "kernel/precision.h"

/* The value of rows i and j is within relative * sizes[i] * sizes[j] + absolute of the truth. */
typedef struct {
    double relative, absolute;
} ValueError;

/* What is known of one precision on one set of rows. */
typedef struct {
    /* The usual error of a value, as a share of its rows' sizes. This estimate chooses precisions
     * and says when to give up. No certificate rests on it. */
    double noise;
    ValueError value; /* a proven bound, in float64 */
    /* A proven bound in a reduced precision. For each unit of its coefficient, a term of a product
     * is within row_errors[i] * row_errors[j] of the truth; if `relative`, times the computed
     * value. Underflow may add the number type's floor. */
    double *row_errors;
    bool relative;
} Accuracy;

/* The precisions point into the back end's list, so a later one is more accurate. */
typedef struct {
    const Precision *precisions;
    const Precision *lowest, *highest; /* for steps: the first that serves, the last that helps */
    const Precision *float64;          /* the first that is not reduced */
    const Precision *differences;      /* the first after it whose distances are FROM_DIFFERENCES */
    const Precision *compensated;      /* the last of the list: slow, and only for certificates */
    /* |k(i, j)|, and the terms whose rounding reaches it, are within sizes[i] * sizes[j]. A bare
     * distance is no kernel: it has no sizes, and its relative error is a share of itself. */
    double *sizes, largest_size;
    double encoding; /* the error of a linear kernel's rows, as a share of their lengths */
    Accuracy accuracies[MOST_PRECISIONS];
} ErrorModel;

static inline const Accuracy *accuracy_of(const ErrorModel *model, const Precision *precision) {
    return &model->accuracies[precision - model->precisions];
}

/* How a product adds up its terms. The last two keep what each addition loses, so that their error
 * hardly grows with the number of terms. */
typedef enum {
    SUM_PLAIN,
    SUM_TILED,       /* plain within a run of terms, and compensated from one run to the next */
    SUM_COMPENSATED, /* every product and addition, at about twice the cost */
} Summation;

/* What a product's error depends on of its coefficients. */
typedef struct {
    double count;
    double total;    /* of their magnitudes */
    double weighted; /* the total of their magnitudes times their rows' sizes */
} Norms;

static const double DOUBLE_UNIT = DBL_EPSILON / 2;

/* What so many roundings in float64 can add up to, as a share of the result: Higham's gamma. */
static inline double roundings(double count) {
    return count * DOUBLE_UNIT < 1 ? count * DOUBLE_UNIT / (1 - count * DOUBLE_UNIT) : HUGE_VAL;
}

/* A float64 product's result for row i is within relative * sizes[i] + absolute of the truth,
 * before it is itself rounded. */
ValueError product_error(const ErrorModel *model, const Precision *precision, Summation summation,
                         Norms norms);

/* Likewise for a linear kernel's product, through a compensated w of this length. */
ValueError product_error_through_w(const ErrorModel *model, double length, Norms norms);

/* The usual error of a product's result, for each unit of its row's size. */
static inline double product_noise(const ErrorModel *model, const Precision *precision,
                                   double weighted_norm) {
    return accuracy_of(model, precision)->noise * weighted_norm;
}

/* The cheapest precision, from `least` up, whose noise is within `tolerance` for every row. */
const Precision *cheapest_precision(const ErrorModel *model, const Precision *least,
                                    double weighted_norm, double tolerance);
