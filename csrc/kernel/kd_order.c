#include "kernel/kd_order.h"

enum { SAMPLED_ROWS = 32 };
enum { MOST_IMBALANCE = 16 }; /* of a node's rows to its smaller side's, which limits the depth */

typedef struct {
    const Space *space;
    Rows rows;
    Cells cells;
    float *points;
    uint64_t *keys; /* each row's place, below its coordinate on the axis of the last cut */
} Ordering;

typedef struct {
    const Ordering *job;
    uint64_t *keys;
    int32_t count;
} Node;

static const float *point_of(const Ordering *job, uint64_t key) {
    return job->points + (int64_t)(uint32_t)key * job->space->axes;
}

/* The axis on which a sample varies most, and its mean there. */
static int widest_axis(const Node *node, float *mean) {
    const int axes = node->job->space->axes;
    const float *origin = point_of(node->job, node->keys[0]);
    float sums[MOST_AXES] = {0}, squares[MOST_AXES] = {0};
    for (int s = 0; s < SAMPLED_ROWS; s++) {
        const float *point =
            point_of(node->job, node->keys[(int64_t)s * node->count / SAMPLED_ROWS]);
        for (int axis = 0; axis < axes; axis++) {
            const float offset = point[axis] - origin[axis];
            sums[axis] += offset, squares[axis] += offset * offset;
        }
    }
    int widest = 0;
    for (int axis = 0; axis < axes; axis++) {
        squares[axis] -= sums[axis] / SAMPLED_ROWS * sums[axis];
        widest = squares[axis] > squares[widest] ? axis : widest;
    }
    *mean = origin[widest] + sums[widest] / SAMPLED_ROWS;
    return widest;
}

static uint64_t in_order(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)(bits ^ (-(bits >> 31) | 1u << 31)) << 32;
}

/* Hoare's selection, without branches: the least `wanted` of the distinct keys come first. */
static void select_least(Worker *worker, uint64_t *keys, int32_t count, int32_t wanted) {
    while (wanted > 0 && wanted < count && !(count > UINT16_MAX && team_stopped(worker))) {
        uint64_t *chosen = keys + keys[0] % UINT32_MAX * 2654435761u % (uint64_t)count;
        const uint64_t pivot = *chosen;
        *chosen = keys[count - 1];
        int32_t less = 0;
        for (int32_t k = 0; k < count - 1; k++) {
            const uint64_t key = keys[k];
            keys[k] = keys[less], keys[less] = key;
            less += key < pivot;
        }
        keys[count - 1] = keys[less], keys[less] = pivot;
        if (wanted <= less)
            count = less;
        else
            keys += less + 1, count -= less + 1, wanted -= less + 1;
    }
}

static void cut(Worker *worker, void *nodes, int64_t index) {
    const Node *node = (Node *)nodes + index;
    const Ordering *job = node->job;
    const int32_t count = node->count;
    int64_t cell = job->cells.smallest, below = 0;
    if (count <= cell)
        return;
    while (cell * job->cells.parts < count)
        cell *= job->cells.parts;
    float mean;
    const int axis = widest_axis(node, &mean);
    for (int32_t k = 0; k < count; k++) {
        const float value = point_of(job, node->keys[k])[axis];
        node->keys[k] = in_order(value) | (uint32_t)node->keys[k];
        below += value < mean;
    }
    below = min_int(max_int(below, count / MOST_IMBALANCE), count - count / MOST_IMBALANCE);
    const int32_t firsts =
        (int32_t)(cell * min_int(max_int((below + cell / 2) / cell, 1), (count - 1) / cell));
    select_least(worker, node->keys, count, firsts);
    Node sides[] = {{job, node->keys, firsts}, {job, node->keys + firsts, count - firsts}};
    team_run(worker, 2, TREE_AXIS_CYCLES * MOST_AXES * count, cut, sides);
}

static void place_row(Worker *worker, void *context, int64_t index) {
    const Ordering *job = context;
    space_place(worker, job->space, job->rows.inputs, job->rows.rows[index],
                job->points + index * job->space->axes, 1);
    job->keys[index] = (uint64_t)index;
}

bool kd_order(Worker *worker, const Space *space, Rows rows, Cells cells, int32_t *places) {
    Ordering job = {space, rows, cells,
                    team_allocate(worker, rows.count, (size_t)space->axes * sizeof(float)),
                    team_allocate(worker, rows.count, sizeof(uint64_t))};
    if (!team_stopped(worker) &&
        matrix_visit(worker, rows.inputs + space->input, rows.count, place_row, &job))
        cut(worker, &(Node){&job, job.keys, rows.count}, 0);
    const bool done = !team_stopped(worker);
    for (int32_t k = 0; done && k < rows.count; k++)
        places[k] = (int32_t)(uint32_t)job.keys[k];
    memory_free(job.points), memory_free(job.keys);
    return done;
}
