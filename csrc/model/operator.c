/* A kernel's matrix for the other machines, in float64: its values, its products with vectors, and
 * each query's nearest rows. */
#include "backend.h"

/* A query's first sums serve unless one is below this share of its vector's mean term. */
static const double USUAL_SUM = 1e-3;
static const double MOST_NEAR_COST = 0.5; /* as any query may need a second try */

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    double tol;
    Block block;
    Product product;
    const fsvm_neighbours *neighbours;
    double *slack;
} Task;

/* The cheapest whose noise is within `tol` times the largest value. */
static const Precision *precision_for(const ErrorModel *errors, double tol) {
    const double size = errors->largest_size;
    return cheapest_precision(errors, errors->float64, size, tol * size * size);
}

static fsvm_queries queries_of(const fsvm_matrix *inputs) {
    return (fsvm_queries){.inputs = inputs, .count = inputs->height};
}

static void evaluate_chunk(Reader *reader, void *context, const Chunk *chunk) {
    Block block = *(const Block *)context;
    block.rows = chunk->rows, block.row_queries = chunk->queries, block.columns = chunk->all;
    block.out = (double *)block.out + chunk->first * block.stride;
    reader->backend->block(reader, &block);
}

static void evaluate(Worker *worker, void *context) {
    Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const GramTraits *traits = reader.traits;
    Block *block = &job->block;
    block->precision = precision_for(&traits->errors, job->tol), block->stride = traits->count;
    if (job->queries) {
        /* Each chunk reads all of the other side again, so these are larger than a product's. */
        visit_chunks(&reader, (Chunks){block->precision, queries_of(job->queries),
                                       2 * traits->costs.chunk_rows, 0, evaluate_chunk, block});
        return;
    }
    int32_t *numbers = team_numbers(worker, traits->count);
    block->rows = block->columns = (RowList){numbers, traits->count}, block->form = BLOCK_SYMMETRIC;
    if (numbers && reader.backend->block(&reader, block))
        for (int64_t row = 0; row < traits->count; row++) /* the bits that fsvm_diagonal gives */
            ((double *)block->out)[row * (block->stride + 1)] = traits->diagonal[row];
}

fsvm_error fsvm_gram_evaluate(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *values) {
    return team_call(call, evaluate, &(Task){gram, queries, tol, .block.out = values});
}

static void multiply_chunk(Reader *reader, void *context, const Chunk *chunk) {
    Product product = *(const Product *)context;
    product.terms = chunk->all, product.rows = chunk->rows, product.queries = chunk->queries;
    product.out += chunk->first;
    reader->backend->multiply(reader, &product);
}

/* Queries that leave out the far terms of a narrow kernel. */
typedef struct {
    Product product;
    const BoxedTerms *boxed;
    double share;   /* of each sum, that it may lose */
    double cutoff;  /* of the first try */
    double *totals; /* of each vector's magnitudes */
} NearSums;

/* The cutoff that is proven to leave each of a query's sums its digits, given their first try. */
static double cutoff_from(const NearSums *job, const double *sums) {
    double least = INFINITY;
    for (int c = 0; c < job->product.columns; c++)
        if (job->totals[c])
            least = min_real(least, fabs(sums[c * job->product.out_stride]) / job->totals[c]);
    return job->share * max_real(least - job->cutoff, 0);
}

/* With no intercept beside them, even the sums of rows far from all terms are ranked, or asked for
 * their signs. So each sum is its own scale, and queries with small ones are tried again. */
static void multiply_near_chunk(Reader *reader, void *context, const Chunk *chunk) {
    const NearSums *job = context;
    const int32_t count = chunk->rows.count;
    const int columns = job->product.columns;
    double *cutoffs = team_scratch(reader->worker, SCRATCH_BLOCK,
                                   (size_t)count * (size_t)(columns + 2) * sizeof(double));
    if (!cutoffs)
        return;
    Product product = job->product;
    product.terms = chunk->all, product.rows = chunk->rows, product.queries = chunk->queries;
    double *out = product.out += chunk->first, *sums = cutoffs + count;
    for (int32_t query = 0; query < count; query++)
        cutoffs[query] = job->cutoff;
    if (!reader->backend->multiply_near(reader, &product, job->boxed, cutoffs))
        return;
    int32_t *again = (int32_t *)(sums + (int64_t)columns * count), retried = 0;
    for (int32_t query = 0; query < count; query++) {
        again[retried] = query, cutoffs[retried] = cutoff_from(job, out + query);
        retried += cutoffs[retried] < job->cutoff;
    }
    product.rows = (RowList){again, retried}, product.out = sums, product.out_stride = retried;
    if (!retried || !reader->backend->multiply_near(reader, &product, job->boxed, cutoffs))
        return;
    for (int64_t c = 0; c < columns; c++)
        for (int32_t k = 0; k < retried; k++)
            out[c * job->product.out_stride + again[k]] = sums[c * retried + k];
}

