/* Whole calls on the CUDA back end. */
#include <pthread.h>

#include "agreement.h"
#include "cuda/card.h"
#include "faults.h"
#include "plain.h"
#include "scenarios.h"

static fsvm_backend *pooled, *unpooled;

static long long card_number(const char *name) { return real_card ? 0 : emulation.get(name); }

static void set_card_number(const char *name, long long value) {
    if (!real_card)
        emulation.set(name, value);
}

/* ---- Against plain C and the CPU ---- */

static void check_formulations(int kernel, int width, double density) {
    static const Task TASKS[] = {
        {CLASSIFICATION, 0.5, 0.1}, {REGRESSION, 0.5, 1e-9}, {NU, 30, 1e-3}};
    Sample sample = {0};
    add_leaf(&sample, kernel, -1);
    for (int shift = 0; shift < (thorough ? FORMULATIONS : 1); shift++)
        for (int k = 0; k < LENGTH(TASKS); k++) {
            Task task = TASKS[k];
            task.formulation = (task.formulation + shift + width) % FORMULATIONS;
            describe("kernel %d, width %d, density %g, formulation %d, C %g, tol %g", kernel, width,
                     density, task.formulation, task.C, task.tol);
            expect_agreement(k ? unpooled : pooled, &sample, width, density, task);
        }
}

/* It has no tensor cores for bfloat16, and its float64 is slow. */
static void check_older_card(fsvm_cuda_settings settings) {
    describe("an older card");
    expect(take_count("mma_calls") > 0, "the newer one has used its tensor cores");
    emulation.set("architecture", 75), emulation.set("float64_ratio", 32);
    fsvm_backend *backend = open_card(settings);
    Sample sample = {0};
    add_leaf(&sample, 0, -1);
    expect_agreement(backend, &sample, 70, 1, (Task){CLASSIFICATION, 0.5, 0.1});
    fsvm_cuda_close(backend);
    emulation.set("architecture", 90), emulation.set("float64_ratio", 2);
}

/* ---- Many class pairs ---- */

enum { GROUPS = 12, EACH = 20, ALL = GROUPS * EACH, COUPLES = GROUPS * (GROUPS - 1) / 2 };
static const double C = 2, TOL = 1e-3;

static double gap_of(const fsvm_problem *problem) {
    double up = -INFINITY, low = INFINITY;
    for (int32_t i = 0; i < problem->size; i++) {
        const double alpha = problem->alpha[i];
        double gradient = problem->y[i];
        for (int32_t j = 0; j < problem->size; j++)
            gradient -= problem->alpha[j] * problem->y[j] * K[problem->rows[i]][problem->rows[j]];
        up = (problem->y[i] > 0 ? alpha < C : alpha > 0) ? fmax(up, gradient) : up;
        low = (problem->y[i] > 0 ? alpha > 0 : alpha < C) ? fmin(low, gradient) : low;
    }
    return up - low;
}

static void check_class_pairs(void) {
    static double together[COUPLES][2 * EACH], apart[COUPLES][2 * EACH];
    static int32_t variables[COUPLES][2 * EACH];
    double p[2 * EACH], upper[2 * EACH];
    int8_t signs[2 * EACH];
    int32_t starts[GROUPS + 1] = {[GROUPS] = ALL};
    fsvm_problem problems[COUPLES];
    fsvm_certificate proofs[COUPLES];
    for (int a = 0, k = 0; a < GROUPS; a++)
        for (int b = (starts[a] = a * EACH, a + 1); b < GROUPS; b++, k++) {
            for (int i = 0; i < 2 * EACH; i++) {
                variables[k][i] = (i < EACH ? a : b) * EACH + i % EACH;
                signs[i] = i < EACH ? 1 : -1, p[i] = -1, upper[i] = C;
            }
            problems[k] = (fsvm_problem){2 * EACH, 0,     variables[k], signs,
                                         p,        upper, .tol = TOL,   .alpha = together[k]};
        }
    Sample sample = {0};
    add_leaf(&sample, 0, -1);
    const fsvm_matrix matrix = make_problem(&sample, ALL, 5, 1, 0);
    const fsvm_settings unlimited = {INFINITY, INFINITY, -1, .shrinking = true};
    const fsvm_call call = {.threads = 2, .backend = pooled};
    fsvm_gram *gram;
    describe("%d class pairs", COUPLES);
    MUST(fsvm_gram_create(&call, &sample.kernel, &matrix, &(fsvm_selection){rows, starts, GROUPS},
                          1 << 20, &gram));
    const long long before = card_number("launches");
    MUST(fsvm_solve(&call, gram, problems, COUPLES, &unlimited, proofs));
    const long long between = card_number("launches");
    for (int k = 0; k < COUPLES; k++) {
        expect(proofs[k].status == FSVM_CONVERGED && gap_of(&problems[k]) <= TOL,
               "the KKT gap is within tol");
        problems[k].alpha = apart[k];
        MUST(fsvm_solve(&call, gram, &problems[k], 1, &unlimited, proofs));
    }
    fsvm_gram_destroy(gram);
    expect(!memcmp(together, apart, sizeof apart), "a batch changes no bit");
    if (!real_card)
        expect(8 * (between - before) < emulation.get("launches") - between,
               "a batch takes far fewer launches");
}

/* ---- The scenarios ---- */

static Outcome play_on(const Scenario *scenario, const Subject *subject, fsvm_backend *backend,
                       int threads, size_t cache_bytes) {
    const fsvm_call call = {.threads = threads, .compare = subject_compare, .backend = backend};
    fsvm_gram *gram;
    Outcome outcome = {.error = subject_gram(&call, subject, cache_bytes, &gram)};
    if (!outcome.error)
        outcome = play_scenario(scenario, &call, subject, gram);
    fsvm_gram_destroy(gram);
    return outcome;
}

