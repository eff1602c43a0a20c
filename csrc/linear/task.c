/* Several hyperplanes on one set of rows, side by side. */
#include <stdatomic.h>

#include "linear/l1.h"
#include "linear/solve.h"
#include "runtime/costs.h"

static const double LEAST_GOAL = 1e-15; /* float64 resolves no smaller share of an objective */
/* The goal for the gap, over tol squared. It leaves the objective where LIBLINEAR's tol does. */
static const double SQUARED_GOAL = 0.1, UNSQUARED_GOAL = 2;
/* What a problem takes while it is solved, and the memory that is too little to count. */
static const double VARIABLE_BYTES = 50, COLUMN_VECTORS = 10, UNNOTICED_BYTES = 1 << 24;

typedef struct {
    const fsvm_linear_task *task;
    fsvm_certificate *certificates;
    Features features;
    double deadline;
    int64_t at_once;
    Allowance allowance; /* for the L1 solver's matrices */
    bool resumes;        /* in this round, only those that ran out of time */
    atomic_llong next,
        waiting; /* the first hyperplane that no one has begun, and how many will be */
} Solving;

static double input_bytes(const fsvm_rows *x) {
    return (double)(row_start(x, x->height) * entry_bytes(x));
}

/* A class's signs are written to `y`. */
static LinearProblem state_problem(Worker *worker, const Solving *solving, int64_t index,
                                   int8_t *y) {
    const fsvm_linear_task *task = solving->task;
    const int32_t height = (int32_t)task->rows.height;
    for (int32_t row = 0; task->labels && row < height; row++)
        y[row] = task->labels[row] == task->positives[index] ? 1 : -1;
    return (LinearProblem){worker,
                           &solving->features,
                           height,
                           .split = height,
                           .y = task->labels ? y : NULL,
                           .targets = task->targets,
                           .weights = task->sample_weights,
                           .target_sign = 1,
                           .costs = {task->costs[2 * index], task->costs[2 * index + 1]},
                           .loss = loss_of(task->targets, task->squared, task->epsilon),
                           .bias = task->bias,
                           .spare_bytes = input_bytes(&task->rows) / 2 / task->count};
}

/* An even share of the time that is left, for each of so many problems. */
static double seconds_for_each(const Worker *worker, const Solving *solving, int64_t problems) {
    return (solving->deadline - team_clock(worker)) / (double)divide_up(problems, solving->at_once);
}

static void solve_one(Worker *worker, Solving *solving, int64_t index) {
    const fsvm_linear_task *task = solving->task;
    const int64_t height = task->rows.height;
    double *shares = team_allocate(worker, height, sizeof *shares + 1);
    if (!shares)
        return;
    memset(shares, 0, (size_t)height * sizeof *shares);
    const LinearProblem p = state_problem(worker, solving, index, (int8_t *)(shares + height));
    const LinearPoint point = {task->weights + index * columns_in(&p), shares};
    const double tol = min_real(task->tol, 1);
    /* Where no one would notice the last steps, they are taken, and the model is exact. */
    const bool is_small = pass_cycles(p.features, p.size) < PASS_PIECE_CYCLES;
    const double aim = tol * tol * (task->squared ? SQUARED_GOAL : UNSQUARED_GOAL);
    const double gap = max_real(is_small ? aim * aim : aim, LEAST_GOAL);
    /* Each takes a step in any case, as a class left at w = 0 would outscore most of the others. */
    Limits limits = {solving->resumes ? solving->certificates[index].steps : 0,
                     task->max_steps < 0 ? INT64_MAX : task->max_steps,
                     team_clock(worker) + seconds_for_each(worker, solving, solving->waiting--),
                     .least_steps = 1};
    Proof proof;
    const Goal goal = {min_real(gap, tol / 10), INFINITY, false, task->tol};
    const fsvm_status status =
        task->l1 ? l1_minimise(&p, point.w, tol, &solving->allowance, &limits, &proof)
                 : linear_solve(&p, point, goal, &limits, &proof);
    write_record(&proof, &limits, status, &solving->certificates[index]);
    team_advance(worker, solving->resumes ? 0 : 1.0 / task->count);
    memory_free(shares);
}

static void solve_in_turn(Worker *worker, void *context, int64_t turn) {
    Solving *solving = context;
    (void)turn;
    for (int64_t index; !team_stopped(worker) && (index = solving->next++) < solving->task->count;)
        if (!solving->resumes || solving->certificates[index].status == FSVM_MAX_TIME)
            solve_one(worker, solving, index);
}

/* Those that ran out of time go on, if the others have left each more than it had. */
static void solve_in_rounds(Worker *worker, Solving *solving) {
    const fsvm_linear_task *task = solving->task;
    const double cycles = 10 * pass_cycles(&solving->features, (double)task->rows.height);
    double last_seconds = 0;
    for (int64_t unfinished = task->count; unfinished; solving->resumes = true) {
        const double seconds = seconds_for_each(worker, solving, unfinished);
        solving->next = 0;
        solving->waiting = unfinished;
        if ((solving->resumes && !(seconds > max_real(last_seconds, 0))) ||
            !team_run(worker, solving->at_once, cycles * unfinished, solve_in_turn, solving))
            return;
        last_seconds = seconds, unfinished = 0;
        for (int64_t index = 0; index < task->count; index++)
            unfinished += solving->certificates[index].status == FSVM_MAX_TIME;
    }
}

/* How many problems fit in the half of the input's size that is not their spare memory, beside the
 * room for one problem's variables and for every problem's columns. Other threads help with them.
 * What they leave joins the other half, as the allowance. */
static int64_t share_memory(Solving *solving, int threads) {
    const fsvm_linear_task *task = solving->task;
    const int32_t height = (int32_t)task->rows.height;
    const LinearProblem p = {.features = &solving->features, .size = height, .split = height};
    const double vector = sizeof(double) * (double)columns_in(&p);
    const double pieces = (double)pass_pieces(&p, &(Pass){{NULL, height}, .out = task->weights});
    const double room = input_bytes(&task->rows) / 2 + VARIABLE_BYTES * height +
                        (COLUMN_VECTORS - 1) * vector * task->count;
    const double each = VARIABLE_BYTES * height + (COLUMN_VECTORS + pieces - 1) * vector;
    const double fitting = max_real(floor(max_real(room, UNNOTICED_BYTES) / each), 1);
    const double at_once = min_real(fitting, (double)min_int(task->count, threads));
    solving->allowance.bytes =
        (int64_t)max_real(input_bytes(&task->rows) / 2 + room - at_once * each, UNNOTICED_BYTES);
    return (int64_t)at_once;
}

static void solve_all(Worker *worker, void *context) {
    Solving *solving = context;
    const fsvm_linear_task *task = solving->task;
    solving->deadline = team_clock(worker) + task->seconds;
    if (task->l1 && (task->targets || !task->squared))
        team_fail(worker, FSVM_UNSUPPORTED);
    else if (features_inspect(worker, &task->rows, task->sample_weights, &solving->features)) {
        solving->at_once = share_memory(solving, 1 + team_spare_threads(worker));
        solve_in_rounds(worker, solving);
    }
}

fsvm_error fsvm_solve_linear(const fsvm_call *call, const fsvm_linear_task *task,
                             fsvm_certificate *certificates) {
    return team_call(call, solve_all, &(Solving){task, .certificates = certificates});
}
