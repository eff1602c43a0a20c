/* Whether a product is cheaper through the Gaussian's series, and where to cut that off. */
#pragma once

#include "backend.h"
#include "kernel/series.h"

/* Terms and rows that the series cannot take within the slack are far, and go through tiles. Bounds
 * here are for the kernel without its factor. */
typedef struct {
    Gaussian gaussian;
    Series series;
    double cycles;         /* expected, with those of the far terms and rows */
    int32_t segment;       /* terms whose weights are summed apart */
    double rounding;       /* the bound on a sum's error, but for truncation */
    double truncation;     /* the rest of the slack */
    double most_remainder; /* of a term that is not far, times its coefficient */
} SeriesPlan;

/* NULL unless it is expected to take fewer cycles than `rival`, or on failure. The caller frees it.
 */
SeriesPlan *plan_series(Reader *reader, const Product *product, double rival);

/* Expands the Gram matrix's rows, up to SERIES_POINTS of them, in the worker's scratch memory. */
bool expand_rows(Worker *worker, const fsvm_gram *gram, const SeriesPlan *plan, RowList rows,
                 Expansion *expansion);

/* What one term or row costs. */
double point_cycles(const Series *series);
