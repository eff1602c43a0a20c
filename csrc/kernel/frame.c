#include "kernel/frame.h"

#include "kernel/integers.h"

/* ---- The centre, which is taken from the rows before distances are rounded ---- */

enum { SAMPLE = 31 }; /* its median is within a quarter of a standard deviation or so */

/* Few rows take a smaller one, or finding its medians would be most of their fit. */
static int sample_size(int32_t count) {
    enum { SMALLEST = 9, ROWS_EACH = 8 };
    return (int)min_int(min_int(count, SAMPLE), max_int(SMALLEST, count / ROWS_EACH | 1));
}

static bool reserve(Worker *worker, int64_t count, Entries *entries) {
    entries->columns = team_allocate(worker, count, sizeof(int64_t) + sizeof(double));
    entries->values = entries->columns ? (double *)(entries->columns + count) : NULL;
    return entries->columns;
}

/* One row from each of `size` equal stretches, at uneven places in case the rows are periodic. */
static int64_t sampled_row(int which, int size, int32_t count) {
    int64_t first = (int64_t)count * which / size, next = (int64_t)count * (which + 1) / size;
    return first + ((uint32_t)which * 2654435761u >> 8) % (next - first);
}

enum { BATCH = 32, POLLED_COLUMNS = 4096 }; /* the first are sorted together */

/* Appends the medians of some columns that are not 0. Batcher's network sorts without a branch, and
 * so sorts the columns side by side in vectors. */
static void add_medians(double values[SAMPLE][BATCH], int size, const int64_t *columns, int count,
                        Entries *centre) {
    for (int merged = 1; merged < size; merged *= 2)
        for (int gap = merged; gap; gap /= 2)
            for (int first = gap % merged; first + gap < size; first += 2 * gap)
                for (int i = first; i < first + gap && i + gap < size; i++) {
                    double *restrict low = values[i], *restrict high = values[i + gap];
                    for (int c = 0; (i ^ (i + gap)) < 2 * merged && c < count; c++) {
                        const double least = min_real(low[c], high[c]);
                        high[c] = max_real(high[c], low[c]), low[c] = least;
                    }
                }
    for (int c = 0; c < count; c++)
        if (values[size / 2][c] != 0) {
            centre->columns[centre->count] = columns[c];
            centre->values[centre->count++] = values[size / 2][c];
        }
}

/* Walks the sampled rows together, a column at a time. */
static void merge_medians(Worker *worker, const Entries *sample, int size, Entries *centre) {
    int64_t at[SAMPLE] = {0}, columns[BATCH];
    double values[SAMPLE][BATCH];
    int count = 0;
    for (int64_t column = -1, next, walked = 1; column < INT64_MAX; column = next, walked++) {
        int present = 0;
        next = INT64_MAX;
        for (int s = 0; s < size; s++) {
            const bool has = at[s] < sample[s].count && sample[s].columns[at[s]] == column;
            values[s][count] = has ? sample[s].values[at[s]++] : 0;
            present += has;
            next = at[s] < sample[s].count ? min_int(next, sample[s].columns[at[s]]) : next;
        }
        columns[count] = column;
        count += 2 * present > size;
        if (count == BATCH || next == INT64_MAX) {
            add_medians(values, size, columns, count, centre);
            count = 0;
        }
        if (walked % POLLED_COLUMNS == 0 && team_stopped(worker))
            return;
    }
}

/* Copies of some rows, less the centre. Returns their entries in all. */
static int64_t read_sample(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows,
                           int32_t count, const Entries *centre, Entries sample[SAMPLE]) {
    const int size = sample_size(count);
    int64_t entries = 0;
    for (int s = 0; s < size && !team_stopped(worker); s++) {
        Entries row = matrix_read(worker, matrix, rows[sampled_row(s, size, count)], centre);
        if (row.count && reserve(worker, row.count, &sample[s])) {
            memcpy(sample[s].columns, row.columns, (size_t)row.count * sizeof(int64_t));
            memcpy(sample[s].values, row.values, (size_t)row.count * sizeof(double));
            entries += sample[s].count = row.count;
        }
    }
    return entries;
}

