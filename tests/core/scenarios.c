#include "scenarios.h"

#include "faults.h"

static const double SEPARATION = 0.3;

void *run_array(Run *run, int64_t count, size_t size) {
    if (run->array_count == MOST_ARRAYS)
        abort();
    const size_t bytes = run->arrays[run->array_count].bytes = (size_t)count * size;
    return run->arrays[run->array_count++].start = allocate(bytes);
}

void scenario_subject(const Scenario *scenario, Kind kind, int32_t count, Subject *subject) {
    subject_open(subject, kind, scenario->count ? scenario->count : count,
                 scenario->separation ? scenario->separation : SEPARATION);
}

Outcome play_scenario(const Scenario *scenario, const fsvm_call *call, const Subject *subject,
                      fsvm_gram *gram) {
    Run run = {call, subject, .gram = gram};
    Outcome outcome = {.error = scenario->play(&run)};
    outcome.strayed = run.strayed;
    for (int k = 0; k < run.array_count; k++) {
        const unsigned char *bytes = run.arrays[k].start;
        for (size_t at = 0; !outcome.error && at < run.arrays[k].bytes; at++)
            outcome.digest = (outcome.digest ^ bytes[at]) * 0x100000001b3u;
        free(run.arrays[k].start);
    }
    return outcome;
}

const Scenario *scenario_named(const char *name) {
    const Scenario *lists[] = {CALLS, SOLVES};
    for (int k = 0; k < LENGTH(lists); k++)
        for (const Scenario *scenario = lists[k]; scenario->name; scenario++)
            if (!strcmp(scenario->name, name))
                return scenario;
    abort();
}
