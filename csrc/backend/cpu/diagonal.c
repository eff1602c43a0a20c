#include "backend/cpu/diagonal.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/simd/simd.h"

typedef struct {
    const Step *step;
    const fsvm_matrix *matrix;
    const int32_t *rows;
    double *out;
} Diagonal;

static void vector_with_itself(Worker *worker, void *context, int64_t index) {
    const Diagonal *job = context;
    const Entries row = matrix_read(worker, job->matrix, job->rows[index], NULL);
    job->out[index] = frame_norm(&job->step->given, row, job->step->frame.scale);
}

static void string_with_itself(Worker *worker, void *context, int64_t index) {
    static const int32_t FIRST[PANEL_LANES];
    const Diagonal *job = context;
    const Routines *routines = float64_routines(worker);
    const Entries row = matrix_read(worker, job->matrix, job->rows[index], NULL);
    const PackedRows string = {.values = row.values, .starts = (int64_t[]){0, row.count}};
    Panel panel = {&job->step->given, &string, FIRST, routines->strip, .worker = worker};
    Arena arena = {0};
    panel_lay_out(routines, &panel, &arena);
    panel.values = team_scratch(worker, SCRATCH_PANEL, arena.used);
    if (!panel.values || !row.values)
        return;
    double values[PANEL_LANES];
    routines->strings.pack(&panel);
    routines->strings.products(&string, FIRST, 1, &panel, values);
    job->out[index] = values[0];
}

static void find_base(Worker *worker, const Step *step, Rows rows, double *out) {
    const fsvm_matrix *matrix = &rows.inputs[step->given.input];
    Diagonal job = {step, matrix, rows.rows, out};
    memset(out, 0, (size_t)rows.count * sizeof *out); /* as a distance stays */
    if (step->given.operation == FSVM_PRODUCT || step->given.operation == FSVM_MINIMUM)
        matrix_visit(worker, matrix, rows.count, vector_with_itself, &job);
    else if (reads_strings(&step->given))
        team_run(worker, rows.count, STRING_CYCLES * rows.count, string_with_itself, &job);
    else if (step->given.operation == FSVM_FUNCTION && rows.count)
        team_compare(worker, &(fsvm_objects){matrix->objects, rows.rows, rows.count}, NULL, out);
    else if (step->given.operation == FSVM_PRECOMPUTED && matrix->height)
        for (int32_t i = 0; i < rows.count; i++)
            out[i] = matrix->values[rows.rows[i] * (matrix->width + 1)];
}

static void find_function(Worker *worker, const fsvm_step *step, const double *u, const double *v,
                          int64_t count, double *out) {
    for (int64_t i = 0; uses_diagonal(step) && i < count; i++) {
        out[i] = u[i] > 0;
        if (u[i] != 0 && (u[i] < 1 / FLOAT64.range || u[i] > FLOAT64.range))
            team_fail(worker, FSVM_BAD_DIAGONAL);
    }
    for (int64_t first = 0; !uses_diagonal(step) && first < count; first += PANEL_LANES) {
        double some_u[PANEL_LANES] = {0}, some_v[PANEL_LANES] = {0};
        const size_t bytes = (size_t)min_int(PANEL_LANES, count - first) * sizeof *out;
        memcpy(some_u, u + first, bytes);
        memcpy(some_v, v + first, bytes);
        float64_routines(worker)->transform(step, some_u, some_v, some_u, PANEL_LANES);
        memcpy(out + first, some_u, bytes);
    }
}

double *diagonals_find(Worker *worker, const Program *program, Rows rows) {
    const int64_t count = rows.count;
    double *all = team_allocate(worker, program->count * count, sizeof *all);
    for (int32_t i = 0; i < program->count && !team_stopped(worker); i++) {
        const fsvm_step *step = &program->steps[i].scaled;
        double *out = all + i * count;
        if (reads_input(step))
            find_base(worker, &program->steps[i], rows, out);
        else
            find_function(worker, step, all + step->first * count,
                          all + max_int(step->second, 0) * count, count, out);
        for (int64_t row = 0; row < count; row++)
            if (!isfinite(out[row]))
                team_fail(worker, FSVM_OVERFLOW);
    }
    if (!team_stopped(worker))
        return all;
    memory_free(all);
    return NULL;
}

typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_matrix *inputs;
    double *out;
} DiagonalTask;

static void find_last(Worker *worker, void *context) {
    const DiagonalTask *job = context;
    const int32_t count = (int32_t)job->inputs->height;
    int32_t *rows = team_numbers(worker, count);
    Program program;
    if (program_create(worker, job->kernel, &program)) {
        double *all = diagonals_find(worker, &program, (Rows){job->inputs, rows, count});
        if (all)
            memcpy(job->out, all + (int64_t)(program.count - 1) * count,
                   (size_t)count * sizeof *all);
        memory_free(all);
    }
    memory_free(program.steps);
}

fsvm_error fsvm_diagonal(const fsvm_call *call, const fsvm_kernel *kernel,
                         const fsvm_matrix *inputs, double *diagonal) {
    return team_call(call, find_last, &(DiagonalTask){kernel, inputs, diagonal});
}