static void free_sample(Entries sample[SAMPLE]) {
    for (int s = 0; s < SAMPLE; s++)
        memory_free(sample[s].columns);
}

/* Each column's median over a sample of the rows. Unlike a mean it ignores outliers, subtracts
 * exactly from whole numbers, and is 0 in a sparse column. */
static bool find_centre(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows,
                        int32_t count, Entries *centre) {
    const int size = sample_size(count);
    Entries sample[SAMPLE] = {0};
    const int64_t entries = read_sample(worker, matrix, rows, count, NULL, sample);
    if (reserve(worker, entries / (size / 2 + 1), centre))
        merge_medians(worker, sample, size, centre);
    free_sample(sample);
    return !team_stopped(worker);
}

/* ---- The layout ---- */

enum { WIDEST_WITHOUT_DICTIONARY = 1 << 16 }; /* a panel's table of slots then fits the L2 cache */

typedef struct {
    const fsvm_step *step;
    const StepCosts *costs;
    const fsvm_matrix *matrix;
    const int32_t *rows;
    const Frame *frame;
    Extent *extents;
} Measuring;

double frame_norm(const fsvm_step *step, Entries row, double scale) {
    double norm = 0;
    for (int64_t e = 0; e < row.count; e++)
        norm += own_term(is_quadratic(step), row.values[e] * scale);
    return norm;
}

static void measure_row(Worker *worker, void *context, int64_t index) {
    const Measuring *job = context;
    Entries row = matrix_read(worker, job->matrix, job->rows[index], &job->frame->centre);
    const Frame *frame = job->frame;
    if (!frame->integers.cycles) {
        job->extents[index] =
            (Extent){frame_norm(job->step, row, frame->scale), .entries = row.count};
        return;
    }
    for (int64_t e = 0; e < row.count; e++)
        row.values[e] *= frame->scale;
    const Rounded rounded = integers_round(row, frame->integers.grain, NULL);
    const double norm = rounded.scale > 0 ? rounded.norm / rounded.scale / rounded.scale : 0;
    job->extents[index] = (Extent){rounded.norm, row.count, (float)rounded.error, (float)norm};
}

/* By cost alone: dense input that is mostly its columns' medians runs as sparse. */
static void choose_layout(const Measuring *job, double entries, Frame *frame) {
    const StepCosts *costs = job->costs;
    const double extra = job->step->operation == FSVM_CHI_SQUARED ? costs->chi_squared_column
                         : job->step->operation == FSVM_MANHATTAN ? costs->manhattan_column
                                                                  : 0;
    const double dense = (costs->dense_column + extra) * (double)frame->width;
    const double sparse = (costs->sparse_entry + extra) * (1 + entries);
    frame->layout = sparse < dense ? LAYOUT_SPARSE : LAYOUT_DENSE;
    frame->entries = sparse < dense ? entries : (double)frame->width;
    frame->cycles = min_real(sparse, dense);
}

/* ---- Integers ---- */

/* With fewer rows, rounding them costs more than their products gain. */
enum { FEWEST_INTEGER_ROWS = 600, FEWEST_ROUNDED_COLUMNS = 128 };
static const double INTEGER_GAIN = 0.75; /* the most of another product's cost that pays */
static const double EXACT_INTEGERS = 256 * DBL_EPSILON; /* about the error of a float64 sum */

bool frame_uses_integers(const Frame *frame, const Precision *precision) {
    const Integers *integers = &frame->integers;
    const bool may = is_reduced(precision) ? precision->rounds_rows
                                           : precision->distances == FROM_PRODUCTS &&
                                                 integers->largest_error <= EXACT_INTEGERS;
    return may && integers->cycles &&
           integers->cycles < INTEGER_GAIN * max_real(precision->cost, 1) * frame->cycles;
}

