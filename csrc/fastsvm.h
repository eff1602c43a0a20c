/* The public interface of the fastsvm core.
 *
 * The core keeps no global state and never prints. An fsvm_error says that a call failed; an
 * fsvm_status says why a solve that ran came to a stop. Arrays stay the caller's. */
#ifndef FASTSVM_H
#define FASTSVM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    FSVM_OK,
    FSVM_NO_MEMORY,
    FSVM_INTERRUPTED,
    FSVM_OVERFLOW,
    FSVM_NOT_SYMMETRIC,
    FSVM_BAD_DIAGONAL, /* for a step that divides by it */
    FSVM_CHANGED,      /* the caller's threads wrote to the rows during the call */
    FSVM_UNSUPPORTED,  /* by the back end */
    FSVM_NO_DRIVER,
    FSVM_NO_DEVICE,
    FSVM_NO_DEVICE_MEMORY,
    FSVM_DEVICE_ERROR, /* the driver or the compiler reported one: see fsvm_cuda_failure */
    FSVM_DEVICE_FAULT, /* its results were wrong, as the host found by computing some again */
} fsvm_error;

/* ---- Calls ---- */

/* The name of an instruction set that this processor runs: 0 is the fastest, NULL ends the list. */
const char *fsvm_isa_name(int isa);

/* Some of the caller's own objects, which only the caller can compare. */
typedef struct {
    void *objects;
    const int32_t *rows;
    int64_t count;
} fsvm_objects;

/* A device that computes kernel values: see backend.h. */
typedef struct fsvm_backend fsvm_backend;

/* A record of the work that threads could have shared, from which a benchmark can project the time
 * on a larger machine. An event with `pieces` above 0 begins a job. One with 0 ends the next piece
 * of the innermost job, and one with -1 begins a call. */
typedef struct {
    double seconds, pieces, cycles; /* by the monotonic clock; the job's, as estimated */
} fsvm_event;

typedef struct {
    fsvm_event *events;
    int64_t capacity, count; /* events past the capacity are only counted */
} fsvm_trace;

/* How to run one call. Its threads are gone when it returns, and no result but a count of kernel
 * evaluations depends on how many there were. */
typedef struct {
    int isa; /* the same in all calls on one Gram matrix, which keeps its rows packed for it */
    int threads;
    /* Asked on the calling thread about every 30 ms; non-zero interrupts. May be NULL. */
    int (*poll)(void *context, double share_done);
    /* For FSVM_FUNCTION, which needs `threads` to be 1: writes a's values against b, a row for each
     * of a, or if b is NULL each one's value with itself. Non-zero interrupts. */
    int (*compare)(void *context, const fsvm_objects *a, const fsvm_objects *b, double *out);
    void *context;
    const fsvm_backend *backend; /* of a Gram matrix that the call creates; NULL for the CPU's */
    double *compiling; /* NULL, or gains the seconds spent on that, which no time limit counts */
    fsvm_trace *trace; /* if not NULL, work is cut for `threads`, but runs on one */
} fsvm_call;

/* ---- The CUDA back end ---- */

typedef enum { FSVM_COMPILED, FSVM_COMPILING, FSVM_NOT_COMPILED } fsvm_compilation;

typedef struct {
    int ordinal;
    /* Without pools, each array on the device is an allocation of its own. That is slow, but lets a
     * sanitizer see where it ends. */
    bool pools;
    /* Turns self-contained CUDA C++ into a cubin, which must last as long as the back end. It must
     * not contract arithmetic, or flush subnormal numbers. Any thread may ask, and asks again for
     * as long as the answer is FSVM_COMPILING, so that a call can be interrupted meanwhile. */
    fsvm_compilation (*compile)(void *context, const char *source, int architecture,
                                const void **cubin);
    void *context;
} fsvm_cuda_settings;

enum { FSVM_MESSAGE_BYTES = 256 };

