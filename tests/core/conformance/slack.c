#include "conformance/slack.h"

#include "faults.h"

typedef long double Real;
#include "formula.h"

enum { CLUSTERS = 40, FEW_TERMS = 5, COLUMNS = 3, ROUNDS = 5, SET_VARIABLES = 7, TRIES = 8 };
static const double PLAIN_ERROR = 8 * LDBL_EPSILON; /* as a share of the terms' sizes */

const NarrowExample NARROW_EXAMPLES[] = {
    {"Gaussian", FSVM_DISTANCE, FSVM_RBF, 3, 3, 40, 2300, 300, .rows = 2290},
    {"Gaussian on a line", FSVM_DISTANCE, FSVM_RBF, 1, 1, 80, 2300, 40, 2300, .huddled = true},
    {"Gaussian of many terms", FSVM_DISTANCE, FSVM_RBF, 3, 3, 40, 8300, 8300, .rows = 130},
    {"wide Gaussian", FSVM_DISTANCE, FSVM_RBF, 66, 66, 3, 2100, 100, .rows = 2100},
    {"sparse Gaussian", FSVM_DISTANCE, FSVM_RBF, 60, 2, 16, 2100, 100, .rows = 2100},
    {"Matern", FSVM_DISTANCE, FSVM_MATERN, 6, 6, 60, 2100, 100, .rows = 2100},
    {"Laplacian", FSVM_MANHATTAN, FSVM_RBF, 5, 5, 60, 2100, 100, .rows = 2100},
    {"chi-squared", FSVM_CHI_SQUARED, FSVM_RBF, 7, 7, 150, 2100, 100, .rows = 2100},
    {0},
};

/* An example's data. Each list comes twice over, and a request takes some of it from the start. */
typedef struct {
    const NarrowExample *example;
    Sample sample;
    fsvm_matrix matrix;
    int32_t *numbers, *terms, *rows;
    long double *truth; /* [row][term] */
} Data;

/* Row i is in cluster i % CLUSTERS. */
static double *draw_points(const NarrowExample *e) {
    const size_t bytes = (size_t)e->count * (size_t)e->width * sizeof(double);
    double *x = memset(allocate(bytes), 0, bytes);
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        for (int k = 0; k < e->used_columns; k++) {
            const int column = (cluster + 23 * k * (e->used_columns < e->width) + k) % e->width;
            const double centre = e->span * drand48();
            for (int32_t i = cluster; i < e->count; i += CLUSTERS)
                x[i * e->width + column] = centre + 2 * drand48() / sqrt(e->used_columns);
        }
    for (int32_t i = 0; e->huddled && i < e->count; i++)
        x[i] = i < e->terms ? e->span / 3 : e->span * drand48();
    return x;
}

static fsvm_matrix as_sparse(const double *x, int32_t count, int width) {
    const size_t most = (size_t)count * (size_t)width;
    double *values = allocate(most * sizeof *values);
    int32_t *starts = allocate((size_t)(count + 1) * sizeof *starts),
            *columns = allocate(most * sizeof *columns);
    for (int32_t at = 0, entries = starts[0] = 0; at < count * width; at++) {
        values[entries] = x[at], columns[entries] = at % width;
        starts[at / width + 1] = entries += x[at] != 0;
    }
    return (fsvm_matrix){count, width, values, starts, .columns = columns};
}

/* A list of few rows keeps to one cluster, or its boxes would hold everything. */
static void data_open(Data *data, const NarrowExample *e) {
    srand48(e->width);
    *data = (Data){e, .numbers = allocate(2 * (size_t)e->count * sizeof(int32_t)),
                   .terms = allocate(2 * (size_t)e->terms * sizeof(int32_t)),
                   .rows = allocate(2 * (size_t)e->rows * sizeof(int32_t)),
                   .truth = allocate((size_t)e->terms * (size_t)e->rows * sizeof(long double))};
    const int last = add(&data->sample, e->function, base(&data->sample, e->distance, -1), -1,
                         e->function == FSVM_MATERN, 1, 0);
    for (int32_t i = 0; i < 2 * e->count; i++)
        data->numbers[i] = i % e->count;
    for (int32_t i = 0; i < 2 * e->terms; i++)
        data->terms[i] = e->terms - 1 - i % e->terms;
    for (int32_t j = 0; j < 2 * e->rows; j++)
        data->rows[j] = j % e->rows * (e->rows * CLUSTERS < e->count ? CLUSTERS : 1);
    double *x = draw_points(e);
    for (int32_t j = 0; j < e->rows; j++)
        for (int32_t i = 0; i < e->terms; i++)
            data->truth[j * e->terms + i] =
                formula(data->sample.steps, last, x + data->terms[i] * e->width,
                        x + data->rows[j] * e->width, e->width);
    data->matrix = (fsvm_matrix){e->count, e->width, .values = x};
    if (e->used_columns < e->width)
        data->matrix = as_sparse(x, e->count, e->width), free(x);
}

