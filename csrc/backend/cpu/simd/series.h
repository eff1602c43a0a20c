/* The micro-kernels of a series: its monomials, its weights, and their values. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"
#include "kernel/series.h"

#if BITS == 64
enum {
    POINT_VECTORS = SERIES_POINTS / LANES,
    /* The sums in registers, which are as many as a dense strip's. */
    STAIR_VECTORS = 3,
    STAIR_LINES = STRIP_ROWS * STRIP_VECTORS / STAIR_VECTORS,
};
_Static_assert(SERIES_STEP % STAIR_LINES == 0 && BAND % SERIES_STEP == 0, "patches must fit");

/* Also starts both groups' monomials. A point that is left out gets only zeros in the first. */
static void find_coordinates(const Series *series, const Expansion *points) {
    const Axes *axes = &series->axes;
    for (int at = 0; at < SERIES_POINTS; at += LANES) {
        vec square = splat(0), shrunk = splat(0), first, error;
        for (int k = 0; k < axes->count; k++) {
            vec sum = splat(0);
            for (int l = 0; l < axes->count; l++)
                sum = fuse(splat(axes->map[k][l]), load(points->differences[l] + at), sum);
            store(points->coordinates[k] + at, sum);
            square = fuse(sum, sum, square);
            shrunk = fuse(sum * series->ratios[k], sum, shrunk);
        }
        const words within = (words)(square <= splat(SERIES_REACH));
        square = where(within, square), shrunk = where(within, shrunk);
        for (int l = 0; l < LANES; l++)
            first[l] = exp((shrunk[l] - square[l]) / 2), error[l] = exp(shrunk[l]);
        error = error * series->recurrence_error + (square + 4) * series->length_error;
        const words taken = within & (words)(error <= splat(series->most_error));
        for (int k = 0; k < axes->count; k++)
            store(points->coordinates[k] + at, where(taken, load(points->coordinates[k] + at)));
        store(points->errors + at, pick(taken, error, splat(INFINITY)));
        store(points->monomials[0][0] + at, where(taken, first * series->height));
        store(points->monomials[1][0] + at, splat(1));
    }
}

INLINE void find_monomials(const AxisGroup *group, PointLine *coordinates, PointLine *lines,
                           PointLine *squares, bool running) {
    for (int32_t step = 0; step < group->used / SERIES_STEP; step++) {
        vec sum[POINT_VECTORS];
        UNROLLED_FOR (int v = 0; v < POINT_VECTORS; v++)
            sum[v] = step ? splat(0) : load(lines[0] + v * LANES) * load(lines[0] + v * LANES);
        for (int32_t m = step * SERIES_STEP + !step; m < (step + 1) * SERIES_STEP; m++) {
            const Monomial *monomial = &group->monomials[m];
            const real *parent = lines[monomial->parent], *axis = coordinates[monomial->axis];
            const real *grandparent = lines[monomial->grandparent];
            const vec rise = splat(monomial->rise), fall = splat(-monomial->fall);
            UNROLLED_FOR (int v = 0; v < POINT_VECTORS; v++) {
                vec x = fuse(load(axis + v * LANES) * rise, load(parent + v * LANES),
                             load(grandparent + v * LANES) * fall);
                x = where((words)(magnitude(x) >= splat(FLUSHED_MONOMIAL)), x);
                store(lines[m] + v * LANES, x);
                sum[v] = fuse(x, x, sum[v]);
            }
        }
        UNROLLED_FOR (int v = 0; v < POINT_VECTORS; v++)
            store(squares[step] + v * LANES,
                  running && step ? sum[v] + load(squares[step - 1] + v * LANES) : sum[v]);
    }
}

static void expand_points(const Series *series, const Expansion *points) {
    find_coordinates(series, points);
    for (int g = 0; g < 2; g++)
        find_monomials(&series->groups[g], points->coordinates, points->monomials[g],
                       points->squares[g], g);
    const double rounding = roundings(series->roundings + 2);
    for (int at = 0; at < SERIES_POINTS; at += LANES) {
        vec kept = splat(0);
        for (int32_t band = 0; band < series->groups[0].used / BAND; band++) {
            vec own = splat(0);
            UNROLLED_FOR (int step = 0; step < BAND / SERIES_STEP; step++)
                own += load(points->squares[0][band * (BAND / SERIES_STEP) + step] + at);
            kept = fuse(own, load(points->squares[1][series->depths[band] / SERIES_STEP - 1] + at),
                        kept);
        }
        const vec error = load(points->errors + at), margin = error * (2 + error) + rounding;
        store(points->remainders + at, root(larger(1 - kept, splat(0)) + margin));
    }
}