typedef struct {
    char name[FSVM_MESSAGE_BYTES];
    int architecture;   /* 90 for sm_90 */
    int driver_version; /* 12040 for CUDA 12.4 */
    size_t memory;      /* in bytes */
} fsvm_card;

/* Loads the driver, and opens a card for the calls of this process. It must outlive its Gram
 * matrices. Where that fails, `failure` says why. */
fsvm_error fsvm_cuda_open(const fsvm_cuda_settings *settings, fsvm_backend **backend,
                          fsvm_card *card, char failure[FSVM_MESSAGE_BYTES]);
void fsvm_cuda_close(fsvm_backend *backend);

/* Whether another process opened it, before a fork. Then every call on it fails. */
bool fsvm_cuda_is_inherited(const fsvm_backend *backend);

/* The cause of the latest FSVM_DEVICE_ERROR. */
void fsvm_cuda_failure(fsvm_backend *backend, char failure[FSVM_MESSAGE_BYTES]);

/* ---- Data ---- */

/* Finite rows: row-major where `starts` is NULL, else CSR with increasing columns. A
 * string is a CSR row of letters: whole numbers from 1 up, or -1 for one outside the alphabet. */
typedef struct {
    int64_t height, width;
    const double *values;
    const void *starts, *columns;
    bool wide_indices; /* int64_t rather than int32_t */
    void *objects;     /* for FSVM_FUNCTION, in place of the arrays */
    /* Or NULL. Vectors may have these in place of `values`, and give the same results. */
    const float *float32_values;
} fsvm_matrix;

/* Dense rows in any layout. The strides count entries. */
typedef struct {
    int64_t width, row_stride, column_stride;
    const void *values;
    bool is_float32;
} fsvm_array;

/* Whether the listed rows, or with NULL the first `count`, are all finite. Unless `out` is NULL,
 * they are also copied to it, one after another. */
fsvm_error fsvm_copy_rows(const fsvm_call *call, const fsvm_array *array, const int32_t *rows,
                          int64_t count, double *out, bool *finite);

/* The variance of all the entries, each row counted `weights[row]` times. */
fsvm_error fsvm_variance(const fsvm_call *call, const fsvm_matrix *matrix, const double *weights,
                         double *variance);

/* A hash of each row, the same for equal rows whether dense or sparse. */
fsvm_error fsvm_fingerprints(const fsvm_call *call, const fsvm_matrix *matrix, uint64_t *hashes);

/* The product of two matrices, with compensated sums: each entry is off by its own rounding, and by
 * the square of n roundings of its n terms' magnitudes. `coefficients` is CSR. The values are those
 * of the entries that `pattern` has, which must include all that have any term. All are float64. */
fsvm_error fsvm_combine(const fsvm_call *call, const fsvm_matrix *coefficients,
                        const fsvm_matrix *rows, const fsvm_matrix *pattern, double *values);

/* ---- Strings ---- */

/* A hash table of the distinct substrings of one length in some strings' letters. */
typedef struct {
    const double *letters;
    int32_t length, bits;
    int64_t *places; /* 2^bits, more than there are letters; -1 is vacant */
} fsvm_lexicon;

/* For each substring of each string in turn, where it first stands in the lexicon's letters, or -1.
 * With `learn`, those must be the strings' own letters, and new substrings are added. */
fsvm_error fsvm_find_words(const fsvm_call *call, const fsvm_lexicon *lexicon,
                           const fsvm_matrix *strings, bool learn, int64_t *places);

/* ---- LIBSVM's text ---- */

typedef enum {
    FSVM_NO_FAULT,
    FSVM_NO_NUMBER,
    FSVM_NO_PAIR,
    FSVM_NO_VALUE,
    FSVM_LOW_INDEX,
    FSVM_HIGH_INDEX,
    FSVM_REPEATED_INDEX,
    FSVM_FALLING_INDEX,
} fsvm_fault;

