/* FasterPAM (Schubert and Rousseeuw, 2021): each row in turn replaces the medoid that it best can,
 * if that lowers the loss. One pass over a row's distances prices all of its swaps. */
#include "model/distances.h"
#include "runtime/costs.h"

static const double LEAST_GAIN = 1e-12; /* of the loss; below this, rounding could undo a swap */

/* A row's two nearest medoids, as places in their list. */
typedef struct {
    double nearest, second;
    int32_t nearest_place, second_place;
} Assignment;

typedef struct {
    double change; /* of the loss */
    int32_t place;
} Swap;

typedef struct {
    fsvm_gram *gram;
    fsvm_medoids *task;
    int32_t count; /* of its rows */
    Distances distances;
    Assignment *assignments;
    int32_t *stale; /* rows whose assignments must be found again */
    bool *is_medoid;
    double loss;
    /* The candidates that are being priced. */
    int64_t first;
    const double *rows;
    Swap swaps[DISTANCE_ROWS];
} Search;

static bool is_before(double distance, int32_t place, double other, int32_t other_place) {
    return distance < other || (distance == other && place < other_place);
}

static void offer(void *context, int32_t place, int32_t row, double distance) {
    Assignment *own = &((Search *)context)->assignments[row];
    if (is_before(distance, place, own->nearest, own->nearest_place))
        *own = (Assignment){distance, own->nearest, place, own->nearest_place};
    else if (is_before(distance, place, own->second, own->second_place))
        own->second = distance, own->second_place = place;
}

static bool assign(Search *search, RowList rows) {
    for (int32_t i = 0; i < rows.count; i++)
        search->assignments[rows.rows[i]] = (Assignment){INFINITY, INFINITY, -1, -1};
    const RowList medoids = {search->task->rows, search->task->count};
    const bool done = distances_between(&search->distances, medoids, rows, offer, search);
    search->loss = 0;
    for (int32_t row = 0; row < search->count; row++)
        search->loss += search->task->weights[row] * search->assignments[row].nearest;
    if (!isfinite(search->loss))
        team_fail(search->distances.reader.worker, FSVM_OVERFLOW);
    return done && isfinite(search->loss);
}

/* A row that is nearer to the candidate gains whichever medoid goes. Any other loses only if its
 * own goes, and then moves to the candidate or to its second. */
static void price(Worker *worker, void *context, int64_t index) {
    Search *search = context;
    const int32_t count = search->count, places = search->task->count;
    const double *distances = search->rows + index * count, *weights = search->task->weights;
    double *losses = team_scratch(worker, SCRATCH_BLOCK, (size_t)places * sizeof *losses);
    search->swaps[index] = (Swap){0};
    if (!losses || search->is_medoid[search->first + index])
        return;
    memset(losses, 0, (size_t)places * sizeof *losses);
    double gain = 0;
    for (int32_t row = 0; row < count; row++) {
        const Assignment own = search->assignments[row];
        const double kept = min_real(distances[row], own.nearest);
        gain += weights[row] * (own.nearest - kept);
        losses[own.nearest_place] += weights[row] * (min_real(distances[row], own.second) - kept);
    }
    int32_t best = 0;
    for (int32_t place = 1; place < places; place++)
        best = losses[place] < losses[best] ? place : best;
    search->swaps[index] = (Swap){losses[best] - gain, best};
}

static bool swap(Search *search, int32_t place, int32_t candidate, const double *distances) {
    search->is_medoid[search->task->rows[place]] = false;
    search->is_medoid[search->task->rows[place] = candidate] = true;
    int32_t stale = 0;
    for (int32_t row = 0; row < search->count; row++) {
        const Assignment *own = &search->assignments[row];
        if (own->nearest_place == place || own->second_place == place)
            search->stale[stale++] = row;
        else
            offer(search, place, row, distances[row]);
    }
    return assign(search, (RowList){search->stale, stale});
}

/* Several candidates are priced at once, the more the longer ago the last swap was. Those after a
 * swap are priced again, so the result is that of taking them one by one. */
static void descend(Worker *worker, Search *search) {
    const int64_t count = search->count;
    const double *block = NULL;
    for (int64_t next = 0, unchanged = 0; unchanged < count; next %= count) {
        if (!next && search->task->passes == search->task->most_passes)
            return;
        search->task->passes += !next;
        const int64_t within = next % DISTANCE_ROWS;
        if (!within && !(block = distances_block(&search->distances, next / DISTANCE_ROWS)))
            return;
        const int64_t some =
            min_int(2 + unchanged / 2, min_int(DISTANCE_ROWS - within, count - next));
        search->first = next, search->rows = block + within * count;
        if (!team_run(worker, some, SWAP_ROW_CYCLES * (double)(some * count), price, search))
            return;
        for (int64_t i = 0; i < some; i++) {
            next++, unchanged++;
            if (search->swaps[i].change < -LEAST_GAIN * search->loss) {
                if (!swap(search, search->swaps[i].place, (int32_t)next - 1,
                          search->rows + i * count))
                    return;
                unchanged = 1;
                break;
            }
        }
    }
    search->task->converged = true;
}

static void find(Worker *worker, void *context) {
    Search *search = context;
    fsvm_medoids *task = search->task;
    const bool opened = distances_open(worker, search->gram, task->most_bytes, &search->distances);
    const int32_t count = search->count = search->distances.reader.traits->count;
    task->passes = 0, task->converged = false;
    search->assignments = team_temporary(worker, count, sizeof(Assignment));
    search->stale = team_temporary(worker, count, sizeof(int32_t));
    search->is_medoid = team_temporary(worker, count, sizeof(bool));
    if (opened && !team_stopped(worker)) {
        memset(search->is_medoid, 0, (size_t)count * sizeof(bool));
        for (int32_t place = 0; place < task->count; place++)
            search->is_medoid[task->rows[place]] = true;
        if (assign(search, (RowList){search->distances.numbers, count}))
            descend(worker, search);
    }
}

fsvm_error fsvm_find_medoids(const fsvm_call *call, fsvm_gram *gram, fsvm_medoids *medoids) {
    return team_call(call, find, &(Search){.gram = gram, .task = medoids});
}
