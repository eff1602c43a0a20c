/* Decision values and votes of a one-against-one model, in float64. */
#include "backend.h"

enum { MOST_VALUES = 4 << 20 }; /* of a chunk's pairs: with very many classes, it has fewer rows */
enum { FEW_ROWS = 8 };          /* such a chunk has a multiple of these, which fill vectors */
/* Where so many values would leave the caches, a chunk is short, but still worth its tiles. */
enum { CACHED_VALUES = 1 << 18, SHORT_CHUNK = 32 };
enum { STRIDE_PADDING = 8 }; /* keeps a column of sums from sharing cache sets */
/* The share of the values' scale that a narrow kernel's far terms may add up to. */
static const double MOST_DROPPED = 1e-9;

typedef struct {
    fsvm_model model; /* with its class starts filled in */
    fsvm_queries queries;
    const fsvm_decisions *decisions;
    const Precision *precision;
    const BoxedTerms *boxed; /* NULL unless far terms are dropped */
    double *cutoffs;         /* for those, the same for each of a chunk's queries */
} Prediction;

static int64_t pair_count(const fsvm_model *model) {
    return (int64_t)model->classes * (model->classes - 1) / 2;
}

static int64_t pair_of(int64_t classes, int64_t i, int64_t j) {
    return i * (2 * classes - i - 1) / 2 + j - i - 1;
}

/* The product of the vectors from `first` to before `last`, with a column for each opponent. */
static Product product_of(const Prediction *job, const Chunk *chunk, int32_t first, int32_t last) {
    const fsvm_model *model = &job->model;
    return (Product){
        .precision = job->precision,
        .terms = {(model->rows ? model->rows : chunk->all.rows) + first, last - first},
        .rows = chunk->rows,
        .queries = chunk->queries,
        .reuse = REUSE_CACHED,
        .columns = model->classes - 1,
        .coefficients = model->coefficients + first,
        .coefficient_stride = model->class_starts[model->classes],
    };
}

/* The two classes' sums in the pairs whose first class is `own`, each with an entry for every
 * query. The second classes' stand end to end. */
typedef struct {
    int32_t own;
    const double *firsts, *seconds;
    int64_t first_stride;
} Sums;

