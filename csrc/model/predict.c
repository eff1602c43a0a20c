/* Decision values and votes of a one-against-one model, in float64. */
#include "backend.h"

enum { MOST_VALUES = 4 << 20 }; /* of a chunk's pairs: with very many classes, it has fewer rows */
enum { ROW_MULTIPLE = 8 };      /* of those rows, which then fill vectors */

typedef struct {
    fsvm_model model; /* with its class starts filled in */
    fsvm_queries queries;
    const fsvm_decisions *decisions;
    const Precision *precision;
} Prediction;

static int64_t pair_count(const fsvm_model *model) {
    return (int64_t)model->classes * (model->classes - 1) / 2;
}

static int64_t pair_of(int64_t classes, int64_t i, int64_t j) {
    return i * (2 * classes - i - 1) / 2 + j - i - 1;
}

/* A chunk's work, in rows with an entry for each query. */
typedef struct {
    const Prediction *job;
    const Chunk *chunk;
    double *sums;    /* of one class's vectors, against each opponent */
    double *seconds; /* for each pair, the sum of its second class, or its product with w */
} Sums;

static bool sum_class(Reader *reader, const Sums *work, int32_t own) {
    const fsvm_model *model = &work->job->model;
    const Chunk *chunk = work->chunk;
    const int32_t classes = model->classes, *starts = model->class_starts, first = starts[own];
    const int64_t count = chunk->rows.count;
    const Product product = {
        .precision = work->job->precision,
        .terms = {(model->rows ? model->rows : chunk->all.rows) + first, starts[own + 1] - first},
        .rows = chunk->rows,
        .queries = chunk->queries,
        .reuse = REUSE_CACHED,
        .columns = classes - 1,
        .coefficients = model->coefficients + first,
        .coefficient_stride = starts[classes],
        .out = memset(work->sums, 0, (size_t)((classes - 1) * count) * sizeof(double)),
        .out_stride = count,
    };
    if (!reader->backend->multiply(reader, &product))
        return false;
    for (int64_t row = 0, pair = own - 1; row < own; pair += classes - 2 - row++)
        if (count == 1)
            work->seconds[pair] = work->sums[row];
        else
            memcpy(work->seconds + pair * count, work->sums + row * count,
                   (size_t)count * sizeof(double));
    return true;
}

/* Finishes one query's pairs whose first class this is. False if a value overflows. */
static bool decide(const Sums *work, int32_t own, int64_t query) {
    const fsvm_model *model = &work->job->model;
    const fsvm_decisions *out = work->job->decisions;
    const int64_t classes = model->classes, count = work->chunk->rows.count;
    const int64_t pair = pair_of(classes, own, own + 1), row = work->chunk->first + query;
    const double *firsts = work->sums + own * count + query, *intercepts = model->intercepts + pair;
    const double *seconds = work->seconds + pair * count + query;
    double *values = out->values ? out->values + row * pair_count(model) + pair : NULL;
    int32_t *votes = out->votes ? out->votes + row * classes + own : NULL, wins = 0;
    double *margins = out->votes ? out->margins + row * classes + own : NULL, margin = 0;
    bool finite = true;
    for (int64_t k = 0; k < classes - 1 - own; k++) {
        const double value = intercepts[k] + firsts[k * count] + seconds[k * count];
        finite &= fabs(value) <= DBL_MAX;
        wins += value > 0, margin += value;
        if (values)
            values[k] = value;
        if (votes)
            votes[1 + k] += !(value > 0), margins[1 + k] -= value;
    }
    if (votes)
        *votes = wins, *margins = margin;
    return finite;
}

/* The last class comes first, so that each class's pairs are finished together. */
static void predict_chunk(Reader *reader, void *context, const Chunk *chunk) {
    const Prediction *job = context;
    const fsvm_model *model = &job->model;
    const int64_t count = chunk->rows.count, sums = (model->classes - 1) * count;
    double *memory = team_scratch(reader->worker, SCRATCH_BLOCK,
                                  (size_t)(sums + pair_count(model) * count) * sizeof *memory);
    if (!memory)
        return;
    const Sums work = {job, chunk, memset(memory, 0, (size_t)sums * sizeof *memory), memory + sums};
    const Block weights = {job->precision,      chunk->all,
                           chunk->rows,         .column_queries = chunk->queries,
                           .out = work.seconds, .stride = count};
    if (!model->coefficients && !reader->backend->block(reader, &weights))
        return;
    for (int32_t own = model->classes - 1; own >= 0; own--) {
        if (model->coefficients && !sum_class(reader, &work, own))
            return;
        for (int64_t query = 0; query < count; query++)
            if (!decide(&work, own, query))
                team_fail(reader->worker, FSVM_OVERFLOW);
    }
}

double fsvm_model_norm(const fsvm_model *model) {
    const GramTraits *traits = reader_open(NULL, model->vectors, (RowList){0}).traits;
    const int32_t count = model->rows ? model->class_starts[model->classes] : traits->count;
    double largest = DBL_MIN;
    for (int64_t row = 0; model->coefficients && row < model->classes - 1; row++) {
        double norm = 0;
        for (int32_t i = 0; i < count; i++)
            norm += fabs(model->coefficients[row * count + i]) *
                    traits->errors.sizes[model->rows ? model->rows[i] : i];
        largest = max_real(largest, norm);
    }
    return largest;
}

/* It depends on the model alone, so a row's value never depends on the rows beside it. */
static const Precision *precision_for(const fsvm_model *model, const ErrorModel *errors) {
    return cheapest_precision(errors, errors->float64,
                              model->norm ? model->norm : fsvm_model_norm(model),
                              FSVM_PREDICTION_ROUNDING * model->tol);
}

static void predict(Worker *worker, void *context) {
    Prediction *job = context;
    Reader reader = reader_open(worker, job->model.vectors, (RowList){0});
    if (!job->model.rows)
        job->model.class_starts = reader.traits->group_starts;
    job->precision = precision_for(&job->model, &reader.traits->errors);
    int64_t rows =
        min_int(reader.traits->costs.chunk_rows, divide_up(MOST_VALUES, pair_count(&job->model)));
    rows -= rows > ROW_MULTIPLE ? rows % ROW_MULTIPLE : 0;
    visit_chunks(&reader, (Chunks){job->precision, job->queries, rows, job->model.classes,
                                   predict_chunk, job});
}

fsvm_error fsvm_predict(const fsvm_call *call, const fsvm_model *model, fsvm_queries queries,
                        const fsvm_decisions *decisions) {
    return team_call(call, predict, &(Prediction){*model, queries, decisions, NULL});
}
