#include "agreement.h"

#include "backend.h"
#include "plain.h"

enum { COUNT = 120 };

/* Checks the KKT gap and the decision values in plain C. */
static fsvm_certificate solve_on(const fsvm_backend *backend, const Sample *sample, int width,
                                 Task task) {
    const Formulation formulation = task.formulation;
    const double tol = task.tol;
    const int32_t size = formulation == REGRESSION ? 2 * COUNT : COUNT;
    int32_t variables[2 * COUNT];
    int8_t signs[2 * COUNT];
    double p[2 * COUNT], upper[2 * COUNT], alpha[2 * COUNT] = {0}, coefficients[COUNT] = {0};
    for (int32_t i = 0; i < size; i++) {
        variables[i] = i % COUNT, signs[i] = i < size / 2 ? 1 : -1, upper[i] = task.C;
        p[i] = formulation == REGRESSION ? 0.1 - signs[i] * sin(9 * X[i % COUNT * width])
                                         : -(formulation == CLASSIFICATION);
    }
    fsvm_problem problem = {size, 0, variables, signs, p, upper, .tol = tol, .alpha = alpha};
    if (formulation == NU) {
        problem.split = size / 2;
        problem.totals[0] = 0.44 * COUNT * task.C, problem.totals[1] = -problem.totals[0];
    }
    const fsvm_call call = {.threads = 2, .backend = backend};
    const fsvm_matrix matrix = {COUNT, width, .values = X};
    fsvm_gram *gram = make_gram(&call, &sample->kernel, &matrix, 0);
    fsvm_certificate proof;
    MUST(fsvm_solve(&call, gram, &problem, 1,
                    &(fsvm_settings){INFINITY, INFINITY, -1, .shrinking = true}, &proof));
    for (int32_t i = 0; i < size; i++)
        coefficients[variables[i]] += signs[i] * alpha[i];
    double values[COUNT];
    const double bias = (proof.multipliers[0] + proof.multipliers[1]) / 2;
    MUST(fsvm_predict(&call, &(fsvm_model){gram, 2, NULL, NULL, coefficients, &bias, tol, 0},
                      (fsvm_queries){&matrix, NULL, COUNT}, &(fsvm_decisions){.values = values}));
    fsvm_gram_destroy(gram);

    Extremes parts[PARTS] = {NO_EXTREMES, NO_EXTREMES};
    double error = 0;
    for (int32_t i = 0; i < size; i++) {
        double sum = 0;
        for (int32_t j = 0; j < COUNT; j++)
            sum += coefficients[j] * K[j][variables[i]];
        const bool can_rise = alpha[i] < upper[i], can_fall = alpha[i] > 0;
        const unsigned moves = signs[i] > 0 ? can_rise * CAN_GROW + can_fall * CAN_SHRINK
                                            : can_fall * CAN_GROW + can_rise * CAN_SHRINK;
        const double gradient = -signs[i] * p[i] - sum;
        widen(&parts[i < problem.split], moves, gradient, gradient);
        error = fmax(error, fabs(sum + bias - values[variables[i]]));
    }
    const double gap = fmax(parts[0].up - parts[0].low, parts[1].up - parts[1].low);
    expect(proof.status == FSVM_CONVERGED && gap <= tol, "the KKT gap is within tol");
    expect(gap <= proof.proven_gap + 1e-12, "and within the proven gap");
    expect(error <= tol / 100, "decision values are right");
    return proof;
}

void expect_agreement(const fsvm_backend *backend, const Sample *sample, int width, double density,
                      Task task) {
    make_problem(sample, COUNT, width, density, 0);
    const fsvm_certificate cpu = solve_on(NULL, sample, width, task);
    const fsvm_certificate other = solve_on(backend, sample, width, task);
    if (sample->kernel.indefinite) /* then there is no duality gap, and no one optimum */
        return;
    expect(fabs(cpu.dual_objective - other.dual_objective) <=
               fmax(cpu.duality_gap, other.duality_gap) + 1e-12 * fabs(cpu.dual_objective),
           "the objectives agree to within their duality gaps");
}
