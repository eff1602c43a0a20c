/* The solver's reading of the Gram matrix. Where variables share a row, as regression's do, that
 * row's values are computed once. */
#include "solver/solver.h"

Terms list_terms(Solver *s, const double *from) {
    const double *sizes = s->reader.traits->errors.sizes;
    Terms terms = {.rows = {s->term_rows, 0}};
    for (int32_t i = 0; i < variable_count(s); i++) {
        double coefficient = (from ? from[i] : 0) - s->beta[i];
        s->term_rows[terms.rows.count] = s->rows[i];
        s->coefficients[terms.rows.count] = coefficient;
        terms.rows.count += coefficient != 0;
        terms.load.total += fabs(coefficient);
        terms.load.weighted += fabs(coefficient) * sizes[s->rows[i]];
    }
    terms.load.count = terms.rows.count;
    return terms;
}

bool multiply(Solver *s, const Precision *level, RowList terms, RowList rows, const Product *sums,
              Reuse reuse) {
    Product product = *sums;
    product.precision = level, product.terms = terms, product.rows = rows, product.reuse = reuse;
    product.w_length = &s->w_length;
    return s->reader.backend->multiply(&s->reader, &product);
}

void mark_support(Solver *s) {
    for (int32_t i = 0; i < variable_count(s); i++)
        s->support_rows[s->rows[i]] = false;
    for (int32_t i = 0; i < variable_count(s); i++)
        s->support_rows[s->rows[i]] |= s->beta[i] != 0;
    for (int32_t i = 0; i < variable_count(s); i++)
        s->audit.support[i] = s->support_rows[s->rows[i]];
}
