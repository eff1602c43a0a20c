/* Medoids and linear systems, against the plain matrix. */
#include "algebra/cholesky.h"
#include "algebra/low_rank.h"
#include "plain.h"

static const double RIDGE = 1e-3;

/* Whether x solves the system of the listed rows, whose right side is the sines. */
static bool solves(const int32_t *listed, int count, const double *x) {
    double worst = 0;
    for (int i = 0; i < count; i++) {
        double product = RIDGE * x[i];
        for (int j = 0; j < count; j++)
            product += K[listed[i]][listed[j]] * x[j];
        worst = fmax(worst, fabs(product - sin(i + 1)));
    }
    return worst < 1e-8;
}

/* What the features miss is positive semidefinite, so its diagonal bounds all of it. */
static void check_low_rank(Worker *worker, void *context) {
    const double missed = 1e-5;
    Reader reader = reader_open(worker, context, (RowList){0});
    for (int count = 19; count <= ROWS / 4 && !reader.traits->indefinite; count = 4 * count + 15) {
        const Precision *float64 = reader.traits->errors.float64;
        const RowList list = {rows, count};
        const fsvm_rows x = low_rank_features(&reader, float64, list, missed, count);
        const double *values = x.values;
        double worst = values ? 0 : HUGE_VAL;
        for (int i = 0; values && i < count; i++)
            for (int j = 0; j < count; j++) {
                double rest = K[i][j];
                for (int k = 0; k < x.width; k++)
                    rest -= values[i * x.width + k] * values[j * x.width + k];
                worst = fmax(worst, fabs(rest));
            }
        memory_free((void *)values);
        expect(worst <= missed, "the features' products are the kernel's values");
        expect(!low_rank_features(&reader, float64, list, missed, (int32_t)x.width - 1).values,
               "a rank above the limit gives no features");
    }
}

/* A factor gains rows, loses ever more of them, and gains them again at its end. */
static void check_factor(Worker *worker, void *context) {
    enum { MOST = 2 * 8 * BAND + 17 }; /* several blocks of a solve, and part of a band */
    static double matrix[MOST * MOST];
    static Line work[(MOST / BAND + 6) * (MOST + BAND)];
    Line *bands[MOST / BAND + 1];
    Factor factor = {worker, .bands = bands};
    int32_t listed[MOST], removed[MOST];
    memcpy(listed, rows, sizeof listed);
    for (int every = 162;
         every > 1 && !reader_open(worker, context, (RowList){0}).traits->indefinite; every /= 9) {
        for (int i = factor.size; i < MOST; i++)
            for (int j = 0; j < MOST; j++)
                matrix[(i - factor.size) * MOST + j] = K[listed[i]][listed[j]] + RIDGE * (i == j);
        double x[MOST + BAND] = {0};
        memset(work, 0, sizeof work);
        for (int i = 0; i < MOST; i++)
            work[i][1] = sin(i + 1);
        if (!factor_append(&factor, matrix, MOST - factor.size) ||
            !solve_forward(&factor, &(Sides){work, 0}, 1))
            abort();
        for (int i = 0; i < MOST; i++)
            x[i] = work[i][1];
        expect(solve_backward(&factor, x) && solves(listed, MOST, x), "a changed factor solves");
        int32_t count = 0, moved[MOST];
        for (int i = 0; i < MOST; i++)
            if (i % (every / 3 + 2) == 1)
                moved[count] = listed[i], removed[count++] = i;
            else
                listed[i - count] = listed[i];
        memcpy(listed + MOST - count, moved, (size_t)count * sizeof *moved);
        if (!factor_remove(&factor, (RowList){removed, count}, work))
            abort();
    }
    factor_free(&factor);
}

static void check_medoids(const fsvm_call *call, fsvm_gram *gram) {
    int32_t medoids[] = {0, 1, ROWS - 1};
    double weights[ROWS], loss = 0, changes[ROWS] = {0}, least = 0;
    for (int i = 0; i < ROWS; i++)
        weights[i] = 1;
    fsvm_medoids search = {3, medoids, weights, 400000, 100, 0, false};
    MUST(fsvm_find_medoids(call, gram, &search));
    for (int i = 0; i < ROWS; i++) {
        double distances[ROWS];
        for (int j = 0; j < ROWS; j++)
            distances[j] = sqrt(fmax(K[i][i] + K[j][j] - 2 * K[i][j], 0));
        const double others = fmin(distances[medoids[1]], distances[medoids[2]]);
        for (int j = 0; j < ROWS; j++)
            changes[j] += fmin(others, distances[j]) - fmin(others, distances[medoids[0]]);
        loss += fmin(others, distances[medoids[0]]);
    }
    for (int j = 0; j < ROWS; j++)
        least = fmin(least, changes[j]);
    expect(search.converged && least >= -1e-6 * loss, "no row improves on the first medoid");
}

static void check_each(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix) {
    const fsvm_call call = {.isa = isa, .threads = 3};
    fsvm_gram *gram = make_gram(&call, kernel, matrix, 200000);
    check_medoids(&call, gram);
    MUST(team_call(&call, check_low_rank, gram));
    MUST(team_call(&call, check_factor, gram));
    fsvm_gram_destroy(gram);
}

void check_machines(void) { each_problem(check_each); }
