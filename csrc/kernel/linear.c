#include "kernel/linear.h"

#include <string.h>

#include "runtime/base.h"

static const double ROW_CYCLES = 6, DENSE_CYCLES = 0.5, SPARSE_CYCLES = 1.5; /* measured */
static const double CYCLES_PER_PIECE = 3e4;

typedef struct {
    const LayoutRoutines *layout;
    Side side;
    const double *w;
    double *out;
    int64_t per_piece;
} Pass;

double linear_row_cycles(const Program *program) {
    const Frame *frame = &program->steps->frame;
    return ROW_CYCLES +
           frame->entries * (frame->layout == LAYOUT_DENSE ? DENSE_CYCLES : SPARSE_CYCLES);
}

static void dot_rows(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    const Pass *pass = context;
    const int64_t first = piece * pass->per_piece;
    pass->layout->dot(&pass->side.operand->parts->packed, pass->side.rows + first,
                      (int)min_int(pass->per_piece, pass->side.count - first), pass->w,
                      pass->out + first);
}

/* Leaves the scratch buffer zero, without a pass over very many sparse columns. */
static void clear(double *w, Side a) {
    const PackedRows *packed = &a.operand->parts->packed;
    if ((double)packed->width <= a.count * a.operand->program->steps->frame.entries) {
        memset(w, 0, (size_t)packed->width * sizeof *w);
        return;
    }
    for (int32_t i = 0; i < a.count; i++)
        for (int64_t e = packed->starts[a.rows[i]]; e < packed->starts[a.rows[i] + 1]; e++)
            w[packed->columns[e]] = 0;
}

bool linear_multiply(Worker *worker, Side a, Side b, const double *coefficients, double *out) {
    const PackedRows *packed = &a.operand->parts->packed;
    double *w = team_scratch(worker, SCRATCH_WEIGHTS, (size_t)packed->width * sizeof *w);
    if (!w)
        return false;
    const double cycles = linear_row_cycles(a.operand->program);
    Pass pass = {layout_routines(level_routines(worker, LEVEL_DOUBLE), packed), b, w, out,
                 1 + (int64_t)(CYCLES_PER_PIECE / cycles)};
    for (int64_t first = 0; first < a.count && !team_stopped(worker); first += pass.per_piece)
        pass.layout->combine(packed, a.rows + first, (int)min_int(pass.per_piece, a.count - first),
                             coefficients + first, w);
    bool done =
        team_run(worker, divide_up(b.count, pass.per_piece), cycles * b.count, dot_rows, &pass);
    clear(w, a);
    return done;
}
