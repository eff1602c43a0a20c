/* The Gram matrix of a set of rows: all that the solver sees of a kernel. */
#ifndef FSVM_GRAM_H
#define FSVM_GRAM_H

#include <stdatomic.h>

#include "kernel/cache.h"
#include "kernel/reductions.h"
#include "kernel/rounding.h"

struct fsvm_gram {
    fsvm_matrix *inputs;
    int32_t *rows, *group_starts;
    int32_t count, groups;
    Program program;
    double *diagonals; /* [step][row] */
    Rounding rounding;
    bool indefinite;                     /* known or likely not to be positive semidefinite */
    _Atomic(Operand *) operands[LEVELS]; /* each made on first use */
    Cache *cache; /* NULL where computing a value is as cheap as reading it */
};

/* NULL on failure. */
const Operand *gram_operand(Worker *worker, fsvm_gram *gram, Level level);

typedef struct {
    const int32_t *rows;
    int32_t count;
} RowList;

/* One solver's access to a Gram matrix, which counts the values that had to be computed. */
typedef struct {
    Worker *worker;
    fsvm_gram *gram;
    int64_t evaluations;
    double w_length; /* in the last product that went through a compensated w */
} GramReader;

/* Whether a's rows may be in the cache, and whether they will be wanted again. */
typedef enum { REUSE_NOTHING, REUSE_CACHED, REUSE_AND_KEEP } Reuse;

/* With a linear kernel, one column of sums goes through w, in float64 at any level. */
static inline bool gram_is_linear(const fsvm_gram *gram) {
    return program_is(&gram->program, FSVM_PRODUCT);
}

/* Whether products read rows that were computed before, if there is room to keep them. */
bool gram_keeps_rows(const fsvm_gram *gram);

/* Estimates for choices of method. So that those never depend on the cache, they take it to hold
 * whatever is worth caching. */
double gram_value_cycles(const fsvm_gram *gram, Level level);
double gram_product_cycles(const fsvm_gram *gram, Level level, double a_count, double b_count);

/* Hands the tiles of K(a, b) to a reduction. The cache works best when b is in increasing order. */
bool gram_reduce(GramReader *reader, Level level, RowList a, RowList b, Reduction reduce,
                 const void *context, Reuse reuse);

/* Adds the sums over `a` for each row of `b`. */
bool gram_multiply(GramReader *reader, Level level, RowList a, RowList b, const Sums *sums,
                   Reuse reuse);

/* One column of sums of the rows against themselves, from about half of the values and without the
 * cache. Not for SUM_COMPENSATED. */
bool gram_multiply_square(GramReader *reader, Level level, RowList rows, const Sums *sums);

/* Writes K(rows, rows), its i-th row to out[i]. */
bool gram_block(GramReader *reader, Level level, RowList rows, void *const *out, Reuse reuse);

#endif
