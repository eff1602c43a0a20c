/* Where to put the origin before distances are rounded. */
#pragma once

#include "kernel/matrix.h"

/* Each column's median over a sample of the rows. Unlike a mean it ignores outliers, subtracts
 * exactly from whole numbers, and is 0 in a sparse column. The caller frees its `columns`. */
bool centre_find(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                 Entries *centre);
