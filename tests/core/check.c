/* Checks of the core that need no Python, so that they can run under sanitizers and emulators:
 * the proven float32 bound, linear systems, KKT gaps recomputed in plain C, and equal bits for any
 * threads and cache, for every kernel, layout and instruction set. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "algebra/system.h"

enum { ROWS = 420, WIDEST = 150 };
static const double C = 3;

static double X[ROWS * WIDEST], K[ROWS][ROWS], p[ROWS], upper[ROWS];
static int32_t rows[ROWS];
static int8_t y[ROWS];
static int passed, failed, low_rank_systems;
static char setting[100];

static void expect(bool holds, const char *what) {
    ++*(holds ? &passed : &failed);
    if (!holds)
        printf("FAILED %s: %s\n", setting, what);
}

static double kernel_value(const fsvm_kernel *kernel, const double *a, const double *b, int width) {
    double dot = 0, distance = 0;
    for (int k = 0; k < width; k++) {
        dot += a[k] * b[k];
        distance += (a[k] - b[k]) * (a[k] - b[k]);
    }
    double argument = kernel->gamma * dot + kernel->coef0;
    return kernel->kind == FSVM_RBF       ? exp(-kernel->gamma * distance)
           : kernel->kind == FSVM_LINEAR  ? dot
           : kernel->kind == FSVM_SIGMOID ? tanh(argument)
                                          : pow(argument, kernel->degree);
}

static void make_problem(const fsvm_kernel *kernel, int width, double density) {
    srand48(1);
    for (int i = 0; i < ROWS; i++) {
        rows[i] = i, y[i] = i < ROWS / 2 ? 1 : -1, p[i] = -1, upper[i] = C;
        double scale = (i % 97 ? 2 : 8) / sqrt(width * density);
        for (int k = 0; k < width; k++)
            X[i * width + k] = drand48() < density ? (drand48() - 0.5 + 0.05 * y[i]) * scale : 0;
    }
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < ROWS; j++)
            K[i][j] = kernel_value(kernel, X + i * width, X + j * width, width);
}

static void check_bound(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    static float values[ROWS][ROWS];
    fsvm_gram *gram = context;
    void *out[ROWS];
    for (int i = 0; i < ROWS; i++)
        out[i] = values[i];
    gram_block(&(GramReader){worker, gram, 0}, LEVEL_SINGLE, (RowList){rows, ROWS}, out);
    const Rounding *rounding = &gram->rounding;
    double worst = 0;
    bool symmetric = true;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < ROWS; j++) {
            double bound = rounding->slacks[i] * rounding->slacks[j];
            bound = bound * (rounding->relative ? values[i][j] : 1) + SINGLE_FLOOR;
            worst = fmax(worst, fabs(values[i][j] - K[i][j]) / bound);
            symmetric &= values[i][j] == values[j][i];
        }
    expect(worst < 1, "float32 values are within their bound");
    expect(worst > 1e-3, "the bound is tight enough to be of use");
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

static void check(int isa, const fsvm_kernel *kernel, int width, double tol) {
    const fsvm_matrix matrix = {.height = ROWS, .width = width, .values = X};
    const fsvm_selection classes = {rows, (int32_t[]){0, ROWS / 2, ROWS}, 2};
    double alpha[2][ROWS] = {0}, coefficients[ROWS], values[ROWS];
    for (int run = 0; run < 2; run++) {
        const fsvm_call call = {.isa = isa, .threads = run ? 3 : 1};
        const fsvm_problem problem = {ROWS, 0, rows, y, p, upper, {0, 0}, tol, 0, alpha[run], NULL};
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
        const fsvm_model model = {gram, 2, coefficients, proof.multipliers, tol};
        if (fsvm_predict(&call, &model, &matrix, &(fsvm_decisions){.values = values}) ||
            team_call(&call, check_bound, gram) || team_call(&call, check_systems, gram))
            abort();
        expect(proof.status == FSVM_CONVERGED, "the solver converges");
        check_solution(alpha[run], values, proof.multipliers[0], tol);
        fsvm_gram_destroy(gram);
    }
    expect(!memcmp(alpha[0], alpha[1], sizeof alpha[0]), "threads and cache change no bit");
}

int main(void) {
    const fsvm_kernel kernels[] = {{FSVM_RBF, 0, 1.5, 0},
                                   {FSVM_LINEAR, 0, 1, 0},
                                   {FSVM_POLYNOMIAL, 3, 0.3, 1},
                                   {FSVM_SIGMOID, 0, 0.7, -0.2}};
    const struct {
        int width;
        double density, tol;
    } shapes[] = {{5, 1, 1e-3}, {WIDEST, 1, 1e-10}, {WIDEST, 0.2, 1e-10}};
    for (int k = 0; k < 4; k++)
        for (int s = 0; s < 3; s++) {
            make_problem(&kernels[k], shapes[s].width, shapes[s].density);
            for (int isa = 0; fsvm_isa_name(isa); isa++) {
                snprintf(setting, sizeof setting, "%s, kernel %d, shape %d", fsvm_isa_name(isa), k,
                         s);
                check(isa, &kernels[k], shapes[s].width, shapes[s].tol);
            }
        }
    expect(low_rank_systems > 0, "some systems have low rank");
    printf("core: %d passed, %d failed\n", passed, failed);
    return failed > 0;
}
