/* Products through the Gaussian's series stay within the slack that they report. */
#include "backend/gram.h"
#include "faults.h"
#include "programs.h"

enum { COUNT = 7001, TERMS = 5003, WIDEST = 7, EXACT_ROWS = 12 };

static double normal(void) { return sqrt(-2 * log(1 - drand48())) * cos(6.283 * drand48()); }

/* Each gives entry k of row i, whose earlier entries are there. */
typedef double (*Entry)(int32_t i, int k, const double *row);
#define SHAPE(name, value)                                                                         \
    static double name(int32_t i, int k, const double *row) {                                      \
        return (void)i, (void)k, (void)row, value;                                                 \
    }
SHAPE(bell, normal())
SHAPE(clustered, 0.05 * normal() + 2 * (i >> k & 1))
SHAPE(duplicated, round(normal()))
SHAPE(sorted, k ? drand48() : 8.0 * i / COUNT)
SHAPE(heavy_tailed, i == 99 ? 1e6 : normal() / sqrt(sqrt(1 - drand48())))
SHAPE(far_from_origin, 1.7e9 + normal())
SHAPE(constant_columns, k % 2 ? normal() : k)
SHAPE(redundant, k < 2 ? normal() : 0.6 * row[k - 1] - 0.7 * row[k - 2])
SHAPE(nearly_redundant, k < 2 ? normal() : (float)(0.6 * row[k - 1] - 0.7 * row[k - 2]))
SHAPE(mostly_empty, drand48() < (k < 2 ? 0.3 : 0.002) ? normal() : 0)
SHAPE(tiny, 1e-120 * normal())
SHAPE(two_points, i % 2 ? 1 : -1)

typedef struct {
    const char *name;
    Entry entry;
    int width;
    double gamma, factor;
} Shape;

static const Shape SHAPES[] = {
    {"normal", bell, 3, 0.2, 1},
    {"one column", bell, 1, 6, 1},
    {"a multiple", bell, 2, 0.5, 300},
    {"clustered", clustered, 3, 0.4, 1},
    {"duplicated", duplicated, 3, 0.2, 1},
    {"sorted", sorted, 2, 2, 1},
    {"heavy-tailed", heavy_tailed, 2, 0.3, 1},
    {"far from the origin", far_from_origin, 2, 0.5, 1},
    {"constant columns", constant_columns, 5, 0.5, 1},
    {"redundant", redundant, WIDEST, 0.2, 1},
    {"nearly redundant", nearly_redundant, 4, 0.2, 1},
    {"mostly empty", mostly_empty, 4, 0.5, 1},
    {"tiny units", tiny, 2, 0.5e240, 1},
};

typedef struct {
    Shape shape;
    fsvm_gram *gram;
    int32_t rows[COUNT];
    double X[COUNT * WIDEST], coefficients[2 * TERMS];
    /* What to multiply, and what came of it. The second half holds the carries or the sizes. */
    Summation summation;
    bool screens;
    Slack slack;
    double sums[2 * COUNT];
    int64_t evaluations;
} Trial;

static Trial trial;

static const Precision *precision_of(const Trial *t) {
    const ErrorModel *model = &t->gram->traits.errors;
    return t->screens ? model->lowest : model->differences;
}

static void multiply(Worker *worker, void *context) {
    Trial *t = context;
    Reader reader = reader_open(worker, t->gram, (RowList){0});
    const Accuracy *accuracy = accuracy_of(&reader.traits->errors, precision_of(t));
    t->slack.sums_sizes = t->screens;
    for (int32_t j = 0; t->screens && j < TERMS; j++)
        t->coefficients[TERMS + j] = fabs(t->coefficients[j]) * accuracy->row_errors[j];
    Product product = {
        precision_of(t), {t->rows, TERMS}, {t->rows, COUNT}, .columns = 1 + t->screens};
    product.coefficients = t->coefficients, product.coefficient_stride = TERMS;
    product.out = memset(t->sums, 0, sizeof t->sums), product.out_stride = COUNT;
    product.summation = t->summation, product.slack = &t->slack;
    product.carries = t->summation == SUM_PLAIN ? NULL : t->sums + COUNT;
    reader.backend->multiply(&reader, &product);
    t->evaluations = reader.evaluations;
    reader_close(&reader);
}

