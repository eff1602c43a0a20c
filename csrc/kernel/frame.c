#include "kernel/frame.h"

#include "kernel/centre.h"
#include "runtime/base.h"

/* Cycles for one float32 value, measured with AVX2. Only their ratios matter. */
static const double DENSE_COLUMN = 1.0 / 16, SPARSE_ENTRY = 2.2 / 16;
static const double STRING_CELL = 0.15, PRECOMPUTED_CYCLES = 1, FUNCTION_CYCLES = 20;
enum { WIDEST_WITHOUT_DICTIONARY = 1 << 16 }; /* a panel's table of slots then fits the L2 cache */

typedef struct {
    const fsvm_step *step;
    const fsvm_matrix *matrix;
    const int32_t *rows;
    const Frame *frame;
    Extent *extents;
} Survey;

double frame_norm(const fsvm_step *step, Entries row, double scale) {
    double norm = 0;
    for (int64_t e = 0; e < row.count; e++)
        norm += own_term(is_quadratic(step), row.values[e] * scale);
    return norm;
}

static void measure_row(Worker *worker, void *context, int64_t index) {
    const Survey *survey = context;
    Entries row = matrix_read(worker, survey->matrix, survey->rows[index], &survey->frame->centre);
    survey->extents[index] =
        (Extent){frame_norm(survey->step, row, survey->frame->scale), row.count};
}

/* What a column costs beyond one multiply-add. */
static double extra_cycles(const fsvm_step *step) {
    return DENSE_COLUMN * (step->operation == FSVM_CHI_SQUARED ? 7
                           : step->operation == FSVM_MANHATTAN ? 1
                                                               : 0);
}

/* By cost alone: dense input that is mostly its columns' medians runs as sparse. */
static void choose_layout(const fsvm_step *step, double entries, Frame *frame) {
    const double dense = (DENSE_COLUMN + extra_cycles(step)) * (double)frame->width;
    const double sparse = (SPARSE_ENTRY + extra_cycles(step)) * (1 + entries);
    frame->layout = sparse < dense ? LAYOUT_SPARSE : LAYOUT_DENSE;
    frame->entries = sparse < dense ? entries : (double)frame->width;
    frame->cycles = min_real(sparse, dense);
}

static bool survey_vectors(Worker *worker, const Survey *survey, int32_t count, Frame *frame) {
    const fsvm_step *step = survey->step;
    const bool centred = step->operation == FSVM_CENTRED || step->operation == FSVM_DISTANCE ||
                         step->operation == FSVM_MANHATTAN;
    if ((centred && !centre_find(worker, survey->matrix, survey->rows, count, &frame->centre)) ||
        !matrix_visit(worker, survey->matrix, count, measure_row, (void *)survey))
        return false;
    int64_t entries = 0;
    for (int32_t i = 0; i < count; i++)
        entries += survey->extents[i].entries;
    const double mean = (double)entries / (double)max_int(count, 1);
    frame->width = survey->matrix->width;
    choose_layout(step, mean, frame);
    if (frame->layout == LAYOUT_DENSE || frame->width <= WIDEST_WITHOUT_DICTIONARY)
        return true;
    const bool built =
        dictionary_build(worker, survey->matrix, survey->rows, count, &frame->dictionary);
    frame->width = max_int(frame->dictionary.count, 1);
    choose_layout(step, mean, frame);
    return built;
}

static void survey_strings(const fsvm_step *step, const fsvm_matrix *matrix, Frame *frame) {
    const double length =
        1 + (double)matrix_start(matrix, matrix->height) / (double)max_int(matrix->height, 1);
    const double cells_a_letter = step->operation == FSVM_MISMATCH ? length * (3 + step->a)
                                  : step->operation == FSVM_SUBSEQUENCE
                                      ? length * min_real((double)step->degree, length)
                                      : 2;
    frame->layout = LAYOUT_STRINGS;
    frame->cycles =
        step->operation == FSVM_FOREIGN_MISMATCH ? 1 : STRING_CELL * length * cells_a_letter;
}

bool frame_survey(Worker *worker, const fsvm_step *step, const fsvm_matrix *matrix,
                  const int32_t *rows, int32_t count, Frame *frame, Extent *extents) {
    if (reads_vectors(step))
        return survey_vectors(worker, &(Survey){step, matrix, rows, frame, extents}, count, frame);
    if (!reads_strings(step)) {
        frame->cycles = step->operation == FSVM_FUNCTION ? FUNCTION_CYCLES : PRECOMPUTED_CYCLES;
        return true;
    }
    survey_strings(step, matrix, frame);
    for (int32_t i = 0; i < count; i++)
        extents[i] = (Extent){0, matrix_start(matrix, rows[i] + 1) - matrix_start(matrix, rows[i])};
    return true;
}

void frame_free(Frame *frame) {
    memory_free(frame->centre.columns);
    memory_free(frame->centre.values);
    dictionary_free(&frame->dictionary);
}