static double dense_integer_cycles(const StepCosts *costs, const Frame *frame) {
    return costs->integer_row + costs->integer_column * (double)frame->width;
}

/* Judges from a sample whether measuring the rows as integers is worth while. Products with a
 * grain pay up to about twice the cost, as they can take the place of float64. Without one they
 * cost some certificates more, which only long rows make up for. */
static void consider_integers(Worker *worker, const Measuring *job, int32_t count, Frame *frame) {
    const StepCosts *costs = job->costs;
    if (!costs->integer_column || !is_quadratic(job->step) || count < FEWEST_INTEGER_ROWS ||
        frame->width > WIDEST_WITHOUT_DICTIONARY)
        return;
    Entries sample[SAMPLE] = {0};
    const int64_t entries =
        read_sample(worker, job->matrix, job->rows, count, &frame->centre, sample);
    choose_layout(job, (double)entries / SAMPLE, frame);
    const double grain = frame->scale * integers_find_grain(sample, SAMPLE);
    const double dense = dense_integer_cycles(costs, frame);
    const double sparse = costs->integer_row + costs->small_entry * (double)entries / SAMPLE;
    const bool small = grain && frame->width <= WIDEST_SMALL_ROWS && sparse < dense;
    const double cycles = small ? sparse : dense;
    if (cycles < INTEGER_GAIN * (grain ? 2 : 1) * frame->cycles &&
        (grain || frame->width >= FEWEST_ROUNDED_COLUMNS))
        frame->integers = (Integers){small, cycles, .grain = grain};
    free_sample(sample);
}

/* Each entry is rounded on its own, so little of a row's error lies along any other row. */
static void summarise_integers(const Measuring *job, int32_t count, Frame *frame) {
    const Extent *extents = job->extents;
    Integers *integers = &frame->integers;
    for (int32_t i = 0; integers->cycles && i < count; i++) {
        const double error = extents[i].integer_error;
        integers->mean_error += error / count;
        integers->largest_error = max_real(integers->largest_error, error);
        integers->noise += error / sqrt((double)max_int(extents[i].entries, 1)) / count;
        integers->largest_norm = max_real(integers->largest_norm, extents[i].integer_norm);
    }
    if (integers->small && integers->largest_norm > SMALL_NORM)
        integers->small = false, integers->cycles = dense_integer_cycles(job->costs, frame);
}

/* ---- The split ---- */

enum {
    COUNTED_ROWS = 512,        /* enough to tell a rare column from a common one */
    WIDEST_WITHOUT_RARE = 512, /* a panel with a slot for each column still fits the L2 cache */
    FEWEST_DENSE = 6,          /* columns that pay for another pass over a tile */
    MOST_DENSE = 128,          /* one run */
};

static void count_columns(Worker *worker, const Measuring *job, int32_t count, uint16_t *uses) {
    const Frame *frame = job->frame;
    memset(uses, 0, (size_t)frame->width * sizeof *uses);
    for (int s = 0; s < COUNTED_ROWS && !team_stopped(worker); s++) {
        const Entries row = matrix_read(
            worker, job->matrix, job->rows[sampled_row(s, COUNTED_ROWS, count)], &frame->centre);
        for (int64_t e = 0; e < row.count; e++) {
            const int64_t column = frame->dictionary.bits
                                       ? dictionary_find(&frame->dictionary, row.columns[e])
                                       : row.columns[e];
            if (column >= 0)
                uses[column]++;
        }
    }
}

