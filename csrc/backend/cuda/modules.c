#include "backend/cuda/modules.h"

#include "backend/cuda/source.h"

struct Loaded {
    Loaded *older;
    char *source;
    Module module;
};

void modules_close(Modules *modules) {
    for (Loaded *loaded = modules->newest, *older; loaded; loaded = older) {
        older = loaded->older;
        RELEASE(modules->pool->card, unload_module, loaded->module);
        memory_free(loaded);
    }
}

static const double ASKING_SECONDS = 5e-3; /* a compilation takes a hundred times as long */

typedef struct {
    Modules *modules;
    const char *source;
    const void *cubin;
    fsvm_compilation state;
} Compilation;

static void ask_compiler(void *argument) {
    Compilation *job = argument;
    const fsvm_cuda_settings *settings = &job->modules->settings;
    job->state = settings->compile(settings->context, job->source,
                                   job->modules->pool->card->facts.architecture, &job->cubin);
}

static const void *compile(Worker *worker, Modules *modules, const char *source) {
    Compilation job = {modules, source, NULL, FSVM_COMPILING};
    while (job.state == FSVM_COMPILING && !team_stopped(worker)) {
        const double asked = clock_seconds();
        team_call_back(worker, ask_compiler, &job);
        if (job.state == FSVM_COMPILING)
            sleep_seconds(ASKING_SECONDS);
        team_stop_clock_for(worker, clock_seconds() - asked);
    }
    if (job.state == FSVM_NOT_COMPILED) {
        card_note(modules->pool->card, "the device code did not compile");
        team_fail(worker, FSVM_DEVICE_ERROR);
    }
    return job.state == FSVM_COMPILED ? job.cubin : NULL;
}

/* Separate calls may each load the same source, which does no harm. */
static Loaded *load(Worker *worker, Modules *modules, char *source) {
    Loaded *loaded = team_allocate(worker, 1, sizeof *loaded);
    const void *cubin = loaded ? compile(worker, modules, source) : NULL;
    for (Retries retries = {0}; cubin;) {
        const Status status = CALL(modules->pool->card, load_module, &loaded->module, cubin);
        if (!status) {
            loaded->source = memory_attach(loaded, source);
            loaded->older = modules->newest;
            while (!atomic_compare_exchange_weak(&modules->newest, &loaded->older, loaded))
                ;
            return loaded;
        }
        if (!pool_make_room(worker, modules->pool, status, ON_CARD, &retries))
            break;
    }
    memory_free(loaded);
    memory_free(source);
    return NULL;
}

/* It takes over the source. A driver that loads lazily takes the card's memory only when it is
 * asked for a kernel. */
static Function find_kernel(Worker *worker, Modules *modules, char *source, const char *name) {
    if (!source)
        return NULL;
    const Loaded *loaded = modules->newest;
    while (loaded && strcmp(loaded->source, source))
        loaded = loaded->older;
    if (loaded)
        memory_free(source);
    else
        loaded = load(worker, modules, source);
    for (Retries retries = {0}; loaded;) {
        Function kernel;
        const Status status =
            CALL(modules->pool->card, get_function, &kernel, loaded->module, name);
        if (!status)
            return kernel;
        if (!pool_make_room(worker, modules->pool, status, ON_CARD, &retries))
            break;
    }
    return NULL;
}

static Function load_once(Worker *worker, Modules *modules, _Atomic(Function) *held,
                          const Program *program, const Precision *precision, const char *name) {
    if (!*held && team_enter(worker)) {
        Function kernel = *held;
        if (!kernel &&
            (kernel = find_kernel(worker, modules, source_of(worker, program, precision), name)))
            *held = kernel;
        team_leave(worker);
    }
    return *held;
}

Function modules_tiles(Worker *worker, Modules *modules, _Atomic(Function) *held,
                       const Program *program, const Precision *precision) {
    return load_once(worker, modules, held, program, precision, "run_tiles");
}

Function modules_pass(Worker *worker, Modules *modules, Pass pass) {
    static const char *const NAMES[PASSES] = {"dot_rows", "add_segments", "exchange_set",
                                              "scan_gradient", "rank_rows"};
    return load_once(worker, modules, &modules->passes[pass], NULL, NULL, NAMES[pass]);
}
