#include "subjects.h"

#include "faults.h"

enum { NARROW = 3, WIDE = 60, IMAGE = 130, SHADES = 80, ENTRIES = 14, LETTERS = 3 };

const char *const KIND_NAMES[] = {"dense",    "cached",      "pixels",     "clumps",
                                  "sparse",   "vast",        "linear",     "sparse linear",
                                  "distance", "far apart",   "indefinite", "compound",
                                  "strings",  "precomputed", "function"};

static double class_of(int64_t row, int64_t height) { return (double)(row * CLASSES / height); }

static fsvm_matrix dense(int64_t height, int64_t width, double separation) {
    double *values = allocate((size_t)(height * width) * sizeof *values);
    for (int64_t at = 0; at < height * width; at++)
        values[at] = drand48() + (at % width < NARROW) * separation * class_of(at / width, height);
    return (fsvm_matrix){height, width, .values = values};
}

static fsvm_matrix pixels(int64_t height, double separation) {
    const fsvm_matrix matrix = dense(height, IMAGE, separation);
    for (int64_t at = 0; at < height * IMAGE; at++)
        ((double *)matrix.values)[at] = rint(SHADES * matrix.values[at]) / SHADES;
    return matrix;
}

/* Each has consecutive rows, so few hold two classes. */
static fsvm_matrix clumps(int64_t height) {
    enum { EACH = 35, ALONG = 4, SPACING = 8 };
    const fsvm_matrix matrix = dense(height, NARROW, 0);
    double *x = (double *)matrix.values;
    for (int64_t row = 0; row < height; row++)
        for (int64_t k = 0, clump = row / EACH; k < NARROW; k++, clump /= ALONG)
            x[row * NARROW + k] = 0.7 * x[row * NARROW + k] + (double)(clump % ALONG * SPACING);
    return matrix;
}

static void set_index(const fsvm_matrix *matrix, const void *indices, int64_t at, int64_t index) {
    if (matrix->wide_indices)
        ((int64_t *)indices)[at] = index;
    else
        ((int32_t *)indices)[at] = (int32_t)index;
}

/* Rows of every length below ENTRIES, which share their first column. As strings if asked. */
static fsvm_matrix sparse(int64_t height, int64_t width, bool strings) {
    const size_t index_size = width > INT32_MAX ? sizeof(int64_t) : sizeof(int32_t);
    size_t entries = 0;
    for (int64_t row = 0; row < height; row++)
        entries += (size_t)(row % ENTRIES);
    double *values = allocate(entries * sizeof *values);
    const fsvm_matrix matrix = {height,
                                width,
                                values,
                                allocate((size_t)(height + 1) * index_size),
                                allocate(entries * index_size),
                                .wide_indices = width > INT32_MAX};
    set_index(&matrix, matrix.starts, 0, 0);
    for (int64_t row = 0, at = 0, stretch = width / ENTRIES; row < height; row++) {
        for (int64_t k = 0; k < row % ENTRIES; k++, at++) {
            const double letter = lrand48() % 30 ? 1 + (double)(lrand48() % LETTERS) : -1;
            values[at] = strings ? letter : drand48();
            set_index(&matrix, matrix.columns, at, k ? k * stretch + lrand48() % stretch : 0);
        }
        set_index(&matrix, matrix.starts, row + 1, at);
    }
    return matrix;
}

static double gaussian(const double *x, const double *z) {
    double square = 0;
    for (int k = 0; k < NARROW; k++)
        square += (x[k] - z[k]) * (x[k] - z[k]);
    return exp(-square);
}

int subject_compare(void *context, const fsvm_objects *a, const fsvm_objects *b, double *out) {
    (void)context;
    for (int64_t i = 0; i < a->count; i++) {
        const double *x = (double *)a->objects + a->rows[i] * NARROW;
        for (int64_t j = 0; j < (b ? b->count : 1); j++)
            *out++ = gaussian(x, b ? (double *)b->objects + b->rows[j] * NARROW : x);
    }
    return fault_strikes(INTERRUPTION);
}

/* The first `height` of some points, against all of them. */
static fsvm_matrix precomputed(int64_t height, int64_t count, double separation) {
    srand48(2);
    const double *points = dense(count, NARROW, separation).values;
    double *values = allocate((size_t)(height * count) * sizeof *values);
    for (int64_t at = 0; at < height * count; at++)
        values[at] = gaussian(points + at / count * NARROW, points + at % count * NARROW);
    free((void *)points);
    return (fsvm_matrix){height, count, .values = values};
}

