/* Class probabilities from those of the pairs: the second method of Wu, Lin and Weng (2004).
 *
 * It minimises p'Qp, the sum of (r_ji p_i - r_ij p_j)^2, over p that adds up to 1, one class at a
 * time. It stops where LIBSVM does, so that the same sigmoids give the same probabilities. */
#include "runtime/costs.h"
#include "runtime/team.h"

static const double TOLERANCE = 0.005; /* over the classes: how far Qp may be from constant */
static const double LEAST_PROBABILITY = 1e-7; /* in a pair, as in LIBSVM */
enum { LEAST_SWEEPS = 100 };

typedef struct {
    int64_t count, classes;
    const double *wins;
    double *probabilities;
} Coupling;

static double clipped(double probability) {
    return max_real(min_real(probability, 1 - LEAST_PROBABILITY), LEAST_PROBABILITY);
}

static void fill_matrix(const double *wins, int64_t k, double *Q) {
    for (int64_t i = 0; i < k; i++)
        Q[i * k + i] = 0;
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = i + 1; j < k; j++, wins++) {
            const double win = clipped(*wins), losses = 1 - win;
            Q[i * k + j] = Q[j * k + i] = -win * losses;
            Q[i * k + i] += losses * losses;
            Q[j * k + j] += win * win;
        }
}

static double dot(const double *a, const double *b, int64_t k) {
    double sum = 0;
    for (int64_t i = 0; i < k; i++)
        sum += a[i] * b[i];
    return sum;
}

static void couple_row(Worker *worker, void *context, int64_t row) {
    const Coupling *job = context;
    const int64_t k = job->classes;
    double *Q = team_scratch(worker, SCRATCH_BLOCK, (size_t)(k * k + k) * sizeof *Q);
    if (!Q)
        return;
    double *p = job->probabilities + row * k, *gradient = Q + k * k;
    if (k == 2) {
        p[0] = clipped(job->wins[row]), p[1] = 1 - p[0];
        return;
    }
    fill_matrix(job->wins + row * (k * (k - 1) / 2), k, Q);
    for (int64_t i = 0; i < k; i++)
        p[i] = 1 / (double)k;
    for (int64_t sweep = 0; sweep < max_int(LEAST_SWEEPS, k) && !team_stopped(worker); sweep++) {
        memset(gradient, 0, (size_t)k * sizeof *gradient);
        for (int64_t j = 0; j < k; j++) /* Q is symmetric, and its rows fill vectors */
            for (int64_t i = 0; i < k; i++)
                gradient[i] += Q[j * k + i] * p[j];
        double objective = dot(p, gradient, k), error = 0;
        for (int64_t i = 0; i < k; i++)
            error = max_real(error, fabs(gradient[i] - objective));
        if (error < TOLERANCE / (double)k)
            return;
        for (int64_t i = 0; i < k; i++) {
            const double step = (objective - gradient[i]) / Q[i * k + i], shrink = 1 / (1 + step);
            objective += step * (step * Q[i * k + i] + 2 * gradient[i]);
            objective *= shrink * shrink;
            p[i] += step;
            for (int64_t j = 0; j < k; j++) {
                p[j] *= shrink;
                gradient[j] = (gradient[j] + step * Q[i * k + j]) * shrink;
            }
        }
    }
}

static void couple_rows(Worker *worker, void *context) {
    const Coupling *job = context;
    const double entries = (double)(job->count * job->classes * job->classes);
    team_run(worker, job->count, COUPLING_ENTRY_CYCLES * entries, couple_row, context);
}

fsvm_error fsvm_couple(const fsvm_call *call, int64_t count, int64_t classes, const double *wins,
                       double *probabilities) {
    return team_call(call, couple_rows, &(Coupling){count, classes, wins, probabilities});
}