/* Lines of `leading` numbers and then index:value pairs. Blank lines and comments are skipped. */
typedef struct {
    int64_t leading, first_index, last_index; /* which differ by less than 2^31 */
    /* Out, with room for: every field and a row more; a row a line; and an entry a colon. */
    double *numbers;
    int64_t *ends; /* of each row's entries */
    int32_t *columns;
    double *values;
    int64_t rows, entries;
    int64_t place; /* of the field at fault, in the text */
} fsvm_table;

/* The text must end with a newline. */
fsvm_fault fsvm_read_table(const char *text, int64_t length, fsvm_table *table);

/* ---- Kernels ---- */

typedef enum {
    /* Base quantities of two vectors x and z of the step's input. */
    FSVM_PRODUCT,     /* x.z; if a > 0, the rows were normalised with at most a roundings */
    FSVM_CENTRED,     /* one product that both a FSVM_PRODUCT and a FSVM_DISTANCE name as `first` */
    FSVM_MINIMUM,     /* the sum of min(x, z), of entries from 0 up */
    FSVM_DISTANCE,    /* -|x - z|^2 / 2, of rows that are off by a units of their lengths */
    FSVM_MANHATTAN,   /* the sum of -|x - z| / 2 */
    FSVM_CHI_SQUARED, /* the sum of -(x - z)^2 / 2(x + z), of entries from 0 up */
    /* Kernels on two of its strings. */
    FSVM_MISMATCH, /* words of `degree` letters out of b, with a mismatches; only substrings within
                      the alphabet count */
    FSVM_FOREIGN_MISMATCH, /* what the other substrings add to that */
    FSVM_SUBSEQUENCE,      /* of `degree` letters, with decay a */
    FSVM_WEIGHTED_DEGREE,  /* up to `degree` letters */
    /* Values from the caller. A precomputed matrix is a whole program. */
    FSVM_PRECOMPUTED,
    FSVM_FUNCTION, /* whose |k(x, z)| exceeds the root of k(x, x) k(z, z) by about a at most */
    /* Functions of the values u and v of the steps `first` and `second`. Only the first two, and
     * multiples and sums that end a program, take the three distances. */
    FSVM_RBF,        /* exp(2 a u): the Gaussian, Laplacian and chi-squared kernels */
    FSVM_MATERN,     /* of order `degree` + 1/2, up to 5/2, at the root of -2 a u */
    FSVM_POLYNOMIAL, /* (a u + b)^degree */
    FSVM_TANH,       /* tanh(a u + b) */
    FSVM_EXP,        /* exp(u) */
    FSVM_SUM,        /* a u + b v */
    FSVM_TIMES,      /* u v */
    FSVM_NORMALIZE,  /* u(x, z) over the root of u(x, x) u(z, z) */
    FSVM_TANIMOTO,   /* u(x, z) over u(x, x) + u(z, z) - u(x, z) */
    FSVM_OPERATIONS,
} fsvm_operation;

enum { FSVM_MOST_MISMATCHES = 16, FSVM_LONGEST_MISMATCH_WORD = 10000 };

typedef struct {
    int32_t operation;            /* an fsvm_operation */
    int32_t input, first, second; /* a matrix, and earlier steps; -1 for none */
    int64_t degree;
    double a, b;
} fsvm_step;

/* A kernel is a program, whose last step gives its value. It sees each row through one or more
 * inputs: matrices of one height, such as some of the columns, or a feature map of a string. */
typedef struct {
    const fsvm_step *steps;
    int32_t count, inputs;
    bool indefinite; /* known or likely not to be positive semidefinite */
} fsvm_kernel;

/* k(x, x) for every row. A precomputed kernel's matrix must be square. */
fsvm_error fsvm_diagonal(const fsvm_call *call, const fsvm_kernel *kernel,
                         const fsvm_matrix *inputs, double *diagonal);

/* The rows of a matrix that take part, in groups that problems use whole, such as classes. */
typedef struct {
    const int32_t *rows;
    const int32_t *group_starts; /* groups + 1 offsets into rows, from 0 */
    int32_t groups;
} fsvm_selection;

