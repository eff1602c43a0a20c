/* The CUDA back end's entries in the table of backend.h, where they are described. */
#pragma once

#include "backend/cuda/tiles.h"

bool cuda_multiply(Reader *reader, const Product *product);
bool cuda_block(Reader *reader, const Block *block);
bool cuda_load(Reader *reader, Subproblem *set);
bool cuda_nearest(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out);
bool cuda_update(Reader *reader, const Update *update, Scan *scan);
bool cuda_fetch(Reader *reader, double *gradient);
void cuda_forget(Reader *reader);

/* A product with some terms, whose `rows` the lanes' list stands for. If `sums` is not 0, the
 * product is plain and has one column, and is written there on the card, not added to its `out`.
 * With `skips`, which may be NULL, the caller counts the cycles of all but the sums' transfer. */
bool multiply_on_card(Reader *reader, const Product *product, DeviceSide lanes, Groups groups,
                      const Skips *skips, Address sums);
