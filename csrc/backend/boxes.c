#include "backend/boxes.h"

#include "kernel/sample.h"
#include "runtime/costs.h"

enum { GROUP_PROBES = 8 * BOXES, PLACED_AHEAD = 4 };
enum { SAMPLED_PROBES = 32, SAMPLED_REGIONS = 64 };

/* BOXES boxes take so many floats: the low edges on each axis, and then the high ones. */
static int64_t floats_of(const Space *space) { return 2 * BOXES * (int64_t)space->axes; }

static void empty_boxes(const Space *space, float *edges) {
    for (int64_t at = 0; at < floats_of(space); at++)
        edges[at] = at < floats_of(space) / 2 ? INFINITY : -INFINITY;
}

static Boxes boxes_at(const Space *space, const float *edges) {
    return (Boxes){edges, edges + BOXES * space->axes, BOXES};
}

static Boxes box_of(Boxes boxes, int64_t which) {
    return (Boxes){boxes.low + which, boxes.high + which, boxes.stride};
}

/* Grows a box, whose edges on each axis are `stride` apart, to hold another. */
static void enclose(int axes, float *low, float *high, int stride, Boxes other) {
    for (int axis = 0; axis < axes; axis++) {
        const float a = other.low[axis * other.stride], b = other.high[axis * other.stride];
        low[axis * stride] = a < low[axis * stride] ? a : low[axis * stride];
        high[axis * stride] = b > high[axis * stride] ? b : high[axis * stride];
    }
}

static void empty_box(float *low, float *high) {
    for (int axis = 0; axis < MOST_AXES; axis++)
        low[axis] = INFINITY, high[axis] = -INFINITY;
}

