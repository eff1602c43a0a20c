/* Products whose sums are found in parts, which are then added in a fixed order. */
#pragma once

#include "backend/cpu/reader.h"

/* Own rows against themselves, from about half of the values. `limit` is from excerpt_limit. */
bool multiply_by_halves(Reader *reader, const Product *product, int32_t limit);

/* A product whose terms and rows are packed already. */
bool multiply_sides(Reader *reader, Side a, Side b, const Product *product);

/* A product of own rows, of which about `limit` are packed at once. It gives the same bits. */
bool multiply_in_excerpts(Reader *reader, const Product *product, int32_t limit);
