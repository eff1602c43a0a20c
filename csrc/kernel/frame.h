/* The coordinates and the layout in which one step sees a set of rows, and any rows that are
 * compared with them. */
#pragma once

#include "kernel/dictionary.h"
#include "kernel/operations.h"

/* A back end's cycles for one float32 value. Their ratios choose between the layouts. */
typedef struct StepCosts {
    double dense_column, sparse_entry, string_cell; /* a multiply-add in each layout */
    double manhattan_column, chi_squared_column;    /* what these add to it */
    double exponential, root, pass;                 /* element-wise; a pass is any other step */
    double precomputed, function;
} StepCosts;

typedef enum { LAYOUT_NONE, LAYOUT_DENSE, LAYOUT_SPARSE, LAYOUT_STRINGS } Layout;

typedef struct {
    Layout layout;
    Entries centre;        /* empty unless the step depends on differences alone */
    double scale;          /* of every entry; a power of two */
    Dictionary dictionary; /* only for very wide sparse rows */
    int64_t width;         /* after the dictionary */
    double entries;        /* that the layout holds of a row, on average */
    double cycles;         /* for one value in float32 */
} Frame;

/* A row as the frame sees it. */
typedef struct {
    double norm; /* its product with itself */
    int64_t entries;
} Extent;

/* Also gives the extent of each vector or string. `frame` starts zeroed but for its scale.
 * The caller frees the centre and the dictionary. */
bool frame_survey(Worker *worker, const fsvm_step *step, const StepCosts *costs,
                  const fsvm_matrix *matrix, const int32_t *rows, int32_t count, Frame *frame,
                  Extent *extents);

/* An entry's share of its row's product with itself. */
static inline double own_term(bool quadratic, double value) {
    return quadratic ? value * value : __builtin_fabs(value);
}

/* The product with themselves of some entries, times `scale`. */
double frame_norm(const fsvm_step *step, Entries row, double scale);
