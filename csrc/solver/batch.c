/* Many problems on one Gram matrix, side by side. */
#include "linear/pass.h"
#include "solver/bundles.h"
#include "solver/copies.h"
#include "solver/retreat.h"
#include "solver/solve.h"

enum { PIECE_MEMBERS = 16 }; /* of a bundle: one alone takes little longer than claiming it */

typedef struct {
    fsvm_gram *gram;
    const fsvm_problem *problems;
    int64_t count;
    const fsvm_settings *settings;
    fsvm_certificate *certificates;
    double started, variables, squares; /* the last of the problems' sizes */
    int at_once;                        /* problems that each thread takes turns over */
    const uint64_t *fingerprints;       /* of the rows, if copies are to be merged */
    Features features;                  /* of a linear kernel, if they have their norms */
    Bundles bundles;
} Batch;

static double deadline_of(const Batch *batch, int64_t index) {
    double earliest = batch->settings->earliest_stop, latest = batch->settings->latest_stop;
    double later = (double)max_int(batch->count - batch->at_once - index, 0) / (double)batch->count;
    return isinf(latest) ? latest : batch->started + latest - later * (latest - earliest);
}

/* Of the call's time. */
static double share_of(const Batch *batch, const fsvm_problem *problem) {
    return pow(problem->size, 2) / max_real(batch->squares, 1);
}

/* Problems are solved in the order of their turns. One in a bundle comes with its block. */
static void solve_in_turn(Worker *worker, const Batch *batch, int64_t turn, const double *block,
                          int64_t evaluations) {
    const int64_t index = batch->bundles.members ? batch->bundles.members[turn].problem : turn;
    const fsvm_problem *given = &batch->problems[index];
    const Copies copies = batch->fingerprints && given->size > MOST_SMALL_VARIABLES
                              ? merge_copies(worker, batch->gram, batch->fingerprints, given)
                              : (Copies){0};
    const fsvm_problem *problem = copies.places ? &copies.merged : given;
    const fsvm_settings *settings = batch->settings;
    const double now = team_clock(worker), deadline = deadline_of(batch, turn);
    Reader kernel = reader_open(worker, batch->gram, (RowList){problem->rows, problem->size});
    kernel.evaluations = evaluations;
    Budget budget = {
        .kernel = &kernel,
        .max_steps = settings->max_steps < 0 ? INT64_MAX : settings->max_steps,
        .started = now,
        .deadline = deadline,
        /* Even out of time, each problem gets one round. One of many gets a small one. */
        .largest_set = batch->count > 1 && now >= deadline ? SMALLEST_SET : LARGEST_SET,
        .share = block ? 0 : share_of(batch, given),
        .gap = block ? NULL : settings->gap,
        .block = block,
        .features = batch->features.norms ? &batch->features : NULL,
        .profile = settings->profile,
        .booked.nanoseconds = (int64_t)(1e9 * now)};
    solve(&kernel, problem, copies.places, settings->shrinking, &budget,
          &batch->certificates[index]);
    retreat_if_beyond_reach(&kernel, problem, copies.places, settings->shrinking, &budget,
                            &batch->certificates[index]);
    reader_close(&kernel);
    if (copies.places)
        split_copies(&copies, given);
    memory_free(copies.places);
}

static void solve_one(Worker *worker, void *batch, int64_t turn) {
    solve_in_turn(worker, batch, turn, NULL, 0);
}

typedef struct {
    const Batch *batch;
    int64_t first, last; /* turns */
    Between between;
} Bundle;