static void data_close(Data *data) {
    const fsvm_matrix *x = &data->matrix;
    free((void *)x->values), free((void *)x->starts), free((void *)x->columns);
    free(data->numbers), free(data->terms), free(data->rows), free(data->truth);
}

/* One pass over the precisions. Every pass makes the same requests. */
typedef struct {
    const Data *data;
    fsvm_gram *gram;
    unsigned precisions;
    bool audited; /* else only the digest counts */
    SlackVerdict *found;
    int precision;
    unsigned short seed[3];
    uint64_t digest;
} Pass;

static void require(Pass *pass, bool holds, const char *rule) {
    if (!holds && !pass->found->verdict.broken)
        pass->found->verdict.broken = rule, pass->found->verdict.precision = pass->precision;
}

static void digest(Pass *pass, const double *numbers, int64_t count) {
    for (uint64_t bits; count--; pass->digest = (pass->digest ^ bits) * 0x100000001b3u)
        memcpy(&bits, numbers++, sizeof bits);
}

/* In so few digits that sums of them are exact. */
static double *draw_numbers(Pass *pass, int64_t count, double scale) {
    double *numbers = allocate((size_t)count * sizeof *numbers);
    for (int64_t at = 0; at < count; at++)
        numbers[at] = scale * (floor(erand48(pass->seed) * 0x1p21) * 0x1p-20 - 1);
    return numbers;
}

/* The second column is by far the largest, so it alone must set the limits. */
static Product draw_product(Pass *pass, const Reader *reader, int32_t terms, int32_t rows,
                            int columns) {
    const Data *data = pass->data;
    const int times = 1 + reader->may_repeat_rows;
    Product product = {reader->backend->precisions + pass->precision,
                       {data->terms, terms == data->example->terms ? times * terms : terms},
                       {data->rows, (times - 1) * data->example->rows + rows},
                       .columns = columns};
    const int64_t stride = product.coefficient_stride = product.terms.count + 1;
    double *coefficients = draw_numbers(pass, columns * stride, 1);
    for (int64_t at = 0; at < columns * stride; at++)
        coefficients[at] = (data->example->huddled ? 1 : coefficients[at]) *
                           (at / stride == 1 ? 1 : 0x1p-12) * (columns == 1 ? 0x1p12 : 1);
    product.coefficients = coefficients, product.out_stride = product.rows.count + 2;
    product.out = draw_numbers(pass, columns * product.out_stride, 0x1p-20);
    return product;
}

static double draw_slack(Pass *pass) { return exp2(4 - 16 * erand48(pass->seed)); }

static double *copy_sums(const Product *product) {
    const size_t bytes = (size_t)(product->columns * product->out_stride) * sizeof(double);
    return memcpy(allocate(bytes), product->out, bytes);
}

/* What a sum is off by, beyond the error model's bound. A relative bound is of the computed value.
 */