static void split_columns(Worker *worker, const Measuring *job, int32_t count, Frame *frame) {
    const StepCosts *costs = job->costs;
    if (!costs->dense_share || !is_quadratic(job->step) || frame->layout != LAYOUT_SPARSE ||
        count < COUNTED_ROWS)
        return;
    uint16_t *uses = team_temporary(worker, frame->width, sizeof *uses);
    if (!uses)
        return;
    count_columns(worker, job, count, uses);
    int64_t dense = 0;
    for (int64_t column = 0; column < frame->width; column++)
        dense += uses[column] > costs->dense_share * COUNTED_ROWS;
    Split *split = &frame->split;
    split->has_rare = frame->width > WIDEST_WITHOUT_RARE;
    if (split->has_rare || dense >= FEWEST_DENSE)
        split->kinds = team_allocate(worker, frame->width, 1);
    for (int64_t column = 0; split->kinds && column < frame->width; column++) {
        const double share = (double)uses[column] / COUNTED_ROWS;
        const bool is_dense =
            share > costs->dense_share && dense >= FEWEST_DENSE && split->dense < MOST_DENSE;
        split->kinds[column] =
            (uint8_t)(is_dense                                       ? COLUMN_DENSE + split->dense++
                      : split->has_rare && share < costs->rare_share ? COLUMN_RARE
                                                                     : COLUMN_COMMON);
        split->common += split->kinds[column] == COLUMN_COMMON;
    }
}

/* ---- The survey ---- */

static bool survey_vectors(Worker *worker, const Measuring *job, int32_t count, Frame *frame) {
    const fsvm_step *step = job->step;
    const bool centred = step->operation == FSVM_CENTRED || step->operation == FSVM_DISTANCE ||
                         step->operation == FSVM_MANHATTAN;
    if (centred && !find_centre(worker, job->matrix, job->rows, count, &frame->centre))
        return false;
    frame->width = job->matrix->width;
    consider_integers(worker, job, count, frame);
    if (!matrix_visit(worker, job->matrix, count, measure_row, (void *)job))
        return false;
    summarise_integers(job, count, frame);
    int64_t entries = 0;
    for (int32_t i = 0; i < count; i++)
        entries += job->extents[i].entries;
    const double mean = (double)entries / (double)max_int(count, 1);
    choose_layout(job, mean, frame);
    if (frame->layout == LAYOUT_SPARSE && frame->width > WIDEST_WITHOUT_DICTIONARY) {
        if (!dictionary_build(worker, job->matrix, job->rows, count, &frame->dictionary))
            return false;
        frame->width = max_int(frame->dictionary.count, 1);
        choose_layout(job, mean, frame);
    }
    split_columns(worker, job, count, frame);
    return !team_stopped(worker);
}

static void survey_strings(const fsvm_step *step, const StepCosts *costs, const fsvm_matrix *matrix,
                           Frame *frame) {
    const double length =
        1 + (double)matrix_start(matrix, matrix->height) / (double)max_int(matrix->height, 1);
    const double cells_a_letter = step->operation == FSVM_MISMATCH ? length * (3 + step->a)
                                  : step->operation == FSVM_SUBSEQUENCE
                                      ? length * min_real((double)step->degree, length)
                                      : 2;
    frame->layout = LAYOUT_STRINGS;
    frame->cycles =
        step->operation == FSVM_FOREIGN_MISMATCH ? 1 : costs->string_cell * length * cells_a_letter;
}

bool frame_survey(Worker *worker, const fsvm_step *step, const StepCosts *costs,
                  const fsvm_matrix *matrix, const int32_t *rows, int32_t count, Frame *frame,
                  Extent *extents) {
    if (reads_vectors(step))
        return survey_vectors(worker, &(Measuring){step, costs, matrix, rows, frame, extents},
                              count, frame);
    if (!reads_strings(step)) {
        frame->cycles = step->operation == FSVM_FUNCTION ? costs->function : costs->precomputed;
        return true;
    }
    survey_strings(step, costs, matrix, frame);
    for (int32_t i = 0; i < count; i++)
        extents[i] =
            (Extent){.entries = matrix_start(matrix, rows[i] + 1) - matrix_start(matrix, rows[i])};
    return true;
}