/* The Gram matrix of some rows, evaluated on demand. Its row i is the selection's i-th. */
typedef struct fsvm_gram fsvm_gram;

/* The arrays of `inputs` must outlive the Gram matrix. A precomputed kernel's matrix is square,
 * or has no rows if it only serves to predict. */
fsvm_error fsvm_gram_create(const fsvm_call *call, const fsvm_kernel *kernel,
                            const fsvm_matrix *inputs, const fsvm_selection *selection,
                            size_t cache_bytes, fsvm_gram **gram);
void fsvm_gram_destroy(fsvm_gram *gram);

/* The memory that the row cache holds. */
size_t fsvm_gram_cached_bytes(const fsvm_gram *gram);

/* About what it costs to compute one value in float64. */
double fsvm_gram_computing_cycles(const fsvm_gram *gram);

/* k(x, x) for each of its rows. The array is the Gram matrix's. */
const double *fsvm_gram_diagonal(const fsvm_gram *gram);

/* A proven bound on the rounding of any of those. */
double fsvm_gram_diagonal_error(const fsvm_gram *gram);

/* Writes a row of values for each query, or with NULL for each of the Gram matrix's own rows. Their
 * rounding is below `tol` times their size if float64 allows it. Not for a precomputed kernel. */
fsvm_error fsvm_gram_evaluate(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *values);

/* The same matrix times each of `count` vectors, end to end, and the products likewise. A
 * precomputed kernel needs queries.
 *
 * Shortcuts may move each sum of own rows by `slack`, which becomes the most that they did. They
 * may move a query's sum by that share of itself. */
fsvm_error fsvm_gram_multiply(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *slack, int32_t count, const double *vectors,
                              double *products);

/* Likewise for the part of the matrix between two lists of its own rows, with no shortcuts. */
fsvm_error fsvm_gram_multiply_part(const fsvm_call *call, fsvm_gram *gram, const int32_t *terms,
                                   int32_t term_count, const int32_t *rows, int32_t row_count,
                                   double tol, int32_t count, const double *vectors,
                                   double *products);

/* The share of a product's cost that is left, if it may leave out kernel values up to the cutoff.
 */
fsvm_error fsvm_gram_near_cost(const fsvm_call *call, fsvm_gram *gram, double cutoff,
                               double *share);

/* ---- Distances in feature space ---- */

/* A squared distance within this share of k(x, x) + k(z, z), or below 0, counts as 0. */
#define FSVM_DISTANCE_ROUNDING 0x1p-49

typedef struct {
    int32_t count;          /* for each query: from 1 to the Gram matrix's rows */
    const double *diagonal; /* of the Gram matrix, which a precomputed one may not hold */
    /* Out, a row for each query: nearest first, and of two equally near the earlier. */
    int32_t *rows;
    double *values; /* of the kernel, which may be just a distance step */
} fsvm_neighbours;

fsvm_error fsvm_find_neighbours(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                                const fsvm_neighbours *neighbours);

typedef struct {
    int32_t count;
    int32_t *rows;         /* distinct; in: the start; out: medoids that no one swap improves */
    const double *weights; /* one for each of the Gram matrix's rows, at most 1 */
    size_t most_bytes;     /* for held distances */
    int64_t most_passes, passes;
    bool converged;
} fsvm_medoids;

/* Candidates are tried in the order of the Gram matrix's rows. */
fsvm_error fsvm_find_medoids(const fsvm_call *call, fsvm_gram *gram, fsvm_medoids *medoids);

/* ---- Solving ---- */

typedef enum {
    FSVM_START_ALPHA,    /* from `alpha` alone. From 0, a large problem solves samples first. */
    FSVM_START_GRADIENT, /* `gradient` also comes in, as about the start's, which saves a product */
    /* Likewise, but they are the solution at another C or nu, and its best multiple is the start.
     */
    FSVM_START_MULTIPLE,
    /* From the best multiple of the solution of its family's last member, if that has the same rows
     * and labels, converged, and is convex. Otherwise from `alpha`. Both need `gradient`. */
    FSVM_START_PREVIOUS,
} fsvm_start_rule;

