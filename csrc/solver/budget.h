/* What a solve may spend, what it has spent, and how far it has come. */
#pragma once

#include "linear/problem.h"
#include "solver/dual.h"

/* What a problem gets from those that are solved with it. All zeros are nothing. */
typedef struct {
    const double *values; /* a small problem's whole matrix, which its bundle has computed */
    /* Its family's block serves it as if it were small. That is the back end's, and NULL until it
     * is loaded, or once anything may have overwritten it. */
    bool has_block;
    void *block;
    bool defers_proof; /* it may end on an estimate, and then be solved again with: */
    const double
        *products; /* K beta for each variable, as plain sums in a small problem's precision */
    int64_t steps, evaluations; /* that were spent on it before */
} Shared;

typedef struct {
    const Reader *kernel;
    int64_t steps, max_steps;
    double started, deadline;
    int32_t largest_set; /* of variables in a round */
    double share, shown; /* of the call's progress: this solve's, and what it has reported */
    double *gap,
        next_estimate; /* the caller's or NULL; the cycles at which that share is renewed */
    Shared shared;
    const Features *features;     /* a linear kernel's rows, or NULL */
    bool out_of_time;             /* after the last round */
    fsvm_effort *profile, booked; /* the caller's or NULL; the totals when the last stage ended */
} Budget;

static inline bool out_of_steps(const Budget *budget) { return budget->steps >= budget->max_steps; }

static inline double clock_of(const Budget *budget) { return team_clock(budget->kernel->worker); }

static inline bool lacks_time(const Budget *budget, double seconds) {
    return isfinite(budget->deadline) && clock_of(budget) + seconds >= budget->deadline;
}

/* Books all work since the last stage ended. */
void end_stage(Budget *budget, fsvm_stage stage);
