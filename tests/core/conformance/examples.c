#include "conformance/examples.h"

#include <stdio.h>

typedef long double Real;
#include "formula.h"

enum { FEW_ROWS = 75, INTEGER_ROWS = 610, RANDOM_PROGRAMS = 140 };
enum { SHARED = LEAVES, DISTANCE, KERNELS }; /* after the leaves of programs.c */

typedef struct {
    const char *name;
    int width;
    double density, spread, offset; /* the last two are lengths */
    double decades;                 /* over which the scales of rows, and of columns, range */
    double gap;                     /* between two clusters, which no centre is near both of */
    double grain;                   /* of which the entries are multiples */
    double frequent; /* columns that all rows use; the use of the others falls by Zipf's law */
} Data;

static const Data NARROW = {"narrow", 5, 1, .spread = 2}, CLOSE = {"close", 9, 1, .spread = 0.4},
                  WIDE = {"wide", WIDE_COLUMNS, 1, .spread = 2},
                  SPARSE = {"sparse", WIDE_COLUMNS, 0.07, .spread = 2},
                  SHIFTED = {"shifted", 4, 0.9, 2, .offset = 4},
                  FAR = {"far", 7, 1, 0.4, .offset = 1e6},
                  MIXED = {"mixed", 20, 0.6, 30, .decades = 4},
                  CLUSTERED = {"clustered", 3, 1, 2, .gap = 1e3},
                  PIXELS = {"pixel", WIDE_COLUMNS - 1, 1, 2, .grain = 1 / 255.0},
                  COUNTS = {"count", WIDE_COLUMNS, 0.3, 3, .grain = 0.03},
                  FLAGS = {"flag", WIDE_COLUMNS, 0.1, 1.9, .grain = 0.3},
                  TABLE = {"table", 140, 0.05, 2, .frequent = 9},
                  WORDS = {"word", MOST_COLUMNS, 0.01, 2, .frequent = 7};

static Example current;
static double dense[SOURCES * MOST_COLUMNS];

/* A few rows lie far out, and one is 0 but for the offset. */
static void fill_rows(Data data) {
    for (int i = 0; i < SOURCES; i++) {
        const double length = (i == 11 ? 0 : i % 29 ? 1 : 4) * pow(0.1, data.decades * drand48());
        const double scale = data.spread * length / sqrt(data.width * data.density);
        for (int k = 0; k < data.width; k++) {
            double x =
                drand48() < data.density + data.frequent / (k + 1) ? (drand48() - 0.5) * scale : 0;
            x *= pow(0.1, data.decades * k / data.width);
            x = data.grain ? rint(x / data.grain) * data.grain : x;
            dense[i * data.width + k] = (current.sample.non_negative ? fabs(x) : x) +
                                        (data.offset + i % 2 * data.gap) / sqrt(data.width);
        }
    }
}

static fsvm_matrix as_sparse(int width) {
    static double values[LENGTH(dense)];
    static int32_t starts[SOURCES + 1], columns[LENGTH(dense)];
    for (int at = 0, entries = 0; at < SOURCES * width; at++) {
        values[entries] = dense[at], columns[entries] = at % width;
        starts[at / width + 1] = entries += dense[at] != 0;
    }
    return (fsvm_matrix){SOURCES, width, values, starts, .columns = columns};
}

/* Of the program that the current example has. */
static void fill(const char *kernel, int number, Data data, int32_t count) {
    static int32_t rows[MOST_ROWS], starts[3];
    Example *e = &current;
    snprintf(e->name, sizeof e->name, "%s %d, %d %s rows", kernel, number, count, data.name);
    fill_rows(data);
    const fsvm_matrix both[] = {{SOURCES, data.width, .values = dense}, as_sparse(data.width)};
    e->matrix = both[data.density < 0.5], e->copy = both[data.density >= 0.5];
    for (int32_t i = 0; i < count; i++)
        rows[i] = (7 * i + 3) % SOURCES;
    starts[1] = count / 3, starts[2] = e->count = count;
    e->selection = (fsvm_selection){rows, starts, 2};
    e->easy = !data.offset && !data.decades && !data.gap, e->cursory = false, e->asymmetry = 0;
    for (int i = 0; i < SOURCES; i++)
        for (int j = 0; j <= i; j++)
            e->truth[i][j] = e->truth[j][i] =
                formula(e->sample.steps, e->sample.kernel.count - 1, dense + i * data.width,
                        dense + j * data.width, data.width);
}

