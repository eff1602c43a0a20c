#include "linear/l1_hessian.h"

#include "linear/l1_proof.h"
#include "linear/l1_tuning.h"
#include "runtime/costs.h"

enum { PICKED_AT_ONCE = 256, ROWS_BETWEEN_POLLS = 256 };

void hessian_lay_out(Hessian *h, Arena *arena) {
    const int64_t columns = columns_in(h->p);
    h->routines = &float64_routines(h->p->worker)->rows;
    TAKE(h->diagonal, columns), TAKE(h->scales, columns), TAKE(h->starts, columns + 1);
    TAKE(h->places, columns);
}

static void free_lines(Hessian *h) {
    memory_free(h->memory), h->memory = NULL;
    claim_lower(h->p->worker, h->claim, 0);
}

void hessian_free(Hessian *h) { memory_free(h->gram.memory), free_lines(h); }

/* Room for the lines, and a claim to that and so much besides. Other problems get a turn first. */
static bool reserve(Hessian *h, int64_t bytes, int64_t besides) {
    free_lines(h);
    return claim_raise(h->p->worker, h->claim, bytes + besides) &&
           (h->memory = team_allocate(h->p->worker, bytes, 1));
}

/* ---- The Gram matrix ---- */

bool hessian_from_gram(Hessian *h, RowList inside, RowList columns) {
    const int64_t size = columns.count;
    const int64_t bytes = columns_in(h->p) * columns_in(h->p) * (int64_t)sizeof(double);
    if (!(h->is_gram || reserve(h, bytes, bytes / 2)) ||
        !column_gram_update(&h->gram, h->p, inside, 0))
        return false;
    double *values = h->memory;
    for (int64_t row = 0; row < size && !team_stopped(h->p->worker); row++) {
        for (int64_t column = 0; column <= row; column++)
            values[row * size + column] = values[column * size + row] =
                2 * *gram_entry(h->gram.lines, columns.rows[row], columns.rows[column]);
        h->diagonal[row] = values[row * size + row], h->scales[row] = 1;
    }
    h->is_gram = true;
    h->lines = (fsvm_rows){.height = size, .width = size, .values = values};
    h->cycles = STREAMED_ENTRY_CYCLES * (double)(size * size);
    return !team_stopped(h->p->worker);
}

/* ---- The copy of the columns ---- */

typedef struct {
    const Hessian *h;
    int64_t *ends; /* of each line so far */
    float *values;
    int32_t *rows; /* of a sparse copy's entries */
} Copy;

/* Until the copy is made, `scales` has its inverses. */
static inline void put(const Copy *copy, int32_t place, int32_t at, double value) {
    const int64_t end = copy->ends[place]++;
    const float rounded = copy->values[end] = (float)(value * copy->h->scales[place]);
    copy->h->diagonal[place] += (double)rounded * rounded;
    if (copy->rows)
        copy->rows[end] = at;
}

/* Of every column, which is quicker than to ask which are wanted. */
static bool count_entries(const LinearProblem *p, RowList inside, int64_t *counts) {
    const fsvm_rows x = p->features->x;
    memset(counts, 0, (size_t)x.width * sizeof *counts);
    counts[x.width] = inside.count;
    for (int32_t at = 0; at < inside.count; at++) {
        const int32_t row = row_of(p, inside.rows[at]);
        if (at % ROWS_BETWEEN_POLLS == 0 && team_stopped(p->worker))
            return false;
        for (int64_t e = row_start(&x, row), last = row_start(&x, row + 1); e < last; e++)
            counts[row_column(&x, 0, e)]++;
    }
    return true;
}

/* Its entries are picked without a branch, as it is hard to foresee which are wanted. */
static void copy_sparse_row(const Copy *copy, int32_t row, int32_t at, double weight) {
    const fsvm_rows x = copy->h->p->features->x;
    const int32_t *places = copy->h->places;
    int64_t picked[PICKED_AT_ONCE];
    for (int64_t e = row_start(&x, row), last = row_start(&x, row + 1); e < last;) {
        int count = 0;
        for (const int64_t end = min_int(e + PICKED_AT_ONCE, last); e < end; e++)
            picked[count] = e, count += places[row_column(&x, 0, e)] >= 0;
        for (int k = 0; k < count; k++)
            put(copy, places[row_column(&x, 0, picked[k])], at, weight * row_entry(&x, picked[k]));
    }
}

