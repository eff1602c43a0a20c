/* Decision values and votes of a one-against-one model, in float64. */
#include <math.h>
#include <string.h>

#include "kernel/gram.h"
#include "kernel/queries.h"
#include "runtime/base.h"

static const double NOISE_SHARE = 0.01; /* of tol, above which distances come from differences */

typedef struct {
    const fsvm_model *model;
    fsvm_queries queries;
    const fsvm_decisions *decisions;
} Prediction;

typedef struct {
    Side vectors, queries;
    int64_t first;
    int32_t count;
    double *sums;   /* of one class: a row for each of its opponents */
    double *values; /* a row for each query */
} Chunk;

static int64_t pair_count(const fsvm_model *model) {
    return (int64_t)model->classes * (model->classes - 1) / 2;
}

static const int32_t *class_starts(const fsvm_model *model) {
    return model->rows ? model->class_starts : model->vectors->group_starts;
}

static int64_t pair_of(int64_t classes, int64_t i, int64_t j) {
    return i * (2 * classes - i - 1) / 2 + j - i - 1;
}

static bool add_class(Worker *worker, const Prediction *job, int32_t own, const Chunk *chunk) {
    const fsvm_model *model = job->model;
    const int32_t classes = model->classes, *starts = class_starts(model), first = starts[own];
    const int64_t pairs = pair_count(model);
    const RowList vectors = {(model->rows ? model->rows : chunk->vectors.rows) + first,
                             starts[own + 1] - first};
    const Operand *operand = chunk->vectors.operand;
    const Sums sums = {classes - 1, model->coefficients + first, starts[classes], chunk->sums,
                       .out_stride = chunk->count};
    memset(chunk->sums, 0, (size_t)(classes - 1) * (size_t)chunk->count * sizeof(double));
    if (job->queries.inputs)
        tiles_run(worker, &(TileJob){.a = {operand, vectors.rows, vectors.count},
                                     .b = chunk->queries,
                                     .reduce = reduce_to_sums,
                                     .context = &sums});
    else
        gram_reduce(&(GramReader){.worker = worker, .gram = model->vectors}, operand->level,
                    vectors, (RowList){chunk->queries.rows, chunk->count}, reduce_to_sums, &sums,
                    REUSE_CACHED);
    if (team_stopped(worker))
        return false;
    for (int32_t row = 0; row < classes - 1; row++) {
        int64_t pair = row < own ? pair_of(classes, row, own) : pair_of(classes, own, row + 1);
        for (int64_t q = 0; q < chunk->count; q++)
            chunk->values[q * pairs + pair] += chunk->sums[row * (int64_t)chunk->count + q];
    }
    return true;
}

typedef struct {
    double *values;
    int64_t pairs;
} PairValues;

static void add_to_pairs(const Tile *tile, const void *context) {
    const PairValues *out = context;
    for (int lane = 0; lane < tile->lane_count; lane++)
        for (int r = 0; r < tile->row_count; r++)
            out->values[(tile->first_lane + lane) * out->pairs + tile->first_row + r] +=
                ((const double *)tile->rows[r])[lane];
}

/* Each pair's value is one product, with its own w. */
static bool add_weights(Worker *worker, const Chunk *chunk) {
    TileJob tiles = {.a = chunk->vectors,
                     .b = chunk->queries,
                     .reduce = add_to_pairs,
                     .context = &(PairValues){chunk->values, chunk->vectors.count}};
    return tiles_run(worker, &tiles);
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

static void decide(Worker *worker, const Prediction *job, const Chunk *chunk) {
    const fsvm_decisions *out = job->decisions;
    const int32_t classes = job->model->classes;
    const int64_t pairs = pair_count(job->model);
    for (int64_t q = 0; q < chunk->count; q++)
        memcpy(chunk->values + q * pairs, job->model->intercepts, (size_t)pairs * sizeof(double));
    if (!job->model->coefficients && !add_weights(worker, chunk))
        return;
    for (int32_t own = 0; job->model->coefficients && own < classes; own++)
        if (!add_class(worker, job, own, chunk))
            return;
    for (int64_t at = 0; at < chunk->count * pairs; at++)
        if (!isfinite(chunk->values[at]))
            team_fail(worker, FSVM_OVERFLOW);
    for (int64_t q = 0; out->votes && q < chunk->count; q++)
        count_votes(chunk->values + q * pairs, classes, out->votes + (chunk->first + q) * classes,
                    out->margins + (chunk->first + q) * classes);
}

/* With very many classes a chunk has fewer rows, to hold its pairs' values to 32 MB. */
static int64_t chunk_rows(const fsvm_model *model) {
    return min_int(CHUNK_LANES, divide_up(4 << 20, pair_count(model)));
}

static void predict_chunk(Worker *worker, void *context, Side vectors, Side queries,
                          int64_t first) {
    const Prediction *job = context;
    const int64_t pairs = pair_count(job->model), opponents = job->model->classes - 1;
    double *wanted = job->decisions->values;
    const int64_t doubles = queries.count * (opponents + (wanted ? 0 : pairs));
    double *sums = team_scratch(worker, SCRATCH_BLOCK, (size_t)doubles * sizeof *sums);
    if (sums)
        decide(worker, job,
               &(Chunk){vectors, queries, first, queries.count, sums,
                        wanted ? wanted + first * pairs : sums + queries.count * opponents});
}

/* The level depends on the model alone, so a row's value never depends on the rows beside it. */
static Level level_for(const fsvm_model *model) {
    const fsvm_gram *gram = model->vectors;
    double heaviest = 0;
    for (int64_t row = 0; model->coefficients && row < model->classes - 1; row++) {
        double mass = 0;
        for (int32_t i = 0, count = class_starts(model)[model->classes]; i < count; i++)
            mass += fabs(model->coefficients[row * count + i]) *
                    gram->rounding.sizes[model->rows ? model->rows[i] : i];
        heaviest = max_real(heaviest, mass);
    }
    return rounding_level(&gram->rounding, LEVEL_DOUBLE, heaviest, NOISE_SHARE * model->tol);
}

static void predict(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Prediction *job = context;
    fsvm_gram *gram = job->model->vectors;
    queries_visit(worker, (Queries){gram_operand(worker, gram, level_for(job->model)), job->queries,
                                    chunk_rows(job->model), job->model->classes / 16.0,
                                    predict_chunk, job});
}

fsvm_error fsvm_predict(const fsvm_call *call, const fsvm_model *model, fsvm_queries queries,
                        const fsvm_decisions *decisions) {
    Prediction job = {.model = model, .queries = queries, .decisions = decisions};
    return team_call(call, predict, &job);
}
