/* A short feature map of some rows, K = L L', found by Cholesky's method with pivoting. */
#pragma once

#include "backend.h"

enum { SEGMENT = 256 }; /* rows whose features lie together, few enough for a tile's panel */

typedef struct {
    int32_t count, rank, room;
    double *values; /* [segment][feature][row in the segment], zero beyond the rows */
    double *column, *errors, *diagonal; /* room for a value a row, in whole segments */
    double *coefficients;               /* room for one a feature */
    const int32_t *numbers;             /* 0, 1, 2 and so on, up to the room */
} Features;

static inline double *features_of(const Features *features, int64_t segment) {
    return features->values + segment * features->room * SEGMENT;
}

/* Adds features until K - L L' has a trace below `trace`, or is only rounding. False if they
 * outgrow their room, or the call has stopped. */
bool features_find(Reader *reader, const Precision *precision, RowList rows, double trace,
                   Features *features);

/* The first sets the coefficients to L' column; the second adds L coefficients to the column. */
void features_project(Worker *worker, const Features *features);
void features_expand(Worker *worker, const Features *features);
