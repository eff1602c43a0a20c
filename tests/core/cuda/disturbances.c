/* Whatever befalls the CUDA back end, from its opening to its closing, a call gives the fitting
 * error or the bits of an undisturbed one. Nothing leaks, on the host or on the card. */
#include <limits.h>

#include "backend/cuda/driver.h"
#include "cuda/card.h"
#include "faults.h"
#include "scenarios.h"

enum { CACHE_BYTES = 1 << 20 };
enum { OUT_OF_MEMORY = 2, LAUNCH_FAILED = 719, UNKNOWN = 999 }; /* of the driver */

typedef struct {
    const char *scenario;
    Kind kind;
    int32_t rows;
    bool pools;
    int faults; /* in a sample of each sweep */
    bool is_audited;
} Case;

static const Case CASES[] = {
    {"pairs", DENSE, 30, .faults = 30, .is_audited = true},
    {"pairs", SPARSE, 30, .pools = true, .faults = 8, .is_audited = true},
    {"pairs", LINEAR, 30, .faults = 8, .is_audited = true},
    {"nu", DENSE, HELD_ROWS, .faults = 3, .is_audited = true},
    {"a narrow kernel", CLUMPS, 2100, .faults = 3, .is_audited = true},
    {"votes", DENSE, 30, .faults = 8},
    {"neighbours", DISTANCE, 30, .faults = 8},
    {"products", PRECOMPUTED, QUERIES, .pools = true, .faults = 3},
};

typedef struct {
    Case given;
    const Scenario *scenario;
    Subject subject;
    fsvm_cuda_settings settings;
    uint64_t digest; /* of an undisturbed call */
    char failure[FSVM_MESSAGE_BYTES];
    bool loses_context; /* without which nothing on the card can be freed */
} Trial;

static int struck, survived;

static int poll(void *context, double share_done) {
    (void)context, (void)share_done;
    return fault_strikes(INTERRUPTION);
}

/* If it fails and `again` is set, the same back end must then serve another call. */
static Outcome play(Trial *trial, int threads, bool again) {
    const int64_t held = resources_held();
    fsvm_backend *backend;
    trial->failure[0] = 0;
    Outcome outcome = {.error = fsvm_cuda_open(&trial->settings, &backend,
                                               &(fsvm_card){.memory = 0}, trial->failure)};
    if (!outcome.error) {
        const fsvm_call call = {.threads = threads, .poll = poll, .backend = backend};
        (trial->subject.kind == CLUMPS ? make_values_dear : make_dear)(backend);
        fsvm_gram *gram;
        if (!(outcome.error = subject_gram(&call, &trial->subject, CACHE_BYTES, &gram))) {
            outcome = play_scenario(trial->scenario, &call, &trial->subject, gram);
            if (outcome.error == FSVM_DEVICE_ERROR)
                fsvm_cuda_failure(backend, trial->failure);
            if (outcome.error && again) {
                const Outcome next = play_scenario(trial->scenario, &call, &trial->subject, gram);
                expect(!next.error && next.digest == trial->digest,
                       "the next call has the undisturbed bits");
            }
            fsvm_gram_destroy(gram);
        } else if (outcome.error == FSVM_DEVICE_ERROR)
            fsvm_cuda_failure(backend, trial->failure);
        fsvm_cuda_close(backend);
    }
    expect(resources_held() == held, "nothing leaks on the host");
    if (trial->loses_context)
        forget_card();
    expect_clean_card();
    return outcome;
}

static void judge(const Trial *trial, Outcome outcome, bool met, fsvm_error fitting) {
    if (outcome.error)
        expect(met && outcome.error == fitting, "the error names the fault");
    else
        expect(outcome.digest == trial->digest, "the result has the undisturbed bits");
    struck += met, survived += met && !outcome.error;
}

#define DESCRIBE(format, ...)                                                                      \
    describe("%s, %s, %s pools, " format, trial->scenario->name, KIND_NAMES[trial->subject.kind],  \
             trial->settings.pools ? "with" : "no", __VA_ARGS__)

static bool is_slow(const Trial *trial) { return trial->given.rows > 100; }

/* How far it is to the next request that fails, out of so many. */
static long stride(const Trial *trial, long requests) {
    static unsigned short seed[3] = {1};
    if (thorough && !is_slow(trial))
        return 1;
    const long faults = trial->given.faults * (thorough ? 10 : 1);
    return 1 + nrand48(seed) % (1 + 2 * (requests / faults));
}

/* ---- Faults of the host ---- */

