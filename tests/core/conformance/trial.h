/* The checks of one precision on one example. Every trial of these two makes the same requests. */
#pragma once

#include "conformance/suite.h"
#include "faults.h"

enum { LONGEST_LIST = 1600, MOST_VALUES = 40000 }; /* the second, of one request */

typedef struct {
    const Example *example;
    const Precision *precision;
    const ErrorModel *errors;
    /* A model's; a solve's; and that of a solve with two variables for each row. */
    Reader readers[3];
    const Queries *queries; /* query i is row count - 1 - i, so the bounds hold for it too */
    bool audited;           /* else only the digest counts, which must be an audited trial's */
    unsigned short seed[3];
    double values[SOURCES][SOURCES]; /* as computed, which a relative bound needs */
    uint64_t digest;                 /* of all results */
    bool held;                       /* a device has kept a gradient */
    const char *broken;
} Trial;

enum { MODEL, SOLVE, REGRESSION };

void demand(Trial *trial, bool holds, const char *rule);
void record(Trial *trial, const void *result, size_t bytes);

int draw(Trial *trial, int choices);
double draw_real(Trial *trial); /* from -1 to 1, in so few digits that sums of them are exact */

/* Some of the reader's rows, which the caller frees: so many if it has them; and a number up to
 * `longest`, often at the edge of a tile. */
RowList draw_rows(Trial *trial, const Reader *reader, int32_t wanted);
RowList draw_list(Trial *trial, const Reader *reader, int32_t longest);

/* For a product: its coefficients, and what its `out` holds at first. The caller frees them. */
double *draw_coefficients(Trial *trial, int columns, int32_t count, int64_t stride);
double *draw_starts(Trial *trial, const Product *product);
void *copy_of(const void *from, size_t bytes);

/* The Gram matrix's row that a list's entry stands for. */
static inline int32_t own_row(const Trial *trial, const Queries *queries, int32_t entry) {
    return queries ? trial->example->count - 1 - entry : entry;
}

/* The back end's own bound on the error of a value. */
double value_bound(const Trial *trial, int32_t i, int32_t j);

/* Whether a product is within the back end's own bound. `before` is a copy of its `out`. */
bool is_within_bound(const Trial *trial, const Product *product, const double *before,
                     bool through_w);

void try_all_values(Trial *trial); /* first, as it fills in `values` */
void try_blocks(Trial *trial);
void try_nearest(Trial *trial);
void try_products(Trial *trial);
void try_updates(Trial *trial);
void try_subproblems(Trial *trial);
