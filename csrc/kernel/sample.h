/* A few of a matrix's listed rows, from which a frame judges all of them. */
#pragma once

#include "kernel/matrix.h"

enum { SAMPLE = 31 }; /* its median is within a quarter of a standard deviation or so */

/* One row from each of `size` equal stretches, at uneven places in case the rows are periodic. */
int64_t sampled_row(int which, int size, int32_t count);

/* Copies of some rows, less the centre, into a zeroed sample. Returns their entries in all. */
int64_t read_sample(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                    const Entries *centre, Entries sample[SAMPLE]);
void free_sample(Entries sample[SAMPLE]);

/* Each column's median over a sample of the rows. Unlike a mean it ignores outliers, subtracts
 * exactly from whole numbers, and is 0 in a sparse column. */
bool find_centre(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                 Entries *centre);
