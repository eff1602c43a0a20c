/* The scenarios of fsvm_solve: each formulation, each way to start, step and stop. */
#include "scenarios.h"

static const fsvm_settings UNLIMITED = {INFINITY, INFINITY, -1, .shrinking = true};

/* A problem whose arrays can still be changed. */
typedef struct {
    fsvm_problem problem;
    int32_t *rows;
    int8_t *y;
    double *p;
} Draft;

/* The variables go round the rows from `first`. Those before `positives` have y = 1. */
static Draft draft(Run *run, int32_t first, int32_t size, int32_t positives, double C) {
    Draft d = {.rows = ARRAY(int32_t, size), .y = ARRAY(int8_t, size), .p = ARRAY(double, size)};
    double *upper = ARRAY(double, size), *alpha = ARRAY(double, size);
    for (int32_t i = 0; i < size; i++) {
        d.rows[i] = (first + i) % run->subject->count, d.y[i] = i < positives ? 1 : -1;
        d.p[i] = -1, upper[i] = C, alpha[i] = 0;
    }
    d.problem = (fsvm_problem){size,
                               0,
                               d.rows,
                               d.y,
                               d.p,
                               upper,
                               .tol = 1e-3,
                               .alpha = alpha,
                               .gradient = ARRAY(double, size)};
    return d;
}

static Draft one_against_rest(Run *run, double C) {
    return draft(run, 0, run->subject->count, run->subject->starts[1], C);
}

/* Two parts that each sum to `total`, with no linear term. */
static Draft two_hulls(Run *run, double total) {
    Draft d = one_against_rest(run, 1);
    memset(d.p, 0, (size_t)d.problem.size * sizeof *d.p);
    d.problem.split = run->subject->starts[1];
    d.problem.totals[0] = total, d.problem.totals[1] = -total;
    return d;
}

static fsvm_error solve(Run *run, const fsvm_problem *problems, int count, fsvm_settings settings,
                        fsvm_status status) {
    fsvm_certificate *certificates = ARRAY(fsvm_certificate, count);
    const fsvm_error error =
        fsvm_solve(run->call, run->gram, problems, count, &settings, certificates);
    for (int k = 0; k < count; k++) {
        run->strayed |= certificates[k].status != status;
        certificates[k].kernel_evaluations = 0; /* all that the cache may change */
    }
    return error;
}

static fsvm_error solve_pairs(Run *run, fsvm_settings settings, fsvm_status status) {
    const int32_t *starts = run->subject->starts;
    fsvm_problem problems[PAIRS];
    for (int k = 0; k < PAIRS; k++) {
        const int32_t own = starts[k + 1] - starts[k], next = (k + 1) % CLASSES;
        problems[k] = draft(run, starts[k], own + starts[next + 1] - starts[next], own, 1).problem;
    }
    return solve(run, problems, PAIRS, settings, status);
}

static fsvm_error pairs(Run *run) {
    fsvm_settings settings = UNLIMITED;
    settings.profile = (fsvm_effort[FSVM_STAGES]){{0}};
    return solve_pairs(run, settings, FSVM_CONVERGED);
}

static fsvm_error few_steps(Run *run) {
    return solve_pairs(run, (fsvm_settings){INFINITY, INFINITY, .max_steps = 5}, FSVM_MAX_ITER);
}

static fsvm_error no_time(Run *run) {
    return solve_pairs(run, (fsvm_settings){.max_steps = -1}, FSVM_MAX_TIME);
}

static Draft two_for_each_row(Run *run) {
    const int32_t count = run->subject->count;
    const Draft d = draft(run, 0, 2 * count, count, 1);
    for (int32_t i = 0; i < 2 * count; i++)
        d.p[i] = 0.1 - d.y[i] * sin(3.0 * d.rows[i] / count);
    return d;
}

static fsvm_error regression(Run *run) {
    const Draft d = two_for_each_row(run);
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
}

