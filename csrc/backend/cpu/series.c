/* The terms are sorted by their grades, and the rows by how many grades they take. The terms'
 * features are then summed into weights, grade by grade, and each row meets those on the way. */
#include "backend/cpu/series.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/simd/simd.h"

/* Segments side by side may hold this many weights in all, or as many for each term and row. */
enum { FEW_WEIGHTS = 1 << 17, WEIGHTS_PER_POINT = 8 };
enum { SHORT_SEGMENT = 8 * SERIES_POINTS }; /* whose folding is still cheap beside its sums */
enum { FOLDED_LINES = 256 };

typedef struct {
    Reader *reader;
    const SeriesPlan *plan;
    const Product *product;
    double *remainders;
    uint8_t *grades;
    /* The sorted terms and rows, and the second's places in the product. */
    int32_t *terms, *rows, *places;
    int32_t term_starts[GRADES + 1], row_starts[GRADES + 1];
    double *coefficients, *sums; /* each column in turn, and then the carries */
    double truncation;           /* the bound on its error in any sum */
    /* The weights of the terms so far, and then room for those of some segments. */
    Line *weights;
    int64_t lines, room;
} Job;

static void lay_out(Job *job, Arena *arena) {
    const int64_t terms = job->product->terms.count, rows = job->product->rows.count;
    const int columns = job->product->columns;
    TAKE(job->weights, (1 + job->room) * job->lines);
    TAKE(job->terms, terms), TAKE(job->rows, rows), TAKE(job->places, rows);
    TAKE(job->remainders, max_int(terms, rows)), TAKE(job->grades, max_int(terms, rows));
    TAKE(job->coefficients, columns * terms);
    TAKE(job->sums, (columns + (job->product->carries != NULL)) * rows);
}

/* ---- Sorting ---- */

static bool sort_terms(Job *job, Grades *grades) {
    const Product *product = job->product;
    const RowList terms = product->terms;
    if (!find_remainders(job->reader->worker, job->plan, terms, job->remainders))
        return false;
    *grades = grade_terms(job->remainders, product->coefficients, terms.count, job->plan->mean,
                          job->grades);
    memcpy(job->term_starts, grades->starts, sizeof job->term_starts);
    Grades next = *grades;
    for (int32_t k = 0; k < terms.count; k++) {
        const int64_t at = next.starts[job->grades[k]]++;
        job->terms[at] = terms.rows[k];
        for (int64_t c = 0; c < product->columns; c++)
            job->coefficients[c * terms.count + at] =
                product->coefficients[c * product->coefficient_stride + k];
    }
    return true;
}

/* A row takes no grade at all if its terms would be cheaper in tiles. */
static bool sort_rows(Job *job, const Grades *grades) {
    const RowList rows = job->product->rows;
    if (!find_remainders(job->reader->worker, job->plan, rows, job->remainders))
        return false;
    const double fewest = point_cycles(&job->plan->series) /
                          value_cycles(job->reader->traits, job->product->precision);
    int32_t next[GRADES] = {0};
    for (int32_t k = 0; k < rows.count; k++) {
        int taken = grades_within(grades, job->remainders[k], job->plan->truncation);
        if (grades->starts[taken] < fewest)
            taken = 0;
        else
            job->truncation = max_real(job->truncation, job->remainders[k] * grades->totals[taken]);
        job->grades[k] = (uint8_t)taken, next[taken]++;
    }
    for (int taken = 0; taken < GRADES; taken++) {
        job->row_starts[taken + 1] = job->row_starts[taken] + next[taken];
        next[taken] = job->row_starts[taken];
    }
    for (int32_t k = 0; k < rows.count; k++) {
        const int32_t at = next[job->grades[k]]++;
        job->rows[at] = rows.rows[k], job->places[at] = k;
    }
    return true;
}

/* ---- The weights ---- */

/* Some of the sorted terms or rows, in pieces of one length. */
typedef struct {
    const Job *job;
    int64_t first, last, length;
} Span;

static void sum_segment(Worker *worker, void *context, int64_t index) {
    const Span *span = context;
    const Job *job = span->job;
    const int64_t start = span->first + index * span->length;
    const RowList terms = {job->terms, (int32_t)min_int(start + span->length, span->last)};
    Line *weights = job->weights + (1 + index) * job->lines;
    clear_lines(weights, job->lines);
    for (int64_t first = start; first < terms.count; first += SERIES_POINTS) {
        const RowList some = some_rows(terms, first, SERIES_POINTS);
        Expansion points;
        if (!expand_rows(worker, job->plan, some, &points))
            return;
        PointLine coefficients = {0};
        memcpy(coefficients, job->coefficients + first, (size_t)some.count * sizeof(double));
        float64_routines(worker)->series.add(&job->plan->series, &points, coefficients, weights);
    }
}

static void fold_segments(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Span *span = context;
    const int64_t lines = span->job->lines, first = index * FOLDED_LINES;
    Line *weights = span->job->weights;
    for (int64_t segment = 1; segment <= divide_up(span->last - span->first, span->length);
         segment++)
        for (int64_t line = first; line < min_int(first + FOLDED_LINES, lines); line++)
            for (int lane = 0; lane < BAND; lane++)
                weights[line][lane] += weights[segment * lines + line][lane];
}

