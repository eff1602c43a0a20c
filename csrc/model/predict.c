/* Decision values and votes of a one-against-one model, in float64. */
#include "backend.h"

enum {
    MOST_VALUES = 4 << 20, /* of a chunk's pairs: with very many classes, a chunk has fewer rows */
    WEIGHT_ROWS = 480,     /* of a linear model's w in one block */
};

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

/* `sums` has room for a row for each of the class's opponents; `values` has one a query. */
static bool add_class(Reader *reader, const Prediction *job, const Chunk *chunk, int32_t own,
                      double *sums, double *values) {
    const fsvm_model *model = &job->model;
    const int32_t classes = model->classes, *starts = model->class_starts, first = starts[own];
    const int64_t pairs = pair_count(model), count = chunk->rows.count;
    const Product product = {
        .precision = job->precision,
        .terms = {(model->rows ? model->rows : chunk->all.rows) + first, starts[own + 1] - first},
        .rows = chunk->rows,
        .queries = chunk->queries,
        .reuse = REUSE_CACHED,
        .columns = classes - 1,
        .coefficients = model->coefficients + first,
        .coefficient_stride = starts[classes],
        .out = memset(sums, 0, (size_t)((classes - 1) * count) * sizeof *sums),
        .out_stride = count,
    };
    if (!reader->backend->multiply(reader, &product))
        return false;
    for (int32_t row = 0; row < classes - 1; row++) {
        int64_t pair = row < own ? pair_of(classes, row, own) : pair_of(classes, own, row + 1);
        for (int64_t q = 0; q < count; q++)
            values[q * pairs + pair] += sums[row * count + q];
    }
    return true;
}

/* Each pair's value is one kernel value, with its own w. `found` has room for WEIGHT_ROWS rows. */
static bool add_weights(Reader *reader, const Prediction *job, const Chunk *chunk, double *found,
                        double *values) {
    const int64_t pairs = chunk->all.count, count = chunk->rows.count;
    for (int64_t first = 0; first < pairs; first += WEIGHT_ROWS) {
        const RowList some = {chunk->all.rows + first,
                              (int32_t)min_int(WEIGHT_ROWS, pairs - first)};
        const Block block = {job->precision, some,
                             chunk->rows,    .column_queries = chunk->queries,
                             .out = found,   .stride = count};
        if (!reader->backend->block(reader, &block))
            return false;
        for (int64_t q = 0; q < count; q++)
            for (int64_t r = 0; r < some.count; r++)
                values[q * pairs + first + r] += found[r * count + q];
    }
    return true;
}

static void count_votes(const double *values, int32_t classes, int32_t *votes, double *margins) {
    memset(votes, 0, (size_t)classes * sizeof *votes);
    memset(margins, 0, (size_t)classes * sizeof *margins);
    for (int32_t i = 0; i < classes; i++)
        for (int32_t j = i + 1; j < classes; j++, values++) {
            votes[*values > 0 ? i : j]++;
            margins[i] += *values;
            margins[j] -= *values;
        }
}

static void predict_chunk(Reader *reader, void *context, const Chunk *chunk) {
    const Prediction *job = context;
    const fsvm_model *model = &job->model;
    const fsvm_decisions *out = job->decisions;
    const int32_t classes = model->classes;
    const int64_t pairs = pair_count(model), count = chunk->rows.count;
    const int64_t work_rows = model->coefficients ? classes - 1 : min_int(WEIGHT_ROWS, pairs);
    const int64_t doubles = count * (work_rows + (out->values ? 0 : pairs));
    double *work = team_scratch(reader->worker, SCRATCH_BLOCK, (size_t)doubles * sizeof *work);
    if (!work)
        return;
    double *values = out->values ? out->values + chunk->first * pairs : work + count * work_rows;
    for (int64_t q = 0; q < count; q++)
        memcpy(values + q * pairs, model->intercepts, (size_t)pairs * sizeof(double));
    if (!model->coefficients && !add_weights(reader, job, chunk, work, values))
        return;
    for (int32_t own = 0; model->coefficients && own < classes; own++)
        if (!add_class(reader, job, chunk, own, work, values))
            return;
    for (int64_t at = 0; at < count * pairs; at++)
        if (!isfinite(values[at]))
            team_fail(reader->worker, FSVM_OVERFLOW);
    for (int64_t q = 0; out->votes && q < count; q++)
        count_votes(values + q * pairs, classes, out->votes + (chunk->first + q) * classes,
                    out->margins + (chunk->first + q) * classes);
}

/* It depends on the model alone, so a row's value never depends on the rows beside it. */
static const Precision *precision_for(const fsvm_model *model, const ErrorModel *errors) {
    double heaviest = 0;
    for (int64_t row = 0; model->coefficients && row < model->classes - 1; row++) {
        double norm = 0;
        for (int32_t i = 0, count = model->class_starts[model->classes]; i < count; i++)
            norm += fabs(model->coefficients[row * count + i]) *
                    errors->sizes[model->rows ? model->rows[i] : i];
        heaviest = max_real(heaviest, norm);
    }
    return cheapest_precision(errors, errors->float64, heaviest,
                              FSVM_PREDICTION_ROUNDING * model->tol);
}

static void predict(Worker *worker, void *context) {
    Prediction *job = context;
    Reader reader = reader_open(worker, job->model.vectors, (RowList){0});
    if (!job->model.rows)
        job->model.class_starts = reader.traits->group_starts;
    job->precision = precision_for(&job->model, &reader.traits->errors);
    const int64_t rows =
        min_int(reader.traits->costs.chunk_rows, divide_up(MOST_VALUES, pair_count(&job->model)));
    visit_chunks(&reader, (Chunks){job->precision, job->queries, rows, job->model.classes,
                                   predict_chunk, job});
}

fsvm_error fsvm_predict(const fsvm_call *call, const fsvm_model *model, fsvm_queries queries,
                        const fsvm_decisions *decisions) {
    return team_call(call, predict, &(Prediction){*model, queries, decisions, NULL});
}
