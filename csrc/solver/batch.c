/* Many problems on one Gram matrix, side by side. */
#include "linear/pass.h"
#include "solver/bundles.h"
#include "solver/copies.h"
#include "solver/family.h"
#include "solver/retreat.h"
#include "solver/solve.h"
#include "solver/start.h"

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

/* Problems are solved in the order of their turns. `last` is as for `with_plain_start`. Returns the
 * family's block. */
static void *solve_in_turn(Worker *worker, const Batch *batch, int64_t index, int64_t turn,
                           const fsvm_problem *last, Shared shared) {
    const fsvm_problem given =
        shared.products ? batch->problems[index] : with_plain_start(&batch->problems[index], last);
    const bool may_merge = batch->fingerprints && given.size > MOST_SMALL_VARIABLES &&
                           !shared.has_block && !shared.products;
    const Copies copies =
        may_merge ? merge_copies(worker, batch->gram, batch->fingerprints, &given) : (Copies){0};
    const fsvm_problem *problem = copies.places ? &copies.merged : &given;
    const fsvm_settings *settings = batch->settings;
    const double now = team_clock(worker), deadline = deadline_of(batch, turn);
    Reader kernel = reader_open(worker, batch->gram, (RowList){problem->rows, problem->size});
    kernel.evaluations = shared.evaluations, kernel.uses = settings->uses;
    Budget budget = {
        .kernel = &kernel,
        .steps = shared.steps,
        .max_steps = settings->max_steps < 0 ? INT64_MAX : settings->max_steps,
        .started = now,
        .deadline = deadline,
        /* Even out of time, each problem gets one round. One of many gets a small one. */
        .largest_set = batch->count > 1 && now >= deadline ? SMALLEST_SET : LARGEST_SET,
        .share = shared.values || shared.products ? 0 : share_of(batch, &given),
        .gap = shared.values ? NULL : settings->gap,
        .shared = shared,
        .features = batch->features.norms ? &batch->features : NULL,
        .profile = settings->profile,
        .booked = {(int64_t)(1e9 * now), shared.products ? shared.evaluations : 0}};
    solve(&kernel, problem, copies.places, settings->shrinking, &budget,
          &batch->certificates[index]);
    retreat_if_beyond_reach(&kernel, problem, copies.places, settings->shrinking, &budget,
                            &batch->certificates[index]);
    reader_close(&kernel);
    if (copies.places)
        split_copies(&copies, &given);
    memory_free(copies.places);
    return budget.shared.block;
}

/* One in a bundle comes with its values. */
static void solve_alone(Worker *worker, const Batch *batch, int64_t turn, Shared shared) {
    const int64_t index = batch->bundles.members ? batch->bundles.members[turn].problem : turn;
    solve_in_turn(worker, batch, index, turn, NULL, shared);
}

static void solve_one(Worker *worker, void *batch, int64_t turn) {
    solve_alone(worker, batch, turn, (Shared){0});
}

/* A member that the product does not prove goes on from its exact gradient. */
static void prove_family(Reader *reader, const Batch *batch, Family family, int64_t first) {
    Budget budget = {reader, .profile = batch->settings->profile,
                     .booked.nanoseconds = (int64_t)(1e9 * team_clock(reader->worker))};
    double *products = family_products(reader, family);
    end_stage(&budget, FSVM_CERTIFY);
    Shared shared = {.products = products};
    for (int64_t k = 0; products && k < family.count && !team_stopped(reader->worker); k++) {
        if (!awaits_proof(family, k))
            continue;
        const int64_t index = first + k * family.stride;
        shared.steps = record_of(family, k)->steps;
        shared.evaluations = record_of(family, k)->kernel_evaluations + reader->evaluations;
        solve_in_turn(reader->worker, batch, index, batch->count - 1, NULL, shared);
        shared.products += member_of(family, k)->size, reader->evaluations = 0;
    }
    memory_free(products);
}

static void solve_family(Worker *worker, void *context, int64_t first) {
    const Batch *batch = context;
    const int64_t stride = batch->settings->families;
    const Family family = {batch->problems + first, batch->certificates + first,
                           divide_up(batch->count - first, stride), stride};
    Reader reader = reader_open(worker, batch->gram, (RowList){0});
    reader.uses = batch->settings->uses;
    Shared shared = {.has_block = family_shares_block(&reader, family),
                     .defers_proof = family_shares_proofs(&reader, family)};
    for (int64_t k = 0; k < family.count && !team_stopped(worker); k++) {
        const fsvm_certificate *before = k ? record_of(family, k - 1) : NULL;
        const bool is_safe = before && !before->status && !isnan(before->duality_gap);
        if (k && !have_same_rows(member_of(family, k - 1), member_of(family, k)))
            shared.block = NULL;
        shared.block = solve_in_turn(worker, batch, first + k * stride, first * family.count + k,
                                     is_safe ? member_of(family, k - 1) : NULL, shared);
    }
    if (shared.defers_proof && !team_stopped(worker))
        prove_family(&reader, batch, family, first);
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
        const int64_t evaluations = bundle_gather(&batch->bundles, &bundle->between, member, block);
        solve_alone(worker, batch, turn, (Shared){block, .evaluations = evaluations});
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
            solve_alone(worker, batch, turn, (Shared){0});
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
    const double cycles = SOLVED_VARIABLE_CYCLES * batch->variables;
    const int64_t families = min_int(batch->settings->families, batch->count);
    if (!find_features(batch, &reader))
        return;
    if (families > 0) {
        team_interleave(worker, families, batch->at_once, cycles, solve_family, batch);
        return;
    }
    if (!bundles_plan(bundles, &reader, batch->problems, batch->count))
        return;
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