/* The segments are added in their order, however many are summed at once. */
static bool add_terms(const Job *job, int64_t first, int64_t last) {
    Worker *worker = job->reader->worker;
    const Series *series = &job->plan->series;
    const int64_t shared = round_up(divide_up(last - first, SEGMENTS_TO_SHARE), SERIES_POINTS);
    const int64_t length = min_int(max_int(shared, SHORT_SEGMENT), job->plan->segment);
    job->reader->cycles += point_cycles(series) * (double)(last - first);
    for (; first < last && !team_stopped(worker); first += job->room * length) {
        Span span = {job, first, min_int(first + job->room * length, last), length};
        const int64_t segments = divide_up(span.last - first, length);
        team_run(worker, segments, point_cycles(series) * (double)(span.last - first), sum_segment,
                 &span);
        team_run(worker, divide_up(job->lines, FOLDED_LINES),
                 FOLDED_SUM_CYCLES * (double)(segments * series->features), fold_segments, &span);
    }
    return !team_stopped(worker);
}

/* ---- The sums ---- */

static void evaluate_piece(Worker *worker, void *context, int64_t index) {
    const Span *span = context;
    const Job *job = span->job;
    const int64_t start = span->first + index * span->length;
    const RowList rows = {job->rows, (int32_t)min_int(start + span->length, span->last)};
    for (int64_t first = start; first < rows.count; first += SERIES_POINTS) {
        const RowList some = some_rows(rows, first, SERIES_POINTS);
        Expansion points;
        if (!expand_rows(worker, job->plan, some, &points))
            return;
        PointLine values;
        float64_routines(worker)->series.evaluate(&job->plan->series, &points, job->weights,
                                                  values);
        for (int32_t at = 0; at < some.count; at++)
            job->sums[first + at] += job->plan->gaussian.factor * values[at];
    }
}

static bool evaluate_rows(const Job *job, int64_t first, int64_t last) {
    const double each = point_cycles(&job->plan->series), cycles = each * (double)(last - first);
    Span span = {job, first, last,
                 round_up((int64_t)(TILE_PIECE_CYCLES / each) + 1, SERIES_POINTS)};
    job->reader->cycles += cycles;
    return team_run(job->reader->worker, divide_up(last - first, span.length), cycles,
                    evaluate_piece, &span);
}

/* Of the rows that take so many grades, and the terms that they leave. */
static Product rest_of(const Job *job, int taken) {
    const int32_t term = job->term_starts[taken], row = job->row_starts[taken];
    Product rest = *job->product;
    rest.coefficients = job->coefficients + term, rest.coefficient_stride = rest.terms.count;
    rest.out = job->sums + row, rest.out_stride = rest.rows.count;
    rest.carries = rest.carries ? rest.out + rest.columns * rest.out_stride : NULL;
    rest.terms = (RowList){job->terms + term, rest.terms.count - term};
    rest.rows = (RowList){job->rows + row, job->row_starts[taken + 1] - row};
    rest.slack = NULL;
    return rest;
}

/* The tiles come first, as their bounds are for sums that start at 0. */
static void find_sums(const Job *job, Multiply multiply) {
    const Product *product = job->product;
    const int64_t rows = product->rows.count, columns = product->columns;
    memset(job->sums, 0, (size_t)((columns + (product->carries != NULL)) * rows) * sizeof(double));
    clear_lines(job->weights, job->lines);
    for (int taken = 0, added = 0; taken < GRADES; taken++) {
        const int32_t first = job->row_starts[taken], last = job->row_starts[taken + 1];
        if (first == last)
            continue;
        const Product rest = rest_of(job, taken);
        if (!multiply(job->reader, &rest) ||
            !add_terms(job, job->term_starts[added], job->term_starts[taken]) ||
            (taken && !evaluate_rows(job, first, last)))
            return;
        added = taken;
    }
    for (int64_t c = 0; c < columns; c++)
        for (int64_t at = 0; at < rows; at++)
            product->out[c * product->out_stride + job->places[at]] += job->sums[c * rows + at];
    for (int64_t at = 0; product->carries && at < rows; at++)
        product->carries[job->places[at]] += job->sums[columns * rows + at];
}

bool multiply_by_series(Reader *reader, SeriesPlan *plan, const Product *product,
                        Multiply multiply) {
    const int64_t points = (int64_t)product->terms.count + product->rows.count;
    const int64_t features = plan->series.features;
    const int64_t side_by_side = min_int(1 + team_spare_threads(reader->worker),
                                         max_int(WEIGHTS_PER_POINT * points / features, 2));
    Job job = {reader, plan, product, .lines = features / BAND,
               .room = max_int(side_by_side, min_int(FEW_WEIGHTS / features, SEGMENTS_TO_SHARE))};
    Arena arena = {0};
    lay_out(&job, &arena);
    arena = (Arena){.memory = team_allocate(reader->worker, 1, arena.used)};
    lay_out(&job, &arena);
    reader->cycles += remainder_cycles(&plan->series) * (double)points;
    Grades grades;
    if (arena.memory && sort_terms(&job, &grades) && sort_rows(&job, &grades))
        find_sums(&job, multiply);
    const double used = fabs(plan->gaussian.factor) * (plan->rounding + job.truncation);
    product->slack->used = max_real(product->slack->used, used);
    memory_free(arena.memory), memory_free(plan);
    return !team_stopped(reader->worker);
}
