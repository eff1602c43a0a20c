/* Calls of every function in fastsvm.h that can fail, written so that they can be disturbed. */
#ifndef CHECK_SCENARIOS_H
#define CHECK_SCENARIOS_H

#include "subjects.h"

enum { MOST_ARRAYS = 40 };

/* One run of a scenario. Its result is all that it leaves in its arrays. */
typedef struct {
    const fsvm_call *call;
    const Subject *subject;
    fsvm_gram *gram;
    struct {
        void *start;
        size_t bytes;
    } arrays[MOST_ARRAYS];
    int array_count;
    bool strayed; /* it did not go the way that it was written to cover */
} Run;

/* Of exactly that size, and the run's until it ends. */
void *run_array(Run *run, int64_t count, size_t size);
#define ARRAY(type, count) ((type *)run_array(run, count, sizeof(type)))

typedef struct {
    const char *name;
    fsvm_error (*play)(Run *run);
    unsigned kinds; /* a bit for each kind of subject that it takes */
    /* Where the path that it covers needs them: its own rows, and its classes' separation. */
    int32_t count;
    double separation;
} Scenario;

typedef struct {
    fsvm_error error;
    uint64_t digest; /* of the result */
    bool strayed;
} Outcome;

/* It has `count` rows, unless the scenario needs its own. */
void scenario_subject(const Scenario *scenario, Kind kind, int32_t count, Subject *subject);
Outcome play_scenario(const Scenario *scenario, const fsvm_call *call, const Subject *subject,
                      fsvm_gram *gram);

#define ONLY(kind) (1u << (kind))
enum {
    ALL_KINDS = ONLY(KINDS) - 1 - ONLY(PIXELS) - ONLY(CLUMPS),
    KERNELS = ALL_KINDS - ONLY(DISTANCE) - ONLY(FAR_APART),
    MATRICES = ONLY(DENSE) | ONLY(SPARSE) | ONLY(VAST),
};

/* In calls.c, solves.c and hyperplanes.c. Each list ends with one that has no name. */
extern const Scenario CALLS[], SOLVES[], HYPERPLANES[];
const Scenario *scenario_named(const char *name);

#endif
