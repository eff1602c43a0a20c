/* Many problems on one Gram matrix, side by side. */
#include "solver/solve.h"

typedef struct {
    fsvm_gram *gram;
    const fsvm_problem *problems;
    int64_t count;
    const fsvm_settings *settings;
    fsvm_certificate *certificates;
    double started, variables;
    int at_once; /* problems that each thread takes turns over */
} Batch;

static double deadline_of(const Batch *batch, int64_t index) {
    double earliest = batch->settings->earliest_stop, latest = batch->settings->latest_stop;
    double later = (double)max_int(batch->count - batch->at_once - index, 0) / (double)batch->count;
    return isinf(latest) ? latest : batch->started + latest - later * (latest - earliest);
}

static void solve_one(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    const fsvm_problem *problem = &batch->problems[index];
    const fsvm_settings *settings = batch->settings;
    const double now = team_clock(worker), deadline = deadline_of(batch, index);
    Reader kernel = reader_open(worker, batch->gram, (RowList){problem->rows, problem->size});
    Budget budget = {
        .kernel = &kernel,
        .max_steps = settings->max_steps < 0 ? INT64_MAX : settings->max_steps,
        .started = now,
        .deadline = deadline,
        /* Even out of time, each problem gets one round. One of many gets a small one. */
        .largest_set = batch->count > 1 && now >= deadline ? SMALLEST_SET : LARGEST_SET,
        .share = problem->size / max_real(batch->variables, 1),
        .profile = settings->profile,
        .booked.nanoseconds = (int64_t)(1e9 * now)};
    solve(&kernel, problem, settings->shrinking, &budget, &batch->certificates[index]);
    reader_close(&kernel);
}

static void solve_all(Worker *worker, void *context) {
    Batch *batch = context;
    gram_offer_cache(worker, batch->gram);
    for (int64_t index = 0; index < batch->count; index++)
        batch->variables += batch->problems[index].size;
    const CostModel *costs = &reader_open(worker, batch->gram, (RowList){0}).traits->costs;
    const double fitting = costs->batch_variables * (double)batch->count / (batch->variables + 1);
    batch->at_once = (int)max_real(min_real(fitting, MOST_FIBERS), 1);
    team_interleave(worker, batch->count, batch->at_once, SOLVED_VARIABLE_CYCLES * batch->variables,
                    solve_one, batch);
}

fsvm_error fsvm_solve(const fsvm_call *call, fsvm_gram *gram, const fsvm_problem *problems,
                      int64_t count, const fsvm_settings *settings,
                      fsvm_certificate *certificates) {
    Batch batch = {gram, problems, count, settings, certificates, .started = clock_seconds()};
    return team_call(call, solve_all, &batch);
}