static double excess_of(const Pass *pass, const ErrorModel *errors, const Product *product,
                        int column, int32_t j, double before) {
    const NarrowExample *e = pass->data->example;
    const Precision *precision = product->precision;
    const Accuracy *accuracy = accuracy_of(errors, precision);
    const double *coefficients = product->coefficients + column * product->coefficient_stride;
    const long double *truth = pass->data->truth + j % e->rows * e->terms;
    const int32_t row = product->rows.rows[j];
    Norms norms = {.count = product->terms.count};
    long double sum = before;
    double bound = 0;
    for (int32_t i = 0; i < product->terms.count; i++) {
        const int32_t term = product->terms.rows[i];
        const long double value = truth[i < e->terms ? i : i - e->terms];
        const double size = fabs(coefficients[i]);
        sum += coefficients[i] * value;
        norms.total += size, norms.weighted += size * errors->sizes[term];
        if (!is_reduced(precision))
            continue;
        const double error = accuracy->row_errors[term] * accuracy->row_errors[row];
        bound += size * (accuracy->relative ? error / (1 - error) * (double)value : error) +
                 (1 + size) * precision->accumulation->floor;
    }
    if (!is_reduced(precision)) {
        const ValueError error = product_error(errors, precision, product->summation, norms);
        bound =
            (error.relative + PLAIN_ERROR * norms.weighted) * errors->sizes[row] + error.absolute;
    }
    const long double found = (long double)product->out[column * product->out_stride + j] +
                              (product->carries ? product->carries[j] : 0);
    bound += roundings(1 + norms.count) * fabs(before) + DOUBLE_UNIT * fabs((double)found);
    return (double)fabs(found - sum) - bound;
}

/* `evaluations` is what the reader had counted before. It frees `before`. */
static void judge(Pass *pass, const Reader *reader, const Product *product, double *before,
                  double used, int64_t evaluations) {
    const NarrowExample *e = pass->data->example;
    SlackVerdict *found = pass->found;
    for (int64_t at = 0; at < product->columns * product->out_stride && pass->audited; at++) {
        const int32_t column = (int32_t)(at / product->out_stride), j = at % product->out_stride;
        if (j >= product->rows.count) {
            require(pass, product->out[at] == before[at], "nothing is written between columns");
            continue;
        }
        const double excess =
            excess_of(pass, &reader->traits->errors, product, column, j, before[at]);
        require(pass, excess <= used, "a sum is within its bound and the slack that was used");
        found->most_lost = fmax(found->most_lost, used ? excess / used : 0);
    }
    const double values =
        (double)product->terms.count * (double)min_int(product->rows.count, e->rows);
    if (pass->audited && product->terms.count >= e->terms)
        found->most_computed =
            fmax(found->most_computed, (double)(reader->evaluations - evaluations) / values);
    digest(pass, product->out, product->columns * product->out_stride);
    free(before), free((void *)product->coefficients);
}

static void try_product(Pass *pass, Reader *reader, int columns, Summation summation) {
    const NarrowExample *e = pass->data->example;
    Product product = draw_product(pass, reader, e->terms, e->rows, columns);
    Slack slack = {.allowed = draw_slack(pass)};
    product.slack = &slack, product.summation = summation;
    product.reuse = columns > 1 ? REUSE_CACHED : REUSE_NOTHING;
    product.carries = summation == SUM_PLAIN ? NULL : draw_numbers(pass, product.rows.count, 0);
    double *before = copy_sums(&product);
    const int64_t evaluations = reader->evaluations;
    require(pass, reader->backend->multiply(reader, &product), "a product succeeds");
    require(pass, slack.used >= 0 && slack.used <= slack.allowed, "it keeps to its slack");
    judge(pass, reader, &product, before, slack.used, evaluations);
    digest(pass, product.carries, product.carries ? product.rows.count : 0);
    digest(pass, &slack.used, 1);
    free(product.out), free(product.carries);
}

/* Rounds with no slack, and few terms, come before and between the others. The last has new rows.
 */
