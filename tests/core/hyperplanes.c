/* The scenarios of fsvm_solve_linear. Each makes its own rows, as their shape decides the method.
 * The subject's kind gives only their layout. */
#include "faults.h"
#include "runtime/base.h"
#include "scenarios.h"

typedef struct {
    int32_t height, width, spacing; /* one column in so many has an entry */
    double cost;
    double stamp; /* if not 0, the first column is about this large */
} Shape;

/* In that order, they take a factor of the columns, one of the rows, and the diagonal. */
static const Shape TALL = {1500, 13, 2, 1, 0}, WIDE = {40, 400, 2, 100, 0};
static const Shape TEXT = {400, 900, 60, 1, 0}, STAMPED = {150, 5, 1, 1e6, 1.7e9};
static const Shape LARGE = {12000, 70, 1, 0.01, 0}; /* enough for a pass to start threads */

typedef enum { SQUARED_HINGE, HINGE, L1, ABSOLUTE, SQUARED } Formulation;

static double noise(int64_t row, int64_t column) {
    return (double)(stir(stir(1, (uint64_t)row), (uint64_t)column) >> 11) * 0x1p-53;
}

static void *indices(Run *run, const int64_t *values, int64_t count, bool wide) {
    void *array = run_array(run, count, wide ? sizeof(int64_t) : sizeof(int32_t));
    for (int64_t at = 0; at < count; at++)
        if (wide)
            ((int64_t *)array)[at] = values[at];
        else
            ((int32_t *)array)[at] = (int32_t)values[at];
    return array;
}

/* Sparse rows list their columns downwards. The last row of each class is empty. */
static fsvm_rows make_rows(Run *run, Shape shape, bool is_float32) {
    const bool is_dense = run->subject->kind == DENSE, wide = run->subject->kind == VAST;
    const size_t most = (size_t)shape.height * (size_t)shape.width;
    double *values = allocate(most * sizeof *values);
    int64_t *columns = allocate((most + (size_t)shape.height + 1) * sizeof *columns), count = 0;
    int64_t *starts = columns + most;
    for (int32_t row = starts[0] = 0; row < shape.height; starts[++row] = count)
        for (int32_t k = 0; k < shape.width; k++) {
            const int32_t column = is_dense ? k : shape.width - 1 - k;
            const double drawn = noise(row, column) * shape.spacing;
            const bool has_entry = drawn < 1 && row < shape.height - CLASSES;
            const double shift = column ? 0.5 * (column % CLASSES == row % CLASSES) : shape.stamp;
            values[count] = has_entry ? drawn + shift : 0, columns[count] = column;
            count += is_dense || has_entry;
        }
    void *kept = run_array(run, count, is_float32 ? sizeof(float) : sizeof(double));
    for (int64_t at = 0; at < count; at++)
        if (is_float32)
            ((float *)kept)[at] = (float)values[at];
        else
            ((double *)kept)[at] = values[at];
    const fsvm_rows rows = {.height = shape.height,
                            .width = shape.width,
                            .values = kept,
                            .starts =
                                is_dense ? NULL : indices(run, starts, shape.height + 1, wide),
                            .columns = is_dense ? NULL : indices(run, columns, count, wide),
                            .is_float32 = is_float32,
                            .wide_starts = wide,
                            .wide_columns = wide};
    free(values), free(columns);
    return rows;
}

/* Formulations and layouts take turns at float32. One hyperplane leaves the threads to its passes,
 * and several run side by side. */
