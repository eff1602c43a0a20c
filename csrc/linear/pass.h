/* A pass over some variables' rows: products with one vector, a visit, and a sum of the rows. It
 * goes a block at a time, so a row is read from memory once. No result depends on the threads. */
#pragma once

#include "linear/problem.h"

enum { BLOCK_VARIABLES = 128, PASS_SUMS = 6, MOST_PIECES = 64 };

/* What the visits find. */
typedef struct {
    double sums[PASS_SUMS], largest;
} Findings;

typedef struct {
    int32_t first, count; /* places in the pass's list */
    const int32_t *variables;
    double products[BLOCK_VARIABLES];     /* in: x.vector, if there is a vector */
    double coefficients[BLOCK_VARIABLES]; /* out, if the pass has an `out` */
    Findings found;                       /* out; it starts at 0 */
} PassBlock;

typedef enum { PASS_PLAIN, PASS_SQUARES, PASS_COMPENSATED } PassKind;

/* Vectors have a place for each column, and for the bias. */
typedef struct {
    RowList variables;
    const double *vector; /* or NULL */
    void (*visit)(const void *context, PassBlock *block);
    const void *context;
    double *out; /* gains each coefficient times its row, or times its squares; or NULL */
    PassKind kind;
} Pass;

/* False once the call has stopped. `found` may be NULL. */
bool pass_run(const LinearProblem *p, const Pass *pass, Findings *found);

/* Into how many pieces it is cut, each with its own sum. */
int64_t pass_pieces(const LinearProblem *p, const Pass *pass);

/* Of a pass that reads so many rows. */
double pass_cycles(const Features *features, double rows);

/* Fails the call if the rows' squares are not finite. Rows whose weight is 0 need only be finite
 * themselves; `weights` may be NULL. The norms last as long as the call, so this is for its body.
 */
bool features_inspect(Worker *worker, const fsvm_rows *x, const double *weights,
                      Features *features);
/* The same, into the caller's norms, which have a place for each column and one more. */
bool features_measure(Worker *worker, const fsvm_rows *x, const double *weights, double *norms,
                      Features *features);

double dot_product(const double *a, const double *b, int64_t count);
