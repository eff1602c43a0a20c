/* Distances between boxes. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

enum { BOX_VECTORS = BOXES / LANES };

INLINE void add_gaps(Boxes boxes, Boxes one, int axis, bool sums_squares, vec sums[BOX_VECTORS]) {
    const float low = one.low[axis * one.stride], high = one.high[axis * one.stride];
    UNROLLED_FOR (int v = 0; v < BOX_VECTORS; v++) {
        const int at = axis * BOXES + v * LANES;
        const vec gap =
            larger(larger(load(boxes.low + at) - high, low - load(boxes.high + at)), splat(0));
        sums[v] = sums_squares ? fuse(gap, gap, sums[v]) : sums[v] + gap;
    }
}

INLINE uint32_t near_by(Boxes boxes, Boxes one, int axes, bool sums_squares, const float *limits,
                        int step) {
    vec sums[2][BOX_VECTORS] = {0};
    int axis = 0;
    for (; axis + 2 <= axes; axis += 2)
        UNROLLED_FOR (int c = 0; c < 2; c++)
            add_gaps(boxes, one, axis + c, sums_squares, sums[c]);
    if (axis < axes)
        add_gaps(boxes, one, axis, sums_squares, sums[0]);
    uint64_t near = 0;
    UNROLLED_FOR (int v = 0; v < BOX_VECTORS; v++)
        near |=
            bits_below(sums[0][v] + sums[1][v], step ? load(limits + v * LANES) : splat(*limits))
            << v * LANES;
    return (uint32_t)near;
}

static uint32_t near_boxes(Boxes boxes, Boxes one, int axes, bool sums_squares, const float *limits,
                           int step) {
    return sums_squares ? near_by(boxes, one, axes, true, limits, step)
                        : near_by(boxes, one, axes, false, limits, step);
}

INLINE vec add_gap(vec sum, vec gap, bool sums_squares) {
    return sums_squares ? fuse(gap, gap, sum) : sum + magnitude(gap);
}

/* Points have no `high`. Rounding is monotonic, and both kinds are summed in one order, so no box
 * is found further away than a point within it. */
INLINE uint64_t distances_to(const float *low, const float *high, int count, const float *point,
                             int axes, bool sums_squares, float limit, float *out) {
    vec sums[PANEL_LANES / LANES] = {0};
    for (int axis = 0; axis < axes; axis++)
        UNROLLED_FOR (int v = 0; v < count / LANES; v++) {
            const int at = axis * count + v * LANES;
            vec gap = load(low + at) - point[axis];
            if (count == BOXES)
                gap = larger(larger(gap, point[axis] - load(high + at)), splat(0));
            sums[v] = add_gap(sums[v], gap, sums_squares);
        }
    uint64_t near = 0;
    UNROLLED_FOR (int v = 0; v < count / LANES; v++) {
        store(out + v * LANES, sums[v]);
        near |= bits_below(sums[v], splat(limit)) << v * LANES;
    }
    return near;
}

static uint64_t box_distances(Boxes boxes, const float *point, int axes, bool sums_squares,
                              float limit, float *out) {
    return sums_squares
               ? distances_to(boxes.low, boxes.high, BOXES, point, axes, true, limit, out)
               : distances_to(boxes.low, boxes.high, BOXES, point, axes, false, limit, out);
}

static uint64_t point_distances(const float *points, const float *point, int axes,
                                bool sums_squares, float limit, float *out) {
    return sums_squares ? distances_to(points, NULL, PANEL_LANES, point, axes, true, limit, out)
                        : distances_to(points, NULL, PANEL_LANES, point, axes, false, limit, out);
}
