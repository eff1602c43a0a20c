/* Whether a product is cheaper through the Gaussian's series, and where to cut that off. */
#pragma once

#include "backend.h"
#include "kernel/series.h"

/* Bounds here are for the kernel without its factor. */
typedef struct {
    const fsvm_gram *gram;
    Gaussian gaussian;
    Series series;
    double cycles;     /* expected, with those of the tiles */
    double mean;       /* of the coefficients' magnitudes */
    int32_t segment;   /* the most terms whose features are summed apart */
    double rounding;   /* the bound on a sum's error, but for truncation */
    double truncation; /* the rest of the slack */
} SeriesPlan;

enum { SEGMENTS_TO_SHARE = 8 }; /* into which fewer terms may be cut, for the threads */

/* NULL unless it is expected to take fewer cycles than `rival`, or on failure. The caller frees it.
 */
SeriesPlan *plan_series(Reader *reader, const Product *product, double rival);

/* Expands the Gram matrix's rows, up to SERIES_POINTS of them, in the worker's scratch memory. */
bool expand_rows(Worker *worker, const SeriesPlan *plan, RowList rows, Expansion *expansion);

bool find_remainders(Worker *worker, const SeriesPlan *plan, RowList rows, double *remainders);

/* What a term or a row costs: for its remainder, and for its share of the sums. */
double remainder_cycles(const Series *series);
double point_cycles(const Series *series);
