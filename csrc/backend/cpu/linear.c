#include "backend/cpu/linear.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reader.h"
#include "kernel/matrix.h"

enum { DOTTED_ROWS = 128 };

fsvm_rows rows_of_operand(const Operand *operand) {
    const PackedRows *packed = &operand->parts->packed;
    return (fsvm_rows){operand->rows.count, packed->width,
                       packed->values,      packed->starts,
                       packed->columns,     .is_float32 = operand->precision->storage == &FLOAT32,
                       .wide_starts = true};
}

/* A linear kernel's rows are neither centred nor scaled, so float32 holds float32 rows exactly. */
static const Precision *exact_precision(const Reader *reader, const fsvm_matrix *given) {
    const Precision *float64 = reader->traits->errors.float64;
    return given->float32_values && float64[-1].storage == &FLOAT32 ? float64 - 1 : float64;
}

fsvm_rows linear_rows(Reader *reader) {
    const Step *step = reader->gram->program.steps;
    const Rows rows = reader->gram->rows;
    const fsvm_matrix *given = &rows.inputs[step->given.input];
    const void *values =
        given->float32_values ? (const void *)given->float32_values : given->values;
    const bool is_large = (double)rows.count * (double)given->width > MOST_COPIED_ENTRIES;
    if (is_large && !given->starts && step->frame.layout == LAYOUT_DENSE &&
        !step->frame.dictionary.bits)
        return (fsvm_rows){rows.count, given->width, values, .is_float32 = given->float32_values,
                           .places = rows.rows};
    const Operand *own = own_operand(reader, exact_precision(reader, given));
    return own ? rows_of_operand(own) : (fsvm_rows){0};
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
void w_clear(double *w, const fsvm_rows *x, RowList terms) {
    if (!x->starts ||
        (double)x->width * (double)x->height <= terms.count * (double)entry_count(x)) {
        memset(w, 0, (size_t)x->width * sizeof *w);
        return;
    }
    for (int32_t i = 0; i < terms.count; i++)
        for (int64_t e = row_start(x, terms.rows[i]); e < row_end(x, terms.rows[i]); e++)
            w[((const int32_t *)x->columns)[e]] = 0;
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

static const double *widened(Worker *worker, const float *values, int64_t count) {
    double *out = team_scratch(worker, SCRATCH_ROW, (size_t)count * sizeof *out);
    return out ? widen_values(values, count, out) : NULL;
}

static void combine_with_carries(Worker *worker, const fsvm_rows *x, const Product *product,
                                 int64_t per_poll, double *w, double *carries) {
    const RowList terms = product->terms;
    const Routines *routines = float64_routines(worker);
    for (int32_t i = 0; i < terms.count && (i % per_poll || !team_stopped(worker)); i++) {
        const int64_t first = row_start(x, terms.rows[i]),
                      count = row_end(x, terms.rows[i]) - first;
        const double *values = x->is_float32
                                   ? widened(worker, (const float *)x->values + first, count)
                                   : (const double *)x->values + first;
        if (values)
            routines->add_multiple(product->coefficients[i], values,
                                   x->starts ? (const int32_t *)x->columns + first : NULL, count, w,
                                   carries);
    }
}

double w_row_cycles(const Frame *frame) {
    return LINEAR_ROW_CYCLES +
           frame->entries *
               (frame->layout == LAYOUT_DENSE ? LINEAR_DENSE_CYCLES : LINEAR_SPARSE_CYCLES);
}

static int64_t rows_per_piece(const Reader *reader) {
    const double row = w_row_cycles(&reader->gram->program.steps->frame);
    return round_up(1 + (int64_t)(LINEAR_PIECE_CYCLES / row), BAND);
}

double *w_find(Reader *reader, const fsvm_rows *x, const Product *product) {
    Worker *worker = reader->worker;
    const RowList terms = product->terms;
    const int64_t per_poll = rows_per_piece(reader);
    double *w = team_scratch(worker, SCRATCH_WEIGHTS, 2 * (size_t)x->width * sizeof *w);
    if (w && product->summation == SUM_PLAIN) {
        for (int64_t first = 0; first < terms.count && !team_stopped(worker); first += per_poll)
            float64_routines(worker)->rows.add(x, some_rows(terms, first, per_poll),
                                               product->coefficients + first, w);
    } else if (w) {
        combine_with_carries(worker, x, product, per_poll, w, w + x->width);
        *product->w_length = add_carries(w, w + x->width, x->width);
    }
    return w;
}

static void multiply_column(Reader *reader, const fsvm_rows *x, const Product *product) {
    double *w = w_find(reader, x, product);
    if (!w)
        return;
    Pass pass = {*x, product->rows, w, product->out, rows_per_piece(reader)};
    team_run(reader->worker, divide_up(pass.rows.count, pass.per_piece),
             reader->traits->costs.linear_row * pass.rows.count, dot_rows, &pass);
    w_clear(w, x, product->terms);
}

bool multiply_through_w(Reader *reader, fsvm_rows x, const Product *product) {
    for (int c = 0; c < product->columns && !team_stopped(reader->worker); c++) {
        const Product one = columns_of(product, c, 1);
        multiply_column(reader, &x, &one);
    }
    return !team_stopped(reader->worker);
}
