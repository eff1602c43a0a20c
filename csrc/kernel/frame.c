#include "kernel/frame.h"

#include "kernel/integers.h"
#include "kernel/sample.h"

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
    if (frame->layout == LAYOUT_SPARSE && is_quadratic(step) && job->costs->shares.dense)
        split_columns(
            worker,
            (SparseColumns){
                job->matrix, {job->rows, count}, &frame->centre, &frame->dictionary, frame->width},
            job->costs->shares, &frame->split);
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
