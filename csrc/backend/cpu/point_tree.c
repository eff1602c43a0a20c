#include "backend/cpu/point_tree.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/shortlist.h"
#include "kernel/kd_order.h"
#include "kernel/sample.h"

enum { MOST_DEPTH = 7 }; /* of boxes around the panels of any number of rows */
enum { SAMPLED_QUERIES = 16, PIECE_QUERIES = 64, ORDERED_QUERIES = 16 };
/* The tree may prove useless, so it waits until tiles would have cost so many times as much. */
static const double PATIENCE = 2;
/* A query that is far out, or among many copies, is about as near to many rows. It is left to the
 * tiles once it has measured so many for each place in its list, and this share of all. */
static const double MEASURED_PER_PLACE = 4, MOST_MEASURED = 0.004;
enum { GAVE_UP = -1 }; /* in place of its nearest row */

struct PointTree {
    const Space *space; /* NULL if tiles cost less, and then it holds nothing */
    double cycles;      /* of a query */
    int depth;
    int32_t *rows; /* in the tree's order */
    float *points; /* [panel][axis][lane], padded with infinities */
    /* Level 0 boxes the panels, and each next one BOXES of the last. [node][low, high][axis][box]
     */
    float *edges[MOST_DEPTH];
};

/* ---- Building ---- */

static int64_t nodes_at(int32_t count, int level) {
    int64_t nodes = divide_up(count, PANEL_LANES);
    for (; level >= 0; level--)
        nodes = divide_up(nodes, BOXES);
    return nodes;
}

static float *node_edges(const PointTree *tree, int level, int64_t node) {
    return tree->edges[level] + node * 2 * BOXES * tree->space->axes;
}

static float *panel_points(const PointTree *tree, int64_t panel) {
    return tree->points + panel * PANEL_LANES * tree->space->axes;
}

/* Sets a box to hold the first `count` of some boxes or points, or to hold nothing. */
static void set_box(const PointTree *tree, int level, int64_t box, Boxes parts, int count) {
    const int axes = tree->space->axes;
    float *edges = node_edges(tree, level, box / BOXES) + box % BOXES;
    for (int axis = 0; axis < axes; axis++) {
        float low = INFINITY, high = -INFINITY;
        for (int at = axis * parts.stride; at < axis * parts.stride + count; at++) {
            low = parts.low[at] < low ? parts.low[at] : low;
            high = parts.high[at] > high ? parts.high[at] : high;
        }
        edges[axis * BOXES] = low, edges[(axes + axis) * BOXES] = high;
    }
}

static Boxes boxes_in(const PointTree *tree, int level, int64_t node) {
    const float *edges = node_edges(tree, level, node);
    return (Boxes){edges, edges + BOXES * tree->space->axes, BOXES};
}

typedef struct {
    const PointTree *tree;
    Rows own;
} Building;

static void fill_panel(Worker *worker, void *context, int64_t panel) {
    const Building *job = context;
    const PointTree *tree = job->tree;
    const int count = (int)min_int(PANEL_LANES, job->own.count - panel * PANEL_LANES);
    float *points = panel_points(tree, panel);
    for (int at = 0; count < PANEL_LANES && at < PANEL_LANES * tree->space->axes; at++)
        points[at] = INFINITY;
    for (int lane = 0; lane < count; lane++)
        space_place(worker, tree->space, job->own.inputs,
                    job->own.rows[tree->rows[panel * PANEL_LANES + lane]], points + lane,
                    PANEL_LANES);
    set_box(tree, 0, panel, (Boxes){points, points, PANEL_LANES}, count);
}

static PointTree *lay_out(Arena *arena, const Space *space, int32_t count) {
    PointTree tree = {.space = space}, *laid_out = arena_take(arena, 1, sizeof tree);
    TAKE(tree.rows, count), TAKE(tree.points, round_up(count, PANEL_LANES) * space->axes);
    do
        TAKE(tree.edges[tree.depth], nodes_at(count, tree.depth) * 2 * BOXES * space->axes);
    while (nodes_at(count, tree.depth++) > 1);
    return laid_out ? memcpy(laid_out, &tree, sizeof tree) : NULL;
}

