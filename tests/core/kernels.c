/* The proven float32 bound, on fixed and random programs; linear systems; and strings. */
#include "algebra/system.h"
#include "plain.h"

enum { RANDOM_PROGRAMS = 140 };

static int low_rank_systems, single_programs;
static double tightest;

static void check_bound(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    static float values[ROWS][ROWS];
    fsvm_gram *gram = context;
    void *out[ROWS] = {0};
    const RowList all = {rows, gram->count};
    for (int i = 0; i < all.count; i++)
        out[i] = values[i];
    gram_reduce(&(GramReader){worker, .gram = gram}, LEVEL_SINGLE, all, all, reduce_to_rows, out,
                REUSE_NOTHING);
    const Rounding *rounding = &gram->rounding;
    double worst = 0;
    bool symmetric = true;
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < all.count; j++) {
            double bound = rounding->slacks[i] * rounding->slacks[j];
            bound = bound * (rounding->relative ? values[i][j] : 1) + SINGLE_FLOOR;
            const double share = fabs(values[i][j] - K[i][j]) / bound;
            worst = fmax(worst, isnan(share) ? INFINITY : share);
            symmetric &= values[i][j] == values[j][i];
        }
    expect(worst < 1, "float32 values are within their bound");
    tightest = worst;
    expect(symmetric, "values are symmetric to the bit");
}

/* Both factorisations, on sizes that end inside a panel, against the plain product. */
static void check_systems(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    GramReader reader = {worker, .gram = context};
    System system = {.reader = &reader};
    const double ridge = 1e-3;
    for (int count = 1; count <= ROWS && !reader.gram->indefinite; count = 4 * count + 15) {
        double x[ROWS], worst = 0;
        for (int i = 0; i < count; i++)
            x[i] = sin(i + 1);
        if (!system_factor(&system, LEVEL_DOUBLE, (RowList){rows, count}, ridge, INFINITY))
            abort();
        system_solve(&system, x);
        for (int i = 0; i < count; i++) {
            double product = ridge * x[i];
            for (int j = 0; j < count; j++)
                product += K[i][j] * x[j];
            worst = fmax(worst, fabs(product - sin(i + 1)));
        }
        expect(worst < 1e-8, "a linear system is solved");
        low_rank_systems += system.low_rank;
    }
    system_free(&system);
}

static void check_kernel(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix) {
    const fsvm_call call = {.isa = isa, .threads = 3};
    fsvm_gram *gram = make_gram(&call, kernel, matrix, 200000);
    MUST(team_call(&call, check_bound, gram));
    expect(tightest > 1e-3, "the bound is tight enough to be of use");
    MUST(team_call(&call, check_systems, gram));
    fsvm_gram_destroy(gram);
}

static void check_random_program(int seed) {
    enum { SOME = 110 };
    srand48(seed);
    Sample sample = {0};
    add_tree(&sample, 1 + seed % 3, seed % 2 ? base(&sample, FSVM_CENTRED, -1) : -1);
    const int width = seed % 5 < 3 ? 4 : WIDEST;
    make_problem(&sample, SOME, width, seed % 5 == 4 ? 0.1 : 0.9, seed % 7 < 2 ? 4 : 0);
    for (int isa = 0; isa < isa_count; isa++) {
        const fsvm_call call = {.isa = isa, .threads = 1};
        fsvm_gram *gram;
        describe("%s, random program %d", fsvm_isa_name(isa), seed);
        if (fsvm_gram_create(&call, &sample.kernel, &(fsvm_matrix){SOME, width, .values = X},
                             &(fsvm_selection){rows, (int32_t[]){0, SOME}, 1}, 0, &gram))
            continue; /* it overflows, or cannot be normalised */
        if (gram->rounding.lowest == LEVEL_SINGLE && ++single_programs)
            team_call(&call, check_bound, gram);
        fsvm_gram_destroy(gram);
    }
}

/* The values of strings are tested from Python. This runs their memory past the sanitizers. */
static void check_strings(int isa, fsvm_operation operation) {
    enum { SOME = 75 };
    static int32_t places[SOME * SOME], starts[SOME + 1];
    for (int i = 0; i < SOME; i++) {
        starts[i + 1] = starts[i] + (int32_t)(lrand48() % 40);
        for (int at = starts[i]; at < starts[i + 1]; at++)
            places[at] = at - starts[i], X[at] = lrand48() % 30 ? 1 + (double)(lrand48() % 3) : -1;
    }
    const fsvm_matrix strings = {SOME, 40, X, starts, places, .wide_indices = false};
    const fsvm_call call = {.isa = isa, .threads = 2};
    Sample sample = {0};
    add(&sample, operation, -1, -1, 3, 1, 3);
    fsvm_gram *gram = make_gram(&call, &sample.kernel, &strings, 0);
    MUST(fsvm_gram_evaluate(&call, gram, &strings, 0, &K[0][0]));
    const double *values = (const double *)K;
    double error = 0, trace = 0;
    for (int i = 0; i < SOME; i++) {
        trace += values[i * (SOME + 1)];
        error += fabs(values[i * (SOME + 1)] - fsvm_gram_diagonal(gram)[i]);
        for (int j = 0; j < i; j++)
            error += fabs(values[i * SOME + j] - values[j * SOME + i]);
    }
    describe("%s, string operation %d", fsvm_isa_name(isa), operation);
    expect(trace > 0 && error == 0, "whole numbers are symmetric, and match their diagonal");
    fsvm_gram_destroy(gram);
}

void check_kernels(void) {
    each_problem(check_kernel);
    for (int seed = 0; seed < RANDOM_PROGRAMS; seed++)
        check_random_program(seed);
    for (int isa = 0; isa < isa_count; isa++)
        for (int operation = FSVM_MISMATCH; operation <= FSVM_WEIGHTED_DEGREE; operation++)
            check_strings(isa, operation);
    describe("all programs");
    expect(single_programs > RANDOM_PROGRAMS / 2, "most programs run in float32");
    expect(low_rank_systems > 0, "some systems have low rank");
}
