#include "kernel/tree.h"

#include "kernel/sample.h"
#include "runtime/costs.h"

enum { LEAF_ROWS = 24, SAMPLED_ROWS = 48, TURNS = 3 };
enum { MOST_IMBALANCE = 128 }; /* of a node's rows to its smaller side's, which limits the depth */
enum { ROWS_PER_POLL = 1 << 16, FETCHED_AHEAD = 8 };

typedef float Quad __attribute__((vector_size(AXES_MULTIPLE * sizeof(float))));
typedef struct {
    Quad quads[MOST_AXES / AXES_MULTIPLE];
} Point;

typedef struct {
    const Space *space;
    Rows rows;
    int quads; /* of a point */
    Quad *points;
    int32_t *order, *spare;
} Growth;

/* Some of the order, and the means of the nodes before and after it. */
typedef struct {
    const Growth *growth;
    int32_t first, count;
    const Point *before, *after;
} Node;

static const Quad *point_at(const Growth *growth, int64_t place) {
    return growth->points + (int64_t)growth->order[place] * growth->quads;
}

/* The product of a - b with c - d. */
static float product(const Quad *a, const Quad *b, const Quad *c, const Quad *d, int quads) {
    Quad sum = {0};
    for (int q = 0; q < quads; q++)
        sum += (a[q] - b[q]) * (c[q] - d[q]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

static Point midpoint(const Point means[2], int quads) {
    Point middle;
    for (int q = 0; q < quads; q++)
        middle.quads[q] = (means[0].quads[q] + means[1].quads[q]) / 2;
    return middle;
}

static bool is_second(const Quad *point, const Point means[2], const Point *middle, int quads) {
    return product(point, middle->quads, means[1].quads, means[0].quads, quads) > 0;
}

/* Lloyd's method on a sample, from two of its points that are far apart. */
static void find_means(const Node *node, Point means[2]) {
    const int quads = node->growth->quads, size = (int)min_int(SAMPLED_ROWS, node->count);
    const Quad *sample[SAMPLED_ROWS], *from = NULL;
    for (int s = 0; s < size; s++)
        from = sample[s] = point_at(node->growth, node->first + sampled_row(s, size, node->count));
    for (int side = 0; side < 2; side++) {
        const Quad *farthest = from;
        float most = 0;
        for (int s = 0; s < size; s++) {
            const float distance = product(sample[s], from, sample[s], from, quads);
            farthest = distance > most ? sample[s] : farthest;
            most = distance > most ? distance : most;
        }
        from = memcpy(&means[side], farthest, (size_t)quads * sizeof *farthest);
    }
    for (int turn = 0; turn < TURNS; turn++) {
        const Point middle = midpoint(means, quads);
        Point sums[2] = {0};
        float counts[2] = {0};
        for (int s = 0; s < size; s++) {
            const bool side = is_second(sample[s], means, &middle, quads);
            counts[side]++;
            for (int q = 0; q < quads; q++)
                sums[side].quads[q] += sample[s][q];
        }
        for (int side = 0; side < 2; side++)
            for (int q = 0; counts[side] && q < quads; q++)
                means[side].quads[q] = sums[side].quads[q] / counts[side];
    }
}

/* Each side keeps its rows in the order of memory. Returns the rows of the first. */
static int32_t divide(Worker *worker, const Node *node, const Point means[2]) {
    const Growth *growth = node->growth;
    const Point middle = midpoint(means, growth->quads);
    int32_t *order = growth->order + node->first, *spare = growth->spare + node->first, firsts = 0;
    for (int32_t k = 0; k < node->count; k++) {
        if (k % ROWS_PER_POLL == ROWS_PER_POLL - 1 && team_stopped(worker))
            return 0;
        const Quad *later =
            point_at(growth, node->first + min_int(k + FETCHED_AHEAD, node->count - 1));
        for (int q = 0; q < growth->quads; q += CACHE_LINE / sizeof(Quad))
            __builtin_prefetch(later + q);
        const bool second =
            is_second(point_at(growth, node->first + k), means, &middle, growth->quads);
        order[firsts] = spare[k - firsts] = order[k];
        firsts += !second;
    }
    memcpy(order + firsts, spare, (size_t)(node->count - firsts) * sizeof *order);
    return firsts;
}

static void grow(Worker *worker, void *nodes, int64_t index) {
    const Node *node = (Node *)nodes + index;
    const int quads = node->growth->quads;
    if (node->count <= LEAF_ROWS)
        return;
    Point means[2];
    find_means(node, means);
    /* The sides face the way that the order runs, so that it seldom jumps. */
    if (product(means[1].quads, means[0].quads, node->after->quads, node->before->quads, quads) <
        0) {
        const Point second = means[0];
        means[0] = means[1], means[1] = second;
    }
    int32_t firsts = divide(worker, node, means);
    if (min_int(firsts, node->count - firsts) <= node->count / MOST_IMBALANCE)
        firsts = node->count / 2;
    Node sides[] = {
        {node->growth, node->first, firsts, node->before, &means[1]},
        {node->growth, node->first + firsts, node->count - firsts, &means[0], node->after}};
    team_run(worker, 2, TREE_AXIS_CYCLES * node->growth->space->axes * node->count, grow, sides);
}

static void place_row(Worker *worker, void *context, int64_t index) {
    const Growth *growth = context;
    Quad *point = growth->points + index * growth->quads;
    point[growth->quads - 1] = (Quad){0};
    space_place(worker, growth->space, growth->rows.inputs, growth->rows.rows[index],
                (float *)point, 1);
    growth->order[index] = (int32_t)index;
}

static void rank_rows(Worker *worker, Tree *tree, Rows rows) {
    Growth growth = {&tree->space, rows, .quads = (int)divide_up(tree->space.axes, AXES_MULTIPLE)};
    growth.spare = tree->ranks =
        memory_attach(tree, team_allocate(worker, rows.count, sizeof(int32_t)));
    growth.order = team_allocate(worker, rows.count, sizeof(int32_t));
    growth.points = team_allocate(worker, rows.count, (size_t)growth.quads * sizeof(Quad));
    const Point origin = {0};
    if (!team_stopped(worker) &&
        matrix_visit(worker, rows.inputs + tree->space.input, rows.count, place_row, &growth))
        grow(worker, &(Node){&growth, 0, rows.count, &origin, &origin}, 0);
    const int32_t ranked = team_stopped(worker) ? 0 : rows.count;
    for (int32_t rank = 0; rank < ranked; rank++)
        tree->ranks[growth.order[rank]] = rank;
    memory_free(growth.order), memory_free(growth.points);
}

Tree *tree_create(Worker *worker, const Program *program, Rows rows) {
    Tree *tree = team_allocate(worker, 1, sizeof *tree);
    if (!tree)
        return NULL;
    tree->ranks = NULL;
    space_find(worker, program, rows, &tree->space);
    memory_attach(tree, tree->space.axis_of);
    if (tree->space.axes && !team_stopped(worker))
        rank_rows(worker, tree, rows);
    if (!team_stopped(worker))
        return tree;
    memory_free(tree);
    return NULL;
}

/* A radix sort of each rank with its place. */
bool tree_sort(Worker *worker, const Tree *tree, RowList list, int32_t *places) {
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    uint64_t *memory = team_allocate(worker, 2 * (int64_t)list.count, sizeof *memory);
    if (!memory)
        return false;
    uint64_t *keys = memory, *sorted = memory + list.count, bits = 0;
    for (int32_t k = 0; k < list.count; k++)
        bits |= keys[k] = (uint64_t)tree->ranks[list.rows[k]] << 32 | (uint32_t)k;
    for (int shift = 32; shift < 64 && bits >> shift && !team_stopped(worker);
         shift += DIGIT_BITS) {
        int32_t starts[DIGITS + 1] = {0};
        for (int32_t k = 0; k < list.count; k++)
            starts[(keys[k] >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (int32_t k = 0; k < list.count; k++)
            sorted[starts[(keys[k] >> shift) % DIGITS]++] = keys[k];
        uint64_t *free = keys;
        keys = sorted, sorted = free;
    }
    for (int32_t k = 0; k < list.count; k++)
        places[k] = (int32_t)(uint32_t)keys[k];
    memory_free(memory);
    return !team_stopped(worker);
}