static void sweep_host(Trial *trial, Cause cause, bool lasting, fsvm_error fitting) {
    fault_begin((Fault){cause, LONG_MAX, false});
    play(trial, 1, false);
    fault_end();
    for (long k = -1, requests = fault_requests(); (k += stride(trial, requests)) < requests;) {
        DESCRIBE("cause %d, request %ld%s", cause, k, lasting ? " and on" : "");
        fault_begin((Fault){cause, k, lasting});
        const Outcome outcome = play(trial, lasting ? 3 : 1, !lasting);
        const bool met = fault_end();
        judge(trial, outcome, met, fitting);
        expect(cause != INTERRUPTION || !met || outcome.error, "an interruption ends the call");
    }
}

static fsvm_cuda_settings working;
static _Atomic long compilations_left;

static fsvm_compilation fail_to_compile(void *context, const char *source, int architecture,
                                        const void **cubin) {
    return compilations_left-- <= 0 ? FSVM_NOT_COMPILED
                                    : working.compile(context, source, architecture, cubin);
}

static fsvm_compilation compile_slowly(void *context, const char *source, int architecture,
                                       const void **cubin) {
    return compilations_left-- > 0 ? FSVM_COMPILING
                                   : working.compile(context, source, architecture, cubin);
}

static void sweep_compiler(Trial *trial) {
    trial->settings.compile = fail_to_compile;
    for (long k = 0, met = true; met; k++) {
        DESCRIBE("compilation %ld and on", k);
        compilations_left = k;
        const Outcome outcome = play(trial, 3, false);
        met = compilations_left < 0;
        judge(trial, outcome, met, FSVM_DEVICE_ERROR);
    }
    DESCRIBE("%s", "a slow compiler");
    trial->settings.compile = compile_slowly, compilations_left = 3;
    judge(trial, play(trial, 3, false), false, FSVM_OK);
    DESCRIBE("%s", "a compiler that never ends");
    compilations_left = LONG_MAX;
    fault_begin((Fault){INTERRUPTION, 200, true});
    const Outcome outcome = play(trial, 3, false);
    expect(fault_end() && outcome.error == FSVM_INTERRUPTED, "an interruption ends the wait");
    trial->settings.compile = working.compile;
}

/* ---- Faults of the card ---- */

static void fail_driver(Trial *trial, const char *calls, long after, int status) {
    const bool sticky = status == LAUNCH_FAILED;
    DESCRIBE("call %ld of %s gives %d", after, calls, status);
    emulation.fail(calls, after, status, sticky);
    const Outcome outcome = play(trial, sticky ? 3 : 1, status == OUT_OF_MEMORY);
    emulation.fail("", 0, 0, false);
    judge(trial, outcome, take_count("failures"),
          status != OUT_OF_MEMORY              ? FSVM_DEVICE_ERROR
          : strcmp(calls, "cuMemAllocHost_v2") ? FSVM_NO_DEVICE_MEMORY
                                               : FSVM_NO_MEMORY);
    expect(outcome.error != FSVM_DEVICE_ERROR ||
               strstr(trial->failure, sticky ? "CUDA_ERROR_LAUNCH_FAILED" : "CUDA_ERROR_UNKNOWN"),
           "the message names the driver's error");
}

static void sweep_driver(Trial *trial, const char *calls, int status) {
    take_count("matches");
    fail_driver(trial, calls, LONG_MAX, status);
    for (long k = -1, requests = take_count("matches"); (k += stride(trial, requests)) < requests;)
        fail_driver(trial, calls, k, status);
}

static void sweep_card(Trial *trial) {
    static const char ALL_BUT_PUSH_AND_POP[] = "cu[!C]*";
    sweep_driver(trial, ALL_BUT_PUSH_AND_POP, UNKNOWN);
    sweep_driver(trial, ALL_BUT_PUSH_AND_POP, LAUNCH_FAILED);
    sweep_driver(trial, "cuMemAlloc_v2", OUT_OF_MEMORY);
    if (is_slow(trial) && !thorough)
        return;
    sweep_driver(trial, "cuMemAllocHost_v2", OUT_OF_MEMORY);
    trial->loses_context = true;
    sweep_driver(trial, "cuCtx*", LAUNCH_FAILED);
    trial->loses_context = false;
}

/* A sample would miss those that are called once. */
static void fail_each_function(Trial *trial) {
#define FAIL(name, symbol, ...) fail_driver(trial, #symbol, 0, UNKNOWN);
    DRIVER_FUNCTIONS(FAIL)
    fail_driver(trial, "cuModuleLoadData", 0, OUT_OF_MEMORY);
    fail_driver(trial, "cuModuleGetFunction", 0, OUT_OF_MEMORY);
    fail_driver(trial, "cuDevicePrimaryCtxRetain", 0, OUT_OF_MEMORY);
}