static void try_rounds(Pass *pass, Reader *reader) {
    const NarrowExample *e = pass->data->example;
    uint8_t *moves = memset(allocate(2 * (size_t)e->rows), FREE, 2 * (size_t)e->rows);
    int32_t *listed = allocate(2 * (size_t)e->rows * sizeof *listed), places[SET_VARIABLES];
    for (int32_t k = 0; k < SET_VARIABLES; k++)
        places[k] = k * (e->rows / SET_VARIABLES);
    double *gradient = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        const bool is_last = round == ROUNDS - 1, is_exact = round % 2 == 0 && !is_last;
        Product product = draw_product(pass, reader, is_exact ? FEW_TERMS : e->terms,
                                       e->rows - is_last * (e->rows / 50), 1);
        if (gradient)
            free(product.out), product.out = gradient;
        gradient = product.out;
        const Update update = {product.precision,
                               product.terms,
                               product.coefficients,
                               (int32_t[]){0, product.rows.count / 3, product.rows.count},
                               product.rows.rows,
                               moves,
                               gradient,
                               {places, SET_VARIABLES},
                               .resumes = round && !is_last,
                               .last = (Extremes[PARTS]){{0, 0}, {0, 0}},
                               .listed = listed,
                               .slack = is_exact ? 0 : draw_slack(pass)};
        double *before = copy_sums(&product);
        const int64_t evaluations = reader->evaluations;
        require(pass, reader->backend->update(reader, &update, &(Scan){0}), "an update succeeds");
        double *partial = copy_sums(&product);
        pass->found->verdict.held[pass->precision] |= reader->needs_fetch;
        require(pass, !reader->needs_fetch || reader->backend->fetch(reader, gradient),
                "a gradient is fetched");
        for (int32_t k = 0; k < SET_VARIABLES; k++)
            require(pass, partial[places[k]] == gradient[places[k]],
                    "an update gives the set's gradient");
        judge(pass, reader, &product, before, update.slack, evaluations);
        free(partial);
    }
    free(gradient), free(moves), free(listed);
}

static void try_precision(Worker *worker, Pass *pass) {
    const NarrowExample *e = pass->data->example;
    for (int times = 1; times <= 2; times++) {
        Reader reader =
            reader_open(worker, pass->gram, (RowList){pass->data->numbers, times * e->count});
        const Precision *precision = reader.backend->precisions + pass->precision;
        if (precision < reader.traits->errors.lowest && is_reduced(precision))
            return;
        pass->found->verdict.ran[pass->precision] = true;
        try_product(pass, &reader, COLUMNS, SUM_PLAIN);
        for (int k = 0; k < (e->huddled ? TRIES : 0); k++)
            try_product(pass, &reader, 1, SUM_PLAIN);
        for (Summation summation = SUM_TILED;
             !is_reduced(precision) && summation <= SUM_COMPENSATED; summation++)
            try_product(pass, &reader, 1, summation);
        try_rounds(pass, &reader);
        digest(pass, &reader.cycles, 1);
        reader_close(&reader);
    }
}

static void do_nothing(Worker *worker, void *context, int64_t index) {
    (void)worker, (void)context, (void)index;
}

static void run_pass(Worker *worker, void *context) {
    Pass *pass = context;
    team_run(worker, 3, 1e9, do_nothing, NULL); /* which starts the threads */
    for (; pass->precisions >> pass->precision && !team_stopped(worker); pass->precision++)
        if (pass->precisions >> pass->precision & 1)
            try_precision(worker, pass);
}

SlackVerdict try_slack(const fsvm_backend *backend, int isa, const NarrowExample *example,
                       unsigned precisions) {
    Data data;
    data_open(&data, example);
    SlackVerdict found = {.most_lost = 0};
    const fsvm_selection all = {data.numbers, (int32_t[]){0, example->count / 3, example->count},
                                2};
    uint64_t audited = 0;
    for (int threads = 1; threads <= 3 && !found.verdict.broken; threads += 2) {
        const fsvm_call call = {isa, threads, .backend = backend};
        Pass pass = {&data,        NULL,   precisions & ((1u << backend->precision_count) - 1),
                     threads == 1, &found, .seed = {1}};
        found.verdict.setting = pass.audited ? "one thread, no cache" : "three threads, a cache";
        MUST(fsvm_gram_create(&call, &data.sample.kernel, &data.matrix, &all,
                              pass.audited ? 0 : 1 << 20, &pass.gram));
        require(&pass, !team_call(&call, run_pass, &pass), "no operation fails the call");
        audited = pass.audited ? pass.digest : audited;
        require(&pass, pass.digest == audited, "threads and cache change no bit");
        fsvm_gram_destroy(pass.gram);
    }
    data_close(&data);
    return found;
}

void expect_slack_kept(const char *backend, const NarrowExample *example, SlackVerdict found,
                       bool skips) {
    describe("%s, %s, %s, precision %d, %.2f of the values, %.2g of the slack", backend,
             example->name, found.verdict.setting, found.verdict.precision, found.most_computed,
             found.most_lost);
    expect(!found.verdict.broken, found.verdict.broken);
    expect(!skips || found.most_computed < 0.5, "most values are left out");
    expect(!skips || !example->huddled || found.most_lost > 0.1, "the example tests the limits");
}
