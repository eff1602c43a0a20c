/* Every number is held as a double, and rounded to the type that its precision names. */
#include "loops.h"

#include <limits.h>

#include "backend/cpu/operations.h"
#include "backend/gram.h"
#include "programs.h"

static const NumberType BFLOAT16 = {2, 0x1p-8, FLT_MIN, 1e15, 1e-18, NULL, NULL};

/* A sum over columns is one run, and each term of a product is a run of its own. */
static const Precision PRECISIONS[] = {
    {&BFLOAT16, &FLOAT32, FROM_PRODUCTS, false, INT_MAX, 1, 0.5, .reach = 1e-2},
    {&FLOAT32, &FLOAT32, FROM_PRODUCTS, false, INT_MAX, 1, 1, .reach = 1e-4},
    {&FLOAT64, &FLOAT64, FROM_PRODUCTS, false, INT_MAX, 1, 2, .reach = 1e-12},
    {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, false, INT_MAX, 1, 2, .reach = 1e-12},
    {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, true, INT_MAX, 1, 2, .reach = 1e-12},
};

/* It has no sparse layout. */
static const StepCosts STEP_COSTS = {1, INFINITY, .exponential = 20, .pass = 1};

/* Dense rows, [row][step][column]. The Gram matrix's `state` has its own in each precision. */
struct Queries {
    int64_t width, row_size;
    double values[];
};

static double rounded(const NumberType *type, double x) {
    if (type->bytes == sizeof(double))
        return x;
    union {
        float value;
        uint32_t bits;
    } single = {(float)x};
    if (type->bytes < sizeof(float))
        single.bits = (single.bits + 0x8000) & 0xffff0000;
    return single.value;
}

/* Adds x times y to a sum, and what that loses to its carry. */
static void add_exactly(double x, double y, double *sum, double *carry) {
    const double term = x * y, next = *sum + term, taken = next - *sum;
    *carry += (*sum - (next - taken)) + (term - taken) + fma(x, y, -term);
    *sum = next;
}

static bool supports(const fsvm_step *step) {
    const fsvm_operation operation = step->operation;
    if (operation == FSVM_PRODUCT || operation == FSVM_DISTANCE)
        return step->input == 0;
    return operation == FSVM_RBF || operation == FSVM_POLYNOMIAL || operation == FSVM_SUM ||
           operation == FSVM_TIMES;
}

static Queries *prepare(Reader *reader, const Precision *precision, const fsvm_matrix *inputs,
                        RowList rows) {
    const Program *program = &reader->gram->program;
    const int64_t row_size = program->count * inputs->width;
    const size_t bytes = sizeof(Queries) + (size_t)(rows.count * row_size) * sizeof(double);
    Queries *held = team_allocate(reader->worker, 1, bytes);
    if (!held)
        return NULL;
    memset(held, 0, bytes);
    held->width = inputs->width, held->row_size = row_size;
    const bool raw = precision->distances == FROM_DIFFERENCES;
    for (int64_t at = 0; at < (int64_t)rows.count * program->count; at++) {
        const Frame *frame = &program->steps[at % program->count].frame;
        const Entries row = matrix_read(reader->worker, inputs, rows.rows[at / program->count],
                                        raw ? NULL : &frame->centre);
        for (int64_t e = 0; e < row.count; e++)
            held->values[at * held->width + row.columns[e]] =
                rounded(precision->storage, row.values[e] * (raw ? 1 : frame->scale));
    }
    return held;
}

static void release(Queries *queries) { memory_free(queries); }

static const Queries *own_rows(const Reader *reader, const Precision *precision) {
    return ((Queries **)reader->gram->state)[precision - reader->backend->precisions];
}

static const double *row_of(const Queries *rows, int32_t row) {
    return rows->values + row * rows->row_size;
}

/* The micro-kernel. */
static double dot(const Precision *precision, const double *x, const double *z, int64_t width) {
    double sum = 0, carry = 0;
    for (int64_t k = 0; k < width; k++)
        if (precision->compensated)
            add_exactly(x[k], z[k], &sum, &carry);
        else
            sum = rounded(precision->accumulation, sum + x[k] * z[k]);
    return sum + carry;
}

