/* The weighted variance of a matrix's entries, from which gamma="scale" comes. */
#include "kernel/matrix.h"

/* A spread of this few units in the mean's last place is rounding noise. */
static const double NOISE = 4 * DBL_EPSILON;

typedef struct {
    const fsvm_matrix *matrix;
    const double *weights;
    double about;
    double (*moments)[2]; /* each row's sums of x - about, and of its square */
    double variance;
} Variance;

static void measure_row(Worker *worker, void *context, int64_t row) {
    const Variance *job = context;
    if (!job->weights[row])
        return;
    Entries entries = matrix_read(worker, job->matrix, row, NULL);
    double zeros = (double)(job->matrix->width - entries.count);
    double sum = -zeros * job->about, squares = -sum * job->about;
    for (int64_t e = 0; e < entries.count; e++) {
        double deviation = entries.values[e] - job->about;
        sum += deviation;
        squares += deviation * deviation;
    }
    job->moments[row][0] = sum;
    job->moments[row][1] = squares;
}

/* The corrected two-pass algorithm: the second pass is about the mean that the first found. */
static void measure(Worker *worker, void *context) {
    Variance *job = context;
    const int64_t height = job->matrix->height;
    job->moments = team_temporary(worker, height, sizeof *job->moments);
    double weight = 0;
    for (int64_t row = 0; row < height; row++)
        weight += job->weights[row];
    for (int pass = 0; pass < 2 && matrix_visit(worker, job->matrix, height, measure_row, job);
         pass++) {
        double shift = 0, square = 0;
        for (int64_t row = 0; row < height; row++)
            if (job->weights[row]) {
                double share = job->weights[row] / weight / (double)job->matrix->width;
                shift += share * job->moments[row][0];
                square += share * job->moments[row][1];
            }
        job->about += shift;
        job->variance = square - shift * shift;
    }
    if (job->variance < 0 || sqrt(job->variance) <= NOISE * fabs(job->about))
        job->variance = 0;
}

fsvm_error fsvm_variance(const fsvm_call *call, const fsvm_matrix *matrix, const double *weights,
                         double *variance) {
    Variance job = {.matrix = matrix, .weights = weights};
    fsvm_error error = team_call(call, measure, &job);
    *variance = job.variance;
    return error;
}