static const Example *listed_example(int kernel, Data data, int32_t count) {
    Sample *s = memset(&current.sample, 0, sizeof *s);
    srand48(kernel);
    if (kernel == SHARED)
        add_shared(s);
    else if (kernel == DISTANCE)
        base(s, FSVM_DISTANCE, -1);
    else
        add_leaf(s, kernel, -1);
    fill("kernel", kernel, data, count);
    return &current;
}

/* All operations on so many rows are slow under emulation. */
static const Example *large_example(int kernel, Data data) {
    listed_example(kernel, data, INTEGER_ROWS);
    current.cursory = brief || (kernel > 0 && !thorough);
    return &current;
}

static const Example *random_example(int seed) {
    const Data data[] = {NARROW, CLOSE, SHIFTED, SPARSE, MIXED, CLOSE, seed % 3 ? FAR : WIDE};
    Sample *s = memset(&current.sample, 0, sizeof *s);
    srand48(seed);
    add_tree(s, 1 + seed % 3, seed % 2 ? base(s, FSVM_CENTRED, -1) : -1);
    fill("random program", seed, data[seed % LENGTH(data)], SOURCES);
    current.easy = false, current.cursory = true;
    return &current;
}

/* A query's values are its row of the matrix. */
const Example *callers_example(fsvm_operation operation, double asymmetry) {
    Example *e = &current;
    listed_example(2, NARROW, 3 * FEW_ROWS);
    base(memset(&e->sample, 0, sizeof e->sample), operation, -1);
    snprintf(e->name, sizeof e->name, "operation %d, asymmetry %g", operation, asymmetry);
    for (int i = 0; i < SOURCES; i++)
        for (int j = 0; j < SOURCES; j++)
            e->truth[i][j] = dense[j * SOURCES + i] = (double)e->truth[i][j] + (i < j) * asymmetry;
    e->matrix = e->copy = (fsvm_matrix){SOURCES, SOURCES, .values = dense};
    if (operation == FSVM_FUNCTION)
        e->matrix = e->copy = (fsvm_matrix){SOURCES, .objects = dense};
    e->asymmetry = 2 * asymmetry;
    return e;
}

int example_compare(void *context, const fsvm_objects *a, const fsvm_objects *b, double *out) {
    (void)context;
    for (int64_t i = 0; i < a->count; i++)
        for (int64_t j = 0; j < (b ? b->count : 1); j++)
            *out++ = ((double *)a->objects)[a->rows[i] * SOURCES + (b ? b->rows[j] : a->rows[i])];
    return 0;
}

const Example *gaussian_example(void) { return listed_example(0, CLOSE, FEW_ROWS); }

void each_example(void (*visit)(const Example *example)) {
    const Data data[] = {NARROW, WIDE, CLOSE, SPARSE, FAR, MIXED, CLUSTERED};
    /* Each kernel meets a sample of the data, and the Gaussian and the linear one meet more. */
    const int stride = thorough ? 1 : brief ? 7 : 2;
    for (int kernel = 0; kernel < KERNELS; kernel++)
        for (int k = 0; k < LENGTH(data); k++)
            if ((kernel + k) % (kernel < 2 ? (stride + 1) / 2 : stride) == 0)
                visit(listed_example(kernel, data[k], FEW_ROWS));
    visit(listed_example(0, NARROW, brief ? 1700 : MOST_ROWS));
    if (!brief) {
        visit(listed_example(1, NARROW, 1200));
        visit(listed_example(5, MIXED, 1200));
    }
    /* Enough rows to be packed as integers, rounded or exact, or to have their columns split. */
    const Data wide[] = {WIDE, PIXELS, COUNTS, FLAGS, TABLE, WORDS};
    for (int kernel = 0; kernel < KERNELS; kernel++)
        for (int k = 0; k < LENGTH(wide); k++)
            if (thorough || kernel == 0 || (kernel + k) % LENGTH(wide) == 0)
                visit(large_example(kernel, wide[k]));
    visit(callers_example(FSVM_PRECOMPUTED, 0));
    visit(callers_example(FSVM_PRECOMPUTED, 1e-7));
    visit(callers_example(FSVM_FUNCTION, 0));
    for (int seed = 0; seed < (brief ? RANDOM_PROGRAMS / 4 : RANDOM_PROGRAMS); seed++)
        visit(random_example(seed));
}