static void run(int isa, int threads, Summation summation, bool screens, double allowed) {
    trial.summation = summation, trial.screens = screens, trial.slack = (Slack){.allowed = allowed};
    MUST(team_call(&(fsvm_call){isa, .threads = threads}, multiply, &trial));
}

static void draw_rows(Shape shape) {
    trial.shape = shape;
    for (int32_t i = 0; i < COUNT; i++) {
        trial.rows[i] = i;
        for (int k = 0; k < shape.width; k++)
            trial.X[i * shape.width + k] = shape.entry(i, k, trial.X + i * shape.width);
    }
}

static void open_gram(int isa, bool sparse) {
    static double values[COUNT * WIDEST];
    static int32_t starts[COUNT + 1], columns[COUNT * WIDEST];
    const int width = trial.shape.width;
    for (int32_t at = 0, count = 0; at < COUNT * width; at++) {
        values[count] = trial.X[at], columns[count] = at % width;
        starts[at / width + 1] = count += trial.X[at] != 0;
    }
    Sample sample = {0};
    const int rbf =
        add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, trial.shape.gamma, 0);
    if (trial.shape.factor != 1)
        add(&sample, FSVM_POLYNOMIAL, rbf, -1, 1, trial.shape.factor, 0);
    static fsvm_matrix matrix;
    matrix = (fsvm_matrix){COUNT, width, .values = sparse ? values : trial.X,
                           .starts = sparse ? starts : NULL, .columns = sparse ? columns : NULL};
    MUST(fsvm_gram_create(&(fsvm_call){isa, .threads = 2}, &sample.kernel, &matrix,
                          &(fsvm_selection){trial.rows, (int32_t[]){0, COUNT}, 1}, 0, &trial.gram));
}

static long double exact_sum(int32_t i) {
    const int width = trial.shape.width;
    long double sum = 0;
    for (int32_t j = 0; j < TERMS; j++) {
        long double square = 0;
        for (int k = 0; k < width; k++) {
            const long double apart = (long double)trial.X[i * width + k] - trial.X[j * width + k];
            square += apart * apart;
        }
        sum += trial.coefficients[j] * expl(-trial.shape.gamma * square);
    }
    return trial.shape.factor * sum;
}

static double sum_at(int32_t i) {
    return trial.sums[i] + (trial.screens ? 0 : trial.sums[COUNT + i]);
}

/* The error model's bound on a sum of the last product. */
static double model_bound(int32_t i) {
    const ErrorModel *model = &trial.gram->traits.errors;
    if (trial.screens)
        return accuracy_of(model, model->lowest)->row_errors[i] * trial.sums[COUNT + i] + 1e-13;
    static Norms norms;
    for (int32_t j = 0; !i && j < TERMS; j++) {
        norms = j ? norms : (Norms){.count = TERMS};
        norms.total += fabs(trial.coefficients[j]);
        norms.weighted += fabs(trial.coefficients[j]) * model->sizes[j];
    }
    const ValueError error = product_error(model, precision_of(&trial), trial.summation, norms);
    return error.relative * model->sizes[i] + error.absolute + DBL_EPSILON * fabs(sum_at(i));
}

static double truths[COUNT], truth_errors[COUNT];

/* From tiles, which a few rows in long double confirm. */
static void find_truths(int isa) {
    run(isa, 2, SUM_TILED, false, 0);
    expect(!trial.slack.used && trial.evaluations >= TERMS * COUNT, "no slack, no shortcut");
    for (int32_t i = 0; i < COUNT; i++)
        truths[i] = sum_at(i), truth_errors[i] = model_bound(i);
    for (int32_t i = 0; i < EXACT_ROWS; i++)
        expect(fabsl(truths[i] - exact_sum(i)) <= truth_errors[i], "the tiles give the truth");
}

