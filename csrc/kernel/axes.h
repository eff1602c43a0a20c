/* Coordinates of narrow rows on a sample's principal axes, in which a Gaussian kernel is
 * exp(-|u - v|^2 / 2). */
#pragma once

#include "kernel/program.h"

enum { WIDEST_SERIES = 32 };

/* A kernel that is factor * exp(-gamma |x - z|^2), on at most WIDEST_SERIES columns. */
typedef struct {
    const fsvm_matrix *matrix;
    const Step *distance;
    double gamma, factor;
} Gaussian;

/* False if the program is no such kernel. */
bool gaussian_of(const Program *program, const fsvm_matrix *inputs, Gaussian *gaussian);

/* A row's coordinates are map * (row - centre). There are at least two. */
typedef struct {
    int count;
    double centre[WIDEST_SERIES], map[WIDEST_SERIES][WIDEST_SERIES];
    double variances[WIDEST_SERIES]; /* of the coordinates, from the largest down */
    double extent;                   /* the largest squared length, but for outliers */
    /* Computed coordinates of lengths up to r give each kernel value, before its factor, within
     * error + r * error_per_length of the truth. */
    double error, error_per_length;
} Axes;

/* Fits the axes to all but the farthest of the matrix's listed rows. False if their numbers are out
 * of range, or on failure. */
bool axes_fit(Worker *worker, const Gaussian *gaussian, RowList sample, Axes *axes);

/* Writes one of the matrix's rows less the centre, with its entries `stride` apart. */
void axes_read(Worker *worker, const Axes *axes, const fsvm_matrix *matrix, int64_t row,
               double *out, int64_t stride);
