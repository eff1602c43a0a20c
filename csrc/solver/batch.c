/* Many problems on one Gram matrix, side by side. */
#include "solver/solver.h"

static const double CYCLES_PER_VARIABLE = 2000; /* about the least that a solve takes */
/* Even out of time, each problem gets one round, for a model of some use. Many get a small one. */
enum { HURRIED_SET = 16 };

typedef struct {
    fsvm_gram *gram;
    const fsvm_problem *problems;
    int64_t count;
    const fsvm_settings *settings;
    fsvm_certificate *certificates;
    double started, variables;
} Batch;

static double deadline_of(const Batch *batch, int64_t index) {
    double earliest = batch->settings->earliest_stop, latest = batch->settings->latest_stop;
    double later = (double)(batch->count - 1 - index) / (double)batch->count;
    return isinf(latest) ? latest : batch->started + latest - later * (latest - earliest);
}

static void solve_one(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    const fsvm_problem *problem = &batch->problems[index];
    Solver s = {.reader = reader_open(worker, batch->gram, (RowList){problem->rows, problem->size}),
                .settings = batch->settings,
                .problem = problem};
    if (!solver_open(&s))
        return;
    double deadline = deadline_of(batch, index);
    if (batch->count > 1 && clock_seconds() >= deadline)
        s.set.capacity = (int32_t)min_int(s.set.capacity, HURRIED_SET);
    solve(&s, deadline, problem->size / max_real(batch->variables, 1), &batch->certificates[index]);
    solver_close(&s);
}

static void solve_all(Worker *worker, void *context) {
    Batch *batch = context;
    gram_offer_cache(worker, batch->gram);
    for (int64_t index = 0; index < batch->count; index++)
        batch->variables += batch->problems[index].size;
    team_run(worker, batch->count, CYCLES_PER_VARIABLE * batch->variables, solve_one, batch);
}

fsvm_error fsvm_solve(const fsvm_call *call, fsvm_gram *gram, const fsvm_problem *problems,
                      int64_t count, const fsvm_settings *settings,
                      fsvm_certificate *certificates) {
    Batch batch = {gram, problems, count, settings, certificates, .started = clock_seconds()};
    return team_call(call, solve_all, &batch);
}
