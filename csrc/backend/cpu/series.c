#include "backend/cpu/series.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/simd/simd.h"

/* Segments side by side may hold this many weights in all, or as many for each term and row. */
enum { FEW_WEIGHTS = 1 << 17, WEIGHTS_PER_POINT = 8 };
enum { FOLDED_LINES = 256 };

typedef struct {
    Reader *reader;
    const SeriesPlan *plan;
    const Product *product;
    int64_t lines; /* of the weights */
    Line *weights; /* the sums of the near terms' features, and then those of each segment */
    int64_t first, at_once; /* segments */
    /* Each term's times its coefficient, and then each row's. Infinite where it is far. */
    double *remainders;
    double *values; /* of the rows */
    int64_t piece_rows;
} Job;

/* ---- The weights ---- */

static void sum_segment(Worker *worker, void *context, int64_t index) {
    const Job *job = context;
    const SeriesPlan *plan = job->plan;
    const RowList terms = job->product->terms;
    Line *weights = job->weights + (1 + index) * job->lines;
    clear_lines(weights, job->lines);
    const int64_t start = (job->first + index) * plan->segment;
    for (int64_t first = start; first < min_int(start + plan->segment, terms.count);
         first += SERIES_POINTS) {
        const RowList some = some_rows(terms, first, SERIES_POINTS);
        Expansion points;
        if (!expand_rows(worker, job->reader->gram, plan, some, &points))
            return;
        PointLine coefficients = {0};
        for (int32_t at = 0; at < some.count; at++) {
            const double coefficient = job->product->coefficients[first + at];
            const double remainder = coefficient ? fabs(coefficient) * points.remainders[at] : 0;
            const bool is_near = remainder <= plan->most_remainder;
            coefficients[at] = is_near ? coefficient : 0;
            job->remainders[first + at] = is_near ? remainder : INFINITY;
        }
        float64_routines(worker)->series.add(&plan->series, &points, coefficients, weights);
    }
}

static void fold_segments(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Job *job = context;
    const int64_t first = index * FOLDED_LINES, last = min_int(first + FOLDED_LINES, job->lines);
    for (int64_t segment = 1; segment <= job->at_once; segment++)
        for (int64_t line = first; line < last; line++)
            for (int lane = 0; lane < BAND; lane++)
                job->weights[line][lane] += job->weights[segment * job->lines + line][lane];
}

/* The segments are added in their order, however many are summed at once. */
static bool find_weights(Job *job) {
    Worker *worker = job->reader->worker;
    const SeriesPlan *plan = job->plan;
    const int64_t terms = job->product->terms.count, features = plan->series.features;
    const int64_t segments = divide_up(terms, plan->segment);
    const int64_t room =
        max_int(WEIGHTS_PER_POINT * (terms + job->product->rows.count) / features, 2);
    const int64_t most = min_int(
        max_int(min_int(1 + team_spare_threads(worker), room), FEW_WEIGHTS / features), segments);
    job->lines = features / BAND;
    job->weights = team_allocate(worker, (1 + most) * job->lines, sizeof(Line));
    if (job->weights)
        clear_lines(job->weights, job->lines);
    for (job->first = 0; job->first < segments && !team_stopped(worker); job->first += most) {
        job->at_once = min_int(most, segments - job->first);
        team_run(worker, job->at_once,
                 (double)job->at_once * plan->segment * point_cycles(&plan->series), sum_segment,
                 job);
        team_run(worker, divide_up(job->lines, FOLDED_LINES),
                 FOLDED_SUM_CYCLES * (double)(job->at_once * features), fold_segments, job);
    }
    return !team_stopped(worker);
}

/* ---- The values ---- */

static void evaluate_piece(Worker *worker, void *context, int64_t index) {
    const Job *job = context;
    const Product *product = job->product;
    const int64_t last = min_int((index + 1) * job->piece_rows, product->rows.count);
    for (int64_t first = index * job->piece_rows; first < last; first += SERIES_POINTS) {
        const RowList some = some_rows(product->rows, first, SERIES_POINTS);
        Expansion points;
        if (!expand_rows(worker, job->reader->gram, job->plan, some, &points))
            return;
        float64_routines(worker)->series.evaluate(&job->plan->series, &points, job->weights,
                                                  job->values + first);
        memcpy(job->remainders + product->terms.count + first, points.remainders,
               (size_t)some.count * sizeof(double));
    }
}

static bool find_values(Job *job) {
    const double each = point_cycles(&job->plan->series);
    const int32_t rows = job->product->rows.count;
    job->piece_rows = SERIES_POINTS * (int64_t)ceil(TILE_PIECE_CYCLES / (each * SERIES_POINTS));
    return team_run(job->reader->worker, divide_up(rows, job->piece_rows), each * rows,
                    evaluate_piece, job);
}

