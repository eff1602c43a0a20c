/* The coordinates and the layout in which one step sees a set of rows, and any rows that are
 * compared with them. */
#pragma once

#include "kernel/operations.h"
#include "kernel/precision.h"
#include "kernel/split.h"

/* A back end's cycles for one float32 value. Their ratios choose between the layouts. */
typedef struct StepCosts {
    double dense_column, sparse_entry, string_cell; /* a multiply-add in each layout */
    double manhattan_column, chi_squared_column;    /* what these add to it */
    double integer_column, integer_row;             /* in 16 bits; 0 where there are none */
    double small_entry;                             /* likewise, of small sparse rows */
    SplitShares shares;                             /* 0 where columns are not split */
    double exponential, root, pass;                 /* element-wise; a pass is any other step */
    double precomputed, function;
} StepCosts;

typedef enum { LAYOUT_NONE, LAYOUT_DENSE, LAYOUT_SPARSE, LAYOUT_STRINGS } Layout;

/* The rows as 16-bit integers. All 0 where those cannot pay. */
typedef struct {
    bool small;    /* their products fit 16 bits, and they are sparse; else dense, in any layout */
    double cycles; /* for one value */
    double grain;  /* of the scaled rows, or 0 */
    double mean_error, largest_error; /* over the rows, each as a share of its length */
    double noise;                     /* the usual error of a product, likewise */
    double largest_norm;              /* of a row's integers */
} Integers;

/* Norms whose products fit 32, 16 and 8 bits, with room for the rounding of the norms themselves.
 */
static const double WHOLE_NORM = 2e9, SMALL_NORM = 32000, TINY_NORM = 127.5;
enum { WIDEST_SMALL_ROWS = 2048 }; /* as a panel of them has every column */

typedef struct {
    Layout layout;
    Entries centre;        /* empty unless the step depends on differences alone */
    double scale;          /* of every entry; a power of two */
    Dictionary dictionary; /* only for very wide sparse rows */
    int64_t width;         /* after the dictionary */
    double entries;        /* that the layout holds of a row, on average */
    double cycles;         /* for one value in float32 */
    Integers integers;
    Split split;
} Frame;

/* A row as the frame sees it. */
typedef struct {
    double norm; /* its product with itself */
    int64_t entries;
    float integer_error; /* as a share of its length */
    float integer_norm;  /* the product of its integers with themselves */
} Extent;

/* Whether a precision takes the products of the frame's own rows from integers. In float64 they
 * must be as good as its own sums, and so only rows that are multiples of a grain have them. */
bool frame_uses_integers(const Frame *frame, const Precision *precision);

/* Also gives the extent of each vector or string. `frame` starts zeroed but for its scale.
 * The caller frees the centre, the dictionary and the kinds. */
bool frame_survey(Worker *worker, const fsvm_step *step, const StepCosts *costs,
                  const fsvm_matrix *matrix, const int32_t *rows, int32_t count, Frame *frame,
                  Extent *extents);

/* An entry's share of its row's product with itself. */
static inline double own_term(bool quadratic, double value) {
    return quadratic ? value * value : __builtin_fabs(value);
}

/* The product with themselves of some entries, times `scale`. */
double frame_norm(const fsvm_step *step, Entries row, double scale);
