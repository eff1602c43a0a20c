/* Many problems on one Gram matrix, side by side. */
#include "solver/solver.h"

static const double CYCLES_PER_VARIABLE = 2000; /* about the least that a solve takes */

typedef struct {
    fsvm_gram *gram;
    const fsvm_problem *problems;
    int64_t count;
    const fsvm_settings *settings;
    fsvm_certificate *certificates;
    double deadline, variables;
} Batch;

static void solve_one(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    const fsvm_problem *problem = &batch->problems[index];
    Solver s = {.reader = {worker, batch->gram, 0}, .settings = batch->settings};
    if (!solver_open(&s, problem))
        return;
    solve(&s, batch->deadline, problem->size / max_real(batch->variables, 1),
          &batch->certificates[index]);
    solver_close(&s, problem);
}

static void solve_all(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Batch *batch = context;
    for (int64_t index = 0; index < batch->count; index++)
        batch->variables += batch->problems[index].size;
    team_run(worker, batch->count, CYCLES_PER_VARIABLE * batch->variables, solve_one, batch);
}

fsvm_error fsvm_solve(const fsvm_call *call, fsvm_gram *gram, const fsvm_problem *problems,
                      int64_t count, const fsvm_settings *settings,
                      fsvm_certificate *certificates) {
    Batch batch = {gram,     problems,     count,
                   settings, certificates, .deadline = clock_seconds() + settings->seconds};
    return team_call(call, solve_all, &batch);
}
