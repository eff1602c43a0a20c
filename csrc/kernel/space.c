#include "kernel/space.h"

#include "kernel/reach.h"
#include "kernel/sample.h"

enum { MOST_COLUMNS = 4096 }; /* of more, a few axes say too little */
enum { SAMPLED_ROWS = 64, PARTNERS = 8 };
enum { USUAL_LEVEL = 22 };                 /* about what a round of SMO needs */
static const double MOST_NEAR_PAIRS = 0.4; /* the share of the pairs; boxes let more through */
/* Of a row's distance to its nearest in the sample, to its mean distance. It is about this for
 * normal rows of 14 columns, from where boxes rule out few of the neighbours. */
static const double MOST_NEAREST_SHARE = 0.66;
static const double FARTHEST = 1e17; /* so that no distance overflows; it only shortens them */

void space_place(Worker *worker, const Space *space, const fsvm_matrix *inputs, int64_t row,
                 float *point, int stride) {
    const Entries entries = matrix_read(worker, inputs + space->input, row, space->centre);
    for (int axis = 0; axis < space->axes; axis++)
        point[axis * stride] = 0;
    for (int64_t e = 0; e < entries.count; e++) {
        const int axis = space->axis_of[entries.columns[e]];
        const double value = space->takes_roots ? sqrt(entries.values[e]) : entries.values[e];
        if (axis >= 0)
            point[axis * stride] =
                (float)max_real(min_real(value * space->unit, FARTHEST), -FARTHEST);
    }
}

/* The columns that spread most in a sample. */
static bool choose_axes(Worker *worker, Rows rows, Space *space) {
    const int64_t width = rows.inputs[space->input].width;
    double *spreads = team_allocate(worker, width, sizeof *spreads);
    space->axis_of = spreads ? team_allocate(worker, width, sizeof *space->axis_of) : NULL;
    for (int64_t column = 0; space->axis_of && column < width; column++)
        spreads[column] = 0, space->axis_of[column] = (int8_t)(width > MOST_AXES ? -1 : column);
    for (int s = 0; space->axis_of && width > MOST_AXES && s < SAMPLED_ROWS; s++) {
        const int32_t row = rows.rows[sampled_row(s, SAMPLED_ROWS, rows.count)];
        const Entries entries = matrix_read(worker, rows.inputs + space->input, row, space->centre);
        for (int64_t e = 0; e < entries.count; e++)
            spreads[entries.columns[e]] += fabs(entries.values[e]);
    }
    for (int axis = 0; space->axis_of && width > MOST_AXES && axis < MOST_AXES; axis++) {
        int64_t widest = 0;
        for (int64_t column = 1; column < width; column++)
            widest = spreads[column] > spreads[widest] ? column : widest;
        spreads[widest] = -1, space->axis_of[widest] = (int8_t)axis;
    }
    memory_free(spreads);
    space->axes = (int)min_int(width, MOST_AXES);
    return !team_stopped(worker);
}

typedef float Sample[SAMPLED_ROWS][MOST_AXES];

static void place_sample(Worker *worker, const Space *space, Rows rows, Sample points) {
    for (int s = 0; s < SAMPLED_ROWS; s++)
        space_place(worker, space, rows.inputs, rows.rows[sampled_row(s, SAMPLED_ROWS, rows.count)],
                    points[s], 1);
}

static float distance_between(const Space *space, const float *a, const float *b) {
    float distance = 0;
    for (int axis = 0; axis < space->axes; axis++)
        distance += (float)own_term(space->sums_squares, a[axis] - b[axis]);
    return distance;
}

static bool most_are_beyond(Worker *worker, const Space *space, Rows rows, float limit) {
    Sample points;
    place_sample(worker, space, rows, points);
    int near = 0;
    for (int s = 0; s < SAMPLED_ROWS; s++)
        for (int turn = 0; turn < PARTNERS; turn++) {
            const float *partner = points[(s + 1 + turn * SAMPLED_ROWS / PARTNERS) % SAMPLED_ROWS];
            near += distance_between(space, points[s], partner) < limit;
        }
    return near <= MOST_NEAR_PAIRS * SAMPLED_ROWS * PARTNERS;
}

