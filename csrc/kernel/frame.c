#include "kernel/frame.h"

#include <math.h>

#include "kernel/centre.h"
#include "runtime/base.h"

/* Cycles for one float32 value, measured with AVX2. Only their ratios matter. */
static const double DENSE_COLUMN = 1.0 / 16, SPARSE_ENTRY = 2.2 / 16, TRANSFORM = 0.8;
enum { WIDEST_WITHOUT_DICTIONARY = 1 << 16 }; /* a panel's table of slots then fits the L2 cache */

typedef struct {
    const fsvm_matrix *matrix;
    const int32_t *rows;
    const Frame *frame;
    Extent *extents;
} Survey;

static void measure_row(Worker *worker, void *context, int64_t index) {
    const Survey *survey = context;
    Entries row = matrix_read(worker, survey->matrix, survey->rows[index], &survey->frame->centre);
    double norm = 0, scale = survey->frame->scale;
    for (int64_t e = 0; e < row.count; e++)
        norm += (row.values[e] * scale) * (row.values[e] * scale);
    survey->extents[index] = (Extent){norm, row.count};
}

/* By cost alone: dense input that is mostly its columns' medians runs as sparse. */
static void choose_layout(const Extent *extents, int32_t count, Frame *frame) {
    int64_t entries = 0;
    for (int32_t i = 0; i < count; i++)
        entries += extents[i].entries;
    double dense = DENSE_COLUMN * (double)frame->width;
    double mean = (double)entries / (double)max_int(count, 1), sparse = SPARSE_ENTRY * (1 + mean);
    frame->layout = sparse < dense ? LAYOUT_SPARSE : LAYOUT_DENSE;
    frame->entries = sparse < dense ? mean : (double)frame->width;
    frame->cycles = TRANSFORM + min_real(sparse, dense);
}

bool frame_survey(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                  Frame *frame, Extent *extents) {
    frame->width = matrix->width;
    frame->scale = 1;
    if (frame->kernel.kind != FSVM_LINEAR && frame->kernel.gamma > 0)
        frame->scale = ldexp(1, ilogb(frame->kernel.gamma) / 2);
    if (frame->kernel.kind == FSVM_RBF && !centre_find(worker, matrix, rows, count, &frame->centre))
        return false;

    if (!matrix_visit(worker, matrix, count, measure_row, &(Survey){matrix, rows, frame, extents}))
        return false;
    choose_layout(extents, count, frame);
    if (frame->layout == LAYOUT_DENSE || frame->width <= WIDEST_WITHOUT_DICTIONARY)
        return true;
    bool built = dictionary_build(worker, matrix, rows, count, &frame->dictionary);
    frame->width = frame->dictionary.count;
    return built;
}

void frame_free(Frame *frame) {
    memory_free(frame->centre.columns);
    memory_free(frame->centre.values);
    dictionary_free(&frame->dictionary);
}
