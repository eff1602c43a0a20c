/* Products whose sums are found in parts, which are then added in a fixed order. */
#pragma once

#include "backend/cpu/reader.h"

/* Rows against themselves, from about half of the values. */
bool multiply_by_halves(Reader *reader, Side side, const Product *product);

/* Too few panels for the threads: each tile's sums are kept apart, so that tiles can run in any
 * order. They are then added as one thread would add them. */
bool multiply_apart(Reader *reader, Side a, Side b, const Product *product);