static fsvm_error solve(Run *run, Shape shape, Formulation formulation, int32_t count) {
    static const int32_t POSITIVES[CLASSES] = {0, 1, 2};
    const bool regresses = formulation >= ABSOLUTE;
    int32_t *labels = ARRAY(int32_t, shape.height);
    double *targets = ARRAY(double, shape.height), *weights = ARRAY(double, shape.height);
    double *costs = ARRAY(double, 2 * count), *w = ARRAY(double, count *(shape.width + 1));
    for (int32_t row = 0; row < shape.height; row++)
        labels[row] = row % CLASSES, targets[row] = labels[row] + sin(row), weights[row] = row % 7;
    memset(w, 0, (size_t)(count * (shape.width + 1)) * sizeof *w);
    for (int32_t k = 0; k < 2 * count; k++)
        costs[k] = shape.cost / (1 + k % 2);
    const fsvm_linear_task task = {make_rows(run, shape, (formulation + run->subject->kind) % 2),
                                   .labels = regresses ? NULL : labels,
                                   .targets = regresses ? targets : NULL,
                                   .sample_weights = count > 1 ? NULL : weights,
                                   .count = count,
                                   .positives = POSITIVES,
                                   .costs = costs,
                                   .squared = formulation != HINGE && formulation != ABSOLUTE,
                                   .l1 = formulation == L1,
                                   .epsilon = 0.1,
                                   .bias = 1,
                                   .tol = 1e-4,
                                   .max_steps = 1000,
                                   .seconds = INFINITY,
                                   .weights = w};
    fsvm_certificate certificates[CLASSES];
    const fsvm_error error = fsvm_solve_linear(run->call, &task, certificates);
    double *gaps = ARRAY(double, count);
    for (int32_t k = 0; !error && k < count; k++) {
        gaps[k] = certificates[k].duality_gap;
        run->strayed |= certificates[k].status != FSVM_CONVERGED;
    }
    return error;
}

#define EACH_SCENARIO(X)                                                                           \
    X(tall_squared_hinge, TALL, SQUARED_HINGE, CLASSES, MATRICES)                                  \
    X(tall_hinge, TALL, HINGE, 1, MATRICES)                                                        \
    X(tall_l1, TALL, L1, 1, MATRICES)                                                              \
    X(tall_absolute_loss, TALL, ABSOLUTE, 1, ONLY(DENSE))                                          \
    X(tall_squared_loss, TALL, SQUARED, 1, ONLY(SPARSE))                                           \
    X(wide_squared_hinge, WIDE, SQUARED_HINGE, 1, MATRICES)                                        \
    X(wide_hinge, WIDE, HINGE, CLASSES, ONLY(DENSE) | ONLY(VAST))                                  \
    X(wide_l1, WIDE, L1, 1, ONLY(DENSE) | ONLY(SPARSE))                                            \
    X(wide_absolute_loss, WIDE, ABSOLUTE, 1, ONLY(SPARSE))                                         \
    X(wide_squared_loss, WIDE, SQUARED, 1, ONLY(DENSE))                                            \
    X(text_squared_hinge, TEXT, SQUARED_HINGE, CLASSES, ONLY(SPARSE) | ONLY(VAST))                 \
    X(text_hinge, TEXT, HINGE, 1, ONLY(SPARSE))                                                    \
    X(text_l1, TEXT, L1, CLASSES, ONLY(VAST))                                                      \
    X(large_squared_hinge, LARGE, SQUARED_HINGE, 1, ONLY(DENSE))                                   \
    X(large_l1, LARGE, L1, 1, ONLY(DENSE))                                                         \
    X(stamped_hinge, STAMPED, HINGE, 1, ONLY(DENSE))                                               \
    X(stamped_l1, STAMPED, L1, 1, ONLY(DENSE) | ONLY(SPARSE))

#define DEFINE(name, shape, formulation, planes, layouts)                                          \
    static fsvm_error name(Run *run) { return solve(run, shape, formulation, planes); }
EACH_SCENARIO(DEFINE)

/* With a count of its own, a scenario's faults are sampled. */
#define LIST(name, shape, formulation, planes, layouts)                                            \
    {#name, name, layouts, .count = 4 * CLASSES},
const Scenario HYPERPLANES[] = {EACH_SCENARIO(LIST){0}};
