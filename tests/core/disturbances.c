/* Whatever befalls a call, it gives the fitting error or the bits of an undisturbed call. It leaks
 * nothing, and leaves its Gram matrix fit for the next. */
#include "faults.h"
#include "runtime/system.h"
#include "scenarios.h"

/* Few rows, as a scenario runs once for each allocation; and enough rows for threads to start. */
/* Even a class pair of the fewer rows is no small problem, which has its own scenario. */
enum { FEW_ROWS = 198, MORE_ROWS = 450, THREADS = 4 };

typedef struct {
    const Scenario *scenario;
    Subject subject;
    fsvm_call call;
    fsvm_gram *gram;
    Outcome undisturbed;
} Trial;

static int struck, survived, filled_caches;

static Outcome play(const Trial *trial) {
    return play_scenario(trial->scenario, &trial->call, &trial->subject, trial->gram);
}

static bool is_right(const Trial *trial, Outcome outcome) {
    return !outcome.error && outcome.digest == trial->undisturbed.digest;
}

static int poll(void *context, double share_done) {
    (void)context, (void)share_done;
    return fault_strikes(INTERRUPTION);
}

static void open_gram(Trial *trial, int threads, size_t cache_bytes) {
    trial->call = (fsvm_call){.threads = trial->subject.kind == FUNCTION ? 1 : threads,
                              .poll = poll,
                              .compare = subject_compare};
    MUST(subject_gram(&trial->call, &trial->subject, cache_bytes, &trial->gram));
}

/* Too small for the rows that a solve reads, unless the scenario is about large ones. */
static size_t cache_for(const Trial *trial) {
    enum { WHOLE_SLABS = 8 * 64 }; /* so that it can fill up exactly */
    const size_t count = (size_t)trial->subject.count;
    return count > 1000 ? 32 << 20 : count * count / WHOLE_SLABS * WHOLE_SLABS;
}

/* False if the call made too few requests to meet the fault. */
static bool disturb(Trial *trial, int threads, Fault fault) {
    static const char *const CAUSES[] = {"no fault", "allocation", "thread", "poll"};
    static const fsvm_error ERRORS[] = {FSVM_OK, FSVM_NO_MEMORY, FSVM_OK, FSVM_INTERRUPTED};
    describe("%s, %s, %d threads, %s %ld%s", trial->scenario->name, KIND_NAMES[trial->subject.kind],
             threads, CAUSES[fault.cause], fault.after, fault.lasting ? " and on" : "");
    const int64_t held = resources_held();
    open_gram(trial, threads, cache_for(trial));
    fault_begin(fault);
    const Outcome outcome = play(trial);
    const bool met = fault_end();
    if (outcome.error || (met && fault.cause == INTERRUPTION))
        expect(met && outcome.error == ERRORS[fault.cause], "the error names the fault");
    else
        expect(is_right(trial, outcome), "the result has the undisturbed bits");
    if (outcome.error && !fault.lasting && !trial->scenario->count)
        expect(is_right(trial, play(trial)), "the next call has the undisturbed bits");
    struck += met, survived += met && !outcome.error;
    filled_caches += fsvm_gram_cached_bytes(trial->gram) == cache_for(trial);
    fsvm_gram_destroy(trial->gram);
    expect(resources_held() == held, "nothing leaks");
    return met;
}

static void try_each_kind(const Scenario *scenario, int32_t count, void (*sweep)(Trial *)) {
    for (Kind kind = 0; kind < KINDS; kind++) {
        if (!(scenario->kinds & ONLY(kind)))
            continue;
        Trial trial = {.scenario = scenario};
        describe("%s, %s", scenario->name, KIND_NAMES[kind]);
        scenario_subject(scenario, kind, count, &trial.subject);
        open_gram(&trial, 1, 0);
        trial.undisturbed = play(&trial);
        fsvm_gram_destroy(trial.gram);
        MUST(trial.undisturbed.error);
        expect(!trial.undisturbed.strayed, "the scenario takes its path");
        sweep(&trial);
        subject_close(&trial.subject);
    }
}

static void try_each_scenario(int32_t count, void (*sweep)(Trial *)) {
    struck = survived = filled_caches = 0;
    for (const Scenario *scenario = CALLS; scenario->name; scenario++)
        try_each_kind(scenario, count, sweep);
    for (const Scenario *scenario = SOLVES; scenario->name; scenario++)
        try_each_kind(scenario, count, sweep);
    for (const Scenario *scenario = HYPERPLANES; scenario->name; scenario++)
        try_each_kind(scenario, count, sweep);
    describe("all scenarios");
    expect(filled_caches > 0, "some caches fill up");
}

typedef struct {
    const Trial *trial;
    bool is_right;
} Caller;

static void play_beside(void *argument) {
    Caller *caller = argument;
    caller->is_right = is_right(caller->trial, play(caller->trial));
}

static void share_gram(Trial *trial) {
    describe("%s, %s, two callers", trial->scenario->name, KIND_NAMES[trial->subject.kind]);
    open_gram(trial, 2, cache_for(trial));
    Caller own = {trial, false}, other = own;
    Thread thread = {play_beside, .argument = &other};
    if (thread_start(&thread)) {
        play_beside(&own);
        thread_join(&thread);
    }
    expect(own.is_right && other.is_right, "both have the undisturbed bits");
    fsvm_gram_destroy(trial->gram);
}

/* How far it is to the next request that fails. A slow sweep takes a seeded sample of them. */
static long stride(bool slow) {
    enum { LONGEST = 12 };
    static unsigned short seed[3] = {1};
    return slow && !thorough ? 1 + nrand48(seed) % LONGEST : 1;
}

static void sweep_threads(Trial *trial) {
    for (long k = 0; disturb(trial, THREADS, (Fault){THREAD, k, false});)
        k += stride(trial->scenario->count > 0);
    share_gram(trial);
}

/* One failure alone shows an error that is dropped; with all later ones, a retry that never ends.
 */
static void sweep_allocations(Trial *trial) {
    for (long k = 0; disturb(trial, 1, (Fault){ALLOCATION, k, false});)
        k += stride(trial->scenario->count > 0);
    for (long k = 0; disturb(trial, THREADS, (Fault){ALLOCATION, k, true});)
        k += stride(true);
}

static void sweep_polls(Trial *trial) {
    for (long k = 0; disturb(trial, k % 2 ? THREADS : 1, (Fault){INTERRUPTION, k, false});)
        k += 1 + k / 2;
}

void check_threads(void) {
    try_each_scenario(MORE_ROWS, sweep_threads);
    expect(struck > 100, "many threads are refused");
}

void check_memory(void) {
    try_each_scenario(FEW_ROWS, sweep_allocations);
    expect(struck > 1000 && survived > 0, "many allocations fail, and some calls do without");
}

void check_interruption(void) {
    try_each_scenario(FEW_ROWS, sweep_polls);
    expect(struck > 1000, "many calls are interrupted");
}