typedef struct {
    int factor_depth, factor_line, lines, out;
} StairStrides;

/* out[c] += the sum over k of the factor at k and c, times lines[k]. */
INLINE void add_stair_patch(real *out, const real *factors, const real *lines, int depth,
                            StairStrides strides) {
    vec sum[STAIR_LINES][STAIR_VECTORS];
    UNROLLED_FOR (int c = 0; c < STAIR_LINES; c++)
        UNROLLED_FOR (int v = 0; v < STAIR_VECTORS; v++)
            sum[c][v] = splat(0);
    int64_t k = 0;
    do {
        UNROLLED_FOR (int c = 0; c < STAIR_LINES; c++)
            UNROLLED_FOR (int v = 0; v < STAIR_VECTORS; v++)
                sum[c][v] = fuse(splat(factors[k * strides.factor_depth + c * strides.factor_line]),
                                 load(lines + k * strides.lines + v * LANES), sum[c][v]);
    } while (++k < depth);
    UNROLLED_FOR (int c = 0; c < STAIR_LINES; c++)
        UNROLLED_FOR (int v = 0; v < STAIR_VECTORS; v++) {
            real *at = out + c * strides.out + v * LANES;
            store(at, load(at) + sum[c][v]);
        }
}

/* A band of the first group's monomials, as a line for each point, times its coefficient. */
static void turn_band(PointLine *monomials, const double *coefficients, Line *lines) {
    for (int m = 0; m < BAND; m += LANES) {
        const void *rows[LANES];
        UNROLLED_FOR (int l = 0; l < LANES; l++)
            rows[l] = monomials[m + l];
        for (int at = 0; at < SERIES_POINTS; at += LANES) {
            vec square[LANES];
            load_columns(rows, at, square);
            UNROLLED_FOR (int l = 0; l < LANES; l++)
                store(lines[at + l] + m, square[l] * coefficients[at + l]);
        }
    }
}

static void add_features(const Series *series, const Expansion *points, const double *coefficients,
                         Line *weights) {
    _Alignas(CACHE_LINE) Line lines[SERIES_POINTS];
    for (int32_t band = 0; band < series->groups[0].used / BAND; band++) {
        turn_band(points->monomials[0] + band * BAND, coefficients, lines);
        for (int32_t m = 0; m < series->depths[band]; m += STAIR_LINES)
            for (int lane = 0; lane < BAND; lane += STAIR_VECTORS * LANES)
                add_stair_patch(weights[m] + lane, points->monomials[1][m], lines[0] + lane,
                                SERIES_POINTS, (StairStrides){1, SERIES_POINTS, BAND, BAND});
        weights += series->depths[band];
    }
}

static void sum_features(const Series *series, const Expansion *points, Line *weights,
                         double *values) {
    _Alignas(CACHE_LINE) PointLine sums[BAND];
    memset(values, 0, SERIES_POINTS * sizeof *values);
    for (int32_t band = 0; band < series->groups[0].used / BAND; band++) {
        const int32_t depth = series->depths[band];
        memset(sums, 0, sizeof sums);
        for (int32_t m = 0; m < depth; m += SERIES_RUN)
            for (int at = 0; at < SERIES_POINTS; at += STAIR_VECTORS * LANES)
                for (int c = 0; c < BAND; c += STAIR_LINES)
                    add_stair_patch(sums[c] + at, weights[m] + c, points->monomials[1][m] + at,
                                    (int)min_int(SERIES_RUN, depth - m),
                                    (StairStrides){BAND, 1, SERIES_POINTS, SERIES_POINTS});
        weights += depth;
        vec own[POINT_VECTORS] = {0};
        for (int c = 0; c < BAND; c++)
            UNROLLED_FOR (int v = 0; v < POINT_VECTORS; v++)
                own[v] = fuse(load(points->monomials[0][band * BAND + c] + v * LANES),
                              load(sums[c] + v * LANES), own[v]);
        UNROLLED_FOR (int v = 0; v < POINT_VECTORS; v++)
            store(values + v * LANES, load(values + v * LANES) + own[v]);
    }
}
#endif