static void check_scenario(const Scenario *scenario, Kind kind, int32_t count) {
    Subject subject;
    describe("%s, %s", scenario->name, KIND_NAMES[kind]);
    scenario_subject(scenario, kind, count, &subject);
    const Outcome plain = play_on(scenario, &subject, unpooled, 1, 0);
    if (kind == STRINGS || kind == FUNCTION)
        expect(plain.error == FSVM_UNSUPPORTED, "it is refused");
    else {
        const Outcome other = play_on(scenario, &subject, pooled, 3, (size_t)subject.count * 200);
        expect(!plain.error && !other.error, "it succeeds");
        expect(!plain.strayed, "the scenario takes its path");
        expect(plain.digest == other.digest, "threads, cache and pools change no bit");
    }
    subject_close(&subject);
}

static void check_scenarios(const Scenario *scenario) {
    for (; scenario->name; scenario++)
        for (Kind kind = 0; kind < KINDS; kind++)
            if (scenario->kinds & ONLY(kind) && (thorough || scenario->count <= 1200) &&
                kind != CLUMPS)
                check_scenario(scenario, kind, 100);
}

/* Values that are dear as `make_dear` has them are cached, and then none is left out. */
static void check_narrow_scenarios(fsvm_cuda_settings settings) {
    pooled = make_values_dear(open_card(settings));
    settings.pools = false;
    unpooled = make_values_dear(open_card(settings));
    check_scenario(scenario_named("a narrow kernel"), CLUMPS, 0);
    check_scenario(scenario_named("a narrow regression"), CLUMPS, 0);
    fsvm_cuda_close(pooled), fsvm_cuda_close(unpooled);
}

/* ---- Several callers ---- */

typedef struct {
    const char *scenario;
    Kind kind;
    int32_t rows;
    Subject subject;
    fsvm_backend *backend;
    Outcome alone, in_company;
} Caller;

static void *call_beside(void *context) {
    Caller *caller = context;
    caller->in_company =
        play_on(scenario_named(caller->scenario), &caller->subject, caller->backend, 3, 8 << 20);
    return NULL;
}

/* The emulated card has room for what they need, but not for their caches too. */
static void check_callers(fsvm_cuda_settings settings) {
    Caller callers[] = {{"pairs", DENSE, .rows = 600},
                        {"nu", DENSE, .rows = HELD_ROWS},
                        {"pairs", SPARSE, .rows = 300},
                        {"votes", DENSE, .rows = 600},
                        {"neighbours", DISTANCE, .rows = 600}};
    pthread_t threads[LENGTH(callers)];
    fsvm_backend *backend = make_dear(open_card(settings));
    const long long whole = card_number("memory");
    long long needed = 0;
    for (Caller *caller = callers; caller < callers + LENGTH(callers); caller++) {
        const Scenario *scenario = scenario_named(caller->scenario);
        scenario_subject(scenario, caller->kind, caller->rows, &caller->subject);
        set_card_number("peak_bytes", 0);
        caller->alone = play_on(scenario, &caller->subject, caller->backend = backend, 1, 0);
        needed += card_number("peak_bytes");
    }
    set_card_number("memory", needed);
    for (int k = 0; k < LENGTH(callers); k++)
        if (pthread_create(&threads[k], NULL, call_beside, &callers[k]))
            abort();
    for (int k = 0; k < LENGTH(callers); k++) {
        pthread_join(threads[k], NULL);
        const Caller *caller = &callers[k];
        describe("%s, %s, beside other callers, %s pools", caller->scenario,
                 KIND_NAMES[caller->kind], settings.pools ? "with" : "no");
        expect(!caller->alone.error && !caller->in_company.error, "it succeeds");
        expect(caller->alone.digest == caller->in_company.digest, "the others change no bit");
        subject_close(&callers[k].subject);
    }
    fsvm_cuda_close(backend);
    set_card_number("memory", whole);
}

void check_cuda_solves(void) {
    const int64_t held = resources_held();
    fsvm_cuda_settings settings = load_card();
    check_narrow_scenarios(settings);
    pooled = open_card(settings);
    settings.pools = false;
    unpooled = open_card(settings);
    for (int kernel = 0; kernel < (thorough ? LEAVES : 2); kernel++) {
        check_formulations(kernel, 5, 1);
        check_formulations(kernel, 70, 1);
        check_formulations(kernel, WIDEST, 0.02);
    }
    check_class_pairs();
    check_large_solve(unpooled, HELD_ROWS, 1);
    check_large_solve(pooled, 6100, thorough ? 40 : 1);
    if (!real_card)
        check_older_card(settings);
    make_dear(pooled), make_dear(unpooled);
    check_scenarios(CALLS), check_scenarios(SOLVES);
    check_scenario(scenario_named("regression"), DENSE, HELD_ROWS);
    fsvm_cuda_close(pooled), fsvm_cuda_close(unpooled);
    check_callers(settings);
    settings.pools = true;
    check_callers(settings);
    describe("all calls");
    expect(resources_held() == held, "nothing leaks on the host");
    expect_clean_card();
    static const char *const NAMES[] = {" run_tiles ",    " add_segments ",  " dot_rows ",
                                        " exchange_set ", " scan_gradient ", " rank_rows "};
    for (int k = 0; !real_card && k < LENGTH(NAMES); k++)
        expect(strstr(emulation.kernels(), NAMES[k]), "each kernel is launched");
}
