#include "cuda/card.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "backend/cuda/costs.h"
#include "backend/cuda/state.h"

Controls emulation;

typedef struct Cubin {
    struct Cubin *next;
    char *source;
    _Alignas(16) char bytes[];
} Cubin;

/* FASTSVM_CUBIN_COMMAND takes the architecture as its last argument, reads the source and writes
 * the cubin. */
static Cubin *run_compiler(const char *source, int architecture) {
    FILE *in = tmpfile(), *out = tmpfile();
    if (!in || !out || fputs(source, in) < 0 || fflush(in))
        abort();
    char command[200];
    snprintf(command, sizeof command, "eval \"$FASTSVM_CUBIN_COMMAND\" %d </dev/fd/%d >/dev/fd/%d",
             architecture, fileno(in), fileno(out));
    const size_t bytes = system(command) || fseek(out, 0, SEEK_END) ? 0 : (size_t)ftell(out);
    Cubin *cubin = bytes ? calloc(sizeof *cubin + bytes + 1, 1) : NULL;
    rewind(out);
    if (cubin && (fread(cubin->bytes, 1, bytes, out) != bytes || !(cubin->source = strdup(source))))
        abort();
    fclose(in), fclose(out);
    return cubin;
}

static fsvm_compilation compile_for_card(void *context, const char *source, int architecture,
                                         const void **bytes) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static Cubin *cubins;
    (void)context;
    pthread_mutex_lock(&mutex);
    Cubin *cubin = cubins;
    while (cubin && strcmp(cubin->source, source))
        cubin = cubin->next;
    pthread_mutex_unlock(&mutex);
    if (!cubin && (cubin = run_compiler(source, architecture))) {
        pthread_mutex_lock(&mutex);
        cubin->next = cubins, cubins = cubin;
        pthread_mutex_unlock(&mutex);
    }
    *bytes = cubin ? cubin->bytes : NULL;
    return cubin ? FSVM_COMPILED : FSVM_NOT_COMPILED;
}

fsvm_cuda_settings load_card(void) {
    if (real_card)
        return (fsvm_cuda_settings){.pools = true, .compile = compile_for_card};
    void *library = dlopen(EMULATION, RTLD_NOW);
    if (!library)
        printf("FAILED: %s\n", dlerror()), exit(1);
#define FIND(name) dlsym(library, "emulation_" #name)
    emulation = (Controls){FIND(get), FIND(set), FIND(fail), FIND(corrupt), FIND(kernels)};
    return (fsvm_cuda_settings){.pools = true, .compile = FIND(compile)};
}

fsvm_backend *open_card(fsvm_cuda_settings settings) {
    fsvm_backend *backend;
    char failure[FSVM_MESSAGE_BYTES] = "";
    const fsvm_error error =
        fsvm_cuda_open(&settings, &backend, &(fsvm_card){.memory = 0}, failure);
    if (error)
        printf("FAILED to open the card, with error %d: %s\n", error, failure), exit(1);
    return backend;
}

fsvm_backend *make_dear(fsvm_backend *backend) {
    static StepCosts costs;
    costs = STEP_COSTS;
    costs.dense_column = costs.sparse_entry / 2, costs.exponential = CYCLES_WORTH_CACHING;
    backend->step_costs = &costs;
    return backend;
}

fsvm_backend *make_values_dear(fsvm_backend *backend) {
    for (int k = 0; k < PRECISIONS; k++)
        ((Device *)backend)->precisions[k].cost *= 1e4;
    return backend;
}

long long take_count(const char *name) {
    const long long count = emulation.get(name);
    emulation.set(name, 0);
    return count;
}

static const char *const OBJECTS[] = {"device_bytes", "pinned_bytes", "streams", "modules"};

void forget_card(void) {
    for (int k = 0; k < LENGTH(OBJECTS); k++)
        take_count(OBJECTS[k]);
}

void expect_clean_card(void) {
    if (real_card)
        return;
    long long held = 0;
    for (int k = 0; k < LENGTH(OBJECTS); k++)
        held |= take_count(OBJECTS[k]);
    expect(!held, "nothing leaks on the card");
    expect(!emulation.get("contexts") && !emulation.get("pushes"), "the context is given back");
    expect(!take_count("violations"), "the driver's rules are kept");
}
