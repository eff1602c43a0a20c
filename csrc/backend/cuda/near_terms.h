/* A narrow kernel's product, with each block of lanes against only the terms that are near it.
 *
 * The host puts both lists in the tree's order, and gives each term its limit. The card holds each
 * row's point, and finds the boxes and the near terms itself. Boxing on the host would cost as much
 * as tens of rounds, and a solve's rows change sooner than that. */
#pragma once

#include "backend/cuda/tiles.h"

/* The cycles that skipping should save if the kernel is narrow, and the rows are sorted already. It
 * is not positive where the product must or should be computed in full. */
double skipping_gain(const Reader *reader, const Product *product, int32_t rows);

/* NULL unless the kernel is narrow, and this gain repays the sorting of so many rows. */
const Tree *tree_for_gain(Reader *reader, double gain, int32_t rows);

/* As multiply_on_card, for lanes in the tree's order. It books the slack. */
bool multiply_sorted_lanes(Reader *reader, const Tree *tree, const Product *product,
                           DeviceSide lanes, Address sums);

/* Likewise for the product's own `rows`, in any order. */
bool sort_and_multiply(Reader *reader, const Tree *tree, const Product *product);

/* For a Gram matrix's `points`, which may be NULL. */
void points_destroy(Pool *pool, Buffer *points);
