#include "kernel/space.h"

#include "kernel/reach.h"
#include "kernel/sample.h"

enum { MOST_COLUMNS = 4096 }; /* of more, a few axes say too little */
enum { SAMPLED_ROWS = 64, PARTNERS = 8 };
enum { USUAL_LEVEL = 22 };                 /* about what a round of SMO needs */
static const double MOST_NEAR_PAIRS = 0.4; /* the share of the pairs; boxes let more through */
static const double LIMIT_SAFETY = 1.001;  /* far above the rounding of 64 terms in float32 */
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

/* In a unit that makes the usual limit 1. */
static double share_of_near_pairs(Worker *worker, const Space *space, Rows rows) {
    float points[SAMPLED_ROWS][MOST_AXES];
    for (int s = 0; s < SAMPLED_ROWS; s++)
        space_place(worker, space, rows.inputs, rows.rows[sampled_row(s, SAMPLED_ROWS, rows.count)],
                    points[s], 1);
    int near = 0;
    for (int s = 0; s < SAMPLED_ROWS; s++)
        for (int turn = 0; turn < PARTNERS; turn++) {
            const float *partner = points[(s + 1 + turn * SAMPLED_ROWS / PARTNERS) % SAMPLED_ROWS];
            float distance = 0;
            for (int axis = 0; axis < space->axes; axis++)
                distance += (float)own_term(space->sums_squares, points[s][axis] - partner[axis]);
            near += distance < 1;
        }
    return (double)near / (SAMPLED_ROWS * PARTNERS);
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
    if (!choose_axes(worker, rows, space) ||
        share_of_near_pairs(worker, space, rows) > MOST_NEAR_PAIRS) {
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
    return !team_stopped(worker);
}
