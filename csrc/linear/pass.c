#include "linear/pass.h"

#include "backend/cpu/simd/simd.h"
#include "runtime/costs.h"

enum {
    BLOCK_BYTES = 1 << 17,   /* of rows that are read twice, so that they stay in the L2 cache */
    ENTRIES_PER_PLACE = 12,  /* of a piece's own sum, which must be cleared and added */
    MERGED_PLACES = 1 << 14, /* in one piece of that */
};

typedef struct {
    const LinearProblem *p;
    const Pass *pass;
    int64_t pieces, stride;
    double *partials; /* a sum for each piece but a plain first, and after each sum its carries */
    Findings found[MOST_PIECES];
} Running;

double pass_cycles(const Features *features, double rows) {
    const double entry = features->x.starts ? PASS_SPARSE_CYCLES : PASS_DENSE_CYCLES;
    return rows * (PASS_VARIABLE_CYCLES + entry * features->mean_entries);
}

double dot_product(const double *a, const double *b, int64_t count) {
    double sum[4] = {0};
    int64_t at = 0;
    while (at + 4 <= count)
        UNROLLED_FOR (int k = 0; k < 4; k++, at++)
            sum[k] += a[at] * b[at];
    for (; at < count; at++)
        sum[0] += a[at] * b[at];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

static void add_findings(Findings *all, const Findings *some) {
    for (int k = 0; k < PASS_SUMS; k++)
        all->sums[k] += some->sums[k];
    all->largest = max_real(all->largest, some->largest);
}

static void find_products(const Routines *routines, const Running *run, PassBlock *block) {
    const LinearProblem *p = run->p;
    const double *vector = run->pass->vector;
    int32_t rows[BLOCK_VARIABLES];
    double carries[BLOCK_VARIABLES], *products = block->products;
    for (int32_t k = 0; k < block->count; k++)
        rows[k] = row_of(p, block->variables[k]);
    const RowList list = {rows, block->count};
    if (run->pass->kind != PASS_COMPENSATED) {
        routines->rows.dots(&p->features->x, list, vector, products);
        for (int32_t k = 0; k < block->count; k++)
            products[k] += p->bias * vector[bias_column(p, block->variables[k])];
        return;
    }
    routines->rows.compensated_dots(&p->features->x, list, vector, products, carries);
    for (int32_t k = 0; k < block->count; k++) {
        routines->add_multiple(p->bias, vector + bias_column(p, block->variables[k]), NULL, 1,
                               products + k, carries + k);
        products[k] += carries[k];
    }
}

/* Rows whose coefficient is 0 are not read. */
static void add_block(const Routines *routines, const Running *run, PassBlock *block, double *out) {
    const LinearProblem *p = run->p;
    const fsvm_rows *x = &p->features->x;
    const PassKind kind = run->pass->kind;
    double *coefficients = block->coefficients, totals[2] = {0};
    int32_t rows[BLOCK_VARIABLES], count = 0;
    for (int32_t k = 0; k < block->count; k++) {
        const int32_t i = block->variables[k];
        const int64_t column = bias_column(p, i);
        const double coefficient = coefficients[count] = coefficients[k];
        rows[count] = row_of(p, i);
        count += coefficient != 0;
        totals[0] += i < p->split ? coefficient : 0, totals[1] += i < p->split ? 0 : coefficient;
        if (kind == PASS_COMPENSATED)
            routines->add_multiple(coefficient, &p->bias, NULL, 1, out + column,
                                   out + run->stride / 2 + column);
    }
    const RowList list = {rows, count};
    if (kind == PASS_COMPENSATED) {
        routines->rows.compensated_add(x, list, coefficients, out, out + run->stride / 2);
        return;
    }
    (kind == PASS_SQUARES ? routines->rows.add_squares : routines->rows.add)(x, list, coefficients,
                                                                             out);
    for (int64_t column = x->width; column < columns_in(p); column++)
        out[column] += totals[column - x->width] * p->bias * (kind == PASS_SQUARES ? p->bias : 1);
}

static double *sum_of_piece(const Running *run, int64_t piece) {
    piece -= run->pass->kind != PASS_COMPENSATED;
    return piece < 0 ? run->pass->out : run->partials + piece * run->stride;
}

static void run_piece(Worker *worker, void *context, int64_t piece) {
    Running *run = context;
    const Pass *pass = run->pass;
    const Features *features = run->p->features;
    const Routines *routines = float64_routines(worker);
    const double row_bytes = 1 + features->mean_entries * (double)usual_entry_bytes(&features->x);
    const int32_t most =
        (int32_t)min_real(8 + 8 * floor(BLOCK_BYTES / 8 / row_bytes), BLOCK_VARIABLES);
    const int64_t last = pass->variables.count * (piece + 1) / run->pieces;
    double *out = pass->out ? sum_of_piece(run, piece) : NULL;
    if (out != pass->out)
        memset(out, 0, (size_t)run->stride * sizeof *out);
    Findings found = {0};
    PassBlock block;
    block.first = (int32_t)(pass->variables.count * piece / run->pieces);
    for (int blocks = 1; block.first < last && (blocks % 16 || !team_stopped(worker));
         block.first += block.count, blocks++) {
        block.count = (int32_t)min_int(most, last - block.first);
        block.variables = pass->variables.rows + block.first;
        block.found = (Findings){0};
        if (pass->vector)
            find_products(routines, run, &block);
        pass->visit(pass->context, &block);
        if (out)
            add_block(routines, run, &block, out);
        add_findings(&found, &block.found);
    }
    run->found[piece] = found;
}

static void merge_places(Worker *worker, void *context, int64_t index) {
    const Running *run = context;
    const int64_t first = index * MERGED_PLACES;
    const int64_t count = min_int(MERGED_PLACES, columns_in(run->p) - first);
    const bool compensated = run->pass->kind == PASS_COMPENSATED;
    double *out = run->pass->out + first;
    double *carries = compensated ? run->partials + run->stride / 2 + first : NULL;
    for (int64_t piece = !compensated; piece < run->pieces; piece++) {
        const double *sum = sum_of_piece(run, piece) + first;
        for (int64_t at = 0; !compensated && at < count; at++)
            out[at] += sum[at];
        for (int64_t at = 0; compensated && piece && at < count; at++)
            carries[at] += sum[run->stride / 2 + at];
        if (compensated)
            float64_routines(worker)->add_values(sum, count, out, carries);
    }
    for (int64_t at = 0; compensated && at < count; at++)
        out[at] += carries[at];
}

/* A power of two, which threads can share evenly. */
int64_t pass_pieces(const LinearProblem *p, const Pass *pass) {
    const double rows = pass->variables.count, entries = rows * p->features->mean_entries;
    double most = min_real(pass_cycles(p->features, rows) / PASS_PIECE_CYCLES, MOST_PIECES);
    if (pass->out)
        most = min_real(most, entries / ENTRIES_PER_PLACE / (double)columns_in(p));
    return most < 2 ? 1 : (int64_t)1 << ilogb(most);
}

bool pass_run(const LinearProblem *p, const Pass *pass, Findings *found) {
    const double cycles = pass_cycles(p->features, pass->variables.count);
    const int64_t columns = columns_in(p);
    const bool compensated = pass->kind == PASS_COMPENSATED;
    Running run;
    run.p = p, run.pass = pass, run.partials = NULL;
    run.pieces = pass_pieces(p, pass);
    run.stride = round_up(columns, CACHE_LINE / sizeof(double)) << compensated;
    const int64_t partials = pass->out ? run.pieces - !compensated : 0;
    if (partials &&
        !(run.partials = team_scratch(p->worker, SCRATCH_PARTIALS,
                                      (size_t)(partials * run.stride) * sizeof(double))))
        return false;
    const bool going = team_run(p->worker, run.pieces, cycles, run_piece, &run) &&
                       (!partials || team_run(p->worker, divide_up(columns, MERGED_PLACES),
                                              (double)(partials * columns), merge_places, &run));
    if (found)
        *found = (Findings){0};
    for (int64_t piece = 0; going && found && piece < run.pieces; piece++)
        add_findings(found, &run.found[piece]);
    return going;
}

static void count_entries(const void *context, PassBlock *block) {
    const LinearProblem *all = context;
    const fsvm_rows *x = &all->features->x;
    for (int32_t k = 0; k < block->count; k++) {
        const int32_t row = block->variables[k];
        const int64_t first = row_start(x, row), last = row_end(x, row);
        block->found.largest = max_real(block->found.largest, (double)(last - first));
        block->coefficients[k] = !all->weights || all->weights[row] > 0;
        for (int64_t e = first; !block->coefficients[k] && e < last; e++)
            block->found.sums[0] += 0 * row_entry(x, e);
    }
}

bool features_measure(Worker *worker, const fsvm_rows *x, const double *weights, double *norms,
                      Features *features) {
    const int32_t height = (int32_t)x->height;
    *features = (Features){*x, norms, .mean_entries = (double)entry_count(x) / height};
    int32_t *rows = team_allocate(worker, height, sizeof *rows);
    bool going = rows && features->norms;
    for (int32_t row = 0; going && row < height; row++)
        rows[row] = row;
    if (going)
        memset(features->norms, 0, (size_t)(x->width + 1) * sizeof(double));
    const LinearProblem all = {worker, features, height, .split = height, .weights = weights};
    const Pass pass = {{rows, height}, NULL, count_entries, &all, features->norms, PASS_SQUARES};
    Findings found;
    going = going && pass_run(&all, &pass, &found);
    memory_free(rows);
    if (!going)
        return false;
    features->most_entries = (int64_t)found.largest;
    features->squares = found.sums[0];
    for (int64_t column = 0; column < x->width; column++) {
        const double square = features->norms[column] + height * DBL_MIN; /* for any underflow */
        features->squares += square;
        features->norms[column] = sqrt(square) * (1 + (height + 4.0) * UNIT);
    }
    if (!isfinite(features->squares))
        team_fail(worker, FSVM_OVERFLOW);
    return isfinite(features->squares);
}

bool features_inspect(Worker *worker, const fsvm_rows *x, const double *weights,
                      Features *features) {
    double *norms = team_temporary(worker, x->width + 1, sizeof *norms);
    return features_measure(worker, x, weights, norms, features);
}
