/* Runs the trials under each setting, and checks what holds of a table or Gram matrix as a whole.
 */
#include "conformance/trial.h"
#include "kernel/operations.h"

typedef struct {
    const char *name;
    int threads;
    size_t cache_rows;
    bool side_by_side; /* the trials share the threads as class pairs do */
} Setting;

/* The first is audited, and the others must give its bits. */
static const Setting SETTINGS[] = {{"one thread, no cache", 1, .cache_rows = 0},
                                   {"three threads, a tiny cache", 3, .cache_rows = 9},
                                   {"side by side, a large cache", 4, 20000, true}};

typedef struct {
    const Example *example;
    const Setting *setting;
    fsvm_gram *gram;
    uint64_t digests[MOST_PRECISIONS];
    const char *broken[MOST_PRECISIONS];
    Verdict verdict;
} Suite;

static void require(Suite *suite, bool holds, const char *rule) {
    if (!holds && !suite->verdict.broken)
        suite->verdict.broken = rule;
}

static const fsvm_step *last_step(const Example *example) {
    return &example->sample.steps[example->sample.kernel.count - 1];
}

static bool is_in_order(const Precision *list, int count) {
    bool right = count >= 3 && count <= MOST_PRECISIONS;
    for (int k = 0; right && k < count; k++) {
        const Precision *p = list + k, *below = k ? p - 1 : p;
        right = is_reduced(p) == (k < count - 3) && p->compensated == (k == count - 1) &&
                (p->distances == FROM_DIFFERENCES) == (k >= count - 2) &&
                precision_unit(p) <= precision_unit(below) && p->cost >= below->cost &&
                p->cost > 0 && p->reach <= below->reach && p->reach > 0 && p->reach < 1 &&
                p->column_run > 0 && p->term_run > 0;
    }
    return right;
}

static void check_traits(Suite *suite, const GramTraits *traits) {
    const Example *example = suite->example;
    const CostModel *costs = &traits->costs;
    const double *sizes = traits->errors.sizes, error = fsvm_gram_diagonal_error(suite->gram);
    require(suite,
            costs->value > 0 && costs->value <= costs->computed_value &&
                isfinite(costs->computed_value) && (!traits->linear || costs->linear_row > 0) &&
                costs->set_multiple > 0 && costs->chunk_rows > 0,
            "costs are positive and finite");
    for (int32_t i = 0; i < SOURCES; i++) {
        require(suite, fabsl(traits->diagonal[i] - truth_of(example, i, i)) <= error,
                "the diagonal is within its bound");
        for (int32_t j = 0; j < SOURCES && !is_distance(last_step(example)); j++)
            require(suite, fabsl(truth_of(example, i, j)) <= sizes[i] * sizes[j] * (1 + 1e-9),
                    "values are within their rows' sizes");
    }
}

static void try_operations(Trial *trial) {
    try_all_values(trial);
    if (trial->example->cursory)
        return;
    try_blocks(trial);
    if (trial->precision == trial->errors->highest)
        try_nearest(trial);
    if (is_distance(last_step(trial->example))) /* which is no kernel */
        return;
    try_products(trial);
    try_updates(trial);
    try_subproblems(trial);
}

static void run_trial(Worker *worker, void *context, int64_t index) {
    Suite *suite = context;
    const Example *example = suite->example;
    Reader reader = reader_open(worker, suite->gram, (RowList){0});
    const ErrorModel *errors = &reader.traits->errors;
    const Precision *precision = errors->precisions + index;
    if (is_reduced(precision) && (precision < errors->lowest || is_distance(last_step(example))))
        return;
    const int32_t count = example->count;
    int32_t *twice = allocate(3 * (size_t)count * sizeof *twice), *backwards = twice + 2 * count;
    for (int32_t i = 0; i < count; i++)
        twice[i] = twice[count + i] = i, backwards[i] = source_of(example, count - 1 - i);
    Trial trial = {example,
                   precision,
                   errors,
                   {reader, reader_open(worker, suite->gram, (RowList){twice, count}),
                    reader_open(worker, suite->gram, (RowList){twice, 2 * count})},
                   .audited = suite->setting == SETTINGS,
                   .seed = {1, (unsigned short)index}};
    for (const char *letter = example->name; *letter; letter++)
        trial.seed[2] = (unsigned short)(31 * trial.seed[2] + *letter);
    /* Any operation gets ready by itself, so only every other trial asks. */
    demand(&trial, index % 2 || reader.backend->ready(&reader, precision), "its rows get ready");
    trial.queries =
        reader.backend->prepare(&reader, precision, &example->copy, (RowList){backwards, count});
    if (!team_stopped(worker))
        try_operations(&trial);
    for (int k = 0; k < LENGTH(trial.readers); k++) {
        record(&trial, &trial.readers[k].cycles, sizeof(double));
        reader_close(&trial.readers[k]);
    }
    if (trial.queries)
        reader.backend->release((Queries *)trial.queries);
    free(twice);
    if (trial.audited)
        suite->digests[index] = trial.digest;
    demand(&trial, trial.digest == suite->digests[index], "threads and cache change no bit");
    suite->verdict.held[index] = trial.held;
    suite->broken[index] = trial.broken, suite->verdict.ran[index] = true;
}

