/* All that depends on the processor, behind one table of routines for each precision.
 *
 * A tile holds the values of up to TILE_ROWS rows against one panel of up to PANEL_LANES rows. It
 * passes through three routines while it sits in the L1 cache: a base quantity, a transform, and
 * a reduction. No value depends on its place in the tile, or on the rows beside it. */
#ifndef FSVM_SIMD_H
#define FSVM_SIMD_H

#include "fastsvm.h"

enum {
    TILE_ROWS = 48,   /* also the longest sum in float32, which bounds its rounding */
    DENSE_RUN = 128,  /* the longest sum of dense products, likewise */
    PANEL_LANES = 64, /* a multiple of every strip */
    BLOCK_MOST = 2048 /* variables in a Block: an index must fit the low bits of a float32 */
};

/* Rows in the table's precision: row-major where `starts` is NULL, else CSR. */
typedef struct {
    int64_t width;
    void *values;
    void *offsets; /* a row's own term in every base quantity, such as -|x|^2 / 2 */
    int64_t *starts;
    int32_t *columns;
} PackedRows;

/* Some rows, transposed so that a vector holds one column of several rows. */
typedef struct {
    const PackedRows *source;
    const int32_t *rows; /* one a lane */
    int lanes;           /* a multiple of the strip, and the length of a tile's rows */
    void *values;        /* dense: [strip][column][lane]; sparse: [slot][lane] */
    int32_t *slots;      /* sparse: each column's slot; slot 0 is zeros. All 0 between panels. */
    bool every_column;   /* sparse: all get a slot, as there are fewer of them than entries */
    _Alignas(64) char offsets[PANEL_LANES * sizeof(double)];
} Panel;

/* Fills `count` rows of a tile, and may overwrite the rest. */
typedef void (*BaseRoutine)(const PackedRows *source, const int32_t *rows, int count,
                            const Panel *panel, void *tile);

typedef struct {
    void (*pack)(Panel *panel);
    BaseRoutine products;    /* x.z, plus both offsets */
    BaseRoutine differences; /* -|x - z|^2 / 2, plus both offsets */
    /* These two take a full row w in the table's precision, and ignore offsets. */
    void (*combine)(const PackedRows *source, const int32_t *rows, int count,
                    const double *coefficients, void *w); /* w += each coefficient * its row */
    void (*dot)(const PackedRows *source, const int32_t *rows, int count, const void *w,
                double *out); /* out[i] += row i . w */
} LayoutRoutines;

/* The sub-problem on one working set, in the solver's variables: see solver/solver.h. */
typedef struct {
    int count;
    int64_t stride;   /* at least count, rounded up to PANEL_LANES */
    const void *gram; /* count rows, zero beyond count columns */
    void *work;       /* room for four rows of doubles */
    double *v, *beta;
    const double *lower, *upper;
} Block;

/* Steps move only the variables from `first` to before `last`, and stop at a gap below `goal`. */
typedef struct {
    int first, last;
    double goal;
    int64_t most_steps;
} Descent;

typedef struct {
    size_t real_size;
    int strip; /* lanes that a micro-kernel covers */
    LayoutRoutines dense, sparse;
    /* Turns base quantities into kernel values. For RBF they are -|x - z|^2 / 2. */
    void (*transform)(const fsvm_kernel *kernel, void *tile, int count);
    /* out[lane] += the sum over i, in order, of coefficients[i] * rows[i][lane] */
    void (*accumulate)(const void *const *rows, const double *coefficients, int count, int lanes,
                       double *out);
    /* out[i] = the sum over the lanes of coefficients[lane] * rows[i][lane] */
    void (*project)(const void *const *rows, const double *coefficients, int count, int lanes,
                    double *out);
    void (*gather)(const void *row, const int32_t *places, int lanes, void *out);
    void (*column)(const void *const *rows, int count, int lane, void *out);
    int64_t (*descend)(const Block *block, const Descent *descent); /* returns the steps taken */
} Routines;

const Routines *simd_routines(int isa, bool float64);

static inline const LayoutRoutines *layout_routines(const Routines *routines,
                                                    const PackedRows *rows) {
    return rows->starts ? &routines->sparse : &routines->dense;
}

#endif
