/* All that depends on the processor, behind one table of routines for each precision.
 *
 * A tile holds the values of up to TILE_ROWS rows against one panel of up to PANEL_LANES rows. It
 * passes through a few routines while it sits in the L1 cache: base quantities, transforms, and
 * a reduction. No value depends on its place in the tile, or on the rows beside it. */
#pragma once

#include "backend.h"
#include "runtime/bands.h"
#include "runtime/rows.h"

enum {
    TILE_ROWS = 48,       /* also the longest sum in float32, which bounds its rounding */
    DENSE_RUN = 128,      /* the longest sum of dense products, likewise */
    PANEL_LANES = 64,     /* a multiple of every strip */
    STRETCH_LANES = 1024, /* long enough for memory to stream, and short enough to share */
    INDEX_LANES = 1024,   /* the most in one inverted index, which then about fills the L2 cache */
    INDEX_STEP = 16,      /* lanes of a rare column that are taken at once */
    SUM_GROUP = 5,        /* sums that one pass over a tile can keep in registers */
    SUMMED_COLUMNS = 2,   /* likewise, beside the values as they are computed */
    NARROW_COLUMNS = 64,  /* dense rows of up to so many have micro-kernels of their own */
    LISTED_AHEAD = 48,    /* rows after a tile's own, which a routine may ask memory for early */
};

/* What a row of bytes adds to its products, modulo 2^32. */
typedef struct {
    uint32_t as_row, as_lane;
} OwnTerms;

/* Rows in the table's precision: row-major where `starts` is NULL, else CSR, or strings where only
 * `columns` is NULL. With `scales`, each value is a pair of 16-bit integers: two columns of a dense
 * row, whose `width` counts pairs, or a sparse row's entry twice. With `own_terms` too, it is four
 * columns' bytes. */
typedef struct PackedRows {
    int64_t width;
    void *values;
    void *offsets; /* a row's own term in every base quantity, such as -|x|^2 / 2 */
    int64_t *starts;
    int32_t *columns;
    void *scales; /* of each row, in the type of the offsets */
    OwnTerms *own_terms;
    bool tiny; /* sparse integers whose products fit 8 bits */
    /* Sparse rows may hold their rare columns apart, and those that most rows use. Or NULL. */
    struct PackedRows *rare, *dense;
} PackedRows;

static inline bool has_slots(const PackedRows *rows) { return rows->columns && !rows->scales; }

/* For each rare column of the rows of several panels, the lanes that use it and their values. A
 * column's stretch of those two starts at its slot: the number of its lanes, and then those. */
typedef struct {
    RowList rows; /* one a lane */
    int32_t *slots;
    int32_t *columns, count; /* those in use */
    uint16_t *lanes;
    void *values;
    void *sums; /* of the products of some other rows with every lane */
    int64_t stride;
} InvertedIndex;

/* Some rows, transposed so that a vector holds one column, or one letter, of several rows. */
typedef struct {
    const fsvm_step *step;
    const PackedRows *source;
    const int32_t *rows; /* one a lane */
    int lanes;           /* a multiple of the strip, and the length of a tile's rows */
    int wanted;          /* the first lanes; the rest may get the values of any row */
    void *values;        /* dense, strings: [strip][column][lane]; sparse: [slot][lane] */
    int32_t *slots;      /* sparse: each column's slot; slot 0 is zeros. All 0 between panels. */
    bool every_column;   /* sparse: all get a slot, as there are fewer of them than entries */
    int64_t columns;     /* of `values`, at most; room to work on strings follows them */
    Worker *worker;      /* two strings can take so long that their routines must poll */
    bool compensated;    /* sparse: no sum of differences is found by subtracting two others */
    bool in_float64;     /* integers: the type of the tile, the offsets and the scales */
    InvertedIndex index; /* of the source's rare columns; it outlasts the panel */
    int64_t next_sums;   /* the next tile's place among the index's sums */
    void *dense_values;  /* of the source's dense columns */
    uint8_t order[PANEL_LANES]; /* strings: the lanes by length, as the strips hold them */
    _Alignas(64) char offsets[PANEL_LANES * sizeof(double)], scales[PANEL_LANES * sizeof(double)];
} Panel;

/* Fills `count` rows of a tile, and may overwrite the rest. `rows` lists LISTED_AHEAD more. */
typedef void (*BaseRoutine)(const PackedRows *source, const int32_t *rows, int count,
                            const Panel *panel, void *tile);

