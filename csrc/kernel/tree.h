/* An order of a narrow kernel's rows in which neighbours are near each other: that of the leaves of
 * a two-means tree. Only speed depends on how good it is. */
#pragma once

#include "kernel/space.h"

typedef struct {
    Space space;
    int32_t *ranks; /* each row's place in the order; NULL if the kernel is not narrow */
} Tree;

/* The caller frees it. NULL on failure. */
Tree *tree_create(Worker *worker, const Program *program, Rows rows);

/* Writes the places in a list, by the ranks of their rows. */
bool tree_sort(Worker *worker, const Tree *tree, RowList list, int32_t *places);
