/* One problem at a time, with its kernel matrix from plain C. */
#ifndef CHECK_PLAIN_H
#define CHECK_PLAIN_H

#include "programs.h"

enum { ROWS = 420, WIDEST = 150 };

extern double X[ROWS * WIDEST], K[ROWS][ROWS];
extern int32_t rows[ROWS]; /* 0, 1, 2 and so on */
extern int8_t y[ROWS];

/* A few rows lie far out, and all lie `offset` from the origin. */
fsvm_matrix make_problem(const Sample *sample, int count, int width, double density, double offset);

/* Of all the rows, in two groups. */
fsvm_gram *make_gram(const fsvm_call *call, const fsvm_kernel *kernel, const fsvm_matrix *matrix,
                     size_t cache_bytes);

/* For every kind of kernel, layout and instruction set. */
void each_problem(void (*check)(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix));

#endif
