/* How a solve begins. Only start.c reads the problem's start rule. */
#pragma once

#include "solver/stopping.h"

/* Where a descent's gradient came from. Only a certified start may already be the answer. */
typedef enum { FROM_SAMPLES, FROM_ESTIMATE, FROM_CERTIFICATE } Origin;

typedef struct {
    const Precision *precision; /* of the first steps */
    double first_share;         /* of the variables, in the first sample; 1 for no samples */
    Origin origin;              /* without samples */
} Start;

/* The problem with a start of `alpha` alone or with its gradient, which this may overwrite. `last`
 * is its family's last member if a start from that is safe, or NULL. */
fsvm_problem with_plain_start(const fsvm_problem *problem, const fsvm_problem *last);
/* Clips the caller's start to the bounds, and keeps what is known of its gradient. */
Start prepare_start(Dual *dual, FullGradient *gradient, const fsvm_problem *problem,
                    const Stopping *stop, bool may_sample);
/* For a problem that goes on from its own solution, which must stay as it is. */
Start resume(const Dual *dual, FullGradient *gradient);
/* Whether a start is worse than 0, and too large to certify. */
bool is_harmful_start(const Dual *dual, const Certificate *certificate, double tol);
/* Of the steps: the cheapest in which one variable at its bound adds at most this share of the
 * largest target to the noise in a gradient. */
const Precision *first_precision(const Dual *dual, double most_noise);
/* Of the variables, in the first sample; 1 for no samples. */
double first_share(const Dual *dual);