/* A tile's share of a product with an RBF kernel, whose gamma is above 0. */
typedef struct {
    double gamma;
    const double *coefficients;
    int64_t stride;
    int columns; /* up to SUMMED_COLUMNS */
} RbfTerms;

typedef struct {
    void (*pack)(Panel *panel);
    /* The panel's base quantity, plus both offsets. By products, only the columns that both rows
     * use count, so a distance needs offsets of half each row's product with itself. */
    BaseRoutine products, differences;
} LayoutRoutines;

/* For a Cholesky factor. k runs up to `depth`, and the k-th factor of a vector is factors[k *
 * stride]. */
typedef struct {
    /* out[c] -= the sum of factors[k][c] * lines[k], for BAND lines of `out` */
    void (*subtract_products)(Line *out, Line *factors, Line *lines, int32_t depth);
    /* out = (out - the sum of the k-th factor * lines[k]) * scale */
    void (*subtract_lines)(double *out, Line *lines, int32_t depth, const double *factors,
                           int stride, double scale);
    /* out[k] -= lines[k] . line, for a depth of whole bands */
    void (*subtract_dots)(double *out, Line *lines, int32_t depth, const double *line);
    /* out[k] -= the k-th factor * line */
    void (*subtract_multiples)(Line *out, int32_t depth, const double *factors, int stride,
                               const double *line);
} BandRoutines;

/* For the linear engine. w has a place for each column. */
typedef struct {
    void (*dots)(const fsvm_rows *x, RowList rows, const double *w, double *out);
    /* w += each coefficient times its row, or times the squares of its entries */
    void (*add)(const fsvm_rows *x, RowList rows, const double *coefficients, double *w);
    void (*add_squares)(const fsvm_rows *x, RowList rows, const double *coefficients, double *w);
    /* The first two again, where each result is a sum and its carry. */
    void (*compensated_dots)(const fsvm_rows *x, RowList rows, const double *w, double *out,
                             double *carries);
    void (*compensated_add)(const fsvm_rows *x, RowList rows, const double *coefficients, double *w,
                            double *carries);
    /* Writes the entries of row r to line r of their columns' bands, which are `stride` apart. */
    void (*to_bands)(const fsvm_rows *x, RowList rows, Line *lines, int64_t stride);
    void (*scale_lines)(Line *out, Line *lines, int32_t count, const double *factors);
    /* Each residual falls by `length` times its change. Gives the sum of cost * change * the fall
     * of its share, and that sum's derivative. The arrays are padded with zeros to a cache line. */
    void (*along_step)(const Ramp *ramp, const double *costs, const double *residuals,
                       const double *changes, int64_t count, double length, double out[2]);
} RowRoutines;

/* Some columns of dense rows, and those columns' lines of weights. The rows' sums are `stride`
 * apart, which is whole vectors, and start from 0 unless the block continues them. */
typedef struct {
    const double *x;
    int64_t row_stride, column_stride;
    int32_t rows, columns;
    const double *lines;
    int64_t count;
    double *sums;
    int64_t stride;
    bool continues;
} RowBlock;

/* Where one row's entries, or the starts of some runs, stand among the values. */
typedef struct {
    int64_t first, count, step;
} RowSpan;

typedef struct {
    void (*add_block)(RowBlock block);
    void (*add_squares)(RowBlock block, double *squares);
    /* Copies some runs of entries, less `origin` if any: one value a run, or else the same run. */
    void (*stage)(const fsvm_rows *x, RowSpan runs, int32_t length, const double *origin,
                  bool by_columns, double *out);
    /* In these two, the squares may be NULL. */
    void (*add_entries)(const fsvm_rows *x, const fsvm_hyperplanes *model, RowSpan span,
                        double *sums, double *square);
    void (*sparse_dots)(const fsvm_rows *x, const fsvm_weights *w, int64_t first, int32_t rows,
                        double *out, double *squares);
    /* From sums to values, which may take their place. False unless all are finite. */
    bool (*finish)(const double *sums, int64_t stride, const double *intercepts, int32_t rows,
                   int64_t count, double *values, int64_t value_stride);
} HyperplaneRoutines;

typedef struct {
    int64_t first, last; /* a row's entries */
} EntryRange;

