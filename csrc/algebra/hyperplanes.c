/* A linear model's decision values and votes, from the caller's rows in place. */
#include "backend/cpu/simd/simd.h"
#include "runtime/costs.h"

enum {
    PADDING = 8,       /* a row's sums fill whole vectors */
    ROW_MULTIPLE = 24, /* a chunk's rows fill whole strips */
    CACHED = 1 << 15,  /* a chunk's sums, or a block's entries, that stay in the second cache */
    WORTH_LINES = 96,  /* rows that repay the reading of many hyperplanes' weights from memory */
    MOST_SUMS = 4 << 20,
    BLOCK_COLUMNS = 512,
    STREAMED_COLUMNS = 16, /* where each column is a stream of its own, for the prefetcher */
};

/* Dense rows meet full lines in blocks, and sparse rows one full w in dot products. */
typedef enum { BY_BLOCKS, BY_DOTS, BY_ENTRIES } Method;

typedef struct {
    const fsvm_hyperplanes *model;
    const fsvm_rows *x;
    bool by_columns;
    const fsvm_decisions *out;
    double *squares;
    Method method;
    int64_t stride, chunk_rows, piece_rows;
} Application;

static bool add_blocks(Worker *worker, const Application *job, int64_t first, int32_t rows,
                       double *sums) {
    const HyperplaneRoutines *routines = &float64_routines(worker)->hyperplanes;
    const fsvm_weights *w = &job->model->weights;
    const fsvm_rows *x = job->x;
    const bool streams = job->by_columns || (rows < ROW_MULTIPLE && w->count > BLOCK_COLUMNS);
    const int64_t depth = min_int(x->width, streams ? STREAMED_COLUMNS : BLOCK_COLUMNS);
    const int64_t down = job->by_columns ? 1 : x->width, across = job->by_columns ? x->height : 1;
    const double *origin = job->model->origin;
    double *wide = NULL;
    if ((x->is_float32 || origin) &&
        !(wide = team_scratch(worker, SCRATCH_ROW, (size_t)(rows * depth) * sizeof *wide)))
        return false;
    for (int64_t column = 0, unpolled = 0; column < x->width; column += depth) {
        const int32_t columns = (int32_t)min_int(depth, x->width - column);
        const int64_t at = first * down + column * across;
        const double *from = origin ? origin + column : NULL;
        RowBlock block = {
            wide,     down, across,      rows,      columns, w->values + column * w->count,
            w->count, sums, job->stride, column > 0};
        if (!wide) {
            block.x = (const double *)x->values + at;
        } else if (job->by_columns) {
            routines->stage(x, (RowSpan){at, columns, across}, rows, from, true, wide);
            block.column_stride = rows;
        } else {
            routines->stage(x, (RowSpan){at, rows, down}, columns, from, false, wide);
            block.row_stride = columns;
        }
        routines->add_block(block);
        if (job->squares)
            routines->add_squares(block, job->squares + first);
        if ((unpolled += rows * columns * job->stride) > MOST_SUMS &&
            (unpolled = 0, team_stopped(worker)))
            return false;
    }
    return true;
}

static void add_rows(Worker *worker, const Application *job, int64_t first, int32_t rows,
                     double *sums) {
    const HyperplaneRoutines *routines = &float64_routines(worker)->hyperplanes;
    const fsvm_rows *x = job->x;
    memset(sums, 0, (size_t)(rows * job->stride) * sizeof *sums);
    for (int64_t row = first; row < first + rows; row++, sums += job->stride) {
        const int64_t start = row_start(x, row);
        const RowSpan span = job->by_columns ? (RowSpan){row, x->width, x->height}
                                             : (RowSpan){start, row_start(x, row + 1) - start, 1};
        if (job->squares)
            job->squares[row] = 0;
        routines->add_entries(x, job->model, span, sums, job->squares ? job->squares + row : NULL);
    }
}

/* Adds the values of a row's class pairs to its votes and margins. */
static void tally(int32_t classes, const double *values, int32_t *votes, double *margins) {
    for (int32_t own = 0; own < classes - 1; values += classes - ++own) {
        int32_t wins = 0;
        double margin = 0;
        for (int32_t k = 0; k < classes - 1 - own; k++) {
            wins += values[k] > 0, margin += values[k];
            votes[own + 1 + k] += !(values[k] > 0), margins[own + 1 + k] -= values[k];
        }
        votes[own] += wins, margins[own] += margin;
    }
}

