/* The gradient of every variable, computed from beta alone, which undoes shrinking and all drift.
 *
 * Only some variables need float64. The others are screened in reduced precision: one at 0 that is
 * further from violating than its proven error changes neither the gaps nor the multiplier. */
#pragma once

#include "solver/dual.h"

typedef enum {
    STALE,     /* from an earlier beta; its error covers the changes since */
    SCREENED,  /* from reduced precision, within its error */
    ESTIMATED, /* of unknown error */
    EXACT,     /* from float64 but for tiny changes, within its error */
} Quality;

typedef enum {
    ESTIMATE,      /* in the precision of the steps, with no bound on the error */
    UNTIL_REFUTED, /* a proof, which may stop once the gap is plainly above tol */
    IN_FULL,
} Depth;

typedef struct {
    Depth depth;
    const Precision *precision; /* of the steps */
    double tol;
    bool rescaled;                  /* the caller will round beta again, in scaling it */
    double multipliers[PARTS], gap; /* as the steps see them, to tell which rows are far away */
    double caution; /* shortcuts in float64 take 1 / (1 + this) of their usual share of tol */
} Request;

typedef struct {
    const Precision *precision;
    Summation summation;
} Method;

/* The results of one product, for some variables. */
typedef struct {
    int32_t count, *variables, *rows;
    double *values, *second; /* the carries of a compensated sum, or a second column */
} Sums;

typedef struct {
    const Dual *dual;
    Request request; /* the last */
    double *beta;    /* at which it was computed */
    double *values, *errors;
    uint8_t *qualities;
    bool of_samples;    /* it has only been screened since its reset */
    bool at_zero;       /* all of that beta is 0 */
    Method method;      /* of its best values */
    Norms norms;        /* of that beta, after a proof */
    double refuted_gap; /* if it stopped early, the least that the gap can be; otherwise 0 */
    double slack;       /* the most that shortcuts used in its exact values' last products */
    bool screen_took_shortcuts; /* since the reset; their errors are not those of rounding */
    bool exact_took_shortcuts;  /* likewise */
    Terms terms;                /* these three are work space */
    Sums sums;
    bool *support_rows; /* by row of the Gram matrix, where variables may repeat rows */
} FullGradient;

/* Whether the variable counts towards the gaps. Any other is proven not to matter. */
static inline bool is_evaluated(const FullGradient *gradient, int32_t i) {
    return gradient->qualities[i] >= ESTIMATED;
}

/* How much support there is around a variable's row, in arbitrary units. The samples' screens have
 * summed that if their errors are relative to the kernel's values. Otherwise it is 1. */
static inline double support_density(const FullGradient *gradient, int32_t i) {
    const Dual *dual = gradient->dual;
    const Precision *precision = gradient->request.precision;
    const Accuracy *accuracy = accuracy_of(dual->errors, precision);
    return gradient->of_samples && !gradient->screen_took_shortcuts && is_reduced(precision) &&
                   accuracy->relative
               ? gradient->errors[i] / accuracy->row_errors[dual->rows[i]]
               : 1;
}

void gradient_lay_out(FullGradient *gradient, Arena *arena, const Dual *dual);
/* Sets it to the gradient at 0, or to the caller's estimate of it at beta. */
void gradient_reset(FullGradient *gradient, const double *estimate);
/* Brings it up to date. A proof that follows an estimate in reduced precision needs a reset. */
bool gradient_compute(FullGradient *gradient, Request request);
/* Screens a share of the variables, of which the known share was screened before. The others are
 * left as at 0, so no other call may follow until the share is 1, or without a reset. */
bool gradient_screen(FullGradient *gradient, const Precision *precision, double tol, double known,
                     double share);
/* As a proof, from K beta as plain sums in a float64 precision. False if one is not finite. */
bool gradient_from_products(FullGradient *gradient, const Precision *precision,
                            const double *products);
/* Whether a tol that has fallen since calls for a better method than it had. */
bool gradient_is_too_coarse(const FullGradient *gradient, double tol);
/* Over the variables of this quality or better, each moved outwards by so many of its errors. */
Extremes gradient_extremes(const FullGradient *gradient, int part, Quality least, double errors);
