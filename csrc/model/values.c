/* A kernel's values themselves, in float64. */
#include <math.h>
#include <string.h>

#include "kernel/gram.h"
#include "kernel/queries.h"
#include "runtime/base.h"

static const double COLUMN_WRITE_CYCLES = 4; /* for a value of a large matrix */

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    double tol, *values;
    const Operand *operand;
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

static void evaluate_chunk(Worker *worker, void *context, Side known, Side chunk, int64_t first) {
    const Evaluation *job = context;
    void *rows[MOST_CHUNK_ROWS];
    for (int32_t r = 0; r < chunk.count; r++)
        rows[r] = job->values + (first + r) * known.count;
    tiles_run(worker, &(TileJob){.a = chunk,
                                 .b = known,
                                 .reduce = reduce_to_finite_rows,
                                 .context = &(Checked){worker, rows}});
}

static void evaluate_by_halves(Worker *worker, const Evaluation *job) {
    const int32_t count = job->gram->count;
    int32_t *numbers = matrix_numbers(worker, count);
    void **rows = team_allocate(worker, count, sizeof *rows);
    for (int64_t r = 0; rows && r < count; r++)
        rows[r] = job->values + r * count;
    if (numbers && rows)
        gram_block(&(GramReader){.worker = worker, .gram = job->gram}, job->operand->level,
                   (RowList){numbers, count}, rows, REUSE_NOTHING);
    memory_free(rows);
    memory_free(numbers);
}

/* Gives some rows the diagonal that `diag` gives, and their mirror image's bits. */
static void finish_rows(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    const Evaluation *job = context;
    const int64_t n = job->gram->count, first = piece * TILE_ROWS,
                  last = min_int(first + TILE_ROWS, n);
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
    job->operand = gram_operand(worker, gram, rounding_level_for_values(&gram->rounding, job->tol));
    if (!job->operand)
        return;
    if (!job->queries && gram->program.cycles >= COLUMN_WRITE_CYCLES)
        evaluate_by_halves(worker, job);
    else /* each chunk packs all panels again, and writes rows that no other thread's pages hold */
        queries_visit(worker, (Queries){job->operand, queries_of(job->queries), MOST_CHUNK_ROWS, 0,
                                        evaluate_chunk, job});
    if (!job->queries)
        team_run(worker, divide_up(gram->count, TILE_ROWS), (double)gram->count * gram->count,
                 finish_rows, job);
}

fsvm_error fsvm_gram_evaluate(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                              double tol, double *values) {
    Evaluation job = {.gram = gram, .queries = queries, .tol = tol, .values = values};
    return team_call(call, evaluate, &job);
}