typedef enum {
    FSVM_STOP_GAP,           /* when the KKT gap is proven to be within tol */
    FSVM_STOP_ESTIMATED_GAP, /* when it seems to be; where float32 takes the steps, with no proof */
    /* When it is proven to be within tol times the margin, by which the caller will divide the
     * solution. The parts are a positive and a negative class, p is 0, and the margin is half of
     * the second multiplier less the first. */
    FSVM_STOP_RELATIVE_GAP,
    /* As FSVM_STOP_GAP, or as soon as the sign of a held-out row's decision value at the optimum is
     * proven. The problem has one sum. */
    FSVM_STOP_SIGN,
} fsvm_stop_rule;

/* How the multiplier, which is a model's bias, is chosen from the range that tol leaves. */
typedef enum {
    FSVM_BIAS_MEAN,  /* the mean gradient of the free variables, as in LIBSVM */
    FSVM_BIAS_UPPER, /* just above the range, so that rows on a one-class boundary are inside */
} fsvm_bias_rule;

/* All zeros give the usual rules. */
typedef struct {
    int32_t start, stop, bias; /* one of each of the rules above */
    int32_t held_out_row;      /* of the Gram matrix, for FSVM_STOP_SIGN */
    /* For FSVM_STOP_RELATIVE_GAP with totals of 1 and -1, where a'Qa is the squared distance
     * between points of two convex hulls. If this is positive, the hulls touch at this a'Qa. */
    double least_squared_distance;
} fsvm_rules;

/* Minimise a'Qa/2 + p'a over 0 <= a <= upper, with Q_ij = y_i y_j K(rows_i, rows_j) and y'a =
 * totals[0], which must be attainable. With 0 < split < size, that holds for the variables before
 * `split`, and the rest sum to totals[1], as the nu formulations need. */
typedef struct {
    int32_t size, split;
    const int32_t *rows;
    const int8_t *y;
    const double *p, *upper; /* finite */
    double totals[2], tol;
    double *alpha; /* in: a start from 0 up, which need not be feasible; out: the solution */
    /* Out, unless NULL: -y (Qa + p), to float32's accuracy at least. A variable at 0 that is far
     * from violating may have an earlier value, which is on the same side of the multiplier. */
    double *gradient;
    fsvm_rules rules;
} fsvm_problem;

typedef enum {
    FSVM_SELECT, /* with shrinking, and all else between rounds */
    FSVM_BLOCK,
    FSVM_STEPS,
    FSVM_UPDATE,
    FSVM_DIRECT, /* the linear engine, and pivoting steps */
    FSVM_CERTIFY,
    FSVM_STAGES,
} fsvm_stage;

typedef struct {
    int64_t nanoseconds, kernel_evaluations;
} fsvm_effort;

typedef struct {
    /* The problems' time limits are spread evenly from after the one to the other, in seconds from
     * the start of the call. Both may be infinite. */
    double earliest_stop, latest_stop;
    /* Two-variable steps in each problem; negative for no limit. A start from samples is
     * dropped if this cuts it short, and the steps of a dropped one do not count. */
    int64_t max_steps;
    bool shrinking;
    fsvm_effort *profile; /* NULL, or one for each fsvm_stage, to which every problem adds */
    /* NULL, or gets the latest round's KKT gap in tols. Only then does `poll` learn of the progress
     * within a problem. */
    double *gap;
    /* If above 0, problem k is a member of family k modulo this. A family is a few dozen problems
     * at most, on about the same rows, and one product proves them all. */
    int64_t families;
    /* About how many problems will meet each row, in this call and in others. Values that so many
     * read are worth caching even if they are cheap. */
    int64_t uses;
} fsvm_settings;

