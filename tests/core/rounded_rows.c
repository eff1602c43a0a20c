/* The bounds on rows that are rounded to 16 bits, on rows that come close to them.
 *
 * All rows lie on one line, and all entries of a row are equal. Then rounding shrinks every row by
 * the same share, so it moves each product as far as it can, and in a known direction. */
#include "backend/gram.h"
#include "faults.h"
#include "kernel/bounds.h"
#include "programs.h"
#include "solver/gradient.h"

enum { WIDTH = 128, KINDS = 8, FEW = 640, MANY = 4400 };

/* Row i is of kind i % KINDS. Two kinds are 0, which makes that the centre. */
typedef struct {
    const char *name;
    double entries[KINDS];
} Line;

static const Line EVEN = {"even", {1, -1, 1.00001, -1.00002, 0, 0, 1.00003, -1.00004}},
                  UNEVEN = {"uneven", {1, -1, 0.3711, -0.0137, 0, 0, 3.1415, -2.7182}},
                  WHOLE = {"whole", {1, -1, 1, -1, 0, 0, 1, -1}}; /* which are not rounded */

typedef struct {
    Line line;
    double t; /* the exponent's term 2 gamma x.z, for two rows of ones */
    int32_t count, rows[MANY];
    long double values[KINDS][KINDS];
    fsvm_gram *gram;
} Rounding;

/* Does nothing on a processor where these rows are not packed as integers. */
static void on_line(Line line, int32_t count, double t, void (*check)(Worker *, void *)) {
    static Rounding job;
    const double gamma = t / (2 * WIDTH);
    double *X = allocate((size_t)count * WIDTH * sizeof *X);
    for (int32_t at = 0; at < count * WIDTH; at++)
        X[at] = line.entries[at / WIDTH % KINDS], job.rows[at / WIDTH] = at / WIDTH;
    for (int a = 0; a < KINDS; a++)
        for (int b = 0; b < KINDS; b++) {
            const long double apart = (long double)line.entries[a] - line.entries[b];
            job.values[a][b] = expl(-gamma * WIDTH * apart * apart);
        }
    Sample sample = {0};
    add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, gamma, 0);
    const fsvm_call call = {.threads = 2};
    job.line = line, job.t = t, job.count = count;
    describe("%d %s rows, t = %g", count, line.name, t);
    MUST(fsvm_gram_create(&call, &sample.kernel, &(fsvm_matrix){count, WIDTH, .values = X},
                          &(fsvm_selection){job.rows, (int32_t[]){0, count}, 1}, 1 << 20,
                          &job.gram));
    expect(!job.gram->program.steps->frame.centre.count, "the rows are centred");
    if (job.gram->traits.errors.lowest->rounds_rows)
        MUST(team_call(&call, check, &job));
    fsvm_gram_destroy(job.gram);
    free(X);
}

/* For each kind of row. */
static void multiply_exactly(const Rounding *job, const double *coefficients, long double *out) {
    for (int a = 0; a < KINDS; a++) {
        out[a] = 0;
        for (int32_t j = 0; j < job->count; j++)
            out[a] += coefficients[j] * job->values[a][j % KINDS];
    }
}

/* Each kind's coefficient. They make the linear part of the error cancel, or add up. */
static const double PATTERNS[][KINDS] = {
    {1, 1},     {1},       {1, -1},      {1, 1.3, -1, -1.3},      {1, -3},
    {1, 0, -1}, {[4] = 1}, {[6] = 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1}};

/* What the closer bound leaves of the plain one at the least, where the linear part cancels: the
 * rest of each term's move, and the worst case of its arithmetic. */
static double least_bound(const Rounding *job, const double *coefficients, int a) {
    const ErrorModel *model = &job->gram->traits.errors;
    const double *row_errors = accuracy_of(model, model->lowest)->row_errors;
    const double of_sum = bounds_arithmetic_error(job->gram->program.steps, model->lowest, WIDTH);
    long double total = 0;
    for (int32_t j = 0; j < job->count; j++) {
        const double x = job->line.entries[a], z = job->line.entries[j % KINDS];
        const double norms = job->t / 2 * (x * x + z * z);
        const long double value = job->values[a][j % KINDS];
        total +=
            fabs(coefficients[j]) * (row_errors[a] * row_errors[j] * fabsl(value - expl(-norms)) +
                                     value * (bounds_term_error(model->lowest) + of_sum * norms));
    }
    return (double)total;
}