static double distance(const Precision *precision, const double *x, const double *z,
                       int64_t width) {
    if (precision->distances == FROM_PRODUCTS)
        return dot(precision, x, z, width) -
               (dot(precision, x, x, width) + dot(precision, z, z, width)) / 2;
    double sum = 0;
    for (int64_t k = 0; k < width; k++)
        sum += (x[k] - z[k]) * (x[k] - z[k]);
    return -sum / 2;
}

/* Either list of rows may be NULL, for the Gram matrix's own. */
static double value(Reader *reader, const Precision *precision, const Queries *a, int32_t i,
                    const Queries *b, int32_t j) {
    const Program *program = &reader->gram->program;
    const Queries *own = own_rows(reader, precision);
    const double *x = row_of(a ? a : own, i), *z = row_of(b ? b : own, j);
    double values[MOST_STEPS], result = 0;
    for (int32_t k = 0; k < program->count; k++, x += own->width, z += own->width) {
        const Step *both = &program->steps[k];
        const fsvm_step *step =
            precision->distances == FROM_PRODUCTS ? &both->scaled : &both->given;
        const double u = step->first < 0 ? 0 : values[step->first];
        const double v = step->second < 0 ? 0 : values[step->second];
        result = step->operation == FSVM_PRODUCT    ? dot(precision, x, z, own->width)
                 : step->operation == FSVM_DISTANCE ? distance(precision, x, z, own->width)
                 : step->operation == FSVM_RBF      ? exp(2 * step->a * u)
                 : step->operation == FSVM_SUM      ? step->a * u + step->b * v
                 : step->operation == FSVM_TIMES ? u * v
                                                 : pow(step->a * u + step->b, (double)step->degree);
        values[k] = result = rounded(precision->accumulation, result);
    }
    reader->evaluations++;
    return result;
}

static void multiply_through_w(Reader *reader, const Product *product, const double *coefficients,
                               double *out) {
    const Precision *float64 = reader->traits->errors.float64;
    const Queries *own = own_rows(reader, float64);
    double *w = team_allocate(reader->worker, own->width, sizeof *w);
    if (!w)
        return;
    for (int64_t k = 0; k < own->width; k++) {
        double sum = 0, carry = 0;
        for (int32_t i = 0; i < product->terms.count; i++)
            add_exactly(coefficients[i], row_of(own, product->terms.rows[i])[k], &sum, &carry);
        w[k] = sum + carry;
    }
    for (int32_t j = 0; j < product->rows.count; j++)
        out[j] += dot(float64, w, row_of(own, product->rows.rows[j]), own->width);
    if (product->summation != SUM_PLAIN)
        *product->w_length = sqrt(dot(float64, w, w, own->width));
    memory_free(w);
}

static bool multiply(Reader *reader, const Product *product) {
    const RowList terms = product->terms, rows = product->rows;
    const bool through_w = reader->traits->linear && !product->queries;
    reader->cycles += product_cycles(reader->traits, product->precision, terms.count, rows.count);
    for (int c = 0; through_w && c < product->columns; c++)
        multiply_through_w(reader, product, product->coefficients + c * product->coefficient_stride,
                           product->out + c * product->out_stride);
    for (int32_t j = 0; !through_w && j < rows.count && !team_stopped(reader->worker); j++)
        for (int32_t i = 0; i < terms.count; i++) {
            const double k = value(reader, product->precision, NULL, terms.rows[i],
                                   product->queries, rows.rows[j]);
            if (product->summation != SUM_PLAIN)
                add_exactly(product->coefficients[i], k, product->out + j, product->carries + j);
            for (int c = 0; product->summation == SUM_PLAIN && c < product->columns; c++)
                product->out[c * product->out_stride + j] +=
                    product->coefficients[c * product->coefficient_stride + i] * k;
        }
    return !team_stopped(reader->worker);
}

