/* The boundary between the algorithms and the device that computes kernel values.
 *
 * The solver and the models see a kernel only through this header: a table of operations, a model
 * of their errors and a model of their costs. Every argument is plain data in the host's memory.
 * An operation that returns false has failed the call, or found it stopped. No result may depend on
 * the number of threads, on what a cache holds, or on the queries beside its own.
 * tests/core/conformance/ checks all of this. */
#pragma once

#include "kernel/error_model.h"
#include "runtime/team.h"

/* ---- What is known of a Gram matrix ---- */

/* Estimates, in the host's cycles. So that no choice depends on the cache, they take it to hold
 * whatever is worth caching. A value costs this much times its precision's `cost`. */
typedef struct {
    double computed_value, value; /* afresh; and as the products of a solve get it */
    double product;               /* of any product, however small */
    double linear_row;            /* for either side of a product that goes through w */
    bool caches_rows;             /* products read rows that earlier ones computed */
    int32_t set_multiple;         /* a working set costs as much as the next multiple of this */
    int32_t chunk_rows;           /* the new rows that are best taken together */
    int32_t batch_variables; /* each thread best takes turns over problems with so many in all */
} CostModel;

typedef struct {
    int32_t count, groups;
    const int32_t *group_starts;
    const double *diagonal;
    /* Products of its own rows go through w, and are in `errors.float64` whatever they ask for. */
    bool linear;
    /* k(i, j) is entry [j][i] of the caller's matrix, but FROM_PRODUCTS may read [i][j] for its own
     * rows. Queries are never a block's rows. */
    bool precomputed;
    bool indefinite;    /* known or likely not to be positive semidefinite */
    bool sampled_sizes; /* it calls a function, whose sizes are known only from a sample */
    ErrorModel errors;
    CostModel costs;
} GramTraits;