/* Returns the largest error, as a share of the slack that was used. */
static double check_last_product(void) {
    double largest = 0;
    bool within = true;
    for (int32_t i = 0; i < COUNT; i++) {
        const double error = fabs(sum_at(i) - truths[i]);
        within &= error <= model_bound(i) + trial.slack.used + truth_errors[i];
        largest = fmax(largest, error);
    }
    expect(within, "every sum is within the model's bound and the slack that was used");
    expect(trial.slack.used <= trial.slack.allowed, "that is within what was allowed");
    return largest / trial.slack.used;
}

static void check_by_series(int isa, Summation summation, bool screens, double allowed) {
    run(isa, 2, summation, screens, allowed * trial.shape.factor);
    expect(trial.slack.used > 0 && trial.evaluations < TERMS * COUNT / 4, "the series is taken");
    check_last_product();
}

static void check_same_bits(int isa, int threads) {
    static double sums[2 * COUNT];
    const double used = trial.slack.used;
    memcpy(sums, trial.sums, sizeof sums);
    run(isa, threads, trial.summation, trial.screens, trial.slack.allowed);
    expect(!memcmp(sums, trial.sums, sizeof sums) && used == trial.slack.used, "the same bits");
}

static void check_shape(int isa, Shape shape, int signs) {
    describe("%s, %s, %d signs", fsvm_isa_name(isa), shape.name, signs);
    draw_rows(shape);
    for (int32_t j = 0; j < TERMS; j++)
        trial.coefficients[j] = j % 50 == 7 ? 0 : (j % signs ? -1 : 1) * (j % 5 ? 1 : drand48());
    open_gram(isa, false);
    find_truths(isa);
    const ErrorModel *model = &trial.gram->traits.errors;
    if (is_reduced(model->lowest) && accuracy_of(model, model->lowest)->relative)
        check_by_series(isa, SUM_PLAIN, true, 1e-3);
    check_by_series(isa, SUM_PLAIN, false, 1);
    check_by_series(isa, SUM_COMPENSATED, false, 1e-7);
    check_by_series(isa, SUM_TILED, false, 1e-5);
    check_same_bits(isa, 1), check_same_bits(isa, 5);
    fsvm_gram_destroy(trial.gram);
    open_gram(isa, true);
    check_same_bits(isa, 2);
    run(isa, 2, SUM_TILED, false, 1e-12);
    expect(trial.evaluations >= TERMS * COUNT / 2, "a slack below its rounding rules it out");
    fsvm_gram_destroy(trial.gram);
}

/* Where all the terms are one point, Cauchy and Schwarz give that point's own error exactly. It is
 * the largest for the point that is farther from the centre. */
static void check_tightness(int isa, double factor) {
    describe("%s, two points, times %g", fsvm_isa_name(isa), factor);
    draw_rows((Shape){"two points", two_points, 1, 15, factor});
    open_gram(isa, false);
    double closest = 0;
    for (int side = 0; side < 2; side++) {
        for (int32_t j = 0; j < TERMS; j++)
            trial.coefficients[j] = j % 2 == side;
        find_truths(isa);
        run(isa, 2, SUM_TILED, false, 100 * factor);
        closest = fmax(closest, check_last_product());
    }
    expect(closest > 0.99, "an error all but reaches the slack that was used");
    fsvm_gram_destroy(trial.gram);
}

/* Each instruction set takes some of the shapes. */
void check_series(void) {
    for (int k = 0; k < LENGTH(SHAPES); k++)
        for (int signs = 1; signs <= 2; signs++)
            if (thorough || signs == 1 + k % 2)
                check_shape(k % isa_count, SHAPES[k], signs);
    for (int isa = 0; isa < isa_count; isa++)
        check_tightness(isa, isa % 2 ? 1 : 7);
}
