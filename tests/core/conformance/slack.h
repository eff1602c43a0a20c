/* Holds any back end to the contract of `Slack`, on narrow kernels and thousands of rows. */
#pragma once

#include "conformance/suite.h"

typedef struct {
    const char *name;
    fsvm_operation distance, function;
    int width, used_columns; /* the second, by each cluster; the rows are sparse if it is less */
    double span;             /* of the clusters' centres in each column */
    int32_t count, terms, rows;
    bool huddled; /* the terms are alike, and the rows fill a line, so that little slack is spare */
} NarrowExample;

extern const NarrowExample NARROW_EXAMPLES[]; /* the last has no name */

typedef struct {
    Verdict verdict;
    double most_computed; /* the largest share of its values that any product computed */
    double most_lost;     /* and of its slack that any sum was seen to need */
} SlackVerdict;

/* In the precisions that have a bit set. So few rows repay skipping only where values are dear, so
 * the caller may want to raise the back end's costs. */
SlackVerdict try_slack(const fsvm_backend *backend, int isa, const NarrowExample *example,
                       unsigned precisions);

/* Reports a back end that broke a rule, or that should have skipped and did not. */
void expect_slack_kept(const char *backend, const NarrowExample *example, SlackVerdict found,
                       bool skips);