static void solve_members(Worker *worker, void *context, int64_t piece) {
    const Bundle *bundle = context;
    const Batch *batch = bundle->batch;
    const int64_t first = bundle->first + piece * PIECE_MEMBERS;
    double *block = team_scratch(worker, SCRATCH_MEMBER,
                                 sizeof(double[MOST_SMALL_VARIABLES][MOST_SMALL_VARIABLES]));
    double share = 0;
    for (int64_t turn = first; block && turn < min_int(first + PIECE_MEMBERS, bundle->last);
         turn++) {
        const Member *member = &batch->bundles.members[turn];
        solve_in_turn(worker, batch, turn, block,
                      bundle_gather(&batch->bundles, &bundle->between, member, block));
        share += share_of(batch, &batch->problems[member->problem]);
    }
    team_advance(worker, share);
}

/* Out of time, its problems compute only the few values that one round needs. */
static void solve_bundle(Worker *worker, void *context, int64_t index) {
    const Batch *batch = context;
    Bundle bundle = {batch, batch->bundles.starts[index], .last = batch->bundles.starts[index + 1]};
    const double now = team_clock(worker);
    if (now >= deadline_of(batch, bundle.last - 1)) {
        for (int64_t turn = bundle.first; turn < bundle.last && !team_stopped(worker); turn++)
            solve_in_turn(worker, batch, turn, NULL, 0);
        return;
    }
    const Reader reader = reader_open(worker, batch->gram, (RowList){0});
    Budget budget = {&reader, .profile = batch->settings->profile,
                     .booked.nanoseconds = (int64_t)(1e9 * now)};
    if (!bundle_compute(worker, &batch->bundles, index, &bundle.between))
        return;
    end_stage(&budget, FSVM_BLOCK);
    const int64_t count = bundle.last - bundle.first;
    team_run(worker, divide_up(count, PIECE_MEMBERS),
             SOLVED_VARIABLE_CYCLES * batch->variables * (double)count / (double)batch->count,
             solve_members, &bundle);
}

/* Small problems have no use for them, and the engine needs room for sums of their squares. */
static bool find_features(Batch *batch, Reader *reader) {
    const GramTraits *traits = reader->traits;
    bool is_wanted = false;
    for (int64_t index = 0; index < batch->count; index++)
        is_wanted |= batch->problems[index].size > small_variables(traits);
    fsvm_rows x;
    return !(is_wanted && traits->linear && reader->backend->features &&
             traits->errors.largest_size < LARGEST_FEATURES) ||
           (reader->backend->features(reader, &x) &&
            features_inspect(reader->worker, &x, NULL, &batch->features));
}

static void solve_all(Worker *worker, void *context) {
    Batch *batch = context;
    gram_offer_cache(worker, batch->gram);
    for (int64_t index = 0; index < batch->count; index++) {
        const double size = batch->problems[index].size;
        batch->variables += size, batch->squares += size * size;
    }
    Reader reader = reader_open(worker, batch->gram, (RowList){0});
    /* A linear kernel gains little, and its bound has no room for the roundings of a split. */
    batch->fingerprints = reader.traits->linear ? NULL : gram_fingerprints(worker, batch->gram);
    const CostModel *costs = &reader.traits->costs;
    const double fitting = costs->batch_variables * (double)batch->count / (batch->variables + 1);
    batch->at_once = (int)max_real(min_real(fitting, MOST_FIBERS), 1);
    Bundles *bundles = &batch->bundles;
    if (!find_features(batch, &reader) ||
        !bundles_plan(bundles, &reader, batch->problems, batch->count))
        return;
    const double cycles = SOLVED_VARIABLE_CYCLES * batch->variables;
    team_interleave(worker, bundles->members ? bundles->starts[0] : batch->count, batch->at_once,
                    cycles, solve_one, batch);
    team_run(worker, bundles->count, cycles, solve_bundle, batch);
}

fsvm_error fsvm_solve(const fsvm_call *call, fsvm_gram *gram, const fsvm_problem *problems,
                      int64_t count, const fsvm_settings *settings,
                      fsvm_certificate *certificates) {
    Batch batch = {gram, problems, count, settings, certificates, .started = clock_seconds()};
    return team_call(call, solve_all, &batch);
}