static fsvm_error one_class(Run *run) {
    Draft d = two_hulls(run, run->subject->count / 10.0);
    memset(d.y, 1, (size_t)d.problem.size);
    d.problem.split = 0, d.problem.totals[1] = 0;
    d.problem.rules.bias = FSVM_BIAS_UPPER;
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
}

static fsvm_error solve_hulls(Run *run, double total, double least, fsvm_status status) {
    Draft d = two_hulls(run, total);
    d.problem.rules = (fsvm_rules){.stop = FSVM_STOP_RELATIVE_GAP, .least_squared_distance = least};
    return solve(run, &d.problem, 1, UNLIMITED, status);
}

static fsvm_error nu(Run *run) {
    return solve_hulls(run, run->subject->count / 4.0, 0, FSVM_CONVERGED);
}

static fsvm_error overlapping_hulls(Run *run) {
    return solve_hulls(run, 1, 1e-12, FSVM_HULLS_TOUCH);
}

/* From its own solution with C doubled, as in a search; then without a row. */
static fsvm_error warm_starts(Run *run) {
    Draft d = one_against_rest(run, 1);
    double *upper = (double *)d.problem.upper;
    fsvm_error error = solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
    for (int32_t i = 0; i < d.problem.size; i++)
        upper[i] *= 2;
    d.problem.rules = (fsvm_rules){.start = FSVM_START_GRADIENT, .stop = FSVM_STOP_ESTIMATED_GAP};
    error = error ? error : solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
    int32_t largest = 0;
    for (int32_t i = 0; i < d.problem.size; i++)
        largest = d.problem.alpha[i] > d.problem.alpha[largest] ? i : largest;
    upper[largest] = 0, d.problem.tol = 1e-12;
    d.problem.rules.stop = FSVM_STOP_SIGN, d.problem.rules.held_out_row = largest;
    return error ? error : solve(run, &d.problem, 1, UNLIMITED, FSVM_SIGN_PROVEN);
}

/* Two families side by side, each from the least C up: of classification, and of regression. */
static fsvm_error solve_families(Run *run, fsvm_settings settings, fsvm_status status) {
    enum { FAMILIES = 2, MEMBERS = 3 };
    fsvm_problem problems[MEMBERS * FAMILIES];
    for (int k = 0; k < MEMBERS * FAMILIES; k++) {
        problems[k] = (k % FAMILIES ? two_for_each_row(run) : one_against_rest(run, 1)).problem;
        for (int32_t i = 0; i < problems[k].size; i++)
            ((double *)problems[k].upper)[i] = 0.1 * pow(3, k / FAMILIES);
        problems[k].rules.start = FSVM_START_PREVIOUS;
    }
    settings.families = FAMILIES, settings.uses = 100;
    return solve(run, problems, MEMBERS * FAMILIES, settings, status);
}

static fsvm_error families(Run *run) { return solve_families(run, UNLIMITED, FSVM_CONVERGED); }

static fsvm_error few_steps_for_families(Run *run) {
    return solve_families(run, (fsvm_settings){INFINITY, INFINITY, .max_steps = 5}, FSVM_MAX_ITER);
}

static fsvm_error beyond_float64(Run *run) {
    Draft d = one_against_rest(run, 1);
    d.problem.tol = 1e-30;
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_PRECISION_LIMIT);
}

static fsvm_error direct_steps(Run *run) {
    const Draft d = one_against_rest(run, 1e5);
    fsvm_settings settings = UNLIMITED;
    settings.profile = (fsvm_effort[FSVM_STAGES]){{0}};
    const fsvm_error error = solve(run, &d.problem, 1, settings, FSVM_CONVERGED);
    run->strayed |= !settings.profile[FSVM_DIRECT].nanoseconds;
    return error;
}

static fsvm_error stalling_direct_steps(Run *run) {
    Draft d = one_against_rest(run, 1e9);
    d.problem.tol = 1e-30;
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_PRECISION_LIMIT);
}

