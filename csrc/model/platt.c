/* Platt's sigmoid, by Newton's method with backtracking (Lin, Lin and Weng, 2007). */
#include "runtime/costs.h"
#include "runtime/team.h"

/* Newton's method converges quadratically, so after a step that gains this little, it is done. */
static const double LAST_GAIN = 1e-9;
enum { MOST_EVALUATIONS = 200 };

/* One sample, with its values in deviations from their mean so that their units do not matter. */
typedef struct {
    int64_t count;
    const double *values, *weights;
    const int8_t *y;
    double total, mean, per_deviation;
    double targets[2]; /* for the positive class, then the negative */
    double prior;      /* the constant that fits them best */
} Sample;

typedef struct {
    double slope, constant;
    double loss, gradient[2], hessian[3];
} Trial;

static void describe(Sample *sample) {
    double weights[2] = {0}, counts[2] = {0}, variance = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        weights[sample->y[i] < 0] += sample->weights[i];
        counts[sample->y[i] < 0]++;
    }
    sample->total = weights[0] + weights[1];
    for (int64_t i = 0; i < sample->count; i++)
        sample->mean += sample->weights[i] / sample->total * sample->values[i];
    for (int64_t i = 0; i < sample->count; i++) {
        const double deviation = sample->values[i] - sample->mean;
        variance += sample->weights[i] / sample->total * deviation * deviation;
    }
    /* Values that differ only by rounding say nothing. */
    sample->per_deviation =
        sqrt(variance) > 1e-12 * max_real(1, fabs(sample->mean)) ? 1 / sqrt(variance) : 0;
    /* A weight counts as that many rows, but weights that were scaled down lose no evidence. */
    sample->targets[0] = 1 - 1 / (max_real(weights[0], counts[0]) + 2);
    sample->targets[1] = 1 / (max_real(weights[1], counts[1]) + 2);
    const double positive = weights[0] * sample->targets[0] + weights[1] * sample->targets[1];
    sample->prior = log(sample->total / positive - 1);
}

static Trial evaluate(const Sample *sample, double slope, double constant) {
    const double per_total = 1 / sample->total;
    Trial trial = {.slope = slope, .constant = constant};
    for (int64_t i = 0; i < sample->count; i++) {
        const double x = (sample->values[i] - sample->mean) * sample->per_deviation;
        const double z = slope * x + constant, small = exp(-fabs(z)), large = 1 / (1 + small);
        const double weight = sample->weights[i] * per_total;
        const double target = sample->targets[sample->y[i] < 0];
        const double error = weight * (target - (z > 0 ? small * large : large));
        const double curvature = weight * small * large * large;
        trial.loss += weight * (target * z - min_real(z, 0) - log(large));
        trial.gradient[0] += error * x, trial.gradient[1] += error;
        trial.hessian[0] += curvature * x * x, trial.hessian[1] += curvature * x;
        trial.hessian[2] += curvature;
    }
    return trial;
}

static Trial minimise(Worker *worker, const Sample *sample) {
    Trial best = evaluate(sample, -1, sample->prior);
    double share = 1;
    for (int k = 0; k < MOST_EVALUATIONS && !team_stopped(worker); k++) {
        const double *g = best.gradient, *h = best.hessian;
        const double determinant = h[0] * h[2] - h[1] * h[1];
        const double slope = (h[1] * g[1] - h[2] * g[0]) / determinant;
        const double constant = (h[1] * g[0] - h[0] * g[1]) / determinant;
        const double gain = -(slope * g[0] + constant * g[1]);
        if (!isfinite(gain))
            break;
        if (gain < LAST_GAIN)
            return (Trial){.slope = best.slope + slope, .constant = best.constant + constant};
        const Trial trial =
            evaluate(sample, best.slope + share * slope, best.constant + share * constant);
        const bool better = trial.loss < best.loss - 1e-4 * share * gain;
        best = better ? trial : best;
        share = better ? 1 : share / 2;
    }
    return best;
}

typedef struct {
    const fsvm_samples *samples;
    double (*sigmoids)[2];
} Fitting;

static void fit_one(Worker *worker, void *context, int64_t index) {
    const Fitting *job = context;
    const fsvm_samples *all = job->samples;
    const int64_t first = all->starts[index];
    Sample sample = {.count = all->starts[index + 1] - first,
                     .values = all->values + first,
                     .weights = all->weights + first,
                     .y = all->y + first};
    describe(&sample);
    Trial best = sample.per_deviation ? minimise(worker, &sample) : (Trial){0};
    if (!(best.slope < 0))
        best = (Trial){.constant = sample.count ? sample.prior : 0};
    job->sigmoids[index][0] = best.slope * sample.per_deviation;
    job->sigmoids[index][1] = best.constant - job->sigmoids[index][0] * sample.mean;
}

static void fit_all(Worker *worker, void *context) {
    const fsvm_samples *all = ((const Fitting *)context)->samples;
    team_run(worker, all->count, SIGMOID_VALUE_CYCLES * (double)all->starts[all->count], fit_one,
             context);
}

fsvm_error fsvm_fit_sigmoids(const fsvm_call *call, const fsvm_samples *samples, double *sigmoids) {
    return team_call(call, fit_all, &(Fitting){samples, (void *)sigmoids});
}