typedef enum {
    FSVM_CONVERGED,
    FSVM_MAX_ITER,
    FSVM_MAX_TIME,
    FSVM_PRECISION_LIMIT,
    FSVM_HULLS_TOUCH,
    FSVM_SIGN_PROVEN,
} fsvm_status;

/* What made a solve end with FSVM_PRECISION_LIMIT. */
typedef enum {
    FSVM_NO_CAUSE,          /* it ended with another status */
    FSVM_ZERO_MARGIN,       /* a relative gap's margin is within rounding of 0, or is negative */
    FSVM_ZERO_W,            /* likewise the length of w */
    FSVM_GAP_AT_ROUNDING,   /* the gap is as small as float64 can resolve */
    FSVM_NO_PROGRESS,       /* several descents at the highest precision gained nothing */
    FSVM_ROUNDED_KERNEL,    /* the steps only fit the float32 rounding of the caller's values */
    FSVM_HUGE_COEFFICIENTS, /* their rounding has become a fair share of the range of p */
    FSVM_DIRECT_STALLED,    /* rounding left the direct steps no gain */
} fsvm_cause;

/* What float64 says of a solution. */
typedef struct {
    double multipliers[2]; /* of the sums before and after the split; one sum fills both */
    /* In each part, the largest gradient of a variable whose y a can rise, and the least of one
     * whose y a can fall: m and M of Fan, Chen and Lin (2005). The part's gap is m - M. */
    double max_up[2], min_low[2];
    double gradient_error; /* a proven bound on the rounding of a support vector's gradient */
    double kkt_gap;
    double proven_gap; /* the most that it can be in exact arithmetic; NaN for an estimate */
    double dual_objective;
    double duality_gap;    /* primal less dual */
    double held_out_value; /* the decision value of FSVM_STOP_SIGN's row */
    int64_t steps, kernel_evaluations;
    int64_t status, cause; /* an fsvm_status and an fsvm_cause */
} fsvm_certificate;

/* Solves the problems side by side. They share the Gram matrix and its cache. */
fsvm_error fsvm_solve(const fsvm_call *call, fsvm_gram *gram, const fsvm_problem *problems,
                      int64_t count, const fsvm_settings *settings, fsvm_certificate *certificates);

/* ---- Linear machines ---- */

/* Rows that are read in place: row-major where `starts` is NULL, else CSR with no column twice in a
 * row. Indices are int32_t unless they are wide. */
typedef struct {
    int64_t height, width;
    const void *values, *starts, *columns;
    bool is_float32, wide_starts, wide_columns;
    const int32_t *places; /* NULL in a call; within the core, which of the dense rows each is */
} fsvm_rows;

/* Hyperplanes on one set of rows. Each minimises |w|^2 / 2, or with `l1` the sum of |w|, plus each
 * row's cost times its loss. A row gains a last column that holds `bias`, whose weight is
 * penalised like the others. */
typedef struct {
    fsvm_rows rows;
    const int32_t *labels;        /* for the hinge loss; or NULL */
    const double *targets;        /* for the epsilon-insensitive loss; or NULL */
    const double *sample_weights; /* which multiply the costs; or NULL */
    int32_t count;
    const int32_t *positives; /* each one's label */
    const double *costs; /* each one's two: of rows with its label or a target, and of others */
    bool squared, l1;    /* l1 needs the squared hinge */
    double epsilon, bias;
    double tol;        /* of the duality gap, as a share of the primal objective */
    int64_t max_steps; /* Newton steps and epochs, in each; negative for no limit */
    double seconds;    /* for all; may be infinite */
    double *weights;   /* width + 1 for each; in: a start; out: the solution */
} fsvm_linear_task;

/* In these certificates, `proven_gap` bounds the duality gap over the primal objective. Rows that
 * are not finite give FSVM_OVERFLOW. */