/* Each row comes twice, and a few more with the other label. */
static fsvm_error c_beyond_reach(Run *run) {
    const int32_t count = run->subject->count;
    const Draft d = draft(run, 0, 2 * count + 8, run->subject->starts[1], 1e16);
    memcpy(d.y + count, d.y, (size_t)count);
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_PRECISION_LIMIT);
}

static fsvm_error harmful_start(Run *run) {
    const Draft d = one_against_rest(run, 1e15);
    memcpy(d.problem.alpha, d.problem.upper, (size_t)d.problem.size * sizeof(double));
    return solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
}

/* Then again with some bounds raised, so that the second certificate has few terms to add. */
static fsvm_error binary(Run *run) {
    const Draft d = one_against_rest(run, 1);
    const fsvm_error error = solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
    for (int32_t i = 0; i < d.problem.size; i += 2)
        ((double *)d.problem.upper)[i] *= 1.01;
    return error ? error : solve(run, &d.problem, 1, UNLIMITED, FSVM_CONVERGED);
}

/* By tiles, the certificate would take half of the square of its two thirds of the rows. */
static fsvm_error series(Run *run) {
    const Draft d = one_against_rest(run, 0.01);
    fsvm_settings settings = UNLIMITED;
    settings.profile = (fsvm_effort[FSVM_STAGES]){{0}};
    const fsvm_error error = solve(run, &d.problem, 1, settings, FSVM_CONVERGED);
    const int64_t size = d.problem.size;
    run->strayed |= settings.profile[FSVM_CERTIFY].kernel_evaluations > size * size / 8;
    return error;
}

/* The limit comes during the samples, and then before the predicted bounds have been corrected. */
static fsvm_error few_steps_for_samples(Run *run) {
    fsvm_error error = FSVM_OK;
    for (int64_t steps = 25; !error && steps <= 85; steps += 60) {
        const Draft d = one_against_rest(run, 1);
        error = solve(run, &d.problem, 1,
                      (fsvm_settings){INFINITY, INFINITY, steps, .shrinking = true}, FSVM_MAX_ITER);
    }
    return error;
}

/* An excerpt needs one group, where the subjects have three. */
static fsvm_error excerpts(Run *run) {
    const Subject *s = run->subject;
    const fsvm_selection all = {s->numbers, (int32_t[]){0, s->count}, 1};
    fsvm_error error =
        fsvm_gram_create(run->call, &s->sample.kernel, s->inputs, &all, 0, &run->gram);
    error = error ? error : binary(run);
    fsvm_gram_destroy(run->gram);
    return error;
}

/* Beside so small an input, there is room for only some of the rows in float64 at a time. */
static fsvm_error float32_excerpts(Run *run) {
    const Subject *s = run->subject;
    const int64_t entries = s->inputs->height * s->inputs->width;
    float *values = ARRAY(float, entries);
    for (int64_t at = 0; at < entries; at++)
        values[at] = (float)s->inputs->values[at];
    const fsvm_matrix narrow = {s->inputs->height, s->inputs->width, .float32_values = values};
    const fsvm_selection all = {s->numbers, (int32_t[]){0, s->count}, 1};
    fsvm_error error = fsvm_gram_create(run->call, &s->sample.kernel, &narrow, &all, 0, &run->gram);
    error = error ? error : binary(run);
    fsvm_gram_destroy(run->gram);
    return error;
}

/* Every row of the Gram matrix is one of a few of the subject's. */
static fsvm_error copies(Run *run) {
    const Subject *s = run->subject;
    int32_t *rows = ARRAY(int32_t, s->count);
    for (int32_t i = 0; i < s->count; i++)
        rows[i] = i - i % 12;
    const fsvm_selection all = {rows, (int32_t[]){0, s->count}, 1};
    fsvm_error error =
        fsvm_gram_create(run->call, &s->sample.kernel, s->inputs, &all, 0, &run->gram);
    error = error ? error : binary(run);
    fsvm_gram_destroy(run->gram);
    return error;
}