/* False if every term is to be computed, which depends on the Gram matrix and the vectors alone. */
static bool multiply_near(Reader *reader, const Task *task) {
    const Product *product = &task->product;
    const int32_t count = reader->traits->count;
    NearSums job = {*product, .share = *task->slack};
    job.boxed = job.share > 0 && reader->traits->groups == 1 ? box_all_terms(reader) : NULL;
    if (!job.boxed)
        return false;
    const double size = least_boxed_size(job.boxed);
    job.cutoff = job.share * USUAL_SUM * size * size / count;
    if (near_cost(reader, job.boxed, product->columns, job.cutoff) >= MOST_NEAR_COST)
        return false;
    job.totals = team_temporary(reader->worker, product->columns, sizeof(double));
    for (int64_t c = 0; job.totals && c < product->columns; c++) {
        double total = 0;
        for (int32_t i = 0; i < count; i++)
            total += fabs(product->coefficients[c * count + i]);
        job.totals[c] = total;
    }
    const int64_t rows = near_chunk_rows(reader, task->queries->height, product->columns);
    if (job.totals)
        visit_chunks(reader, (Chunks){product->precision, queries_of(task->queries), rows,
                                      product->columns, multiply_near_chunk, &job});
    return true;
}

static void multiply_own(Reader *reader, const Task *task) {
    const RowList all = {team_numbers(reader->worker, reader->traits->count),
                         reader->traits->count};
    Slack slack = {.allowed = *task->slack};
    Product product = task->product;
    product.slack = slack.allowed > 0 ? &slack : NULL;
    if (all.rows)
        multiply_chunk(reader, &product, &(Chunk){all, all, NULL, 0});
    *task->slack = slack.used;
}

static void refuse_overflow(Worker *worker, const Product *product) {
    for (int64_t at = 0; at < product->columns * product->out_stride; at++)
        if (!isfinite(product->out[at]))
            team_fail(worker, FSVM_OVERFLOW);
}

static void multiply(Worker *worker, void *context) {
    Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const GramTraits *traits = reader.traits;
    Product *product = &job->product;
    product->precision = precision_for(&traits->errors, job->tol);
    product->coefficient_stride = traits->count;
    product->out_stride = job->queries ? job->queries->height : traits->count;
    memset(product->out, 0, (size_t)(product->columns * product->out_stride) * sizeof(double));
    if (!job->queries)
        multiply_own(&reader, job);
    else if (!multiply_near(&reader, job) && !team_stopped(worker))
        visit_chunks(&reader,
                     (Chunks){product->precision, queries_of(job->queries),
                              traits->costs.chunk_rows, product->columns, multiply_chunk, product});
    refuse_overflow(worker, product);
}

fsvm_error fsvm_gram_multiply(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *slack, int32_t count, const double *vectors,
                              double *products) {
    const Product product = {.columns = count, .coefficients = vectors, .out = products};
    return team_call(call, multiply,
                     &(Task){gram, queries, tol, .product = product, .slack = slack});
}

static void multiply_part(Worker *worker, void *context) {
    Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    Product *product = &job->product;
    product->precision = precision_for(&reader.traits->errors, job->tol);
    product->coefficient_stride = product->terms.count, product->out_stride = product->rows.count;
    memset(product->out, 0, (size_t)(product->columns * product->out_stride) * sizeof(double));
    if (reader.backend->multiply(&reader, product))
        refuse_overflow(worker, product);
}

fsvm_error fsvm_gram_multiply_part(const fsvm_call *call, fsvm_gram *gram, const int32_t *terms,
                                   int32_t term_count, const int32_t *rows, int32_t row_count,
                                   double tol, int32_t count, const double *vectors,
                                   double *products) {
    const Product product = {.terms = {terms, term_count},
                             .rows = {rows, row_count},
                             .reuse = REUSE_CACHED,
                             .columns = count,
                             .coefficients = vectors,
                             .out = products};
    return team_call(call, multiply_part, &(Task){gram, .tol = tol, .product = product});
}

static void find_cost(Worker *worker, void *context) {
    const Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const BoxedTerms *boxed = box_all_terms(&reader);
    *job->slack = boxed ? min_real(near_cost(&reader, boxed, 1, job->tol), 1) : 1;
}

fsvm_error fsvm_gram_near_cost(const fsvm_call *call, fsvm_gram *gram, double cutoff,
                               double *share) {
    return team_call(call, find_cost, &(Task){gram, .tol = cutoff, .slack = share});
}

static void find_neighbours(Worker *worker, void *context) {
    const Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    reader.backend->nearest(&reader, job->queries, job->neighbours);
}

fsvm_error fsvm_find_neighbours(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                                const fsvm_neighbours *neighbours) {
    return team_call(call, find_neighbours, &(Task){gram, queries, .neighbours = neighbours});
}
