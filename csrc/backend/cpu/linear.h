/* A linear kernel's product through w, which costs one pass over each side. */
#pragma once

#include "backend/cpu/tiles.h"

/* Of a linear kernel's operand in float64. */
fsvm_rows rows_of_operand(const Operand *operand);

/* The CPU's own rows: the caller's in place if they are large and dense, and else its operand's,
 * which give the same bits. They are empty after a failure. */
fsvm_rows linear_rows(Reader *reader);

/* Here and below, `x` is the Gram matrix's own rows, from one of those two. */
bool multiply_through_w(Reader *reader, fsvm_rows x, const Product *product);

/* The host's cost for each row of either side. */
double w_row_cycles(const Frame *frame);

/* The sum of the terms by their first column of coefficients, in the columns of `x`, or NULL on
 * failure. It stands in the worker's scratch memory, and must be cleared after use. */
double *w_find(Reader *reader, const fsvm_rows *x, const Product *product);
void w_clear(double *w, const fsvm_rows *x, RowList terms);
