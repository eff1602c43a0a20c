/* A kernel's values themselves, in float64. */
#include <math.h>
#include <string.h>

#include "kernel/gram.h"
#include "runtime/base.h"

/* Each chunk packs all panels again, and writes rows that no other thread's pages hold. */
enum { CHUNK_ROWS = 10 * TILE_ROWS };
static const double COLUMN_WRITE_CYCLES = 4; /* for a value of a large matrix */

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    double tol, *values;
    const Operand *operand;
    int32_t *numbers; /* 0, 1, 2 and so on */
    int64_t height;
} Evaluation;

typedef struct {
    Worker *worker;
    void *const *rows;
} Checked;

/* New rows may overflow where the Gram matrix's own do not. */
static void reduce_to_finite_rows(const Tile *tile, const void *context) {
    const Checked *out = context;
    double zeros[TILE_ROWS] = {0}, sums[PANEL_LANES] = {0}, sum = 0;
    reduce_to_rows(tile, out->rows);
    tile->routines->accumulate(tile->rows, zeros, tile->row_count, tile->padded_lanes, sums);
    for (int lane = 0; lane < tile->lane_count; lane++)
        sum += sums[lane];
    if (isnan(sum))
        team_fail(out->worker, FSVM_OVERFLOW);
}

static void evaluate_chunk(Worker *worker, void *context, int64_t index) {
    const Evaluation *job = context;
    const int64_t first = index * CHUNK_ROWS, width = job->gram->count;
    Side side = {job->operand, job->numbers + first,
                 (int32_t)min_int(CHUNK_ROWS, job->height - first)};
    Operand *queries = NULL;
    if (job->queries) {
        queries = operand_create(worker, &job->gram->program, job->operand->level,
                                 (Rows){job->queries, side.rows, side.count}, NULL);
        side = (Side){queries, job->numbers, side.count};
    }
    void *rows[CHUNK_ROWS];
    for (int32_t r = 0; r < side.count; r++)
        rows[r] = job->values + (first + r) * width;
    if (side.operand)
        tiles_run(worker, &(TileJob){.a = side,
                                     .b = {job->operand, job->numbers, (int32_t)width},
                                     .reduce = reduce_to_finite_rows,
                                     .context = &(Checked){worker, rows}});
    operand_destroy(queries);
}

static void evaluate_by_halves(Worker *worker, const Evaluation *job) {
    void **rows = team_allocate(worker, job->height, sizeof *rows);
    for (int64_t r = 0; rows && r < job->height; r++)
        rows[r] = job->values + r * job->height;
    if (rows)
        gram_block(&(GramReader){worker, job->gram, 0}, job->operand->level,
                   (RowList){job->numbers, job->gram->count}, rows, REUSE_NOTHING);
    memory_free(rows);
}

/* Gives some rows the diagonal that `diag` gives, and their mirror image's bits. */
static void finish_rows(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    const Evaluation *job = context;
    const int64_t n = job->height, first = piece * TILE_ROWS, last = min_int(first + TILE_ROWS, n);
    for (int64_t column = 0; !job->operand->symmetric && column < last; column++)
        for (int64_t row = max_int(first, column + 1); row < last; row++)
            job->values[row * n + column] = job->values[column * n + row];
    for (int64_t row = first; row < last; row++)
        job->values[row * (n + 1)] = fsvm_gram_diagonal(job->gram)[row];
}

static void evaluate(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Evaluation *job = context;
    fsvm_gram *gram = job->gram;
    const double size = gram->rounding.largest_size, cycles = gram->program.cycles;
    job->operand = gram_operand(
        worker, gram, rounding_level(&gram->rounding, LEVEL_DOUBLE, size, job->tol * size * size));
    job->height = job->queries ? job->queries->height : gram->count;
    job->numbers = job->operand ? matrix_numbers(worker, max_int(job->height, gram->count)) : NULL;
    if (!job->numbers)
        return;
    const double count = gram->count * (double)job->height;
    if (!job->queries && cycles >= COLUMN_WRITE_CYCLES)
        evaluate_by_halves(worker, job);
    else
        team_run(worker, divide_up(job->height, CHUNK_ROWS),
                 level_cost(LEVEL_DOUBLE) * cycles * count, evaluate_chunk, job);
    if (!job->queries)
        team_run(worker, divide_up(job->height, TILE_ROWS), count, finish_rows, job);
    memory_free(job->numbers);
}

fsvm_error fsvm_gram_evaluate(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *values) {
    Evaluation job = {.gram = gram, .queries = queries, .tol = tol, .values = values};
    return team_call(call, evaluate, &job);
}