/* Its values are symmetric to the bit as they are. */
static bool block(Reader *reader, const Block *job) {
    const double *diagonal = reader->traits->diagonal;
    for (int32_t i = 0; i < job->rows.count && !team_stopped(reader->worker); i++)
        for (int32_t j = 0; j < job->columns.count; j++) {
            const int32_t row = job->rows.rows[i], column = job->columns.rows[j];
            double k =
                value(reader, job->precision, job->row_queries, row, job->column_queries, column);
            if (!isfinite(k))
                team_fail(reader->worker, FSVM_OVERFLOW);
            if (job->form == BLOCK_DISTANCES) {
                const double own = diagonal[row] + diagonal[column];
                k = own - 2 * k > FSVM_DISTANCE_ROUNDING * fabs(own) ? sqrt(own - 2 * k) : 0;
            }
            if (job->precision->accumulation == &FLOAT32)
                ((float *)job->out)[i * job->stride + j] = (float)k;
            else
                ((double *)job->out)[i * job->stride + j] = k;
        }
    return !team_stopped(reader->worker);
}

/* Inserts each row in turn into the query's list. */
static bool nearest(Reader *reader, const fsvm_matrix *inputs, const fsvm_neighbours *out) {
    const Precision *precision = reader->traits->errors.highest;
    for (int32_t q = 0; q < inputs->height; q++) {
        Queries *query = prepare(reader, precision, inputs, (RowList){&q, 1});
        int32_t *rows = out->rows + (int64_t)q * out->count;
        double *values = out->values + (int64_t)q * out->count;
        for (int32_t row = 0; query && row < reader->traits->count; row++) {
            const double k = value(reader, precision, NULL, row, query, 0);
            int64_t at = min_int(row, out->count);
            for (; at &&
                   k - out->diagonal[row] / 2 > values[at - 1] - out->diagonal[rows[at - 1]] / 2;
                 at--)
                if (at < out->count)
                    rows[at] = rows[at - 1], values[at] = values[at - 1];
            if (at < out->count)
                rows[at] = row, values[at] = k;
        }
        release(query);
    }
    return !team_stopped(reader->worker);
}

static bool open_gram(Worker *worker, fsvm_gram *gram, size_t cache_bytes) {
    (void)cache_bytes;
    const double cycles = gram->program.cycles;
    gram->traits.costs =
        (CostModel){cycles, cycles, .linear_row = cycles, .set_multiple = 1, .chunk_rows = 50};
    Reader reader = reader_open(worker, gram, (RowList){0});
    Queries **own = gram->state = team_allocate(worker, LENGTH(PRECISIONS), sizeof *own);
    for (int k = 0; own && k < LENGTH(PRECISIONS); k++)
        own[k] = prepare(&reader, gram->backend->precisions + k, gram->rows.inputs,
                         (RowList){gram->rows.rows, gram->rows.count});
    return !team_stopped(worker);
}

static void close_gram(fsvm_gram *gram) {
    for (int k = 0; k < LENGTH(PRECISIONS); k++)
        release(((Queries **)gram->state)[k]);
    memory_free(gram->state);
}

static size_t cached_bytes(const fsvm_gram *gram) { return (void)gram, 0; }
static bool give_back(void *gram) { return (void)gram, false; }
static bool ready(Reader *reader, const Precision *precision) {
    return own_rows(reader, precision);
}

const fsvm_backend LOOPS_BACKEND = {
    .supports = supports,
    .precisions = PRECISIONS,
    .precision_count = LENGTH(PRECISIONS),
    .step_costs = &STEP_COSTS,
    .open = open_gram,
    .close = close_gram,
    .cached_bytes = cached_bytes,
    .give_back = give_back,
    .ready = ready,
    .prepare = prepare,
    .release = release,
    .multiply = multiply,
    .block = block,
    .update = cpu_update,
    .nearest = nearest,
    .load = cpu_load,
    .smo = cpu_smo,
    .apply = cpu_apply,
};