static PointTree *build(Worker *worker, const Space *space, Rows own) {
    Arena arena = {0};
    lay_out(&arena, space, own.count);
    arena = (Arena){.memory = team_allocate(worker, 1, arena.used)};
    PointTree *tree = lay_out(&arena, space, own.count);
    if (!tree || !kd_order(worker, space, own, (Cells){PANEL_LANES, BOXES}, tree->rows) ||
        !team_run(worker, nodes_at(own.count, -1), placing_cycles(tree->space) * own.count,
                  fill_panel, &(Building){tree, own})) {
        memory_free(tree);
        return NULL;
    }
    for (int level = 0; level < tree->depth; level++) {
        const int64_t boxes = nodes_at(own.count, level - 1);
        for (int64_t box = 0; level && box < boxes; box++)
            set_box(tree, level, box, boxes_in(tree, level - 1, box), BOXES);
        for (int64_t box = boxes; box % BOXES; box++)
            set_box(tree, level, box, (Boxes){0}, 0);
    }
    return tree;
}

/* ---- One query ---- */

typedef struct {
    const fsvm_gram *gram;
    const PointTree *tree;
    const fsvm_matrix *queries;
    const fsvm_neighbours *out;
    int32_t *order; /* of the queries, in which each finds the last one's panels in the cache */
} Job;

typedef struct {
    Worker *worker;
    const Job *job;
    const Routines *routines;
    Shortlist list;
    Entries query;
    float point[MOST_AXES];
    double margin;    /* covers the rounding of that point, and of any near it */
    float limit;      /* no row that is as near as the k-th so far has a point this far */
    double allowance; /* of exact distances; below 0, it has given up */
    int64_t trials, panels;
} Descent;

static void lower_limit(Descent *descent) {
    const Space *space = descent->job->tree->space;
    const double distance = -2 * shortlist_floor(&descent->list) + MOST_AXES * DBL_MIN;
    const double reach =
        (space->sums_squares ? sqrt(distance) : distance) * space->unit + descent->margin;
    const double limit = LIMIT_SAFETY * own_term(space->sums_squares, reach);
    descent->limit = limit < FLT_MAX ? (float)limit : INFINITY;
}

static void measure(Descent *descent, int32_t row) {
    const fsvm_gram *gram = descent->job->gram;
    const fsvm_step *step = &gram->program.steps->given;
    if (--descent->allowance < 0) {
        descent->limit = 0;
        return;
    }
    const Entries difference = matrix_read(descent->worker, &gram->rows.inputs[step->input],
                                           gram->rows.rows[row], &descent->query);
    const double score = -frame_norm(step, difference, 1) / 2;
    if (!isfinite(score))
        team_fail(descent->worker, FSVM_OVERFLOW);
    if (!(score >= shortlist_floor(&descent->list)))
        return;
    if (!shortlist_add(&descent->list, (Candidate){score, 0, score, row}))
        shortlist_settle(&descent->list);
    lower_limit(descent);
}

/* Takes the nearest that is within the limit out of some; or gives -1. */
static int take_nearest(const float *distances, float limit, uint64_t *some) {
    uint64_t best = UINT64_MAX, left = 0;
    for (uint64_t rest = *some; rest; rest &= rest - 1) {
        const unsigned at = (unsigned)__builtin_ctzll(rest);
        uint32_t bits; /* which are in the order of the distances, as none is negative */
        memcpy(&bits, distances + at, sizeof bits);
        const uint64_t key = (uint64_t)bits << 32 | at;
        best = key < best ? key : best;
        left |= (uint64_t)(distances[at] < limit) << at;
    }
    if (!left)
        return -1;
    *some = left & ~(1ull << (uint32_t)best);
    return (int)(uint32_t)best;
}

