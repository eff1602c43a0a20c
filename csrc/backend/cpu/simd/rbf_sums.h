/* The sums of an RBF kernel's product in one sweep, for rows whose last columns are few and dense.
 * No value leaves the registers, and each sum gets the bits that it would get from a tile. */
#include "backend/cpu/simd/exponential.h"
#include "backend/cpu/simd/split.h"

/* Without fused multiply-adds it runs short of registers, and a tile is faster. */
#if defined(ISA_baseline)
enum { SUMS_IN_REGISTERS = false };
#else
enum { SUMS_IN_REGISTERS = true };
#endif

enum { SUMMED_ROWS = NARROW_STRIP_ROWS }; /* which leave registers for the sums */
_Static_assert(SUMMED_ROWS *STRIP_VECTORS % CHAINS == 0, "a strip must be whole chains");

typedef struct {
    const PackedRows *source; /* the dense columns */
    const real *strips;
    const int32_t *rows;
    int count;
    real coefficients[SUMMED_COLUMNS][TILE_ROWS]; /* 0 for the rows that fill the last strip */
    ExpRate rate;
} RbfSweep;

/* If it resumes, the tile holds the products of the other columns. */
INLINE void sweep_strip(const RbfSweep *sweep, const Panel *panel, int lane, int columns,
                        bool resumes, real *tile) {
    const PackedRows *source = sweep->source;
    const int64_t width = source->width, lanes = panel->lanes;
    const real *offsets = source->offsets, *lane_offsets = (const real *)panel->offsets + lane;
    const ExpRate rate = {sweep->rate.factor, sweep->rate.lowest, BITS == 64};
    vec sums[SUMMED_COLUMNS][STRIP_VECTORS] = {0};
    for (int first = 0; first < sweep->count; first += SUMMED_ROWS) {
        const int32_t *rows = sweep->rows + first;
        vec x[SUMMED_ROWS * STRIP_VECTORS];
        if (!lane)
            prefetch_narrow_rows(source, rows, SUMMED_ROWS);
        start_strip(resumes, tile + first * lanes + lane, lanes, SUMMED_ROWS, x);
        add_columns(source, rows, sweep->strips + lane * width, 0, width, TERM_PRODUCT, SUMMED_ROWS,
                    STRIP_VECTORS, x);
        UNROLLED_FOR (int r = 0; r < SUMMED_ROWS; r++)
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                x[r * STRIP_VECTORS + v] += load(lane_offsets + v * LANES) + offsets[rows[r]];
        UNROLLED_FOR (int at = 0; at < SUMMED_ROWS * STRIP_VECTORS; at += CHAINS) {
            exp_chains(&rate, x + at);
            UNROLLED_FOR (int c = 0; c < columns; c++)
                UNROLLED_FOR (int i = at; i < at + CHAINS; i++)
                    sums[c][i % STRIP_VECTORS] =
                        fuse(x[i], splat(sweep->coefficients[c][first + i / STRIP_VECTORS]),
                             sums[c][i % STRIP_VECTORS]);
        }
    }
    UNROLLED_FOR (int c = 0; c < columns; c++)
        UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
            store(tile + c * lanes + lane + v * LANES, sums[c][v]);
}

static void rbf_sums(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                     const RbfTerms *terms, void *tile) {
    const int padded = (int)round_up(count, SUMMED_ROWS);
    RbfSweep sweep;
    sweep.source = source->dense ? source->dense : source;
    sweep.strips = source->dense ? panel->dense_values : panel->values;
    sweep.rows = rows, sweep.count = count, sweep.rate = exp_rate(2 * terms->gamma);
    for (int c = 0; c < terms->columns; c++) {
        memset(sweep.coefficients[c] + padded - SUMMED_ROWS, 0, SUMMED_ROWS * sizeof(real));
        for (int r = 0; r < count; r++)
            sweep.coefficients[c][r] = (real)terms->coefficients[c * terms->stride + r];
    }
    if (source->dense) {
        sparse_columns(source, rows, count, panel, tile);
        memset((real *)tile + count * panel->lanes, 0,
               (size_t)((padded - count) * panel->lanes) * sizeof(real));
    }
    for (int lane = 0; lane < panel->wanted; lane += STRIP)
        if (terms->columns == 1)
            sweep_strip(&sweep, panel, lane, 1, source->dense, tile);
        else
            sweep_strip(&sweep, panel, lane, SUMMED_COLUMNS, source->dense, tile);
}
