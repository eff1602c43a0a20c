#include "backend/cpu/linear.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reader.h"

enum { DOTTED_ROWS = 128 };

fsvm_rows rows_of_operand(const Operand *operand) {
    const PackedRows *packed = &operand->parts->packed;
    return (fsvm_rows){operand->rows.count, packed->width,   packed->values,
                       packed->starts,      packed->columns, .wide_starts = true};
}

typedef struct {
    fsvm_rows x;
    RowList rows;
    const double *w;
    double *out;
    int64_t per_piece;
} Pass;

static void dot_rows(Worker *worker, void *context, int64_t piece) {
    const Pass *pass = context;
    const RowList own = some_rows(pass->rows, piece * pass->per_piece, pass->per_piece);
    double *out = pass->out + piece * pass->per_piece, dots[DOTTED_ROWS];
    for (int32_t first = 0; first < own.count; first += DOTTED_ROWS) {
        const RowList some = some_rows(own, first, DOTTED_ROWS);
        float64_routines(worker)->rows.dots(&pass->x, some, pass->w, dots);
        for (int32_t k = 0; k < some.count; k++)
            out[first + k] += dots[k];
    }
}

/* Leaves the scratch buffer zero, without a pass over very many sparse columns. */
void w_clear(double *w, Side a) {
    const PackedRows *packed = &a.operand->parts->packed;
    if ((double)packed->width <= a.count * a.operand->program->steps->frame.entries) {
        memset(w, 0, (size_t)packed->width * sizeof *w);
        return;
    }
    for (int32_t i = 0; i < a.count; i++)
        for (int64_t e = packed->starts[a.rows[i]]; e < packed->starts[a.rows[i] + 1]; e++)
            w[packed->columns[e]] = 0;
}

/* Leaves the carries zero, and returns the length of w. Its square may be beyond float64. */
static double add_carries(double *w, double *carries, int64_t width) {
    double largest = DBL_MIN, square = 0;
    for (int64_t column = 0; column < width; column++) {
        w[column] += carries[column];
        carries[column] = 0;
        largest = max_real(largest, fabs(w[column]));
    }
    const double scale = 1 / largest;
    for (int64_t column = 0; column < width; column++)
        square += (w[column] * scale) * (w[column] * scale);
    return largest * sqrt(square);
}

static void combine_with_carries(Worker *worker, Side a, const double *coefficients,
                                 int64_t per_poll, double *w, double *carries) {
    const PackedRows *packed = &a.operand->parts->packed;
    const Routines *routines = float64_routines(worker);
    for (int32_t i = 0; i < a.count && (i % per_poll || !team_stopped(worker)); i++) {
        const int32_t row = a.rows[i];
        const int64_t first = packed->starts ? packed->starts[row] : row * packed->width;
        routines->add_multiple(coefficients[i], (const double *)packed->values + first,
                               packed->starts ? packed->columns + first : NULL,
                               packed->starts ? packed->starts[row + 1] - first : packed->width, w,
                               carries);
    }
}

double w_row_cycles(const Frame *frame) {
    return LINEAR_ROW_CYCLES +
           frame->entries *
               (frame->layout == LAYOUT_DENSE ? LINEAR_DENSE_CYCLES : LINEAR_SPARSE_CYCLES);
}

static int64_t rows_per_piece(const Operand *operand) {
    return round_up(
        1 + (int64_t)(LINEAR_PIECE_CYCLES / w_row_cycles(&operand->program->steps->frame)), BAND);
}

double *w_find(Worker *worker, Side a, const Product *product) {
    const PackedRows *packed = &a.operand->parts->packed;
    const int64_t per_poll = rows_per_piece(a.operand);
    double *w = team_scratch(worker, SCRATCH_WEIGHTS, 2 * (size_t)packed->width * sizeof *w);
    if (w && product->summation == SUM_PLAIN) {
        const fsvm_rows x = rows_of_operand(a.operand);
        for (int64_t first = 0; first < a.count && !team_stopped(worker); first += per_poll)
            float64_routines(worker)->rows.add(
                &x, some_rows((RowList){a.rows, a.count}, first, per_poll),
                product->coefficients + first, w);
    } else if (w) {
        combine_with_carries(worker, a, product->coefficients, per_poll, w, w + packed->width);
        *product->w_length = add_carries(w, w + packed->width, packed->width);
    }
    return w;
}

static bool multiply_column(Reader *reader, const Operand *own, const Product *product) {
    Worker *worker = reader->worker;
    const Side a = side_of(own, NULL, product->terms);
    double *w = w_find(worker, a, product);
    if (!w)
        return false;
    Pass pass = {rows_of_operand(own), product->rows, w, product->out, rows_per_piece(own)};
    const bool done = team_run(worker, divide_up(pass.rows.count, pass.per_piece),
                               reader->traits->costs.linear_row * pass.rows.count, dot_rows, &pass);
    w_clear(w, a);
    return done;
}

bool multiply_through_w(Reader *reader, const Operand *own, const Product *product) {
    for (int c = 0; c < product->columns && !team_stopped(reader->worker); c++) {
        const Product one = columns_of(product, c, 1);
        multiply_column(reader, own, &one);
    }
    return !team_stopped(reader->worker);
}