/* For coordinate descent. The first also fetches a row that is needed later. */
typedef struct {
    double (*dot)(const fsvm_rows *x, EntryRange row, EntryRange later, const double *w);
    double (*square)(const fsvm_rows *x, EntryRange row);
    void (*add)(const fsvm_rows *x, EntryRange row, double coefficient, double *w);
} SingleRowRoutines;

struct Series;
struct Expansion;

/* For kernel/series.h. The weights hold each band's lines in turn, as many as its depth. */
typedef struct {
    void (*expand)(const struct Series *series, const struct Expansion *points);
    /* Adds each point's features, times its coefficient, to the weights. */
    void (*add)(const struct Series *series, const struct Expansion *points,
                const double *coefficients, Line *weights);
    void (*evaluate)(const struct Series *series, const struct Expansion *points, Line *weights,
                     double *values);
} SeriesRoutines;

/* A subproblem's `block`. */
typedef struct {
    int64_t stride; /* at least its rows, rounded up to PANEL_LANES */
    void *values;   /* a row for each variable, and zeros after the last column */
    void *work;     /* room for four rows of doubles */
} SetBlock;

enum { PIECE_BUCKETS = 128 };

/* What a scan finds in some buckets of variables. */
typedef struct {
    int32_t growers[PIECE_BUCKETS], shrinkers[PIECE_BUCKETS]; /* each one's worst place, or -1 */
    Extremes extremes;
    double free_sum;
    int32_t free_count;
} Buckets;

enum { BOXES = 16 }; /* that are tried at once */

/* Their edges on each axis are `stride` from those on the last. A point has the same for both. */
typedef struct {
    const float *low, *high;
    int stride;
} Boxes;

enum { INSPECTED_ROWS = 8 };

/* So many rows of a precomputed matrix in a multiple of so many columns, their mirror image, and
 * the roots of the diagonal. */
typedef struct {
    int columns;
    const double *row_roots, *column_roots, *values, *mirror;
    int64_t stride, mirror_stride;
} MirroredStrip;

typedef struct {
    double asymmetry, negativity; /* the most of |K_ij - K_ji|, and of |K_ij| less both roots */
    double total;                 /* of the asymmetries, which is finite only if every value is */
} Inspection;

