/* Checks of the core that need no Python, so that they can run under sanitizers and emulators:
 * the proven float32 bound, linear systems, KKT gaps recomputed in plain C, and equal bits for any
 * threads and cache, for every kernel, layout and instruction set; the other machines; and the
 * bound on random programs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "algebra/system.h"
#include "programs.h"

enum { ROWS = 420, WIDEST = 150, RANDOM_PROGRAMS = 140 };
static const double C = 3;

static double X[ROWS * WIDEST], K[ROWS][ROWS], p[ROWS], upper[ROWS];
static int32_t rows[ROWS];
static int8_t y[ROWS];
static int passed, failed, low_rank_systems, single_programs;
static double tightest;
static char setting[100];

static void expect(bool holds, const char *what) {
    ++*(holds ? &passed : &failed);
    if (!holds)
        printf("FAILED %s: %s\n", setting, what);
}

/* A few rows lie far out, and all lie `offset` from the origin. */
static void make_problem(const Sample *sample, int count, int width, double density,
                         double offset) {
    for (int i = 0; i < count; i++) {
        rows[i] = i, y[i] = i < ROWS / 2 ? 1 : -1, p[i] = -1, upper[i] = C;
        const double scale = (i % 97 ? 2 : 8) / sqrt(width * density);
        for (int k = 0; k < width; k++) {
            const double x = drand48() < density ? (drand48() - 0.5 + 0.05 * y[i]) * scale : 0;
            X[i * width + k] = (sample->non_negative ? fabs(x) : x) + offset / sqrt(width);
        }
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            K[i][j] = K[j][i] = value_of(sample->steps, sample->kernel.count - 1, X + i * width,
                                         X + j * width, width);
}

static void check_bound(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    static float values[ROWS][ROWS];
    fsvm_gram *gram = context;
    void *out[ROWS] = {0};
    const RowList all = {rows, gram->count};
    for (int i = 0; i < all.count; i++)
        out[i] = values[i];
    gram_reduce(&(GramReader){worker, gram, 0}, LEVEL_SINGLE, all, all, reduce_to_rows, out,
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
    GramReader reader = {worker, context, 0};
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

static void check_solution(const double *alpha, const double *values, double b, double tol) {
    double top = -INFINITY, bottom = INFINITY, error = 0;
    for (int i = 0; i < ROWS; i++) {
        double f = 0;
        for (int j = 0; j < ROWS; j++)
            f += K[i][j] * alpha[j] * y[j];
        if (y[i] > 0 ? alpha[i] < C : alpha[i] > 0)
            top = fmax(top, y[i] - f);
        if (y[i] > 0 ? alpha[i] > 0 : alpha[i] < C)
            bottom = fmin(bottom, y[i] - f);
        error += fabs(f + b - values[i]);
    }
    expect(top - bottom <= tol, "the KKT gap is within tol");
    expect(error < 1e-8, "decision values are right");
}

/* Neighbours, medoids and products, against the plain matrix. */
static void check_machines(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *matrix) {
    enum { NEAREST = 3, VECTORS = 2 };
    static double values[ROWS][NEAREST], products[VECTORS][ROWS], weights[ROWS];
    static int32_t found[ROWS][NEAREST];
    int32_t medoids[] = {0, 1, ROWS - 1};
    for (int i = 0; i < ROWS; i++)
        weights[i] = 1;
    fsvm_medoids search = {3, medoids, weights, 400000, 100, 0, false};
    if (fsvm_find_neighbours(
            call, gram, matrix,
            &(fsvm_neighbours){NEAREST, fsvm_gram_diagonal(gram), found[0], values[0]}) ||
        fsvm_gram_multiply(call, gram, NULL, 0, VECTORS, X, products[0]) ||
        fsvm_find_medoids(call, gram, &search))
        abort();
    double error = 0, loss = 0, changes[ROWS] = {0}, least = 0;
    int nearer = 0;
    for (int i = 0; i < ROWS; i++) {
        double distances[ROWS], product = 0;
        for (int j = 0; j < ROWS; j++) {
            distances[j] = sqrt(fmax(K[i][i] + K[j][j] - 2 * K[i][j], 0));
            product += K[i][j] * X[ROWS + j];
        }
        const double others = fmin(distances[medoids[1]], distances[medoids[2]]);
        int count = 0;
        for (int j = 0; j < ROWS; j++) {
            count += distances[j] < distances[found[i][NEAREST - 1]] - 1e-6;
            changes[j] += fmin(others, distances[j]) - fmin(others, distances[medoids[0]]);
        }
        nearer = count > nearer ? count : nearer;
        loss += fmin(others, distances[medoids[0]]);
        error = fmax(error, fabs(product - products[1][i]) / (1 + fabs(product)));
    }
    for (int j = 0; j < ROWS; j++)
        least = fmin(least, changes[j]);
    expect(nearer < NEAREST, "no row is nearer than the neighbours");
    expect(search.converged && least >= -1e-6 * loss, "no row improves on the first medoid");
    expect(error < 1e-10, "products are right");
}

/* A program that is just a distance, which float32 screens. */
static void check_screening(int isa, int width, double density) {
    Sample sample = {0};
    base(&sample, FSVM_DISTANCE, -1);
    make_problem(&sample, ROWS, width, density, 0);
    const fsvm_matrix matrix = {.height = ROWS, .width = width, .values = X};
    const fsvm_call call = {.isa = isa, .threads = 3};
    fsvm_gram *gram;
    if (fsvm_gram_create(&call, &sample.kernel, &matrix,
                         &(fsvm_selection){rows, (int32_t[]){0, ROWS}, 1}, 0, &gram))
        abort();
    snprintf(setting, sizeof setting, "%s, distances of %d columns", fsvm_isa_name(isa), width);
    check_machines(&call, gram, &matrix);
    fsvm_gram_destroy(gram);
}

static void check(int isa, const fsvm_kernel *kernel, int width, double tol) {
    const fsvm_matrix matrix = {.height = ROWS, .width = width, .values = X};
    const fsvm_selection classes = {rows, (int32_t[]){0, ROWS / 2, ROWS}, 2};
    double alpha[2][ROWS] = {0}, coefficients[ROWS], values[ROWS];
    for (int run = 0; run < 2; run++) {
        const fsvm_call call = {.isa = isa, .threads = run ? 3 : 1};
        const fsvm_problem problem = {ROWS,   0,   rows, y,          p,    upper,
                                      {0, 0}, tol, 0,    alpha[run], NULL, NULL};
        fsvm_certificate proof;
        fsvm_gram *gram;
        if (fsvm_gram_create(&call, kernel, &matrix, &classes, run ? 200000 : 0, &gram) ||
            fsvm_solve(&call, gram, &problem, 1,
                       &(fsvm_settings){.earliest_stop = INFINITY,
                                        .latest_stop = INFINITY,
                                        .max_steps = -1,
                                        .shrinking = true},
                       &proof))
            abort();
        for (int i = 0; i < ROWS; i++)
            coefficients[i] = alpha[run][i] * y[i];
        const fsvm_model model = {gram, 2, NULL, NULL, coefficients, proof.multipliers, tol};
        if (fsvm_predict(&call, &model, (fsvm_queries){&matrix, NULL, ROWS},
                         &(fsvm_decisions){.values = values}) ||
            team_call(&call, check_bound, gram) || team_call(&call, check_systems, gram))
            abort();
        expect(tightest > 1e-3, "the bound is tight enough to be of use");
        expect(proof.status == FSVM_CONVERGED, "the solver converges");
        check_solution(alpha[run], values, proof.multipliers[0], tol);
        if (run)
            check_machines(&call, gram, &matrix);
        fsvm_gram_destroy(gram);
    }
    expect(!memcmp(alpha[0], alpha[1], sizeof alpha[0]), "threads and cache change no bit");
}

static void check_random_program(int seed) {
    enum { SOME = 110 };
    srand48(seed);
    Sample sample = {0};
    add_tree(&sample, 1 + seed % 3, seed % 2 ? base(&sample, FSVM_CENTRED, -1) : -1);
    const int width = seed % 5 < 3 ? 4 : WIDEST;
    make_problem(&sample, SOME, width, seed % 5 == 4 ? 0.1 : 0.9, seed % 7 < 2 ? 4 : 0);
    for (int isa = 0; fsvm_isa_name(isa); isa++) {
        const fsvm_call call = {.isa = isa, .threads = 1};
        fsvm_gram *gram;
        snprintf(setting, sizeof setting, "%s, random program %d", fsvm_isa_name(isa), seed);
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
    fsvm_gram *gram;
    if (fsvm_gram_create(&call, &sample.kernel, &strings,
                         &(fsvm_selection){rows, (int32_t[]){0, SOME}, 1}, 0, &gram) ||
        fsvm_gram_evaluate(&call, gram, &strings, 0, &K[0][0]))
        abort();
    const double *values = (const double *)K;
    double error = 0, trace = 0;
    for (int i = 0; i < SOME; i++) {
        trace += values[i * (SOME + 1)];
        error += fabs(values[i * (SOME + 1)] - fsvm_gram_diagonal(gram)[i]);
        for (int j = 0; j < i; j++)
            error += fabs(values[i * SOME + j] - values[j * SOME + i]);
    }
    snprintf(setting, sizeof setting, "%s, string operation %d", fsvm_isa_name(isa), operation);
    expect(trace > 0 && error == 0, "whole numbers are symmetric, and match their diagonal");
    fsvm_gram_destroy(gram);
}

/* Enough rows for a start from samples; then one is left out, from the solution and its hint. */
static void check_large(double gamma) {
    enum { MANY = 6100, WIDTH = 3 };
    static double alpha[MANY], gradient[MANY], targets[MANY], bounds[MANY];
    static int32_t all[MANY];
    static int8_t signs[MANY];
    for (int i = 0; i < MANY; i++) {
        all[i] = i, signs[i] = i % 2 ? 1 : -1, targets[i] = -1, bounds[i] = 1, alpha[i] = 0;
        for (int k = 0; k < WIDTH; k++)
            X[i * WIDTH + k] = drand48() + drand48() + 0.3 * signs[i];
    }
    Sample sample = {0};
    add(&sample, FSVM_DECAY, base(&sample, FSVM_DISTANCE, -1), -1, 0, gamma, 0);
    const fsvm_call call = {.threads = 2};
    fsvm_settings settings = {INFINITY, INFINITY, -1, .shrinking = true};
    fsvm_problem problem = {MANY, 0,    all, signs, targets,  bounds,
                            {0},  1e-3, 0,   alpha, gradient, NULL};
    fsvm_certificate proof;
    fsvm_gram *gram;
    if (fsvm_gram_create(&call, &sample.kernel, &(fsvm_matrix){MANY, WIDTH, .values = X},
                         &(fsvm_selection){all, (int32_t[]){0, MANY}, 1}, 0, &gram) ||
        fsvm_solve(&call, gram, &problem, 1, &settings, &proof))
        abort();
    double top = -INFINITY, bottom = INFINITY;
    int32_t probe = 0;
    for (int i = 0; i < MANY; i++) {
        double v = signs[i];
        for (int j = 0; j < MANY; j++)
            if (alpha[j])
                v -= alpha[j] * signs[j] *
                     value_of(sample.steps, 1, X + i * WIDTH, X + j * WIDTH, WIDTH);
        top = (signs[i] > 0 ? alpha[i] < 1 : alpha[i] > 0) ? fmax(top, v) : top;
        bottom = (signs[i] > 0 ? alpha[i] > 0 : alpha[i] < 1) ? fmin(bottom, v) : bottom;
        probe = alpha[i] > 0 && alpha[i] < 0.5 ? i : probe;
    }
    snprintf(setting, sizeof setting, "many rows, gamma %g", gamma);
    expect(top - bottom <= problem.tol, "the KKT gap is within tol");
    bounds[probe] = 0, problem.probe = &probe, settings.hinted = true;
    if (fsvm_solve(&call, gram, &problem, 1, &settings, &proof))
        abort();
    expect(proof.probe_value * signs[probe] > 0, "a light support vector keeps its label");
    expect(proof.status == FSVM_SETTLED, "that is proven before the end");
    fsvm_gram_destroy(gram);
}

/* Random text, in buffers of exactly the sizes that the reader asks for. */
static void check_table(void) {
    static const char *const PIECES[] = {"1 ", " 2:", " 3:", ":", "0",  "7",    ".",   "e",
                                         "-",  "+",   "\n",  "#", "\t", "qid:", "\n1 "};
    int read = 0, sound = 0;
    snprintf(setting, sizeof setting, "random text");
    for (int trial = 0; trial < 20000; trial++) {
        char draft[4096] = "1 ";
        for (long k = lrand48() % 7; k > 0; k--) {
            const char *piece = PIECES[lrand48() % (long)(sizeof PIECES / sizeof *PIECES)];
            for (int times = lrand48() % 50 || piece[1] ? 1 : 500; times > 0; times--)
                strcat(draft, piece);
        }
        size_t length = strlen(strcat(draft, "\n")), lines = 0, pairs = 0;
        for (size_t k = 0; k < length; k++)
            lines += draft[k] == '\n', pairs += draft[k] == ':';
        char *text = memcpy(malloc(length), draft, length);
        fsvm_table table = {.leading = 1,
                            .first_index = 1,
                            .last_index = INT32_MAX,
                            .numbers = malloc(lines * sizeof(double)),
                            .ends = malloc(lines * sizeof(int64_t)),
                            .columns = malloc(pairs * sizeof(int32_t)),
                            .values = malloc(pairs * sizeof(double))};
        read += !fsvm_read_table(text, (int64_t)length, &table);
        sound += table.numbers[0] == 1 && table.place < (int64_t)length;
        free(text), free(table.numbers), free(table.ends), free(table.columns), free(table.values);
    }
    expect(sound == 20000, "the first label is read, and a fault lies in the text");
    expect(read > 2000 && read < 18000, "some texts are read, and some are refused");
}

int main(void) {
    const struct {
        int width;
        double density, tol;
    } shapes[] = {{5, 1, 1e-3}, {WIDEST, 1, 1e-10}, {WIDEST, 0.2, 1e-10}};
    for (int k = 0; k <= LEAVES; k++)
        for (int s = 0; s < 3; s += k < 4 ? 1 : 2) {
            Sample sample = {0};
            srand48(1);
            if (k < LEAVES) {
                add_leaf(&sample, k, -1);
            } else {
                const int centred = base(&sample, FSVM_CENTRED, -1),
                          rbf = add_leaf(&sample, 0, centred);
                add(&sample, FSVM_SUM, rbf, add_leaf(&sample, 2, centred), 0, 1, 0.5);
            }
            make_problem(&sample, ROWS, shapes[s].width, shapes[s].density, 0);
            for (int isa = 0; fsvm_isa_name(isa); isa++) {
                snprintf(setting, sizeof setting, "%s, kernel %d, shape %d", fsvm_isa_name(isa), k,
                         s);
                check(isa, &sample.kernel, shapes[s].width, shapes[s].tol);
            }
        }
    for (int seed = 0; seed < RANDOM_PROGRAMS; seed++)
        check_random_program(seed);
    for (int isa = 0; fsvm_isa_name(isa); isa++)
        for (int operation = FSVM_MISMATCH; operation <= FSVM_WEIGHTED_DEGREE; operation++)
            check_strings(isa, operation);
    for (int isa = 0; fsvm_isa_name(isa); isa++)
        for (int s = 0; s < 3; s++)
            check_screening(isa, shapes[s].width, shapes[s].density / (1 + s));
    check_table();
    check_large(1);
    check_large(40);
    expect(single_programs > RANDOM_PROGRAMS / 2, "most programs run in float32");
    expect(low_rank_systems > 0, "some systems have low rank");
    printf("core: %d passed, %d failed\n", passed, failed);
    return failed > 0;
}
