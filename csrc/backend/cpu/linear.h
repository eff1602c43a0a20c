/* A linear kernel's product through w, which costs one pass over each side. */
#pragma once

#include "backend/cpu/tiles.h"

/* Of a linear kernel's operand in float64. */
fsvm_rows rows_of_operand(const Operand *operand);

/* On the Gram matrix's own rows, in float64, which may be NULL after a failure. */
bool multiply_through_w(Reader *reader, const Operand *own, const Product *product);

/* The host's cost for each row of either side. */
double w_row_cycles(const Frame *frame);

/* The sum of the terms by their first column of coefficients, in the operand's columns, or NULL on
 * failure. It stands in the worker's scratch memory, and must be cleared after use. */
double *w_find(Worker *worker, Side terms, const Product *product);
void w_clear(double *w, Side terms);