/* Rows in the tree's order lie scattered, so each asks memory for the start of a later one. */
static void place_row(Worker *worker, const Space *space, const fsvm_matrix *inputs, int64_t row,
                      int64_t later, float *point, int stride) {
    const fsvm_matrix *matrix = inputs + space->input;
    const int64_t size = matrix->float32_values ? sizeof(float) : sizeof(double);
    const char *values = matrix->float32_values ? (const char *)matrix->float32_values
                                                : (const char *)matrix->values;
    const int64_t bytes = matrix->starts ? 0 : min_int(matrix->width, MOST_AXES) * size;
    for (int64_t at = 0; bytes && at < bytes + CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch(values + later * matrix->width * size + min_int(at, bytes - 1));
    space_place(worker, space, inputs, row, point, stride);
}

/* ---- Regions ---- */

static float *region_edges(const Regions *regions, int64_t region) {
    return regions->edges + region * (floats_of(regions->space) + 2 * regions->space->axes);
}

static Boxes region_box(const Regions *regions, int64_t region) {
    const float *low = region_edges(regions, region) + floats_of(regions->space);
    return (Boxes){low, low + regions->space->axes, 1};
}

typedef struct {
    const Regions *regions;
    Rows own;
} Boxing;

static void box_region(Worker *worker, void *context, int64_t region) {
    const Boxing *job = context;
    const Regions *regions = job->regions;
    const Space *space = regions->space;
    const int axes = space->axes;
    float *edges = region_edges(regions, region), all_low[MOST_AXES], all_high[MOST_AXES];
    empty_boxes(space, edges), empty_box(all_low, all_high);
    for (int k = 0; k < BOXES && region * REGION_ROWS + k * PANEL_LANES < regions->count; k++) {
        const RowList rows = panel_rows(regions, (int32_t)region * BOXES + k);
        float point[MOST_AXES], low[MOST_AXES], high[MOST_AXES];
        empty_box(low, high);
        for (int32_t r = 0; r < rows.count; r++) {
            const int64_t later =
                min_int(rows.rows - regions->rows + r + PLACED_AHEAD, regions->count - 1);
            place_row(worker, space, job->own.inputs, job->own.rows[rows.rows[r]],
                      job->own.rows[regions->rows[later]], point, 1);
            enclose(axes, low, high, 1, (Boxes){point, point, 1});
        }
        for (int axis = 0; axis < axes; axis++)
            low[axis] -= edge_margin(low[axis]), high[axis] += edge_margin(high[axis]);
        enclose(axes, edges + k, edges + BOXES * axes + k, BOXES, (Boxes){low, high, 1});
        enclose(axes, all_low, all_high, 1, (Boxes){low, high, 1});
    }
    memcpy(edges + floats_of(space), all_low, (size_t)axes * sizeof *edges);
    memcpy(edges + floats_of(space) + axes, all_high, (size_t)axes * sizeof *edges);
}

static Regions *lay_out_regions(Arena *arena, const Space *space, int32_t count) {
    Regions regions = {space, count, .regions = (int32_t)divide_up(count, REGION_ROWS)};
    Regions *laid_out = arena_take(arena, 1, sizeof regions);
    TAKE(regions.rows, count), TAKE(regions.places, count);
    TAKE(regions.edges, regions.regions * (floats_of(space) + 2 * space->axes));
    return laid_out ? memcpy(laid_out, &regions, sizeof regions) : NULL;
}

Regions *regions_create(Worker *worker, const Tree *tree, Rows own, RowList list) {
    const Space *space = &tree->space;
    Arena arena = {0};
    lay_out_regions(&arena, space, list.count);
    arena = (Arena){.memory = team_allocate(worker, 1, arena.used)};
    Regions *regions = lay_out_regions(&arena, space, list.count);
    if (regions && tree_sort(worker, tree, list, regions->places)) {
        for (int32_t k = 0; k < list.count; k++)
            regions->rows[k] = list.rows[regions->places[k]];
        if (team_run(worker, regions->regions, placing_cycles(space) * list.count, box_region,
                     &(Boxing){regions, own}))
            return regions;
    }
    memory_free(regions);
    return NULL;
}

/* ---- Probes ---- */

/* Those from a multiple of BOXES on, as boxes of no size. */
static Boxes points_from(const Space *space, const Probes *probes, int64_t first) {
    const float *points = probes->points + first * space->axes;
    return (Boxes){points, points, BOXES};
}

typedef struct {
    const Space *space;
    const Probes *probes;
    Rows rows;
    const float *limits;
} Placing;

/* The last BOXES are padded with probes of no reach. */
static void place_probes(Worker *worker, void *context, int64_t index) {
    const Placing *job = context;
    const Probes *probes = job->probes;
    const int32_t *rows = job->rows.rows, last = probes->count - 1;
    float *points = probes->points + index * BOXES * job->space->axes;
    for (int64_t k = index * BOXES; k < (index + 1) * BOXES; k++) {
        place_row(worker, job->space, job->rows.inputs, rows[min_int(k, last)],
                  rows[min_int(k + PLACED_AHEAD, last)], points + k % BOXES, BOXES);
        probes->limits[k] = k <= last ? job->limits[k] : 0;
    }
}

static void box_group(Worker *worker, void *context, int64_t group) {
    (void)worker;
    const Placing *job = context;
    const Probes *probes = job->probes;
    const int axes = job->space->axes;
    const int64_t last = min_int((group + 1) * GROUP_PROBES, round_up(probes->count, BOXES));
    float lanes[2 * BOXES * MOST_AXES], most = 0; /* a box for each place among BOXES probes */
    empty_boxes(job->space, lanes);
    for (int64_t k = group * GROUP_PROBES; k < last; k += BOXES) {
        const float *points = points_from(job->space, probes, k).low;
        enclose(BOXES * axes, lanes, lanes + BOXES * axes, 1, (Boxes){points, points, 1});
    }
    float *edges = probes->edges + group / BOXES * floats_of(job->space) + group % BOXES;
    for (int lane = 0; lane < BOXES; lane++)
        enclose(axes, edges, edges + BOXES * axes, BOXES,
                box_of(boxes_at(job->space, lanes), lane));
    for (int64_t k = group * GROUP_PROBES; k < last; k++)
        most = probes->limits[k] > most ? probes->limits[k] : most;
    probes->group_limits[group] = most;
}

static Probes *lay_out_probes(Arena *arena, const Space *space, int32_t count) {
    const int64_t padded = round_up(count, BOXES), blocks = divide_up(count, GROUP_PROBES * BOXES);
    Probes probes = {.count = count}, *laid_out = arena_take(arena, 1, sizeof probes);
    TAKE(probes.points, padded * space->axes), TAKE(probes.limits, padded);
    TAKE(probes.edges, blocks * floats_of(space)), TAKE(probes.group_limits, blocks * BOXES);
    for (int64_t block = 0; laid_out && block < blocks; block++) {
        empty_boxes(space, probes.edges + block * floats_of(space));
        memset(probes.group_limits + block * BOXES, 0, BOXES * sizeof(float));
    }
    return laid_out ? memcpy(laid_out, &probes, sizeof probes) : NULL;
}

Probes *probes_create(Worker *worker, const Space *space, Rows rows, const float *limits) {
    Arena arena = {0};
    lay_out_probes(&arena, space, rows.count);
    arena = (Arena){.memory = team_allocate(worker, 1, arena.used)};
    Probes *probes = lay_out_probes(&arena, space, rows.count);
    Placing job = {space, probes, rows, limits};
    if (probes &&
        team_run(worker, divide_up(rows.count, BOXES), placing_cycles(space) * rows.count,
                 place_probes, &job) &&
        team_run(worker, divide_up(rows.count, GROUP_PROBES), (double)space->axes * rows.count,
                 box_group, &job))
        return probes;
    memory_free(probes);
    return NULL;
}

/* ---- The search ---- */

typedef struct {
    Worker *worker;
    const Space *space;
    const Probes *probes;
    const Routines *routines;
    double trials;
} Search;

static uint32_t near(Search *search, Boxes boxes, Boxes one, const float *limits, int step) {
    search->trials++;
    return search->routines->near_boxes(boxes, one, search->space->axes,
                                        search->space->sums_squares, limits, step);
}

static uint32_t near_panels(Search *search, const Regions *regions, int32_t region, int64_t probe) {
    const Boxes point =
        box_of(points_from(search->space, search->probes, probe - probe % BOXES), probe % BOXES);
    return near(search, boxes_at(search->space, region_edges(regions, region)), point,
                search->probes->limits + probe, 0);
}

/* The probes that each of a region's panels has yet to be visited with. */
typedef struct {
    int32_t counts[BOXES], probes[BOXES][MOST_NEAR];
} Waiting;

/* All panels at once, so that each probe meets its own in order, whatever the other probes. */
static void visit_waiting(Worker *worker, Waiting *waiting, int32_t region, NearPanels visit,
                          void *context) {
    NearPanel panels[BOXES];
    int count = 0;
    for (int k = 0; k < BOXES; waiting->counts[k++] = 0)
        if (waiting->counts[k])
            panels[count++] =
                (NearPanel){region * BOXES + k, {waiting->probes[k], waiting->counts[k]}};
    if (count)
        visit(worker, context, panels, count);
}

/* Rounding is monotonic, so a box is never found further away than a point or a box within it. */
double visit_near(Worker *worker, const Regions *regions, int32_t region, const Probes *probes,
                  NearPanels visit, void *context) {
    const Space *space = regions->space;
    Search search = {worker, space, probes, integer_routines(worker), 0};
    Waiting *waiting = team_scratch(worker, SCRATCH_NEAR, sizeof *waiting);
    if (!waiting)
        return 0;
    memset(waiting->counts, 0, sizeof waiting->counts);
    const Boxes whole = region_box(regions, region);
    uint32_t groups = 0;
    for (int64_t first = 0; first < probes->count; first += BOXES) {
        const int64_t group = first / GROUP_PROBES;
        if (first % (GROUP_PROBES * BOXES) == 0) {
            if (first && team_stopped(worker))
                return 0;
            groups =
                near(&search, boxes_at(space, probes->edges + group / BOXES * floats_of(space)),
                     whole, probes->group_limits + group, 1);
        }
        uint32_t some =
            groups >> group % BOXES & 1
                ? near(&search, points_from(space, probes, first), whole, probes->limits + first, 1)
                : 0;
        for (; some; some &= some - 1) {
            const int64_t probe = first + __builtin_ctz(some);
            bool is_full = false;
            for (uint32_t panels = near_panels(&search, regions, region, probe); panels;
                 panels &= panels - 1) {
                const int k = __builtin_ctz(panels);
                waiting->probes[k][waiting->counts[k]++] = (int32_t)probe;
                is_full |= waiting->counts[k] == MOST_NEAR;
            }
            if (is_full)
                visit_waiting(worker, waiting, region, visit, context);
        }
    }
    visit_waiting(worker, waiting, region, visit, context);
    return search.trials * (BOX_TRIAL_CYCLES + BOX_AXIS_CYCLES * space->axes);
}

double share_near(Worker *worker, const Regions *regions, const Probes *probes) {
    Search search = {worker, regions->space, probes, integer_routines(worker), 0};
    const int some_regions = (int)min_int(SAMPLED_REGIONS, regions->regions);
    const int some_probes = (int)min_int(SAMPLED_PROBES, probes->count);
    double found = 0, panels = 0;
    for (int r = 0; r < some_regions; r++) {
        const int32_t region = (int32_t)sampled_row(r, some_regions, regions->regions);
        panels +=
            (double)min_int(BOXES, divide_up(regions->count - region * REGION_ROWS, PANEL_LANES));
        for (int p = 0; p < some_probes; p++)
            found += __builtin_popcount(
                near_panels(&search, regions, region, sampled_row(p, some_probes, probes->count)));
    }
    return found / (panels * some_probes);
}