static void sweep_memory(Trial *trial) {
    const long long whole = emulation.get("memory");
    fsvm_error error = FSVM_NO_DEVICE_MEMORY;
    for (long long bytes = 1000; error && bytes < whole;
         bytes += thorough ? bytes / 16 : 2 * bytes + 1) {
        DESCRIBE("a card of %lld bytes", bytes);
        emulation.set("memory", bytes);
        const Outcome outcome = play(trial, bytes % 2 ? 1 : 3, false);
        judge(trial, outcome, true, FSVM_NO_DEVICE_MEMORY);
        error = outcome.error;
    }
    expect(!error, "some card is large enough");
    emulation.set("memory", whole);
}

/* Wrong steps alone may be made good, so a solve can also end with a certificate that passes. */
static void plant_wrong_results(Trial *trial, const char *where, bool spoils_certificates) {
    static const double FACTORS[] = {1.01, -1, 0, NAN};
    take_count("launches"), play(trial, 1, false);
    const long long patience = 100 * take_count("launches");
    for (int k = is_slow(trial) && !thorough ? 2 : 0; k < LENGTH(FACTORS); k++) {
        DESCRIBE("the doubles of %s times %g", where, FACTORS[k]);
        emulation.corrupt(where, sizeof(double), FACTORS[k]);
        emulation.fail("cuLaunchKernel", patience, LAUNCH_FAILED, true);
        const Outcome outcome = play(trial, 1, false);
        expect(!take_count("failures"), "the solve does not go on and on");
        expect(outcome.error == FSVM_DEVICE_FAULT ||
                   !(spoils_certificates || outcome.error || outcome.strayed),
               "the host finds the fault");
    }
    emulation.corrupt("", sizeof(double), 1);
    emulation.fail("", 0, 0, false);
}

static void check_opening(void) {
    fsvm_backend *backend;
    fsvm_card card;
    char failure[FSVM_MESSAGE_BYTES];
    fsvm_cuda_settings settings = working;
    describe("a card that is not there");
    settings.ordinal = 1000;
    expect(fsvm_cuda_open(&settings, &backend, &card, failure) == FSVM_NO_DEVICE, "it is missed");
    if (real_card)
        return;
    settings.ordinal = 1;
    emulation.set("cards", 0);
    expect(fsvm_cuda_open(&working, &backend, &card, failure) == FSVM_NO_DEVICE, "none is there");
    emulation.set("cards", 2);
    describe("a second card");
    MUST(fsvm_cuda_open(&settings, &backend, &card, failure));
    expect(!strcmp(card.name, "Emulated card 1") && card.architecture == 90 &&
               card.driver_version == emulation.get("version") &&
               card.memory == (size_t)emulation.get("memory"),
           "it is described");
    fsvm_cuda_close(backend);
    emulation.set("cards", 1);
    expect_clean_card();
}

static void disturb(const Case *given) {
    Trial *trial = &(Trial){*given, scenario_named(given->scenario), .settings = working};
    trial->settings.pools = given->pools;
    scenario_subject(trial->scenario, given->kind, given->rows, &trial->subject);
    DESCRIBE("%s", "undisturbed");
    const Outcome undisturbed = play(trial, 1, false);
    MUST(undisturbed.error);
    trial->digest = undisturbed.digest;

    sweep_host(trial, ALLOCATION, false, FSVM_NO_MEMORY);
    sweep_host(trial, ALLOCATION, true, FSVM_NO_MEMORY);
    sweep_host(trial, INTERRUPTION, false, FSVM_INTERRUPTED);
    sweep_host(trial, INTERRUPTION, true, FSVM_INTERRUPTED);
    if (given == CASES || thorough)
        sweep_compiler(trial);
    if (!real_card) {
        sweep_card(trial), sweep_memory(trial);
        if (given == CASES)
            fail_each_function(trial);
        if (given->is_audited) {
            plant_wrong_results(trial, given->kind == LINEAR ? "dot_rows" : "run_tiles", true);
            plant_wrong_results(trial, "download", true);
        }
        if (given->rows == HELD_ROWS)
            plant_wrong_results(trial, "scan_gradient", false);
    }
    subject_close(&trial->subject);
}

void check_cuda_faults(void) {
    working = load_card();
    check_opening();
    /* A real context takes long to make, so this keeps it. */
    fsvm_backend *keeper = real_card ? open_card(working) : NULL;
    for (int k = 0; k < LENGTH(CASES); k++)
        disturb(&CASES[k]);
    if (keeper)
        fsvm_cuda_close(keeper);
    describe("all faults");
    expect(struck > 100 && survived > 0, "many faults strike, and some calls do without");
}