typedef struct {
    const NumberType *storage, *accumulation;
    size_t real_size;                      /* of the second */
    int strip;                             /* lanes that a micro-kernel covers */
    LayoutRoutines dense, sparse, strings; /* strings have only products, and only in float64 */
    LayoutRoutines split;                  /* only products */
    LayoutRoutines integers; /* only products, and only in float32's table, which serves both */
    LayoutRoutines bytes;    /* likewise, and only where they are faster */
    /* The first fills an index that has its rows and arrays, and the second some of its sums. */
    void (*fill_index)(const PackedRows *rare, InvertedIndex *index);
    void (*rare_products)(const PackedRows *rare, RowList rows, int32_t first_row,
                          const InvertedIndex *index);
    /* A step that is a function of `count` values u and v. `out` may be either of them. */
    void (*transform)(const fsvm_step *step, const void *u, const void *v, void *out, int count);
    /* A step that joins u with the offsets of its row and of its lane. `out` may be u. */
    void (*join)(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                 const void *u, void *out);
    /* out[lane] += the sum over i, in order, of coefficients[i] * rows[i][lane] */
    void (*accumulate)(const void *const *rows, const double *coefficients, int count, int lanes,
                       double *out);
    /* The same sums from the rows themselves, whose dense columns are narrow: those of each column
     * of coefficients go to a row of the tile. `add_row` adds such a row to `out`. */
    void (*rbf_sums)(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                     const RbfTerms *terms, void *tile);
    void (*add_row)(const void *row, int lanes, double *out);
    /* As `accumulate`, for groups of SUM_GROUP sets of coefficients and rows of `out`, and any
     * lanes. */
    void (*accumulate_groups)(const void *const *rows, const double *coefficients,
                              int64_t coefficient_stride, int count, int lanes, double *out,
                              int64_t out_stride, int groups);
    /* The same bits for one lane and one group, from 0, for each run of terms between `starts`. */
    void (*accumulate_lane)(const double *values, const double *coefficients,
                            int64_t coefficient_stride, const int32_t *starts, int32_t runs,
                            double *out, int64_t out_stride);
    /* As `accumulate` on each TILE_ROWS in turn, for whole panels' lanes from `skip` on, up to
     * STRETCH_LANES of them. */
    void (*accumulate_stretch)(const void *const *rows, const double *coefficients, int count,
                               int64_t skip, int lanes, double *out);
    /* out[i] = the sum over the lanes of coefficients[lane] * rows[i][lane] */
    void (*project)(const void *const *rows, const double *coefficients, int count, int lanes,
                    double *out);
    /* Only in float64. These two add to sums, and add what that loses to their carries. The values
     * go to their places, or with NULL to the first sums. */
    void (*add_multiple)(double coefficient, const double *values, const int32_t *places,
                         int64_t count, double *sums, double *carries);
    void (*add_values)(const double *values, int64_t count, double *sums, double *carries);
    BandRoutines bands;               /* only in float64 */
    RowRoutines rows;                 /* likewise */
    SingleRowRoutines single_row;     /* likewise */
    SeriesRoutines series;            /* likewise */
    BaseRoutine compensated_products; /* only in float64; of dense or sparse rows */
    HyperplaneRoutines hyperplanes;   /* only in float64 */
    /* A bit for each lane where row[lane] + shift is not below limits[lane]. */
    uint64_t (*at_least)(const void *row, double shift, int lanes, const void *limits);
    /* From kernel values, and the diagonal of their row and of each lane, to distances. */
    void (*to_distances)(const void *row, double own, const void *diagonals, int lanes, void *out);
    void (*gather)(const void *row, const int32_t *places, int lanes, void *out);
    /* out[i * stride + lane] = rows[i][places[lane]], for the rows that are not NULL */
    void (*gather_rows)(const void *const *rows, int count, const int32_t *places, int lanes,
                        void *out, int64_t stride);
    void (*copy)(const void *const *rows, int count, int lanes, void *out, int64_t stride);
    /* out[lane][skip + r] = rows[r][lane], from a lane that begins a vector */
    void (*transpose)(const void *const *rows, int count, int first_lane, int last_lane,
                      void *const *out, int64_t skip);
    /* Only in float32. A bit for each of BOXES boxes that is nearer to one other than its limit.
     * With a `step` of 0 they share one limit. */
    uint32_t (*near_boxes)(Boxes boxes, Boxes one, int axes, bool sums_squares, const float *limits,
                           int step);
    /* Likewise. These write the distances from a point to BOXES boxes, or to a panel of points, and
     * give a bit for each that is below the limit. */
    uint64_t (*box_distances)(Boxes boxes, const float *point, int axes, bool sums_squares,
                              float limit, float *out);
    uint64_t (*point_distances)(const float *points, const float *point, int axes,
                                bool sums_squares, float limit, float *out);
    int64_t (*smo)(const Subproblem *set, const SmoRun *run); /* as in backend.h */
    /* Only in float64. Bucket b holds the places first + b, first + b + stride, and so on. */
    void (*scan)(const double *gradient, const uint8_t *moves, int32_t first, int32_t last,
                 int32_t stride, Buckets *out);
    /* Only in float64. The first adds to the findings. The second goes on with the sums of
     * `accumulate`, of each row's values at some places; both arrays are padded to a vector. */
    void (*inspect)(const MirroredStrip *strip, Inspection *out);
    void (*accumulate_at_places)(const void *const *rows, const double *coefficients, int count,
                                 const int32_t *places, int lanes, double *sums);
} Routines;

/* Takes a panel's arrays from the arena, given its step, source, rows and lanes. */
void panel_lay_out(const Routines *routines, Panel *panel, Arena *arena);
void panel_clear(const Panel *panel); /* leaves a sparse one's slots 0, as the next expects them */
/* Likewise for an index, given its rows, and with sums for so many others. */
void index_lay_out(const Routines *routines, const PackedRows *rare, int64_t others,
                   InvertedIndex *index, Arena *arena);
void index_clear(InvertedIndex *index);

/* The table for rows that are stored in the one type, and summed in the other. */
const Routines *simd_routines(int isa, const NumberType *storage, const NumberType *accumulation);

static inline const Routines *routines_for(const Worker *worker, const Precision *precision) {
    return simd_routines(team_isa(worker), precision->storage, precision->accumulation);
}

static inline const Routines *integer_routines(const Worker *worker) {
    return simd_routines(team_isa(worker), &FLOAT32, &FLOAT32);
}

static inline const Routines *float64_routines(const Worker *worker) {
    return simd_routines(team_isa(worker), &FLOAT64, &FLOAT64);
}
