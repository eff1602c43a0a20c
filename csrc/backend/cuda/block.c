/* Blocks of kernel values. The host gives them their form. */
#include "backend/cpu/operations.h"
#include "backend/cuda/costs.h"
#include "backend/cuda/held.h"
#include "backend/cuda/operations.h"

enum { BLOCK_TERMS = 1024 }; /* of a request: a working set's, so that it takes just one */

typedef struct {
    Slices slices;
    const Block *block;
    bool is_pinned; /* its `out` */
    const char *values;
} BlockJob;

/* The start of the current slice's share of one of its terms' rows. */
static char *place_of(const BlockJob *job, int64_t term) {
    const int64_t at =
        (job->slices.first_term + term) * job->block->stride + job->slices.first_lane;
    return (char *)job->block->out + (size_t)at * job->block->precision->accumulation->bytes;
}

static bool lands_in_place(const BlockJob *job) {
    return job->is_pinned && job->slices.lane_count == job->block->stride;
}

static void build(Request *request, void *context) {
    BlockJob *job = context;
    const size_t bytes = (size_t)job->slices.term_count * (size_t)job->slices.lane_count *
                         job->block->precision->accumulation->bytes;
    const Address values = lands_in_place(job)
                               ? request_output_to(request, bytes, place_of(job, 0))
                               : request_output(request, bytes, (const void **)&job->values);
    slice_add_task(request, &job->slices, (TileTask){.values = values});
}

static void collect(void *context, bool done) {
    BlockJob *job = context;
    const size_t bytes =
        (size_t)job->slices.lane_count * job->block->precision->accumulation->bytes;
    slice_collect(&job->slices, done);
    for (int64_t i = 0; done && !lands_in_place(job) && i < job->slices.term_count; i++)
        memcpy(place_of(job, i), job->values + (size_t)i * bytes, bytes);
}

static void mirror_row(const Block *block, int64_t i) {
    double *out = block->out;
    for (int64_t j = 0; j < i; j++)
        out[i * block->stride + j] = out[j * block->stride + i];
}

static void to_distances(const Block *block, const double *diagonal, int64_t i) {
    double *row = (double *)block->out + i * block->stride;
    for (int32_t j = 0; j < block->columns.count; j++) {
        const double own = diagonal[block->rows.rows[i]] + diagonal[block->columns.rows[j]];
        const double square = own - 2 * row[j];
        row[j] = square > FSVM_DISTANCE_ROUNDING * fabs(own) ? sqrt(square) : 0;
    }
}

static bool is_finite_row(const Block *block, int64_t i) {
    const int64_t first = i * block->stride;
    bool finite = true;
    for (int64_t at = first; at < first + block->columns.count; at++)
        finite &= isfinite(is_reduced(block->precision) ? ((const float *)block->out)[at]
                                                        : ((const double *)block->out)[at]) != 0;
    return finite;
}

typedef struct {
    const Block *block;
    const double *diagonal;
} Form;

static void give_form(Worker *worker, void *context, int64_t row) {
    const Form *job = context;
    if (job->block->form == BLOCK_SYMMETRIC)
        mirror_row(job->block, row);
    else if (job->block->form == BLOCK_DISTANCES)
        to_distances(job->block, job->diagonal, row);
    else if (!is_finite_row(job->block, row))
        team_fail(worker, FSVM_OVERFLOW);
}

static bool fill(Reader *reader, const Block *block, bool is_pinned) {
    const RowList rows = block->rows, columns = block->columns;
    const bool own = !block->row_queries && !block->column_queries;
    const Precision *precision = block->precision;
    BlockJob job = {
        {.terms = {rows_of(reader, precision, block->row_queries), rows.rows, 0, rows.count},
         .lanes = {rows_of(reader, precision, block->column_queries), columns.rows, 0,
                   columns.count},
         .reuse = block->reuse,
         .groups = own ? groups_of(reader->gram, columns, block->reuse) : (Groups){0}},
        block,
        .is_pinned = is_pinned};
    if (!job.slices.terms.rows || !job.slices.lanes.rows ||
        !slices_open(&job.slices, reader, precision, BLOCK_TERMS,
                     (double)precision->accumulation->bytes))
        return false;
    slices_run(&job.slices, (Errand){build, collect, .context = &job});
    if (own && block->form == BLOCK_VALUES)
        return !team_stopped(reader->worker);
    return team_run(reader->worker, rows.count, (double)rows.count * columns.count, give_form,
                    &(Form){block, reader->traits->diagonal});
}

bool cuda_block(Reader *reader, const Block *block) { return fill(reader, block, false); }

/* The last column is repeated up to the stride, so that one copy brings the whole block down. */
static bool fill_pinned(Reader *reader, const Block *block) {
    int32_t columns[MOST_SET_VARIABLES + PANEL_LANES];
    for (int32_t j = 0; j < block->stride; j++)
        columns[j] = block->columns.rows[min_int(j, block->columns.count - 1)];
    Block padded = *block;
    padded.columns = (RowList){columns, (int32_t)block->stride};
    return fill(reader, &padded, true);
}

/* The steps read a large block where it has landed. Copying it would take longer than they do. */
bool cuda_load(Reader *reader, Subproblem *set) {
    reader->cycles += TRIP_CYCLES + TRANSFER_CYCLES / 2 * set->rows.count * set->rows.count;
    const size_t bytes = set_block_bytes(set);
    Held *held = bytes > SMALL_BYTES && !set->values ? held_by(reader) : NULL;
    if (!held)
        return cpu_load(reader, set);
    Pool *pool = &device_of(reader->gram)->pool;
    if (held->block.bytes < bytes) {
        pool_return(pool, held->block);
        held->block = pool_allocate(reader->worker, pool, PINNED, bytes);
    }
    char *memory = (char *)(uintptr_t)held->block.address;
    return memory && load_into(reader, set, memory, fill_pinned);
}
