/* KKT gaps and decision values, computed again in plain C. */
#include "plain.h"

enum { MANY = 6100 }; /* enough rows for a start from samples */
static const double C = 3;
static const fsvm_settings UNLIMITED = {INFINITY, INFINITY, -1, .shrinking = true};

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

static void check_small(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix) {
    const double tol = matrix->width < 10 ? 1e-3 : 1e-10;
    double p[ROWS], upper[ROWS], alpha[2][ROWS] = {0}, coefficients[ROWS], values[ROWS];
    for (int i = 0; i < ROWS; i++)
        p[i] = -1, upper[i] = C;
    for (int run = 0; run < 2; run++) {
        const fsvm_call call = {.isa = isa, .threads = run ? 3 : 1};
        const fsvm_problem problem = {ROWS, 0, rows, y, p, upper, .tol = tol, .alpha = alpha[run]};
        fsvm_certificate proof;
        fsvm_gram *gram = make_gram(&call, kernel, matrix, run ? 200000 : 0);
        MUST(fsvm_solve(&call, gram, &problem, 1, &UNLIMITED, &proof));
        expect(proof.status == FSVM_CONVERGED, "the solver converges");
        for (int i = 0; i < ROWS; i++)
            coefficients[i] = alpha[run][i] * y[i];
        const fsvm_model model = {gram, 2, NULL, NULL, coefficients, proof.multipliers, tol, 0};
        MUST(fsvm_predict(&call, &model, (fsvm_queries){matrix, NULL, ROWS},
                          &(fsvm_decisions){.values = values}));
        check_solution(alpha[run], values, proof.multipliers[0], tol);
        fsvm_gram_destroy(gram);
    }
    expect(!memcmp(alpha[0], alpha[1], sizeof alpha[0]), "threads and cache change no bit");
}

/* After the solve, one row is left out, from the solution and its gradient. */
void check_large_solve(const fsvm_backend *backend, int32_t count, double gamma) {
    enum { WIDTH = 3 };
    static double alpha[MANY], gradient[MANY], targets[MANY], bounds[MANY];
    static int32_t all[MANY];
    static int8_t signs[MANY];
    for (int i = 0; i < count; i++) {
        all[i] = i, signs[i] = i % 2 ? 1 : -1, targets[i] = -1, bounds[i] = 1, alpha[i] = 0;
        for (int k = 0; k < WIDTH; k++)
            X[i * WIDTH + k] = drand48() + drand48() + 0.3 * signs[i];
    }
    Sample sample = {0};
    add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, gamma, 0);
    const fsvm_call call = {.threads = 2, .backend = backend};
    fsvm_problem problem = {count, 0, all, signs, targets, bounds, .tol = 1e-3, alpha, gradient};
    fsvm_certificate proof;
    fsvm_gram *gram;
    MUST(fsvm_gram_create(&call, &sample.kernel, &(fsvm_matrix){count, WIDTH, .values = X},
                          &(fsvm_selection){all, (int32_t[]){0, count}, 1}, 0, &gram));
    MUST(fsvm_solve(&call, gram, &problem, 1, &UNLIMITED, &proof));
    double top = -INFINITY, bottom = INFINITY;
    int32_t held_out = 0;
    for (int i = 0; i < count; i++) {
        double v = signs[i];
        for (int j = 0; j < count; j++)
            if (alpha[j])
                v -= alpha[j] * signs[j] *
                     value_of(sample.steps, 1, X + i * WIDTH, X + j * WIDTH, WIDTH);
        top = (signs[i] > 0 ? alpha[i] < 1 : alpha[i] > 0) ? fmax(top, v) : top;
        bottom = (signs[i] > 0 ? alpha[i] > 0 : alpha[i] < 1) ? fmin(bottom, v) : bottom;
        held_out = alpha[i] > 0 && alpha[i] < 0.5 ? i : held_out;
    }
    describe("%d rows, gamma %g", count, gamma);
    expect(top - bottom <= problem.tol, "the KKT gap is within tol");
    bounds[held_out] = 0;
    problem.rules = (fsvm_rules){FSVM_START_GRADIENT, FSVM_STOP_SIGN, .held_out_row = held_out};
    MUST(fsvm_solve(&call, gram, &problem, 1, &UNLIMITED, &proof));
    expect(proof.held_out_value * signs[held_out] > 0, "a light support vector keeps its label");
    expect(proof.status == FSVM_SIGN_PROVEN, "that is proven before the end");
    fsvm_gram_destroy(gram);
}

void check_solver(void) {
    each_problem(check_small);
    if (brief)
        return;
    check_large_solve(NULL, MANY, 1);
    check_large_solve(NULL, MANY, 40);
}
