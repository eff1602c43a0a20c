/* An order of rows in which each cell has a box that hardly overlaps another: that of a k-d tree
 * whose cuts fall between cells. A search within a radius far below a cell's size, as for
 * neighbours, meets several times fewer of these boxes than of a two-means tree's. */
#pragma once

#include "kernel/space.h"

/* A cell has `smallest` rows, or `parts` times as many as a smaller one. */
typedef struct {
    int32_t smallest, parts;
} Cells;

/* Writes the places of the rows, in that order. False on failure. */
bool kd_order(Worker *worker, const Space *space, Rows rows, Cells cells, int32_t *places);