fsvm_error fsvm_solve_linear(const fsvm_call *call, const fsvm_linear_task *task,
                             fsvm_certificate *certificates);

/* ---- Predicting ---- */

/* The share of tol by which a decision value may round, and which FSVM_BIAS_UPPER clears. */
#define FSVM_PREDICTION_ROUNDING 0.01

/* A one-against-one model on some rows of `vectors`, in LIBSVM's layout: for the
 * pair i < j, class i's coefficients stand in row j - 1 and class j's in row i. */
typedef struct {
    fsvm_gram *vectors;
    int32_t classes;
    const int32_t *rows, *class_starts; /* classes + 1 offsets into rows; NULL for its groups */
    const double *coefficients;         /* (classes - 1) x vectors */
    const double *intercepts;           /* one a pair */
    double tol;                         /* rounding stays well below this */
    double norm; /* as from `fsvm_model_norm`, which takes longer than a query; or 0 to find it */
} fsvm_model;

/* The size of its coefficients, which with `tol` decides the precision of its values. */
double fsvm_model_norm(const fsvm_model *model);

/* Row-major, a row for each query. Either `values`, or both of the others, may be NULL. */
typedef struct {
    double *values;  /* one a pair; a positive value votes for the pair's first class */
    int32_t *votes;  /* one a class */
    double *margins; /* one a class: the sum of its pairs' values, signed in its favour */
} fsvm_decisions;

/* New rows, as a matrix for each input; or if that is NULL, some of the Gram matrix's own. */
typedef struct {
    const fsvm_matrix *inputs;
    const int32_t *rows;
    int64_t count;
} fsvm_queries;

/* Any number of threads may share one model. */
fsvm_error fsvm_predict(const fsvm_call *call, const fsvm_model *model, fsvm_queries queries,
                        const fsvm_decisions *decisions);

/* The weights of `count` hyperplanes, as a line for each column. Without `starts`, every column
 * has a full line, and any `directory` gives the place of each page of 2^shift of them; empty pages
 * share one. With `starts`, only the rising `columns` have lines, and one that is shorter than
 * `count` names its weights' hyperplanes in `planes`. A column's line is then among those from
 * directory[column >> shift] to before the next bucket's. */
typedef struct {
    int32_t count;
    const double *values;
    const int64_t *starts, *columns;
    const int32_t *planes, *directory;
    int64_t buckets;
    int32_t shift;
} fsvm_weights;

typedef struct {
    fsvm_weights weights;
    const double *intercepts;
    int32_t classes;      /* for votes: the hyperplanes are those of its pairs */
    const double *origin; /* NULL, or a point that is first subtracted from each dense row */
} fsvm_hyperplanes;

/* Sums in float64, in the order of the entries. Dense rows may stand column by column, and sparse
 * ones may list their columns in any order, or twice. A row that is not finite gives FSVM_OVERFLOW.
 * `squares` is NULL, or takes the sum of each row's squared entries. */
fsvm_error fsvm_apply_hyperplanes(const fsvm_call *call, const fsvm_hyperplanes *model,
                                  const fsvm_rows *rows, bool by_columns,
                                  const fsvm_decisions *decisions, double *squares);

/* ---- Probabilities ---- */

/* Decision values with their labels and positive weights, for several samples end to end. */
typedef struct {
    int64_t count;
    const int64_t *starts; /* count + 1 offsets, from 0 */
    const double *values, *weights;
    const int8_t *y;
} fsvm_samples;

/* For each sample, A and then B in P(y = 1) = 1 / (1 + exp(A value + B)). A is never positive. */
fsvm_error fsvm_fit_sigmoids(const fsvm_call *call, const fsvm_samples *samples, double *sigmoids);

/* For each of `count` rows, from the probability that each pair's first class wins it, to the
 * probability of each class. No pair is taken to be quite certain. */
fsvm_error fsvm_couple(const fsvm_call *call, int64_t count, int64_t classes, const double *wins,
                       double *probabilities);

#endif