static inline int32_t group_of(const GramTraits *gram, int32_t row) {
    int32_t low = 0, high = gram->groups;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        *(gram->group_starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

typedef struct KeptRegions KeptRegions; /* in backend/skipping.c */

/* One worker's use of a Gram matrix, and the work that it has asked for so far. */
typedef struct {
    Worker *worker;
    fsvm_gram *gram;
    const fsvm_backend *backend;
    const GramTraits *traits;
    int64_t evaluations;  /* of the kernel; values from a cache do not count */
    double cycles;        /* of all but `block` and `nearest`; the caller may add its own work */
    RowList variables;    /* a solve's: no list is longer, or repeats a row unless this does */
    bool may_repeat_rows; /* as regression's two variables for each row do */
    void *state;          /* the back end's: NULL, or one allocation */
    void *held;           /* what a device holds for `update`, or NULL */
    KeptRegions *kept;    /* the boxes of the last rows that a round updated, or NULL */
    bool skipped;         /* that round left out far terms */
    bool needs_fetch;     /* the last update's gradient is whole only on the device */
    int64_t uses;         /* as in fsvm_settings */
} Reader;

/* A reader that has `variables` must be closed. */
Reader reader_open(Worker *worker, fsvm_gram *gram, RowList variables);
void reader_close(Reader *reader);

/* Lets this call take memory from the Gram matrix's cache, rather than fail. Before any pieces. */
void gram_offer_cache(Worker *worker, fsvm_gram *gram);

/* A hash for each row, if many of them repeat and the core can tell; or else NULL. */
const uint64_t *gram_fingerprints(Worker *worker, fsvm_gram *gram);
/* Only where there are fingerprints. Equal rows have the same kernel values. */
bool gram_rows_are_equal(const fsvm_gram *gram, int32_t a, int32_t b);

static inline double value_cycles(const GramTraits *traits, const Precision *precision) {
    return precision->cost * traits->costs.value;
}

static inline double product_cycles(const GramTraits *traits, const Precision *precision,
                                    double terms, double rows) {
    return traits->costs.product + (traits->linear
                                        ? traits->costs.linear_row * (terms + rows)
                                        : value_cycles(traits, precision) * terms * rows);
}

/* ---- The operations' arguments ---- */

/* New rows, as the back end holds them to meet one Gram matrix in one precision. */
typedef struct Queries Queries;

/* Whether the first list's rows may be in a cache, and whether they will be wanted again. */
typedef enum { REUSE_NOTHING, REUSE_CACHED, REUSE_AND_KEEP } Reuse;

/* A product may take shortcuts that move each of its sums by a proven amount, up to `allowed`. That
 * adds to the error model's bound. It raises `used` to the most that they can have moved one. */
typedef struct {
    double allowed, used;
    bool sums_sizes; /* the second column only bounds the first's rounding, so shortcuts skip it */
} Slack;

/* out[c][j] += the sum over i of coefficients[c][i] * k(terms_i, rows_j), for each column c.
 * The coefficients of a repeated row may be added up first, which rounds them once more. The error
 * model's bounds are for own rows, and for an `out` and carries that start at 0. */
typedef struct {
    const Precision *precision;
    RowList terms, rows;
    const Queries *queries; /* whose rows `rows` lists; or NULL for the Gram matrix's own */
    Reuse reuse;
    int columns;
    const double *coefficients;
    double *out;
    int64_t coefficient_stride, out_stride;
    /* Any but SUM_PLAIN takes one column in float64, and each sum is its `out` plus its carry. If
     * such a product goes through w, and no list is empty, it writes the length of w. */
    Summation summation;
    double *carries, *w_length;
    Slack *slack; /* for own rows; NULL allows no shortcut */
} Product;

/* A product's columns of sums, and after them their carries. */
static inline int arrays_of(const Product *product) {
    return product->columns + (product->carries != NULL);
}

static inline double *array_of(const Product *product, int array) {
    return array < product->columns ? product->out + array * product->out_stride : product->carries;
}

/* The product's columns from `first` on. */
static inline Product columns_of(const Product *product, int first, int most) {
    Product some = *product;
    some.columns = (int)min_int(most, product->columns - first);
    some.coefficients += first * product->coefficient_stride;
    some.out += first * product->out_stride;
    return some;
}

/* For a product of one column of own rows in a precision that rounds them. Each row's entry in
 * `errors` is at least the error model's bound on its sum, and may be lowered to a closer one. It
 * costs a pass over the rows of both lists. */
bool gram_tighten_errors(Reader *reader, const Product *product, double *errors);

enum { FEWEST_GROUPED_COLUMNS = 8 };

/* Groups of terms, boxed so that a query can leave out those that are beyond its reach. */
typedef struct BoxedTerms BoxedTerms;

/* For a call's body. Both are NULL unless the kernel is narrow and the back end has
 * `multiply_near`. The first boxes the Gram matrix's groups, and lasts as long as it. The second
 * lasts for the call, so it is also NULL for too few queries. */
const BoxedTerms *box_all_terms(Reader *reader);
const BoxedTerms *box_some_terms(Reader *reader, const int32_t *rows, const int32_t *starts,
                                 int32_t groups, int64_t queries);
double least_boxed_size(const BoxedTerms *boxed); /* in the error model */

/* The cost of `multiply_near` for a query like the terms, as a share of the cost of `multiply`. */
double near_cost(const Reader *reader, const BoxedTerms *boxed, int columns, double cutoff);

typedef enum {
    BLOCK_VALUES,
    BLOCK_SYMMETRIC, /* to the bit; of one list of own rows against itself, in float64 */
    BLOCK_DISTANCES, /* in feature space, in place of the values; of own rows, in float64 */
} BlockForm;

/* out[i * stride + j] = k(rows_i, columns_j), in the precision's accumulation type. */
typedef struct {
    const Precision *precision;
    RowList rows, columns;
    /* Whose rows either list gives; or NULL for the Gram matrix's own. Only one may be set, and
     * then the call fails if a value overflows. */
    const Queries *row_queries, *column_queries;
    Reuse reuse;
    void *out;
    int64_t stride;
    BlockForm form;
} Block;

enum { PARTS = 2 }; /* of a problem's variables, each with its own sum; the second is often empty */
enum { CAN_GROW = 1, CAN_SHRINK = 2, FREE = CAN_GROW | CAN_SHRINK };

/* The largest gradient in I_up, the variables that can grow, and the least in I_low, those that can
 * shrink: m and M in Fan, Chen and Lin (2005). The gap is their difference. */
typedef struct {
    double up, low;
} Extremes;

static const Extremes NO_EXTREMES = {-INFINITY, INFINITY};

/* Without a branch, because which way a variable can move is as good as random. */
static inline void widen(Extremes *extremes, unsigned moves, double high, double low) {
    static const double NO_GROW[] = {INFINITY, 0, INFINITY, 0};
    static const double NO_SHRINK[] = {INFINITY, INFINITY, 0, 0};
    extremes->up = max_real(high - NO_GROW[moves & FREE], extremes->up);
    extremes->low = min_real(low + NO_SHRINK[moves & FREE], extremes->low);
}

/* Adds K(rows, terms) times the coefficients to the gradient, and then scans it. There may be no
 * terms, unless it resumes.
 *
 * A device may keep the gradient, and set the reader's `needs_fetch`. Then `gradient` is up to date
 * only at the places in `set` and in the scan's lists, until `fetch` is called. */
typedef struct {
    const Precision *precision;
    RowList terms;
    const double *coefficients;
    const int32_t *starts; /* PARTS + 1 offsets into the next three */
    const int32_t *rows;
    const uint8_t *moves; /* CAN_GROW and CAN_SHRINK */
    double *gradient;
    RowList set;  /* increasing places in those three */
    bool resumes; /* the last update's variables, of which only the set's moves have changed */
    const Extremes *last; /* of each part, before this update */
    int32_t *listed;      /* room for every place, which the scan's lists may use */
    /* The set's new gradient as its steps found it, which may be taken instead; or NULL. */
    const double *set_gradient;
    double slack; /* that its product is allowed */
} Update;

/* What a scan finds in one part. It lasts until the next update. */
typedef struct {
    /* Distinct places: those of both extremes, and of most of the next worst violators. */
    RowList places;
    double free_sum; /* of the free variables' gradients */
    int32_t free_count;
    /* If a device keeps the gradient: the variables that can move, and are not outside the `last`
     * extremes. */
    int32_t violating;
} PartScan;

typedef struct {
    Extremes extremes[PARTS];
    PartScan parts[PARTS];
} Scan;

enum { MOST_SET_VARIABLES = 2048 };

/* The problem on one working set: to maximise the objective whose gradient this is, and whose
 * Hessian is -K(rows, rows), within the bounds. */
typedef struct {
    const Precision *precision;
    RowList rows;
    double *gradient, *beta;
    const double *lower, *upper;
    void *block;          /* the back end's, from `load` until the worker's next */
    const double *values; /* K(rows, rows) in float64 for `load` to copy, if it likes; or NULL */
} Subproblem;

/* Steps move only the variables from `first` to before `last`, and stop at a gap below `goal`. */
typedef struct {
    int first, last;
    double goal;
    int64_t most_steps;
} SmoRun;

/* ---- The table ---- */

typedef struct StepCosts StepCosts; /* in kernel/frame.h */

struct fsvm_backend {
    bool (*supports)(const fsvm_step *step);
    /* From the cheapest to the most accurate. Reduced ones are FROM_PRODUCTS. The last three are
     * float64: FROM_PRODUCTS, FROM_DIFFERENCES, and that compensated. */
    const Precision *precisions;
    int precision_count;
    const StepCosts *step_costs;

    /* Sets the Gram matrix's `state` and its cost model. `close` follows if that is not NULL. */
    bool (*open)(Worker *worker, fsvm_gram *gram, size_t cache_bytes);
    void (*close)(fsvm_gram *gram);
    size_t (*cached_bytes)(const fsvm_gram *gram);
    bool (*give_back)(void *gram); /* frees part of the cache for good; false if it cannot */
    /* May be NULL. A cache on the host does without so many bytes; if negative, it regains them. */
    void (*set_aside)(const fsvm_gram *gram, int64_t bytes);

    /* May pack its own rows now, in parallel, rather than on their first use. */
    bool (*ready)(Reader *reader, const Precision *precision);
    /* The listed rows of some inputs become queries 0, 1, 2 and so on. The inputs and the list
     * must outlive them. NULL on failure. */
    Queries *(*prepare)(Reader *reader, const Precision *precision, const fsvm_matrix *inputs,
                        RowList rows);
    void (*release)(Queries *queries);

    /* May be NULL. A linear kernel's own rows on the host, for as long as the Gram matrix lasts. */
    bool (*features)(Reader *reader, fsvm_rows *rows);

    bool (*multiply)(Reader *reader, const Product *product);
    /* May be NULL. Sets out[c][g][j] to the bits that a plain float64 product of the terms from
     * starts[g] to starts[g + 1] would give. It is for few rows, and FEWEST_GROUPED_COLUMNS or
     * more. */
    bool (*multiply_groups)(Reader *reader, const Product *product, const int32_t *starts,
                            int32_t groups);
    /* May be NULL. Sets out[c][g][j] to a plain float64 product of the boxed group g, which are the
     * product's terms. Row j's sums may leave out any kernel value of at most cutoffs[j] in size.
     */
    bool (*multiply_near)(Reader *reader, const Product *product, const BoxedTerms *boxed,
                          const double *cutoffs);
    bool (*block)(Reader *reader, const Block *block);
    bool (*update)(Reader *reader, const Update *update, Scan *scan);
    bool (*nearest)(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out);

    /* Second-order SMO on a working set. `smo` returns the steps taken, and `apply` adds
     * K(rows, rows) times a direction to `out`, which has room for MOST_SET_VARIABLES. */
    bool (*load)(Reader *reader, Subproblem *subproblem);
    int64_t (*smo)(Reader *reader, const Subproblem *subproblem, const SmoRun *run);
    void (*apply)(Reader *reader, const Subproblem *subproblem, const double *direction,
                  double *out);

    /* The rest are NULL where the back end is the host. `chunks_at_once` is how many chunks of
     * queries the device now has room for. `fetch` brings the whole of the last update's gradient,
     * and `forget` frees a reader's `held`. `recompute` is a product of own rows that the host
     * computes without the device, in float64 and with SUM_COMPENSATED. */
    int64_t (*chunks_at_once)(Reader *reader);
    bool (*fetch)(Reader *reader, double *gradient);
    void (*forget)(Reader *reader);
    bool (*recompute)(Reader *reader, const Product *product);
};

/* ---- Memory that counts against the cache ---- */

/* Starts zeroed. No result depends on the cache, so it gives way to a factor, and never limits one.
 */
typedef struct {
    const Reader *reader;
    int64_t bytes;
} Aside;

static inline void aside_raise(Aside *aside, const Reader *reader, int64_t bytes) {
    if (!reader->backend->set_aside || bytes <= aside->bytes)
        return;
    reader->backend->set_aside(reader->gram, bytes - aside->bytes);
    *aside = (Aside){reader, bytes};
}

static inline void aside_end(Aside *aside) {
    if (aside->bytes)
        aside->reader->backend->set_aside(aside->reader->gram, -aside->bytes);
    aside->bytes = 0;
}

/* ---- Queries in chunks ---- */

typedef struct {
    RowList all;  /* of the Gram matrix's rows */
    RowList rows; /* of the queries if those are not NULL, else of the Gram matrix */
    const Queries *queries;
    int64_t first; /* its place among all the queries */
} Chunk;

typedef struct {
    const Precision *precision;
    fsvm_queries queries;
    int64_t chunk_rows;
    int columns; /* of the sums that each value goes into, for the cost */
    void (*visit)(Reader *reader, void *context, const Chunk *chunk);
    void *context;
} Chunks;

/* The `chunk_rows` for `multiply_near`, whose panels serve more queries in a longer chunk. */
int64_t near_chunk_rows(const Reader *reader, int64_t queries, int64_t sums_of_each);

/* From a call's body, visits the chunks side by side. Each thread prepares its own. */
bool visit_chunks(Reader *reader, Chunks chunks);
