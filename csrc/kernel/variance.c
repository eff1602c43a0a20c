/* The weighted variance of a matrix's entries, from which gamma="scale" comes. */
#include "kernel/matrix.h"
#include "runtime/rows.h"

/* A spread of this few units in the mean's last place is rounding noise. */
static const double NOISE = 4 * DBL_EPSILON;
static const double MOST_CANCELLED = 15.0 / 16; /* of a row's squares, which costs four bits */
/* Each column goes to one of so many sums, in a dense row as in a sparse one. They fill vectors. */
enum { SUMS = 4 };

typedef struct {
    double about, sum, squares; /* of x - about */
} Moments;

typedef struct {
    const fsvm_matrix *matrix;
    const double *weights;
    Moments *rows;
    double variance;
} Variance;

/* For the entries that are not 0. */
typedef struct {
    double counts[SUMS], sums[SUMS], squares[SUMS];
} Tally;

static inline void add_entry(Tally *tally, int64_t sum, double value, double about) {
    const double deviation = value != 0 ? value - about : 0;
    tally->counts[sum] += value != 0 ? 1 : 0;
    tally->sums[sum] += deviation;
    tally->squares[sum] += deviation * deviation;
}

/* It is compiled for each type, so that both take vectors. */
static inline void add_dense_row(Tally *tally, const void *row, bool is_float32, int64_t width,
                                 double about) {
    const fsvm_rows x = {.values = row, .is_float32 = is_float32};
    int64_t column = 0;
    for (; column + SUMS <= width; column += SUMS)
        for (int sum = 0; sum < SUMS; sum++)
            add_entry(tally, sum, row_entry(&x, column + sum), about);
    for (; column < width; column++)
        add_entry(tally, column % SUMS, row_entry(&x, column), about);
}

static Moments moments_of(const fsvm_matrix *matrix, int64_t row, double about) {
    const int64_t width = matrix->width;
    Tally tally = {0};
    if (matrix->starts) {
        for (int64_t e = matrix_start(matrix, row), end = matrix_start(matrix, row + 1); e < end;
             e++)
            add_entry(&tally, matrix_column(matrix, e) & (SUMS - 1), matrix_entry(matrix, e),
                      about);
    } else if (matrix->float32_values) {
        add_dense_row(&tally, matrix->float32_values + row * width, true, width, about);
    } else {
        add_dense_row(&tally, matrix->values + row * width, false, width, about);
    }
    double zeros = (double)width, sum = 0, squares = 0;
    for (int i = 0; i < SUMS; i++)
        zeros -= tally.counts[i], sum += tally.sums[i], squares += tally.squares[i];
    return (Moments){about, sum - zeros * about, squares + zeros * about * about};
}

/* About its first entry; or about its mean, if that is so far away that the squares lose digits. */
static void measure_row(Worker *worker, void *context, int64_t row) {
    (void)worker;
    const Variance *job = context;
    const fsvm_matrix *matrix = job->matrix;
    Moments *found = memset(&job->rows[row], 0, sizeof *found);
    if (!job->weights[row])
        return;
    const int64_t first = matrix->starts ? matrix_start(matrix, row) : row * matrix->width;
    const bool is_stored =
        !matrix->starts || (first < matrix_start(matrix, row + 1) && !matrix_column(matrix, first));
    *found = moments_of(matrix, row, is_stored ? matrix_entry(matrix, first) + 0.0 : 0);
    const double shift = found->sum / (double)matrix->width;
    if (shift * found->sum > MOST_CANCELLED * found->squares)
        *found = moments_of(matrix, row, found->about + shift);
}

/* The corrected two-pass algorithm: the second pass is about the mean that the first found. */
static void measure(Worker *worker, void *context) {
    Variance *job = context;
    const int64_t height = job->matrix->height;
    const double width = (double)job->matrix->width;
    job->rows = team_temporary(worker, height, sizeof *job->rows);
    if (!matrix_visit(worker, job->matrix, height, measure_row, job))
        return;
    double weight = 0, mean = 0;
    for (int64_t row = 0; row < height; row++)
        weight += job->weights[row];
    for (int pass = 0; pass < 2; pass++) {
        double shift = 0, square = 0;
        for (int64_t row = 0; row < height; row++) {
            const Moments own = job->rows[row];
            const double share = job->weights[row] / (weight * width);
            const double offset = share ? own.about - mean : 0;
            shift += share * (own.sum + width * offset);
            square += share * (own.squares + offset * (2 * own.sum + width * offset));
        }
        mean += shift;
        job->variance = square - shift * shift;
    }
    if (job->variance < 0 || sqrt(job->variance) <= NOISE * fabs(mean))
        job->variance = 0;
}

fsvm_error fsvm_variance(const fsvm_call *call, const fsvm_matrix *matrix, const double *weights,
                         double *variance) {
    Variance job = {.matrix = matrix, .weights = weights};
    fsvm_error error = team_call(call, measure, &job);
    *variance = job.variance;
    return error;
}
