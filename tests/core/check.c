/* Runs the jobs that the command line names, or all of them. --brief, for slow builds, leaves out
 * all but the fastest instruction set, and the largest problems. Slow sweeps take a sample of their
 * faults, unless FASTSVM_EFFORT is "thorough". With --card, the CUDA jobs run on a real one. */
#include "check.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    void (*run)(void);
} JOBS[] = {
    {"runtime", check_runtime},
    {"backends", check_backends},
    {"rounded-rows", check_rounded_rows},
    {"series", check_series},
    {"shortcuts", check_shortcuts},
    {"planted", check_planted_faults},
    {"second-backend", check_second_backend},
    {"solver", check_solver},
    {"machines", check_machines},
    {"footprint", check_footprint},
    {"text", check_text},
    {"threads", check_threads},
    {"memory", check_memory},
    {"interruption", check_interruption},
#ifdef EMULATION
    {"cuda-conformance", check_cuda_conformance},
    {"cuda-solves", check_cuda_solves},
    {"cuda-faults", check_cuda_faults},
#endif
};

bool brief, thorough, real_card;
int isa_count;
static int passed, failed;
static char setting[200];

void describe(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(setting, sizeof setting, format, arguments);
    va_end(arguments);
}

void expect(bool holds, const char *what) {
    ++*(holds ? &passed : &failed);
    if (!holds)
        printf("FAILED %s: %s\n", setting, what);
}

void must(fsvm_error error, const char *file, int line) {
    if (!error)
        return;
    printf("FAILED %s: error %d at %s:%d\n", setting, error, file, line);
    exit(1);
}

static bool run(const char *name) {
    passed = failed = 0;
    srand48(1);
    for (int job = 0; job < LENGTH(JOBS); job++)
        if (!strcmp(name, JOBS[job].name))
            JOBS[job].run();
    printf("%s: %d passed, %d failed\n", name, passed, failed);
    return passed && !failed;
}

int main(int count, char **names) {
    setvbuf(stdout, NULL, _IONBF, 0); /* Windows has no line buffering */
    real_card = count > 1 && !strcmp(names[1], "--card");
    count -= real_card, names += real_card;
    brief = count > 1 && !strcmp(names[1], "--brief");
    count -= brief, names += brief;
    const char *effort = getenv("FASTSVM_EFFORT");
    thorough = effort && !strcmp(effort, "thorough");
    printf("instruction sets:");
    do
        printf(" %s", fsvm_isa_name(isa_count++));
    while (!brief && fsvm_isa_name(isa_count));
    printf("\n");
    bool good = true;
    for (int k = 0; k < (count > 1 ? count - 1 : LENGTH(JOBS)); k++)
        good &= run(count > 1 ? names[k + 1] : JOBS[k].name);
    return !good;
}
