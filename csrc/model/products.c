/* A kernel's matrix times some vectors, in float64, without the matrix. */
#include <math.h>
#include <string.h>

#include "kernel/gram.h"
#include "kernel/queries.h"

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    double tol;
    Sums sums;
} Product;

static void multiply_chunk(Worker *worker, void *context, Side known, Side chunk, int64_t first) {
    Sums sums = ((const Product *)context)->sums;
    sums.out += first;
    tiles_run(worker,
              &(TileJob){.a = known, .b = chunk, .reduce = reduce_to_sums, .context = &sums});
}

/* Through w, or by halves. Each vector takes a pass of its own. */
static void multiply_each(Worker *worker, const Product *job, Level level) {
    GramReader reader = {.worker = worker, .gram = job->gram};
    const int64_t count = job->gram->count;
    int32_t *numbers = matrix_numbers(worker, count);
    const RowList all = {numbers, job->gram->count};
    for (int c = 0; c < job->sums.count && !team_stopped(worker); c++) {
        const Sums one = {1, job->sums.coefficients + c * count, .out = job->sums.out + c * count};
        if (gram_is_linear(job->gram))
            gram_multiply(&reader, level, all, all, &one, REUSE_NOTHING);
        else
            gram_multiply_square(&reader, level, all, &one);
    }
    memory_free(numbers);
}

static void multiply(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Product *job = context;
    const Level level = rounding_level_for_values(&job->gram->rounding, job->tol);
    const int64_t outputs = job->sums.count * job->sums.out_stride;
    memset(job->sums.out, 0, (size_t)outputs * sizeof(double));
    if (!job->queries && (job->sums.count == 1 || gram_is_linear(job->gram)))
        multiply_each(worker, job, level);
    else
        queries_visit(worker,
                      (Queries){gram_operand(worker, job->gram, level), queries_of(job->queries),
                                CHUNK_LANES, job->sums.count / 16.0, multiply_chunk, job});
    for (int64_t at = 0; at < outputs; at++)
        if (!isfinite(job->sums.out[at]))
            team_fail(worker, FSVM_OVERFLOW);
}

fsvm_error fsvm_gram_multiply(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, int32_t count, const double *vectors, double *products) {
    const int64_t height = queries ? queries->height : gram->count;
    Product job = {
        gram, queries, tol, {count, vectors, gram->count, products, .out_stride = height}};
    return team_call(call, multiply, &job);
}