static fsvm_matrix first_input(const Subject *subject, int64_t height, double separation) {
    switch (subject->kind) {
    case CACHED:
        return dense(height, WIDE, separation);
    case PIXELS:
        return pixels(height, separation);
    case CLUMPS:
        return clumps(height);
    case SPARSE:
    case SPARSE_LINEAR:
        return sparse(height, 100 * ENTRIES, false);
    case VAST:
        return sparse(height, INT64_C(1) << 33, false);
    case STRINGS:
        return sparse(height, ENTRIES, true);
    case PRECOMPUTED:
        return precomputed(height, subject->count, separation);
    case FUNCTION:
        return (fsvm_matrix){height, .objects = (void *)dense(height, NARROW, separation).values};
    default:
        return dense(height, NARROW, subject->kind == FAR_APART ? 1e6 : separation);
    }
}

static void add_compound(Sample *s) {
    const int centred = base(s, FSVM_CENTRED, -1), rbf = add_leaf(s, 0, centred);
    const int cubic = add(s, FSVM_NORMALIZE, add_leaf(s, 2, centred), -1, 0, 0, 0);
    const int product = add(s, FSVM_TIMES, rbf, cubic, 0, 0, 0);
    const int manhattan = base(s, FSVM_MANHATTAN, -1);
    add(s, FSVM_SUM, product, add(s, FSVM_RBF, manhattan, -1, 0, 0.2, 0), 0, 1, 0.5);
    s->steps[manhattan].input = 1;
    s->kernel.inputs = 2;
}

static void add_strings(Sample *s) {
    int sum = add(s, FSVM_MISMATCH, -1, -1, 3, 1, LETTERS);
    for (int operation = FSVM_FOREIGN_MISMATCH; operation <= FSVM_WEIGHTED_DEGREE; operation++)
        sum = add(s, FSVM_SUM, sum, add(s, operation, -1, -1, 3, 1, LETTERS), 0, 1, 1);
    add(s, FSVM_NORMALIZE, sum, -1, 0, 0, 0);
}

static void add_steps(Sample *s, Kind kind) {
    if (kind == LINEAR || kind == SPARSE_LINEAR)
        base(s, FSVM_PRODUCT, -1);
    else if (kind == DISTANCE || kind == FAR_APART)
        base(s, FSVM_DISTANCE, -1);
    else if (kind == INDEFINITE)
        add(s, FSVM_TANH, base(s, FSVM_PRODUCT, -1), -1, 0, 0.1, -0.2);
    else if (kind == COMPOUND)
        add_compound(s);
    else if (kind == STRINGS)
        add_strings(s);
    else if (kind == PRECOMPUTED)
        base(s, FSVM_PRECOMPUTED, -1);
    else if (kind == FUNCTION)
        add(s, FSVM_NORMALIZE, base(s, FSVM_FUNCTION, -1), -1, 0, 0, 0);
    else
        add(s, FSVM_RBF, base(s, FSVM_DISTANCE, -1), -1, 0,
            kind == DENSE || kind == CLUMPS ? 1 : 0.2, 0);
}

void subject_open(Subject *subject, Kind kind, int32_t count, double separation) {
    srand48(1);
    *subject =
        (Subject){kind, .count = count, .numbers = allocate((size_t)count * sizeof(int32_t))};
    for (int32_t i = 0; i < count; i++)
        subject->starts[(int)class_of(i, count) + 1] = (subject->numbers[i] = i) + 1;
    add_steps(&subject->sample, kind);
    subject->inputs[0] = first_input(subject, count, separation);
    subject->queries[0] = first_input(subject, QUERIES, separation);
    if (kind == COMPOUND) {
        subject->inputs[1] = sparse(count, 100 * ENTRIES, false);
        subject->queries[1] = sparse(QUERIES, 100 * ENTRIES, false);
    }
}

static void matrix_close(const fsvm_matrix *matrix) {
    free((void *)matrix->values), free((void *)matrix->starts), free((void *)matrix->columns);
    free(matrix->objects);
}

void subject_close(Subject *subject) {
    for (int input = 0; input < INPUTS; input++)
        matrix_close(&subject->inputs[input]), matrix_close(&subject->queries[input]);
    free(subject->numbers);
}

fsvm_error subject_gram(const fsvm_call *call, const Subject *subject, size_t cache_bytes,
                        fsvm_gram **gram) {
    const fsvm_selection classes = {subject->numbers, subject->starts, CLASSES};
    return fsvm_gram_create(call, &subject->sample.kernel, subject->inputs, &classes, cache_bytes,
                            gram);
}
