/* The CUDA back end passes the conformance suite. */
#include <pthread.h>
#include <stdatomic.h>

#include "backend/cuda/costs.h"
#include "backend/cuda/state.h"
#include "conformance/slack.h"
#include "cuda/card.h"
#include "faults.h"
#include "kernel/operations.h"

enum { PLAIN, POOLED, DEAR, BACKENDS };
static const char *const BACKEND_NAMES[] = {"plain", "with pools", "with dear costs"};

/* Each program takes a compiler some seconds, so these few stand for all. The random ones have all
 * the operations between them. */
static const struct {
    const char *example;
    int backend;
} SAMPLE[] = {{"kernel 0, 75 wide rows", PLAIN},
              {"kernel 0, 75 sparse rows", DEAR},
              {"kernel 0, 75 far rows", POOLED},
              {"kernel 0, 75 mixed rows", DEAR},
              {"kernel 0, 20000 narrow rows", PLAIN},
              {"kernel 1, 75 sparse rows", DEAR},
              {"kernel 1, 1200 narrow rows", PLAIN},
              {"kernel 10, 75 clustered rows", PLAIN},
              {"operation 10, asymmetry 1e-07", POOLED},
              {"operation 11, asymmetry 0", PLAIN},
              {"random program 3, 67 sparse rows", DEAR},
              {"random program 7, 67 narrow rows", PLAIN},
              {"random program 101, 67 sparse rows", DEAR},
              {"random program 135, 67 shifted rows", PLAIN}};

static fsvm_backend *backends[BACKENDS];
static struct {
    int sampled, cached, runs[MOST_PRECISIONS], held[MOST_PRECISIONS];
    atomic_uint layouts[FSVM_OPERATIONS]; /* a bit for each in which the operation ran */
} coverage;

typedef struct {
    const fsvm_backend *backend;
    const Example *example;
    int precision;
    fsvm_gram *gram;
} Loading;

static void get_ready(Worker *worker, void *context) {
    const Loading *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const Precision *precision = job->backend->precisions + job->precision;
    if (!is_reduced(precision) || precision >= reader.traits->errors.lowest)
        job->backend->ready(&reader, precision);
    const Program *program = &job->gram->program;
    for (const Step *step = program->steps; step < program->steps + program->count; step++)
        coverage.layouts[step->given.operation] |= 1u << step->frame.layout;
}

static void *load_precision(void *context) {
    Loading *job = context;
    const Example *example = job->example;
    const fsvm_call call = {.threads = 1, .backend = job->backend};
    if (!fsvm_gram_create(&call, &example->sample.kernel, &example->matrix, &example->selection, 0,
                          &job->gram))
        team_call(&call, get_ready, job);
    fsvm_gram_destroy(job->gram);
    return NULL;
}

/* A back end keeps the code that it loads, which the suite would take for a leak. */
static void load_code(const fsvm_backend *backend, const Example *example) {
    Loading jobs[MOST_PRECISIONS];
    pthread_t threads[MOST_PRECISIONS];
    for (int k = 0; k < backend->precision_count; k++) {
        jobs[k] = (Loading){backend, example, k, NULL};
        if (pthread_create(&threads[k], NULL, load_precision, &jobs[k]))
            abort();
    }
    for (int k = 0; k < backend->precision_count; k++)
        pthread_join(threads[k], NULL);
}

static void load_passes(const fsvm_backend *backend) {
    const Example *example = gaussian_example();
    const fsvm_call call = {.threads = 1, .backend = backend};
    fsvm_gram *gram;
    MUST(fsvm_gram_create(&call, &example->sample.kernel, &example->matrix, &example->selection, 0,
                          &gram));
    const fsvm_neighbours nearest = {1, fsvm_gram_diagonal(gram), (int32_t[SOURCES]){0},
                                     (double[SOURCES]){0}};
    MUST(fsvm_find_neighbours(&call, gram, &example->copy, &nearest));
    fsvm_gram_destroy(gram);
}

static void check_one(const Example *example, int number) {
    load_code(backends[number], example);
    const Verdict verdict = try_backend(backends[number], 0, example);
    describe("%s, %s, %s, precision %d", example->name, BACKEND_NAMES[number], verdict.setting,
             verdict.precision);
    expect(!verdict.broken, verdict.broken);
    for (int k = 0; k < MOST_PRECISIONS; k++)
        coverage.runs[k] += verdict.ran[k], coverage.held[k] += verdict.held[k];
    coverage.cached += verdict.cached;
}

static void check_example(const Example *example) {
    static int count;
    for (int k = 0; k < LENGTH(SAMPLE); k++)
        if (!strcmp(example->name, SAMPLE[k].example))
            check_one(example, SAMPLE[k].backend), coverage.sampled++;
    if (thorough) {
        check_one(example, count++ % 4 ? PLAIN : POOLED);
        check_one(example, DEAR);
    }
}

static void check_coverage(void) {
    for (int operation = 0; operation < FSVM_OPERATIONS; operation++) {
        const fsvm_step step = {.operation = operation};
        const unsigned layouts = coverage.layouts[operation];
        describe("operation %d", operation);
        expect(reads_vectors(&step) ? layouts >> LAYOUT_DENSE & layouts >> LAYOUT_SPARSE & 1
                                    : layouts || !backends[PLAIN]->supports(&step),
               "it runs in each layout");
    }
    describe("all examples");
    for (int k = 0; k < backends[PLAIN]->precision_count; k++)
        expect(coverage.runs[k] > 0, "each precision runs");
    expect(coverage.sampled == LENGTH(SAMPLE) && coverage.cached,
           "the sample runs, and some of it is cached");
    expect(coverage.held[SINGLE] && coverage.held[DOUBLE], "the card holds some gradients");
    expect(real_card || emulation.get("mma_calls"), "tensor cores are used");
}

static void check_slack(fsvm_cuda_settings settings) {
    const int64_t held = resources_held();
    settings.pools = false;
    fsvm_backend *backend = make_values_dear(open_card(settings));
    int kept[PRECISIONS] = {0};
    for (const NarrowExample *example = NARROW_EXAMPLES; example->name; example++) {
        /* Each program in each precision takes a compiler some seconds. */
        const unsigned precisions = thorough || example == NARROW_EXAMPLES    ? ~0u
                                    : example->width >= FEWEST_TENSOR_COLUMNS ? 1u << TENSOR
                                                                              : 1u << SINGLE;
        const SlackVerdict found = try_slack(backend, 0, example, precisions);
        expect_slack_kept("the card", example, found, true);
        expect(found.most_computed > 0, "it runs");
        for (int k = 0; k < PRECISIONS; k++)
            kept[k] += found.verdict.held[k];
    }
    fsvm_cuda_close(backend);
    describe("all narrow examples");
    for (int k = 0; k < PRECISIONS; k++)
        expect(kept[k] > 0, "the card holds a gradient in each precision");
    expect(resources_held() == held, "nothing leaks on the host");
    expect_clean_card();
}

void check_cuda_conformance(void) {
    fsvm_cuda_settings settings = load_card();
    check_slack(settings);
    for (int k = 0; k < BACKENDS; k++) {
        settings.pools = k == POOLED;
        load_passes(backends[k] = open_card(settings));
    }
    make_dear(backends[DEAR]);
    each_example(check_example);
    check_coverage();
    for (int k = 0; k < BACKENDS; k++)
        fsvm_cuda_close(backends[k]);
    expect_clean_card();
}
