/* A linear kernel's product through w, which costs one pass over each side. */
#pragma once

#include "backend/cpu/tiles.h"

/* For one row of either side. */
double linear_row_cycles(const Program *program);

/* The product's first column, with its terms and its rows as these two sides in float64. */
bool linear_multiply(Worker *worker, Side a, Side b, const Product *product);