static void decide(Worker *worker, const Application *job, int64_t first, int32_t rows,
                   double *sums) {
    const fsvm_hyperplanes *model = job->model;
    const int64_t count = model->weights.count, classes = model->classes;
    double *values = job->out->values ? job->out->values + first * count : sums;
    const int64_t stride = job->out->values ? count : job->stride;
    if (!float64_routines(worker)->hyperplanes.finish(sums, job->stride, model->intercepts, rows,
                                                      count, values, stride))
        team_fail(worker, FSVM_OVERFLOW);
    if (!job->out->votes)
        return;
    memset(job->out->votes + first * classes, 0, (size_t)(rows * classes) * sizeof(int32_t));
    memset(job->out->margins + first * classes, 0, (size_t)(rows * classes) * sizeof(double));
    for (int64_t row = first; row < first + rows; row++, values += stride)
        tally(model->classes, values, job->out->votes + row * classes,
              job->out->margins + row * classes);
}

static void apply_piece(Worker *worker, void *context, int64_t piece) {
    const Application *job = context;
    const int64_t last = min_int((piece + 1) * job->piece_rows, job->x->height);
    double *sums =
        team_scratch(worker, SCRATCH_BLOCK, (size_t)(job->chunk_rows * job->stride) * sizeof *sums);
    for (int64_t first = piece * job->piece_rows; sums && first < last; first += job->chunk_rows) {
        const int32_t rows = (int32_t)min_int(job->chunk_rows, last - first);
        if (job->method == BY_DOTS)
            float64_routines(worker)->hyperplanes.sparse_dots(
                job->x, &job->model->weights, first, rows, sums,
                job->squares ? job->squares + first : NULL);
        else if (job->method == BY_ENTRIES)
            add_rows(worker, job, first, rows, sums);
        else if (!add_blocks(worker, job, first, rows, sums))
            return;
        decide(worker, job, first, rows, sums);
    }
}

static void apply(Worker *worker, void *context) {
    Application *job = context;
    const fsvm_rows *x = job->x;
    const fsvm_weights *w = &job->model->weights;
    job->method = !x->starts && !w->directory                ? BY_BLOCKS
                  : x->starts && !w->starts && w->count == 1 ? BY_DOTS
                                                             : BY_ENTRIES;
    const int64_t stride = job->stride = job->method == BY_DOTS ? 1 : round_up(w->count, PADDING);
    const bool in_blocks = job->method == BY_BLOCKS;
    const double entries = (double)row_start(x, x->height) / (double)x->height;
    const double cycles =
        READ_ROW_CYCLES + (double)stride * CHECKED_ENTRY_CYCLES +
        entries * (in_blocks ? CHECKED_ENTRY_CYCLES + stride * SUM_CYCLES
                             : READ_ENTRY_CYCLES + stride * STREAMED_ENTRY_CYCLES);
    const int64_t worth_a_piece = 1 + (int64_t)(READ_PIECE_CYCLES / cycles);
    int64_t rows = min_int(divide_up(CACHED / PADDING, stride), worth_a_piece);
    if (in_blocks) {
        const int64_t depth = min_int(x->width, job->by_columns ? STREAMED_COLUMNS : BLOCK_COLUMNS);
        rows = round_up(divide_up(CACHED, depth + stride), ROW_MULTIPLE);
        rows = max_int(rows, min_int(WORTH_LINES, divide_up(MOST_SUMS, stride)));
    }
    job->chunk_rows = min_int(rows, x->height);
    job->piece_rows = round_up(worth_a_piece, job->chunk_rows);
    team_run(worker, divide_up(x->height, job->piece_rows), cycles * (double)x->height, apply_piece,
             job);
}

fsvm_error fsvm_apply_hyperplanes(const fsvm_call *call, const fsvm_hyperplanes *model,
                                  const fsvm_rows *rows, bool by_columns,
                                  const fsvm_decisions *decisions, double *squares) {
    Application job = {model, rows, by_columns, .out = decisions, .squares = squares};
    return rows->height ? team_call(call, apply, &job) : FSVM_OK;
}