/* With every term, the rounds would take four passes over the support vectors' values, or more. */
static fsvm_error skip_far_terms(Run *run, Draft d) {
    fsvm_effort profile[FSVM_STAGES] = {{0}};
    fsvm_settings settings = UNLIMITED;
    settings.profile = profile, settings.shrinking = false;
    const fsvm_error error = solve(run, &d.problem, 1, settings, FSVM_CONVERGED);
    int64_t pass = 0;
    for (int32_t i = 0; i < d.problem.size; i++)
        pass += d.problem.alpha[i] > 0 ? run->subject->count : 0;
    run->strayed |= profile[FSVM_UPDATE].kernel_evaluations >= 2 * pass;
    return error;
}

static fsvm_error narrow_classes(Run *run) { return skip_far_terms(run, one_against_rest(run, 1)); }
static fsvm_error narrow_regression(Run *run) { return skip_far_terms(run, two_for_each_row(run)); }

enum { USUAL = ONLY(DENSE) | ONLY(CACHED) | ONLY(LINEAR) };

const Scenario SOLVES[] = {
    {"pairs", pairs, .kinds = KERNELS},
    {"small pairs", pairs, .kinds = KERNELS, .count = QUERIES},
    {"few steps", few_steps, .kinds = USUAL},
    {"no time", no_time, .kinds = USUAL},
    {"regression", regression, .kinds = USUAL},
    {"one class", one_class, .kinds = USUAL},
    {"nu", nu, .kinds = USUAL},
    {"overlapping hulls", overlapping_hulls, .kinds = ONLY(LINEAR)},
    {"warm starts", warm_starts, .kinds = USUAL},
    {"families on one block", families, .kinds = USUAL, .count = 100},
    {"families with one proof", families, ONLY(DENSE) | ONLY(CACHED), .count = 800,
     .separation = 1},
    {"few steps for families", few_steps_for_families, ONLY(DENSE), .count = 800},
    {"beyond float64", beyond_float64, .kinds = USUAL | ONLY(SPARSE) | ONLY(INDEFINITE)},
    {"direct steps", direct_steps, ONLY(DENSE), .count = 200},
    {"direct steps of low rank", direct_steps, ONLY(DENSE) | ONLY(LINEAR), .count = 600},
    {"a linear regression", regression, ONLY(LINEAR) | ONLY(SPARSE_LINEAR), .count = 200},
    {"few steps for the linear engine", few_steps, ONLY(LINEAR), .count = 300},
    {"stalling direct steps", stalling_direct_steps, ONLY(DENSE) | ONLY(LINEAR), .count = 100},
    {"a C beyond reach", c_beyond_reach, ONLY(DENSE), .count = 70},
    {"a harmful start", harmful_start, .kinds = ONLY(CACHED)},
    {"a cache in mappings", binary, ONLY(CACHED), .count = 1200, .separation = 1},
    {"integer rows", binary, ONLY(PIXELS), .count = 600, .separation = 1},
    {"a start from samples", binary, ONLY(DENSE), .count = 6100, .separation = 0.6},
    {"few steps for samples", few_steps_for_samples, ONLY(DENSE), .count = 6100, .separation = 0.6},
    {"a series", series, ONLY(DENSE), .count = 5000, .separation = 0.1},
    {"copies", copies, ONLY(DENSE) | ONLY(SPARSE), .count = 2100},
    {"a narrow kernel", narrow_classes, ONLY(CLUMPS), .count = 2100},
    {"a narrow regression", narrow_regression, ONLY(CLUMPS), .count = 2100},
    {"excerpts", excerpts, ONLY(DENSE), .count = 20000, .separation = 0.78},
    {"float32 excerpts", float32_excerpts, ONLY(CACHED), .count = 8000, .separation = 1},
    {0},
};