/* The values that a product computes when it is asked for the second time. */
static int64_t evaluations_again(Reader *reader) {
    const int32_t rows[] = {0, 1, 2};
    Product product = {
        reader->traits->errors.highest, {rows, 2},    {rows, 3},
        .reuse = REUSE_AND_KEEP,        .columns = 1, .coefficients = (double[]){1, 1},
        .out = (double[3]){0}};
    reader->backend->multiply(reader, &product);
    reader->evaluations = 0, product.reuse = REUSE_CACHED;
    reader->backend->multiply(reader, &product);
    return reader->evaluations;
}

static void do_nothing(Worker *worker, void *context, int64_t index) {
    (void)worker, (void)context, (void)index;
}

static void run_trials(Worker *worker, void *context) {
    Suite *suite = context;
    const Setting *setting = suite->setting;
    Reader reader = reader_open(worker, suite->gram, (RowList){0});
    const int count = reader.backend->precision_count;
    if (setting == SETTINGS)
        check_traits(suite, reader.traits);
    if (setting->cache_rows && reader.traits->costs.caches_rows) {
        require(suite, !evaluations_again(&reader), "a row that was kept is not computed again");
        suite->verdict.cached = true;
    }
    /* Small jobs would not start the threads, but they use those that are there. */
    team_run(worker, setting->threads, 1e9, do_nothing, NULL);
    team_run(worker, count, setting->side_by_side ? 1e9 : 0, run_trial, suite);
    for (int k = 0; k < count && !suite->verdict.broken; k++) {
        suite->verdict.precision = suite->broken[k] ? k : -1;
        require(suite, !suite->broken[k], suite->broken[k]);
    }
}

/* A query may be too large for the kernel. Then the call fails, and gives no infinite value. */
static void check_overflow(Suite *suite, const fsvm_call *call) {
    double row[MOST_COLUMNS], *values = allocate((size_t)suite->example->count * sizeof *values);
    for (int k = 0; k < MOST_COLUMNS; k++)
        row[k] = 1e130;
    const fsvm_matrix query = {1, suite->example->matrix.width, .values = row};
    const fsvm_error error = fsvm_gram_evaluate(call, suite->gram, &query, 1, values);
    for (int32_t i = 0; i < suite->example->count; i++)
        require(suite, error ? error == FSVM_OVERFLOW : isfinite(values[i]),
                "overflow is reported");
    free(values);
}

static void check_cache(Suite *suite, const fsvm_backend *backend, size_t cache_bytes) {
    size_t held = backend->cached_bytes(suite->gram);
    require(suite, held <= cache_bytes, "the cache keeps to its size");
    for (size_t most = held; !suite->verdict.broken && backend->give_back(suite->gram); most = held)
        require(suite, (held = backend->cached_bytes(suite->gram)) < most,
                "the cache gives memory back");
}

/* False if there is no Gram matrix to try. */
static bool try_setting(Suite *suite, const fsvm_backend *backend, int isa) {
    const Example *example = suite->example;
    const fsvm_kernel *kernel = &example->sample.kernel;
    const fsvm_call call = {isa, example->matrix.objects ? 1 : suite->setting->threads,
                            .compare = example_compare, .backend = backend};
    const size_t cache_bytes = suite->setting->cache_rows * (size_t)example->count * sizeof(double);
    const int64_t held = resources_held();
    suite->verdict.setting = suite->setting->name;
    const fsvm_error error = fsvm_gram_create(&call, kernel, &example->matrix, &example->selection,
                                              cache_bytes, &suite->gram);
    bool supported = true;
    for (int32_t i = 0; i < kernel->count; i++)
        supported &= backend->supports(&kernel->steps[i]);
    require(suite, supported == (error != FSVM_UNSUPPORTED), "just what is unsupported is refused");
    /* A random program may overflow, or have a diagonal that it cannot divide by. */
    require(suite, !error || !supported || example->cursory, "a Gram matrix is made");
    if (!error) {
        require(suite, !team_call(&call, run_trials, suite), "no operation fails the call");
        check_cache(suite, backend, cache_bytes);
        if (reads_vectors(kernel->steps))
            check_overflow(suite, &call);
    }
    fsvm_gram_destroy(suite->gram);
    require(suite, resources_held() == held, "nothing leaks");
    return !error;
}

Verdict try_backend(const fsvm_backend *backend, int isa, const Example *example) {
    Suite suite = {example, SETTINGS, .verdict = {.setting = SETTINGS->name, .precision = -1}};
    require(&suite, is_in_order(backend->precisions, backend->precision_count),
            "the precisions are in order");
    const Setting *end = SETTINGS + (example->cursory ? 1 : LENGTH(SETTINGS));
    while (suite.setting < end && !suite.verdict.broken && try_setting(&suite, backend, isa))
        suite.setting++;
    return suite.verdict;
}