bool space_is_narrow(Worker *worker, const Space *space, Rows rows, int level) {
    return most_are_beyond(worker, space, rows, space->limits[level]);
}

static bool has_near_neighbours(Worker *worker, const Space *space, Rows rows) {
    Sample points;
    place_sample(worker, space, rows, points);
    double shares = 0;
    for (int s = 0; s < SAMPLED_ROWS; s++) {
        double nearest = INFINITY, total = DBL_MIN;
        for (int turn = 1; turn < SAMPLED_ROWS; turn++) {
            const double sum =
                distance_between(space, points[s], points[(s + turn) % SAMPLED_ROWS]);
            const double distance = space->sums_squares ? sqrt(sum) : sum;
            nearest = min_real(nearest, distance), total += distance;
        }
        shares += nearest * (SAMPLED_ROWS - 1) / total;
    }
    return shares <= MOST_NEAREST_SHARE * SAMPLED_ROWS;
}

/* Its unit makes the sample's largest entry 1. */
static void try_bare_distance(Worker *worker, const Step *step, Rows rows, Space *space) {
    const fsvm_matrix *input = rows.inputs + step->given.input;
    double largest = 0;
    for (int s = 0; input->width <= MOST_AXES && s < SAMPLED_ROWS; s++) {
        const int32_t row = rows.rows[sampled_row(s, SAMPLED_ROWS, rows.count)];
        const Entries entries = matrix_read(worker, input, row, &step->frame.centre);
        for (int64_t e = 0; e < entries.count; e++)
            largest = max_real(largest, fabs(entries.values[e]));
    }
    if (!isnormal(largest))
        return;
    *space = (Space){step->given.input, &step->frame.centre,
                     .sums_squares = step->given.operation == FSVM_DISTANCE, .unit = 1 / largest,
                     .peak = INFINITY};
    for (int level = 0; level < LEVELS; level++)
        space->limits[level] = INFINITY;
    if (choose_axes(worker, rows, space) && has_near_neighbours(worker, space, rows))
        return;
    memory_free(space->axis_of);
    *space = (Space){0};
}

/* False unless the kernel is narrow in this step's distance. */
static bool try_step(Worker *worker, const Program *program, int32_t index, Rows rows, double *work,
                     Space *space) {
    const Step *step = &program->steps[index];
    if (!is_distance(&step->given) || rows.inputs[step->given.input].width > MOST_COLUMNS)
        return false;
    const double peak = bound_beyond(program, index, 0, work);
    const double usual = reach_of(program, index, ldexp(peak, -USUAL_LEVEL), work);
    if (!isnormal(ldexp(peak, -LEVELS)) || isinf(usual))
        return false;
    const bool sums_squares = step->given.operation != FSVM_MANHATTAN;
    *space = (Space){step->given.input,
                     &step->frame.centre,
                     .takes_roots = step->given.operation == FSVM_CHI_SQUARED,
                     .sums_squares = sums_squares,
                     .unit = 1 / (sums_squares ? sqrt(usual) : usual),
                     .peak = peak * LIMIT_SAFETY};
    /* The unit makes the usual limit 1. */
    if (!choose_axes(worker, rows, space) || !most_are_beyond(worker, space, rows, 1)) {
        memory_free(space->axis_of);
        *space = (Space){0};
        return false;
    }
    for (int level = 0; level < LEVELS; level++) {
        const double limit = reach_of(program, index, ldexp(peak, -level), work) / usual;
        space->limits[level] = (float)max_real(LIMIT_SAFETY * limit, FLT_EPSILON);
    }
    return true;
}

bool space_find(Worker *worker, const Program *program, Rows rows, Space *space) {
    *space = (Space){0};
    double *work = team_allocate(worker, program->count, sizeof *work);
    for (int32_t index = 0; rows.count >= SAMPLED_ROWS && index < program->count; index++)
        if (team_stopped(worker) || try_step(worker, program, index, rows, work, space))
            break;
    memory_free(work);
    if (rows.count >= SAMPLED_ROWS && !team_stopped(worker) &&
        (program_is(program, FSVM_DISTANCE) || program_is(program, FSVM_MANHATTAN)))
        try_bare_distance(worker, program->steps, rows, space);
    return !team_stopped(worker);
}