static void search_panel(Descent *descent, int64_t panel) {
    const PointTree *tree = descent->job->tree;
    float distances[PANEL_LANES];
    uint64_t near = descent->routines->point_distances(panel_points(tree, panel), descent->point,
                                                       tree->space->axes, tree->space->sums_squares,
                                                       descent->limit, distances);
    descent->panels++;
    for (int lane; (lane = take_nearest(distances, descent->limit, &near)) >= 0;)
        measure(descent, tree->rows[panel * PANEL_LANES + lane]);
}

static uint64_t try_boxes(Descent *descent, int level, int64_t node, float *distances) {
    const PointTree *tree = descent->job->tree;
    descent->trials++;
    return descent->routines->box_distances(boxes_in(tree, level, node), descent->point,
                                            tree->space->axes, tree->space->sums_squares,
                                            descent->limit, distances);
}

static void descend(Descent *descent, int level, int64_t node) {
    float distances[BOXES];
    uint64_t near =
        level && team_stopped(descent->worker) ? 0 : try_boxes(descent, level, node, distances);
    for (int box; (box = take_nearest(distances, descent->limit, &near)) >= 0;)
        if (level)
            descend(descent, level - 1, node * BOXES + box);
        else
            search_panel(descent, node * BOXES + box);
}

static void place_query(Descent *descent, const fsvm_matrix *inputs, int64_t row) {
    const Space *space = descent->job->tree->space;
    space_place(descent->worker, space, inputs, row, descent->point, 1);
    double size = 0;
    for (int axis = 0; axis < space->axes; axis++)
        size += fabsf(descent->point[axis]);
    descent->margin = 4 * FLT_EPSILON * size + sqrt(FLT_MIN / FLT_EPSILON);
    descent->limit = INFINITY;
}

/* Leaves the best in the list. False on failure. */
static bool search(Descent *descent, const fsvm_matrix *inputs, int64_t row) {
    const PointTree *tree = descent->job->tree;
    const int64_t wanted = descent->job->out->count, room = shortlist_room(wanted);
    Candidate *candidates =
        team_scratch(descent->worker, SCRATCH_BLOCK,
                     (size_t)room * sizeof(Candidate) + (size_t)wanted * sizeof(double));
    if (!candidates)
        return false;
    descent->list = (Shortlist){wanted, 0, candidates, (double *)(candidates + room)};
    shortlist_clear(&descent->list);
    descent->allowance =
        MEASURED_PER_PLACE * (double)room + MOST_MEASURED * descent->job->gram->rows.count;
    place_query(descent, inputs, row);
    int64_t columns[MOST_AXES];
    double values[MOST_AXES];
    const Entries read = matrix_read(descent->worker, inputs + tree->space->input, row, NULL);
    for (int64_t e = 0; e < read.count; e++)
        columns[e] = read.columns[e], values[e] = read.values[e];
    descent->query = (Entries){read.count, columns, values};
    descend(descent, tree->depth - 1, 0);
    if (team_stopped(descent->worker))
        return false;
    shortlist_prune(&descent->list), shortlist_settle(&descent->list);
    return true;
}

/* ---- All of the queries ---- */

static void search_piece(Worker *worker, void *context, int64_t piece) {
    const Job *job = context;
    const int64_t wanted = job->out->count;
    Descent descent = {worker, job, .routines = integer_routines(worker)};
    const int64_t last = min_int((piece + 1) * PIECE_QUERIES, job->queries->height);
    for (int64_t k = piece * PIECE_QUERIES; k < last; k++) {
        const int64_t query = job->order[k];
        if (!search(&descent, job->queries, query))
            return;
        for (int64_t i = 0; i < wanted; i++) {
            job->out->rows[query * wanted + i] = descent.list.candidates[i].row;
            job->out->values[query * wanted + i] = descent.list.candidates[i].value;
        }
        if (descent.allowance < 0)
            job->out->rows[query * wanted] = GAVE_UP;
    }
}

