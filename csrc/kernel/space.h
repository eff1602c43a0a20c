/* The space in which a narrow kernel's rows are boxed. A row is a point of a few float32 axes,
 * whose distances are at most the rows' own, so that a far point is a row of negligible values. */
#pragma once

#include "kernel/program.h"
#include "runtime/costs.h"

enum { MOST_AXES = 64, AXES_MULTIPLE = 4, LEVELS = 96 };
static const double LIMIT_SAFETY = 1.001; /* far above the rounding of 64 terms in float32 */

typedef struct {
    int32_t input;
    const Entries *centre;
    bool takes_roots;  /* of the entries, as (x - z)^2 / (x + z) is at least (sqrt x - sqrt z)^2 */
    bool sums_squares; /* over the axes; or else magnitudes */
    int axes;          /* 0 if the kernel is not narrow on these rows */
    double unit;       /* of every axis */
    int8_t *axis_of;   /* each column's, or -1 */
    double peak;       /* no |k(x, z)| is larger */
    /* From limits[e] on, |k(x, z)| is at most peak / 2^e. They allow for the rounding of a sum over
     * the axes, and of points that are compared with a widened box. */
    float limits[LEVELS];
} Space;

/* The kernel is narrow if most pairs in a sample of the rows are beyond its usual limit. A bare
 * distance, which ranks neighbours, has no limits. It gets an axis for every column if a row's
 * nearest in the sample is much nearer than most. The caller frees `axis_of`. False on failure. */
bool space_find(Worker *worker, const Program *program, Rows rows, Space *space);

/* Whether most pairs are beyond the limit of this level too. */
bool space_is_narrow(Worker *worker, const Space *space, Rows rows, int level);

/* Writes the point of one row of some inputs, with its axes `stride` apart. */
void space_place(Worker *worker, const Space *space, const fsvm_matrix *inputs, int64_t row,
                 float *point, int stride);

/* The distance from which |coefficient * k(x, z)| is at most `error`. It may be infinite. */
static inline float space_limit(const Space *space, double coefficient, double error) {
    const double ratio = fabs(coefficient) * space->peak / error;
    return !(ratio < 0x1p94) ? INFINITY : space->limits[ratio < 1 ? 0 : ilogb(ratio) + 1];
}

/* What a box's edge must move outwards to cover its own rounding, and that of a point near it. */
static inline float edge_margin(float edge) { return 4 * FLT_EPSILON * fabsf(edge) + FLT_MIN; }

static inline double placing_cycles(const Space *space) {
    return READ_ROW_CYCLES + READ_ENTRY_CYCLES * space->axes;
}
