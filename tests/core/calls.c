/* The scenarios of all calls but fsvm_solve. */
#include "backend/cpu/point_tree.h"
#include "runtime/rows.h"
#include "scenarios.h"

static double *waves(Run *run, int64_t count, double middle, double height) {
    double *values = ARRAY(double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = middle + height * sin((double)i);
    return values;
}

static fsvm_error copied_rows(Run *run) {
    const Subject *s = run->subject;
    const fsvm_array array = {s->inputs->width, s->inputs->width, 1, .values = s->inputs->values};
    return fsvm_copy_rows(run->call, &array, s->numbers, s->count,
                          ARRAY(double, s->count *array.width), ARRAY(bool, 1));
}

static fsvm_error variance(Run *run) {
    const Subject *s = run->subject;
    return fsvm_variance(run->call, s->inputs, waves(run, s->count, 1, 0.5), ARRAY(double, 1));
}

static fsvm_error fingerprints(Run *run) {
    return fsvm_fingerprints(run->call, run->subject->inputs, ARRAY(uint64_t, run->subject->count));
}

static fsvm_error words(Run *run) {
    enum { WORD = 3, BITS = 14 };
    const fsvm_matrix *strings = run->subject->inputs;
    const int32_t *starts = strings->starts;
    int64_t count = 0;
    for (int64_t row = 0; row < strings->height; row++)
        count +=
            starts[row + 1] - starts[row] >= WORD ? starts[row + 1] - starts[row] - WORD + 1 : 0;
    const fsvm_lexicon lexicon = {strings->values, WORD, BITS, ARRAY(int64_t, 1 << BITS)};
    return fsvm_find_words(run->call, &lexicon, strings, true, ARRAY(int64_t, count));
}

static fsvm_error diagonal(Run *run) {
    const Subject *s = run->subject;
    return fsvm_diagonal(run->call, &s->sample.kernel, s->inputs, ARRAY(double, s->count));
}

static fsvm_error creation(Run *run) {
    fsvm_gram *gram;
    const fsvm_error error = subject_gram(run->call, run->subject, 1 << 20, &gram);
    if (!error) {
        const size_t count = (size_t)run->subject->count;
        memcpy(ARRAY(double, run->subject->count), fsvm_gram_diagonal(gram),
               count * sizeof(double));
        *ARRAY(double, 1) = fsvm_gram_computing_cycles(gram);
        run->strayed = fsvm_gram_cached_bytes(gram) > 0;
    }
    fsvm_gram_destroy(gram);
    return error;
}

static fsvm_error own_values(Run *run) {
    const int64_t count = run->subject->count;
    return fsvm_gram_evaluate(run->call, run->gram, NULL, 1e-6, ARRAY(double, count *count));
}

static fsvm_error exact_values(Run *run) {
    const Subject *s = run->subject;
    return fsvm_gram_evaluate(run->call, run->gram, s->queries, 0,
                              ARRAY(double, QUERIES * s->count));
}

static fsvm_error multiply(Run *run, const fsvm_matrix *queries, int32_t vectors) {
    const int64_t count = run->subject->count;
    return fsvm_gram_multiply(run->call, run->gram, queries, 1e-6, &(double){1e-9}, vectors,
                              waves(run, vectors * count, 0, 1),
                              ARRAY(double, vectors *(queries ? QUERIES : count)));
}

static fsvm_error part_product(Run *run) {
    enum { VECTORS = 7, TERMS = 3, ROWS = 4 };
    return fsvm_gram_multiply_part(run->call, run->gram, (int32_t[]){5, 0, 2}, TERMS,
                                   (int32_t[]){1, 5, 1, 3}, ROWS, 1e-6, VECTORS,
                                   waves(run, VECTORS * TERMS, 0, 1), ARRAY(double, VECTORS *ROWS));
}

static fsvm_error own_product(Run *run) { return multiply(run, NULL, 1); }
static fsvm_error products(Run *run) { return multiply(run, run->subject->queries, 5); }

static fsvm_error neighbours(Run *run) {
    enum { NEAREST = 3 };
    const fsvm_neighbours out = {NEAREST, fsvm_gram_diagonal(run->gram),
                                 ARRAY(int32_t, QUERIES *NEAREST), ARRAY(double, QUERIES *NEAREST)};
    return fsvm_find_neighbours(run->call, run->gram, run->subject->queries, &out);
}

/* With room for most of the distances. */
static fsvm_error medoids(Run *run) {
    enum { MEDOIDS = 3 };
    const Subject *s = run->subject;
    fsvm_medoids task = {
        MEDOIDS, memcpy(ARRAY(int32_t, MEDOIDS), s->starts, sizeof(int32_t[MEDOIDS])),
        waves(run, s->count, 0.75, 0.25), (size_t)(6 * s->count * s->count), .most_passes = 100};
    const fsvm_error error = fsvm_find_medoids(run->call, run->gram, &task);
    run->strayed = !task.converged;
    return error;
}

static fsvm_error predict(Run *run, fsvm_queries queries, fsvm_decisions decisions) {
    const Subject *s = run->subject;
    const fsvm_model model = {run->gram,
                              CLASSES,
                              queries.inputs ? NULL : s->numbers,
                              s->starts,
                              waves(run, (CLASSES - 1) * s->count, 0, 1),
                              waves(run, PAIRS, 0, 1),
                              .tol = 1e-3};
    return fsvm_predict(run->call, &model, queries, &decisions);
}

static fsvm_error votes(Run *run) {
    return predict(
        run, (fsvm_queries){run->subject->queries, NULL, QUERIES},
        (fsvm_decisions){NULL, ARRAY(int32_t, QUERIES *CLASSES), ARRAY(double, QUERIES *CLASSES)});
}

static fsvm_error own_decisions(Run *run) {
    const Subject *s = run->subject;
    return predict(run, (fsvm_queries){NULL, s->numbers, s->count},
                   (fsvm_decisions){.values = ARRAY(double, s->count *PAIRS)});
}

static fsvm_error few_votes(Run *run) {
    enum { MANY = 12, FEW = 3 };
    const Subject *s = run->subject;
    int32_t starts[MANY + 1];
    for (int c = 0; c <= MANY; c++)
        starts[c] = s->count * c * c / (MANY * MANY);
    const fsvm_model model = {run->gram,
                              MANY,
                              s->numbers,
                              starts,
                              waves(run, (MANY - 1) * s->count, 0, 1),
                              waves(run, MANY * (MANY - 1) / 2, 0, 1),
                              .tol = 1e-3};
    return fsvm_predict(
        run->call, &model, (fsvm_queries){s->queries, NULL, FEW},
        &(fsvm_decisions){NULL, ARRAY(int32_t, FEW *MANY), ARRAY(double, FEW *MANY)});
}

/* Plays a scenario on a new Gram matrix of a narrow kernel, so that it also builds the boxes. */
static fsvm_error narrowed(Run *run, fsvm_error (*play)(Run *), int32_t groups) {
    Subject narrow = *run->subject;
    narrow.sample.kernel.steps = narrow.sample.steps, narrow.sample.steps[1].a = 2000;
    const fsvm_selection selection = {
        narrow.numbers, groups > 1 ? narrow.starts : (int32_t[]){0, narrow.count}, groups};
    fsvm_error error = fsvm_gram_create(run->call, &narrow.sample.kernel, narrow.inputs, &selection,
                                        0, &run->gram);
    double share = 1;
    error = error ? error : play(run);
    error = error ? error : fsvm_gram_near_cost(run->call, run->gram, 1e-16, &share);
    run->strayed = !run->call->backend && share > 0.5;
    fsvm_gram_destroy(run->gram);
    return error;
}

static fsvm_error near_votes(Run *run) { return narrowed(run, votes, CLASSES); }
static fsvm_error near_own_decisions(Run *run) { return narrowed(run, own_decisions, CLASSES); }
static fsvm_error near_products(Run *run) { return narrowed(run, products, 1); }

static void search_boxes(Worker *worker, void *context) {
    enum { NEAREST = 3 };
    Run *run = context;
    const Subject *s = run->subject;
    const fsvm_neighbours out = {NEAREST, NULL, ARRAY(int32_t, s->count *NEAREST),
                                 ARRAY(double, s->count *NEAREST)};
    Reader reader = reader_open(worker, run->gram, (RowList){0});
    bool *done = team_temporary(worker, s->count, sizeof *done);
    run->strayed = !done || !nearest_by_boxes(&reader, s->inputs, &out, done);
}

static fsvm_error boxed_neighbours(Run *run) {
    fsvm_error error = subject_gram(run->call, run->subject, 0, &run->gram);
    if (!error && !run->call->backend)
        error = team_call(run->call, search_boxes, run);
    fsvm_gram_destroy(run->gram);
    return error;
}

/* The subject's own rows against full lines, or against a short and a full one in turn. */
static fsvm_error hyperplanes(Run *run, int32_t count, bool in_full, bool as_floats) {
    enum { MANY = 9, SHIFT = 2 };
    const fsvm_matrix *own = run->subject->inputs;
    const int64_t width = own->width, height = own->height, lines = (width + 1) / 2;
    fsvm_rows rows = {height,       width,     own->values,       own->starts,
                      own->columns, as_floats, own->wide_indices, own->wide_indices,
                      NULL};
    if (as_floats) {
        const int64_t entries = row_start(&rows, height);
        float *values = ARRAY(float, entries);
        for (int64_t e = 0; e < entries; e++)
            values[e] = (float)own->values[e];
        rows.values = values;
    }
    fsvm_hyperplanes model = {{.count = count, .values = waves(run, count * width, 0, 1)},
                              waves(run, count, 0, 1),
                              .classes = MANY};
    if (!in_full) {
        const int64_t buckets = (2 * (lines - 1) >> SHIFT) + 1;
        int64_t *starts = ARRAY(int64_t, lines + 1), *columns = ARRAY(int64_t, lines);
        int32_t *planes = ARRAY(int32_t, count *lines), *directory = ARRAY(int32_t, buckets + 1);
        starts[0] = directory[0] = 0;
        for (int32_t line = 0; line < lines; line++) {
            columns[line] = 2 * line, directory[(2 * line >> SHIFT) + 1] = line + 1;
            starts[line + 1] = starts[line] + (line % 2 ? count : 1);
        }
        for (int64_t at = 0; at < count * lines; at++)
            planes[at] = (int32_t)(at % count);
        model.weights = (fsvm_weights){
            count, model.weights.values, starts, columns, planes, directory, buckets, SHIFT};
    }
    if (in_full && as_floats && count == 1) {
        int32_t *directory = ARRAY(int32_t, (width >> SHIFT) + 1);
        for (int64_t page = 0; page <= width >> SHIFT; page++)
            directory[page] = page % 2 ? 0 : (int32_t)page;
        model.weights.directory = directory, model.weights.shift = SHIFT;
    }
    const fsvm_decisions decisions =
        count == MANY * (MANY - 1) / 2
            ? (fsvm_decisions){NULL, ARRAY(int32_t, height *MANY), ARRAY(double, height *MANY)}
            : (fsvm_decisions){.values = ARRAY(double, height *count)};
    model.origin = own->starts || count == 1 ? NULL : waves(run, width, 0, 1);
    return fsvm_apply_hyperplanes(run->call, &model, &rows, as_floats && !own->starts, &decisions,
                                  ARRAY(double, height));
}

static fsvm_error one_hyperplane(Run *run) { return hyperplanes(run, 1, true, false); }
static fsvm_error paged_hyperplane(Run *run) { return hyperplanes(run, 1, true, true); }
static fsvm_error voting_hyperplanes(Run *run) { return hyperplanes(run, 36, true, true); }
static fsvm_error sparse_hyperplanes(Run *run) { return hyperplanes(run, 11, false, false); }

/* The samples are empty, of one value, and long. */
static fsvm_error sigmoids(Run *run) {
    enum { VALUES = 4000 };
    const int64_t starts[] = {0, 0, 1, VALUES / 2, VALUES};
    const double *values = waves(run, VALUES, 0, 2);
    int8_t *y = ARRAY(int8_t, VALUES);
    for (int i = 0; i < VALUES; i++)
        y[i] = values[i] > cos(7 * i) ? 1 : -1;
    const fsvm_samples samples = {LENGTH(starts) - 1, starts, values, waves(run, VALUES, 1, 0.5),
                                  y};
    return fsvm_fit_sigmoids(run->call, &samples, ARRAY(double, 2 * samples.count));
}

/* Two sums of all the rows: into a dense matrix, or into a CSR one with every entry. */
static fsvm_error combination(Run *run) {
    const fsvm_matrix *rows = run->subject->inputs;
    const int32_t height = (int32_t)rows->height, width = (int32_t)rows->width;
    int32_t *terms = ARRAY(int32_t, 2 * height), *columns = ARRAY(int32_t, 2 * width);
    for (int32_t at = 0; at < 2 * height; at++)
        terms[at] = at % height;
    for (int32_t at = 0; at < 2 * width; at++)
        columns[at] = at % width;
    const int32_t term_starts[] = {0, height, 2 * height}, starts[] = {0, width, 2 * width};
    const fsvm_matrix coefficients = {2, height, waves(run, 2 * height, 0, 1), term_starts,
                                      .columns = terms};
    const fsvm_matrix pattern = {2, width, .starts = rows->starts ? starts : NULL,
                                 .columns = columns};
    return fsvm_combine(run->call, &coefficients, rows, &pattern, ARRAY(double, 2 * width));
}

static fsvm_error coupling(Run *run) {
    enum { COUNT = 1200, MANY = 10 };
    return fsvm_couple(run->call, COUNT, MANY, waves(run, COUNT * MANY * (MANY - 1) / 2, 0.5, 0.45),
                       ARRAY(double, COUNT *MANY));
}

/* Plays a scenario with one value of its rows, or of its queries, replaced. Its result is only
 * that it was refused. */
static fsvm_error spoil(Run *run, fsvm_error (*play)(Run *), bool queries, double value,
                        fsvm_error refusal) {
    Subject spoilt = *run->subject;
    fsvm_matrix *matrix = queries ? spoilt.queries : spoilt.inputs;
    const int64_t count = matrix->height * matrix->width;
    double *values = memcpy(ARRAY(double, count), matrix->values, (size_t)count * sizeof *values);
    values[count - 2] = value;
    matrix->values = values, run->subject = &spoilt;
    const fsvm_error error = play(run);
    for (int k = 0; k < run->array_count; k++)
        memset(run->arrays[k].start, 0, run->arrays[k].bytes);
    run->strayed = error != refusal;
    return error == refusal ? FSVM_OK : error;
}

static fsvm_error asymmetry(Run *run) { return spoil(run, creation, false, 5, FSVM_NOT_SYMMETRIC); }
static fsvm_error huge_row(Run *run) { return spoil(run, creation, false, 1e200, FSVM_OVERFLOW); }
static fsvm_error huge_diagonal(Run *run) {
    return spoil(run, diagonal, false, 1e51, FSVM_BAD_DIAGONAL);
}
static fsvm_error huge_voter(Run *run) { return spoil(run, votes, true, 1e200, FSVM_OVERFLOW); }
static fsvm_error huge_neighbour(Run *run) {
    return spoil(run, neighbours, true, 1e200, FSVM_OVERFLOW);
}

enum { COMPUTED = ALL_KINDS - ONLY(PRECOMPUTED) };

const Scenario CALLS[] = {
    {"copied rows", copied_rows, .kinds = ONLY(DENSE) | ONLY(PRECOMPUTED)},
    {"variance", variance, .kinds = MATRICES},
    {"fingerprints", fingerprints, .kinds = MATRICES},
    {"words", words, .kinds = ONLY(STRINGS)},
    {"diagonal", diagonal, .kinds = ALL_KINDS},
    {"creation", creation, .kinds = ALL_KINDS},
    {"own values", own_values, .kinds = COMPUTED},
    {"exact values", exact_values, .kinds = COMPUTED},
    {"own product", own_product, .kinds = COMPUTED},
    {"product of a part", part_product, .kinds = COMPUTED},
    {"products", products, .kinds = ALL_KINDS},
    {"neighbours", neighbours, .kinds = ALL_KINDS},
    {"medoids", medoids, .kinds = ALL_KINDS},
    {"few votes of many classes", few_votes, .kinds = ONLY(DENSE) | ONLY(SPARSE)},
    {"votes", votes, .kinds = KERNELS},
    {"own decisions", own_decisions, .kinds = KERNELS},
    {"near votes", near_votes, ONLY(DENSE), .count = 4000, .separation = 1},
    {"near own decisions", near_own_decisions, ONLY(DENSE), .count = 4000, .separation = 1},
    {"near products", near_products, ONLY(DENSE), .count = 4000, .separation = 1},
    {"boxed neighbours", boxed_neighbours, ONLY(DISTANCE), .count = 4000},
    {"one hyperplane", one_hyperplane, .kinds = ONLY(LINEAR) | ONLY(SPARSE_LINEAR)},
    {"paged hyperplane", paged_hyperplane, .kinds = ONLY(LINEAR) | ONLY(SPARSE_LINEAR)},
    {"voting hyperplanes", voting_hyperplanes, .kinds = ONLY(LINEAR) | ONLY(SPARSE_LINEAR)},
    {"sparse hyperplanes", sparse_hyperplanes, .kinds = ONLY(LINEAR) | ONLY(SPARSE_LINEAR)},
    {"combination", combination, .kinds = ONLY(LINEAR) | ONLY(SPARSE_LINEAR)},
    {"sigmoids", sigmoids, .kinds = ONLY(DENSE)},
    {"coupling", coupling, .kinds = ONLY(DENSE)},
    {"asymmetry", asymmetry, .kinds = ONLY(PRECOMPUTED)},
    {"a huge row", huge_row, .kinds = ONLY(LINEAR)},
    {"a huge diagonal", huge_diagonal, .kinds = ONLY(COMPOUND)},
    {"votes on a huge row", huge_voter, .kinds = ONLY(LINEAR)},
    {"neighbours of a huge row", huge_neighbour, .kinds = ONLY(LINEAR) | ONLY(DISTANCE)},
    {0},
};
