/* A kernel's matrix for the other machines, in float64: its values, its products with vectors, and
 * each query's nearest rows. */
#include "backend.h"

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    double tol;
    Block block;
    Product product;
    const fsvm_neighbours *neighbours;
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

static void multiply(Worker *worker, void *context) {
    Task *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const GramTraits *traits = reader.traits;
    Product *product = &job->product;
    product->precision = precision_for(&traits->errors, job->tol);
    product->coefficient_stride = traits->count;
    product->out_stride = job->queries ? job->queries->height : traits->count;
    const int64_t outputs = product->columns * product->out_stride;
    memset(product->out, 0, (size_t)outputs * sizeof(double));
    int32_t *numbers = job->queries ? NULL : team_numbers(worker, traits->count);
    const RowList all = {numbers, traits->count};
    if (job->queries)
        visit_chunks(&reader,
                     (Chunks){product->precision, queries_of(job->queries),
                              traits->costs.chunk_rows, product->columns, multiply_chunk, product});
    else if (numbers)
        multiply_chunk(&reader, product, &(Chunk){all, all, NULL, 0});
    for (int64_t at = 0; at < outputs; at++)
        if (!isfinite(product->out[at]))
            team_fail(worker, FSVM_OVERFLOW);
}

fsvm_error fsvm_gram_multiply(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, int32_t count, const double *vectors, double *products) {
    const Product product = {.columns = count, .coefficients = vectors, .out = products};
    return team_call(call, multiply, &(Task){gram, queries, tol, .product = product});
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