/* Marks the rows that are far, and returns the bound on the others' truncation. */
static double bound_truncation(const Job *job) {
    const Product *product = job->product;
    double *remainders = job->remainders + product->terms.count, total = 0, largest = 0;
    for (int32_t k = 0; k < product->terms.count; k++)
        total += job->remainders[k] < INFINITY ? job->remainders[k] : 0;
    total *= 1 + roundings(product->terms.count + 8.0);
    for (int32_t k = 0; k < product->rows.count; k++)
        if (remainders[k] * total <= job->plan->truncation)
            largest = max_real(largest, remainders[k] * total);
        else
            remainders[k] = INFINITY;
    return largest;
}

/* ---- Far terms and rows ---- */

/* The far terms meet every row, and the others meet the far rows, whose sums then start from 0. */
typedef struct {
    Product far_terms, far_rows;
    int32_t *terms, *rows;
    double *coefficients, *sums;
} Rest;

static int32_t count_far(const double *remainders, int32_t count) {
    int32_t far = 0;
    for (int32_t k = 0; k < count; k++)
        far += remainders[k] == INFINITY;
    return far;
}

static void lay_out(const Product *product, int64_t far_rows, Rest *rest, Arena *arena) {
    TAKE(rest->terms, product->terms.count), TAKE(rest->rows, far_rows);
    TAKE(rest->coefficients, (int64_t)product->columns * product->terms.count);
    TAKE(rest->sums, (product->columns + 1) * far_rows);
}

/* The caller frees its `terms`. */
static bool list_rest(const Job *job, Rest *rest) {
    const Product *product = job->product;
    const int32_t terms = product->terms.count, far_terms = count_far(job->remainders, terms);
    const int32_t far_rows = count_far(job->remainders + terms, product->rows.count);
    Arena arena = {0};
    lay_out(product, far_rows, rest, &arena);
    arena = (Arena){.memory = team_allocate(job->reader->worker, 1, arena.used)};
    if (!arena.memory)
        return false;
    lay_out(product, far_rows, rest, &arena);
    for (int32_t k = 0, next[2] = {far_terms, 0}; k < terms; k++) {
        const int64_t at = next[job->remainders[k] == INFINITY]++;
        rest->terms[at] = product->terms.rows[k];
        for (int64_t c = 0; c < product->columns; c++)
            rest->coefficients[c * terms + at] =
                product->coefficients[c * product->coefficient_stride + k];
    }
    for (int32_t k = 0, at = 0; k < product->rows.count; k++)
        if (job->remainders[terms + k] == INFINITY)
            rest->rows[at++] = product->rows.rows[k];
    memset(rest->sums, 0, (size_t)(product->columns + 1) * (size_t)far_rows * sizeof *rest->sums);

    Product part = *product;
    part.slack = NULL, part.coefficient_stride = terms;
    part.terms = (RowList){rest->terms, far_terms}, part.coefficients = rest->coefficients;
    rest->far_terms = part;
    part.terms = (RowList){rest->terms + far_terms, terms - far_terms};
    part.coefficients += far_terms, part.rows = (RowList){rest->rows, far_rows};
    part.out = rest->sums, part.out_stride = far_rows;
    part.carries = product->carries ? rest->sums + (int64_t)product->columns * far_rows : NULL;
    rest->far_rows = part;
    return true;
}

static void add_sums(const Job *job, const Product *far) {
    const Product *product = job->product;
    for (int32_t k = 0, at = 0; k < product->rows.count; k++) {
        if (job->remainders[product->terms.count + k] < INFINITY) {
            product->out[k] += job->plan->gaussian.factor * job->values[k];
            continue;
        }
        for (int c = 0; c < product->columns; c++)
            product->out[c * product->out_stride + k] += far->out[c * far->out_stride + at];
        if (product->carries)
            product->carries[k] += far->carries[at];
        at++;
    }
}

bool multiply_by_series(Reader *reader, SeriesPlan *plan, const Product *product,
                        Multiply multiply) {
    const int64_t points = (int64_t)product->terms.count + product->rows.count;
    Job job = {reader, plan, .product = product};
    Rest rest = {0};
    reader->cycles += point_cycles(&plan->series) * (double)points;
    job.remainders =
        team_allocate(reader->worker, points + product->rows.count + SERIES_POINTS, sizeof(double));
    job.values = job.remainders ? job.remainders + points : NULL;
    const bool expanded = job.remainders && find_weights(&job) && find_values(&job);
    memory_free(job.weights);
    const double bound = expanded ? plan->rounding + bound_truncation(&job) : 0;
    if (expanded && list_rest(&job, &rest) && multiply(reader, &rest.far_terms) &&
        multiply(reader, &rest.far_rows)) {
        add_sums(&job, &rest.far_rows);
        product->slack->used = max_real(product->slack->used, fabs(plan->gaussian.factor) * bound);
    }
    memory_free(rest.terms), memory_free(job.remainders), memory_free(plan);
    return !team_stopped(reader->worker);
}
