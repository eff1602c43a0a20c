/* Products and blocks of a matrix that the caller computed, which read it in the order of memory.
 */
#pragma once

#include "backend.h"

/* It gives the bits that the tiles would. */
bool product_suits_streaming(const Reader *reader, const Product *product);
bool multiply_by_streaming(Reader *reader, const Product *product);

/* Of one list of rows against itself. Each pair is read once, above the matrix's diagonal. */
bool block_suits_streaming(const Reader *reader, const Block *block);
bool fill_by_streaming(Reader *reader, const Block *block);