/* False if one of the query's values overflows. */
static bool decide(const Prediction *job, const Chunk *chunk, Sums sums, int64_t query) {
    const fsvm_model *model = &job->model;
    const fsvm_decisions *out = job->decisions;
    const int64_t classes = model->classes, count = chunk->rows.count, own = sums.own;
    const int64_t pair = pair_of(classes, own, own + 1), row = chunk->first + query;
    const double *intercepts = model->intercepts + pair;
    double *values = out->values ? out->values + row * pair_count(model) + pair : NULL;
    int32_t *votes = out->votes ? out->votes + row * classes + own : NULL, wins = 0;
    double *margins = out->votes ? out->margins + row * classes + own : NULL, margin = 0;
    bool finite = true;
    for (int64_t k = 0; k < classes - 1 - own; k++) {
        const double value = intercepts[k] + sums.firsts[k * sums.first_stride + query] +
                             sums.seconds[k * count + query];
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

/* The last class must come first. */
static void decide_all(Reader *reader, const Prediction *job, const Chunk *chunk, Sums sums) {
    for (int64_t query = 0; query < chunk->rows.count; query++)
        if (!decide(job, chunk, sums, query))
            team_fail(reader->worker, FSVM_OVERFLOW);
}

/* A chunk's votes and margins, with a row for each class, so that queries fill vectors. `zeros`
 * stay 0 unless a value overflows. */
typedef struct {
    double *votes, *margins, *zeros;
} Tally;

static void tally_pair(int64_t count, double intercept, const double *firsts, const double *seconds,
                       double *restrict votes, double *restrict margins,
                       double *restrict other_votes, double *restrict other_margins,
                       double *restrict zeros) {
    for (int64_t query = 0; query < count; query++) {
        const double value = intercept + firsts[query] + seconds[query], won = value > 0 ? 1 : 0;
        votes[query] += won, other_votes[query] += 1 - won;
        margins[query] += value, other_margins[query] -= value;
        zeros[query] += 0 * value;
    }
}

/* Gives the bits that `decide` does. */
static void tally_class(const fsvm_model *model, int64_t count, Sums sums, Tally tally) {
    const int64_t own = sums.own;
    const double *intercepts = model->intercepts + pair_of(model->classes, own, own + 1);
    double *votes = tally.votes + own * count, *margins = tally.margins + own * count;
    for (int64_t k = 0; k < model->classes - 1 - own; k++)
        tally_pair(count, intercepts[k], sums.firsts + k * sums.first_stride,
                   sums.seconds + k * count, votes, margins, votes + (1 + k) * count,
                   margins + (1 + k) * count, tally.zeros);
}

static void report_tally(Reader *reader, const Prediction *job, const Chunk *chunk, Tally tally) {
    const int64_t classes = job->model.classes, count = chunk->rows.count;
    for (int64_t query = 0, at = chunk->first * classes; query < count; query++) {
        for (int64_t own = 0; own < classes; own++, at++) {
            job->decisions->votes[at] = (int32_t)tally.votes[own * count + query];
            job->decisions->margins[at] = tally.margins[own * count + query];
        }
        if (tally.zeros[query])
            team_fail(reader->worker, FSVM_OVERFLOW);
    }
}

static void predict_by_class(Reader *reader, const Prediction *job, const Chunk *chunk) {
    const fsvm_model *model = &job->model;
    const int32_t classes = model->classes, *starts = model->class_starts;
    const int64_t count = chunk->rows.count;
    const size_t row_bytes = (size_t)count * sizeof(double),
                 bytes = (size_t)(classes - 1) * row_bytes;
    const bool tallies = !job->decisions->values && count > FEW_ROWS;
    const size_t tally_bytes = tallies ? (2 * (size_t)classes + 1) * row_bytes : 0;
    double *sums = team_scratch(reader->worker, SCRATCH_BLOCK,
                                bytes + (size_t)pair_count(model) * row_bytes + tally_bytes);
    if (!sums)
        return;
    double *seconds = sums + (classes - 1) * count;
    double *votes = memset(seconds + pair_count(model) * count, 0, tally_bytes);
    const Tally tally =
        tallies ? (Tally){votes, votes + classes * count, votes + 2 * classes * count} : (Tally){0};
    for (int32_t own = classes - 1; own >= 0; own--) {
        memset(sums, 0, bytes);
        Product product = product_of(job, chunk, starts[own], starts[own + 1]);
        product.out = sums, product.out_stride = count;
        if (!reader->backend->multiply(reader, &product))
            return;
        for (int32_t other = 0; other < own; other++) {
            /* The first class touches every page, and new ones can be slow to come. */
            if (own == classes - 1 && team_stopped(reader->worker))
                return;
            memcpy(seconds + pair_of(classes, other, own) * count, sums + other * count, row_bytes);
        }
        const Sums both = {own, sums + own * count,
                           seconds + pair_of(classes, own, own + 1) * count, count};
        if (tallies)
            tally_class(model, count, both, tally);
        else
            decide_all(reader, job, chunk, both);
    }
    if (tallies)
        report_tally(reader, job, chunk, tally);
}

/* All classes in one pass: over the boxes, or over the coefficients, which are most of the cost of
 * a few queries. */
static void predict_at_once(Reader *reader, const Prediction *job, const Chunk *chunk) {
    const int32_t classes = job->model.classes, *starts = job->model.class_starts;
    const int64_t count = chunk->rows.count, stride = classes * count + STRIDE_PADDING;
    Product product = product_of(job, chunk, 0, starts[classes]);
    product.out =
        team_scratch(reader->worker, SCRATCH_BLOCK, (size_t)(classes * stride) * sizeof(double));
    product.out_stride = stride;
    if (!product.out ||
        !(job->boxed ? reader->backend->multiply_near(reader, &product, job->boxed, job->cutoffs)
                     : reader->backend->multiply_groups(reader, &product, starts, classes)))
        return;
    for (int32_t own = classes - 1; own >= 0; own--) {
        const double *diagonal = product.out + own * (stride + count);
        decide_all(reader, job, chunk, (Sums){own, diagonal, diagonal + count, stride});
    }
}

static void predict_chunk(Reader *reader, void *context, const Chunk *chunk) {
    const Prediction *job = context;
    const bool through_w = reader->traits->linear && !chunk->queries;
    const bool at_once = !through_w && reader->backend->multiply_groups &&
                         job->model.classes > FEWEST_GROUPED_COLUMNS &&
                         chunk->rows.count <= FEW_ROWS;
    (at_once || job->boxed ? predict_at_once : predict_by_class)(reader, job, chunk);
}

double fsvm_model_norm(const fsvm_model *model) {
    const GramTraits *traits = reader_open(NULL, model->vectors, (RowList){0}).traits;
    const int32_t count = model->rows ? model->class_starts[model->classes] : traits->count;
    double largest = DBL_MIN;
    for (int64_t row = 0; row < model->classes - 1; row++) {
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
    return cheapest_precision(errors, errors->float64, model->norm,
                              FSVM_PREDICTION_ROUNDING * model->tol);
}

static bool has_one_sign(const double *coefficients, int32_t count) {
    int32_t same = 1;
    while (same < count && (coefficients[same] < 0) == (coefficients[0] < 0))
        same++;
    return same == count;
}

/* The kernel values that may be dropped, by the model alone. A value has two classes' sums.
 *
 * Between classes, the scale is the margin's 1, or a sum's mean term if that is less. Without
 * classes it is the intercept, which is the value far away. Novelty detection ranks even such rows
 * by their sums, so it keeps each term that the intercept would not round away. */
static double cutoff_for(const fsvm_model *model, double least_size) {
    const int32_t count = model->class_starts[model->classes];
    const double total = 2 * model->norm / least_size; /* of the coefficients' magnitudes */
    const double by_tol = FSVM_PREDICTION_ROUNDING / 2 * model->tol / total;
    if (model->classes > 2 || model->class_starts[1] < count)
        return min_real(by_tol,
                        MOST_DROPPED * min_real(1 / total, least_size * least_size / count / 2));
    const double share = has_one_sign(model->coefficients, count) ? DOUBLE_UNIT : MOST_DROPPED;
    return min_real(by_tol, share * fabs(model->intercepts[0]) / total);
}

/* Returns a chunk's rows, or 0 if every term is to be computed. */
static int64_t plan_skipping(Reader *reader, Prediction *job) {
    const fsvm_model *model = &job->model;
    const int64_t count = job->queries.count, classes = model->classes;
    const BoxedTerms *boxed = model->rows ? box_some_terms(reader, model->rows, model->class_starts,
                                                           model->classes, count)
                                          : box_all_terms(reader);
    const double cutoff = boxed ? cutoff_for(model, least_boxed_size(boxed)) : 0;
    if (!boxed || near_cost(reader, boxed, model->classes - 1, cutoff) >= 1)
        return 0;
    const int64_t rows = near_chunk_rows(reader, count, classes * classes);
    job->boxed = boxed, job->cutoffs = team_temporary(reader->worker, rows, sizeof(double));
    for (int64_t query = 0; job->cutoffs && query < rows; query++)
        job->cutoffs[query] = cutoff;
    return rows;
}

static void predict(Worker *worker, void *context) {
    Prediction *job = context;
    Reader reader = reader_open(worker, job->model.vectors, (RowList){0});
    if (!job->model.rows)
        job->model.class_starts = reader.traits->group_starts;
    if (!job->model.norm)
        job->model.norm = fsvm_model_norm(&job->model);
    job->precision = precision_for(&job->model, &reader.traits->errors);
    const int64_t pairs = pair_count(&job->model);
    int64_t rows = min_int(reader.traits->costs.chunk_rows, divide_up(MOST_VALUES, pairs));
    if (!reader.backend->chunks_at_once) /* a device's launches would cost more than this saves */
        rows = min_int(rows, round_up(divide_up(CACHED_VALUES, pairs), SHORT_CHUNK));
    rows -= rows > FEW_ROWS ? rows % FEW_ROWS : 0;
    const int64_t near_rows = plan_skipping(&reader, job);
    if (!team_stopped(worker))
        visit_chunks(&reader, (Chunks){job->precision, job->queries, near_rows ? near_rows : rows,
                                       job->model.classes, predict_chunk, job});
}

fsvm_error fsvm_predict(const fsvm_call *call, const fsvm_model *model, fsvm_queries queries,
                        const fsvm_decisions *decisions) {
    return team_call(call, predict, &(Prediction){*model, queries, .decisions = decisions});
}