static void check_tightened(Worker *worker, void *context) {
    const Rounding *job = context;
    Reader reader = reader_open(worker, job->gram, (RowList){0});
    const Precision *precision = reader.traits->errors.lowest;
    const double *row_errors = accuracy_of(&reader.traits->errors, precision)->row_errors;
    for (int pattern = 0; pattern < LENGTH(PATTERNS); pattern++) {
        double coefficients[2 * FEW], out[2 * KINDS] = {0}, errors[KINDS], total = 0;
        double *plain = out + KINDS;
        long double truth[KINDS];
        for (int32_t j = 0; j < FEW; j++) {
            coefficients[j] = 0.1 * PATTERNS[pattern][j % KINDS];
            coefficients[FEW + j] = fabs(coefficients[j]) * row_errors[j];
            total += fabs(coefficients[j]) + 1;
        }
        Product product = {precision, {job->rows, FEW}, {job->rows, KINDS}, .columns = 2};
        product.coefficients = coefficients, product.coefficient_stride = FEW;
        product.out = out, product.out_stride = KINDS;
        reader.backend->multiply(&reader, &product);
        for (int a = 0; a < KINDS; a++)
            errors[a] = plain[a] =
                plain[a] * row_errors[a] + precision->accumulation->floor * total;
        product.columns = 1;
        gram_tighten_errors(&reader, &product, errors);
        multiply_exactly(job, coefficients, truth);
        for (int a = 0; a < KINDS; a++) {
            expect(fabsl(out[a] - truth[a]) <= errors[a], "a sum is within its tightened bound");
            expect(errors[a] >= fmin(plain[a], least_bound(job, coefficients, a)),
                   "that covers each term's worst case");
        }
        if (!pattern && job->t > 0.01 && job->t < 0.2)
            expect(errors[0] < 1.2 * least_bound(job, coefficients, 0), "and little more");
    }
    reader_close(&reader);
}

/* Returns the largest true error of a support vector's gradient. */
static double prove_and_compare(const Rounding *job, FullGradient *g, Request request) {
    long double products[KINDS];
    double largest = 0;
    bool within = gradient_compute(g, request), small = true;
    multiply_exactly(job, g->dual->beta, products);
    for (int32_t i = 0; i < job->count; i++) {
        const double error = (double)fabsl(g->dual->target[i] - products[i % KINDS] - g->values[i]);
        within &= error <= g->errors[i];
        small &= !is_evaluated(g, i) || g->errors[i] <= CACHED_ERROR * request.tol;
        largest = g->dual->beta[i] ? fmax(largest, error) : largest;
    }
    expect(within, "every gradient is within its bound");
    expect(small, "the bounds that count towards the gap stay far below tol");
    return largest;
}

/* Half of the rows are support vectors. The others are so far from the margin that only the closer
 * bound decides them. Then a few coefficients rise again and again, so that their errors add up. */
static void check_proofs(Worker *worker, void *context) {
    enum { MOVING = 20 * KINDS };
    const double rises[] = {0.01, 0.01, 0.01, 0.07, 0.2, 0.04, 0.01}, distance = 0.009;
    const Rounding *job = context;
    const int32_t n = job->count;
    Reader reader = reader_open(worker, job->gram, (RowList){job->rows, n});
    Request request = {IN_FULL, reader.traits->errors.lowest, .tol = 1e-3};
    Dual dual;
    FullGradient g;
    Arena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        arena = (Arena){.memory = pass ? team_temporary(worker, 1, arena.used) : NULL};
        dual_lay_out(&dual, &arena, &reader, &(fsvm_problem){n, .rows = job->rows});
        gradient_lay_out(&g, &arena, &dual);
    }
    long double products[KINDS];
    for (int32_t i = 0; i < n; i++)
        dual.lower[i] = 0, dual.upper[i] = 1, dual.beta[i] = i < n / 2 ? 0.1 : 0;
    multiply_exactly(job, dual.beta, products);
    for (int32_t i = 0; i < n; i++)
        dual.target[i] = (double)products[i % KINDS] - (i < n / 2 ? 0 : distance);
    gradient_reset(&g, NULL);
    double largest = prove_and_compare(job, &g, request);
    expect(!is_evaluated(&g, n - KINDS) && g.errors[n - KINDS] < distance,
           "the closer bound decides a row");
    for (int proof = 0; proof < LENGTH(rises); proof++) {
        for (int32_t i = 0; i < MOVING; i += KINDS)
            dual.beta[i] += rises[proof];
        largest = fmax(largest, prove_and_compare(job, &g, request));
    }
    expect(largest > CACHED_ERROR * request.tol / 4, "changes are added in 16 bits");
    reader_close(&reader);
}

void check_rounded_rows(void) {
    const double exponents[] = {1e-4, 0.03, 0.1, 0.3, 1, 2, 8, 40};
    for (int k = 0; k < LENGTH(exponents); k++) {
        on_line(EVEN, FEW, exponents[k], check_tightened);
        on_line(UNEVEN, FEW, exponents[k], check_tightened);
        on_line(WHOLE, FEW, exponents[k], check_tightened);
    }
    on_line(EVEN, MANY, 0.3, check_proofs);
}