/* The cycles of a query, from a sample of the rows. It gives up once they exceed `most`. */
static double sample_cycles(Worker *worker, const Job *job, double most) {
    const int axes = job->tree->space->axes;
    Descent descent = {worker, job, .routines = integer_routines(worker)};
    double cycles = 0;
    for (int s = 0; s < SAMPLED_QUERIES && cycles <= most; s++) {
        const Rows own = job->gram->rows;
        if (!search(&descent, own.inputs, own.rows[sampled_row(s, SAMPLED_QUERIES, own.count)]))
            return INFINITY;
        cycles = ((double)descent.trials * (BOX_TRIAL_CYCLES + BOX_AXIS_CYCLES * axes) +
                  (double)descent.panels * (POINTS_CYCLES + POINTS_AXIS_CYCLES * axes)) /
                 SAMPLED_QUERIES;
    }
    return cycles;
}

/* Differences of the caller's values must give the bits that the search by tiles does. */
static bool suits_boxes(const fsvm_gram *gram) {
    return program_is(&gram->program, FSVM_DISTANCE) ||
           (program_is(&gram->program, FSVM_MANHATTAN) &&
            gram->program.steps->frame.layout == LAYOUT_DENSE);
}

static PointTree *build_if_cheaper(Reader *reader, Job job, double by_tiles) {
    Worker *worker = reader->worker;
    Space *space = team_allocate(worker, 1, sizeof *space);
    if (space)
        space_find(worker, &job.gram->program, job.gram->rows, space),
            memory_attach(space, space->axis_of);
    PointTree *tree =
        !team_stopped(worker) && space->axes ? build(worker, space, job.gram->rows) : NULL;
    if (tree)
        memory_attach(tree, space);
    else
        memory_free(space);
    job.tree = tree;
    if (tree && (tree->cycles = sample_cycles(worker, &job, by_tiles)) < by_tiles)
        return tree;
    memory_free(tree);
    tree = team_stopped(worker) ? NULL : team_allocate(worker, 1, sizeof *tree);
    return tree ? memset(tree, 0, sizeof *tree) : NULL;
}

/* Separate calls race, and the loser's copy is dropped. */
static const PointTree *point_tree(Reader *reader, Job job) {
    const Program *program = &job.gram->program;
    CpuState *state = job.gram->state;
    const double count = job.gram->rows.count, width = (double)program->steps->frame.width;
    const double cost = program_is(program, FSVM_DISTANCE) ? 1 : FLOAT64_COST;
    const double by_tiles = count * (cost * program->cycles + RANKED_VALUE_CYCLES);
    const int64_t lanes = round_up(job.queries->height, PANEL_LANES);
    const double spent = by_tiles * (double)(atomic_fetch_add(&state->searched, lanes) + lanes);
    if (!state->points &&
        spent >= PATIENCE * count * (POINT_TREE_CYCLES + POINT_TREE_AXIS_CYCLES * width)) {
        PointTree *none = NULL, *made = build_if_cheaper(reader, job, by_tiles);
        if (made && !atomic_compare_exchange_strong(&state->points, &none, made))
            memory_free(made);
    }
    const PointTree *tree = state->points;
    return tree && tree->space ? tree : NULL;
}

bool nearest_by_boxes(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out,
                      bool *done) {
    Job job = {reader->gram, NULL, queries, out, NULL};
    job.tree = job.gram->rows.count >= FEWEST_TREE_ROWS && suits_boxes(job.gram)
                   ? point_tree(reader, job)
                   : NULL;
    job.order = job.tree ? team_numbers(reader->worker, queries->height) : NULL;
    const Rows rows = {queries, job.order, (int32_t)queries->height};
    bool all = job.order &&
               kd_order(reader->worker, job.tree->space, rows, (Cells){ORDERED_QUERIES, BOXES},
                        job.order) &&
               team_run(reader->worker, divide_up(queries->height, PIECE_QUERIES),
                        job.tree->cycles * (double)queries->height, search_piece, &job);
    memset(done, all, (size_t)divide_up(queries->height, PANEL_LANES) * sizeof *done);
    for (int64_t query = 0, searched = all ? queries->height : 0; query < searched; query++)
        if (out->rows[query * out->count] == GAVE_UP)
            all = done[query / PANEL_LANES] = false;
    return all;
}