static bool copy_rows(const Copy *copy, RowList inside, RowList columns) {
    const LinearProblem *p = copy->h->p;
    const fsvm_rows x = p->features->x;
    const int32_t of_bias = copy->h->places[x.width];
    for (int32_t at = 0; at < inside.count; at++) {
        const int32_t row = row_of(p, inside.rows[at]);
        const double weight = sqrt(2 * cost_of(p, inside.rows[at]));
        if (at % ROWS_BETWEEN_POLLS == 0 && team_stopped(p->worker))
            return false;
        if (x.starts)
            copy_sparse_row(copy, row, at, weight);
        for (int32_t place = 0; !x.starts && place < columns.count - (of_bias >= 0); place++)
            put(copy, place, at, weight * row_entry(&x, row * x.width + columns.rows[place]));
        if (of_bias >= 0)
            put(copy, of_bias, at, weight * p->bias);
    }
    return true;
}

bool hessian_from_columns(Hessian *h, RowList inside, RowList columns) {
    const LinearProblem *p = h->p;
    const bool is_sparse = p->features->x.starts;
    double most_cost = DBL_MIN;
    for (int32_t at = 0; at < inside.count; at++)
        most_cost = max_real(most_cost, cost_of(p, inside.rows[at]));
    Copy copy = {h, h->starts + 1, NULL, NULL};
    if (is_sparse && !count_entries(p, inside, copy.ends))
        return false;
    memset(h->places, -1, (size_t)columns_in(p) * sizeof *h->places);
    int64_t entries = h->starts[0] = 0;
    for (int32_t place = 0; place < columns.count; place++) {
        const int32_t column = columns.rows[place];
        const int64_t count = is_sparse ? copy.ends[column] : inside.count;
        copy.ends[place] = entries, entries += count;
        h->places[column] = place, h->diagonal[place] = 0;
        h->scales[place] = 1 / max_real(sqrt(most_cost) * norm_of(p, column), DBL_MIN);
    }
    if (!reserve(h, entries * (int64_t)(sizeof *copy.values + is_sparse * sizeof *copy.rows), 0))
        return false;
    copy.values = h->memory, copy.rows = is_sparse ? (int32_t *)(copy.values + entries) : NULL;
    if (!copy_rows(&copy, inside, columns))
        return false;
    for (int32_t place = 0; place < columns.count; place++) {
        h->scales[place] = 1 / h->scales[place];
        h->diagonal[place] *= h->scales[place] * h->scales[place];
    }
    h->lines = (fsvm_rows){.height = columns.count,
                           .width = inside.count,
                           .values = copy.values,
                           .starts = is_sparse ? h->starts : NULL,
                           .columns = copy.rows,
                           .is_float32 = true,
                           .wide_starts = true};
    h->cycles = (is_sparse ? PASS_SPARSE_CYCLES / 2 : STREAMED_ENTRY_CYCLES) * (double)entries +
                PASS_VARIABLE_CYCLES * columns.count;
    return true;
}

/* ---- Images ---- */

void hessian_add(const Hessian *h, int32_t place, double multiple, double *image) {
    multiple *= h->scales[place];
    h->routines->add(&h->lines, (RowList){&place, 1}, &multiple, image);
}

double hessian_read(const Hessian *h, int32_t place, const double *image) {
    if (h->is_gram)
        return image[place];
    double product;
    h->routines->dots(&h->lines, (RowList){&place, 1}, image, &product);
    return product * h->scales[place];
}

void hessian_read_all(const Hessian *h, RowList places, const double *image, double *out) {
    for (int32_t first = 0; first < places.count; first += LINES_BETWEEN_POLLS) {
        const RowList some = some_rows(places, first, LINES_BETWEEN_POLLS);
        const bool reads = !h->is_gram && !team_stopped(h->p->worker);
        if (reads)
            h->routines->dots(&h->lines, some, image, out + first);
        for (int32_t k = 0, at = first; k < some.count; k++, at++)
            out[at] = h->is_gram ? image[some.rows[k]]
                      : reads    ? out[at] * h->scales[some.rows[k]]
                                 : 0;
    }
}
