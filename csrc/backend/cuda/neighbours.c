/* Each query's nearest rows, from values in the highest precision. A row's score is k(x, z) -
 * k(z, z) / 2, less a constant. The card keeps a heap for each query, and the host sorts those. */
#include <stdlib.h>

#include "backend/cuda/operations.h"

typedef struct {
    const fsvm_neighbours *out;
    double *shifts;
    Function rank_rows;
} Search;

typedef struct {
    Slices slices;
    const Search *search;
    Address heaps;
} Ranking;

static void build(Request *request, void *context) {
    Ranking *job = context;
    const Slices *slices = &job->slices;
    const size_t wanted = (size_t)job->search->out->count,
                 row_bytes = (size_t)slices->term_count * sizeof(double);
    const RankTask task = {
        request_work(request, row_bytes * (size_t)slices->lane_count),
        request_copy(request, job->search->shifts + slices->first_term, row_bytes),
        slices->first_term,
        slices->term_count,
        slices->lane_count,
        (int)wanted,
        job->heaps + (size_t)slices->first_lane * wanted * sizeof(Neighbour)};
    slice_add_task(request, &job->slices, (TileTask){.values = task.values});
    request_task(request, THIRD_STAGE, job->search->rank_rows, &task, sizeof task,
                 divide_up(task.queries, BLOCK_THREADS));
}

static void collect(void *context, bool done) {
    slice_collect(&((Ranking *)context)->slices, done);
}

static int best_first(const void *first, const void *second) {
    const Neighbour *a = first, *b = second;
    return a->score > b->score   ? -1
           : a->score < b->score ? 1
                                 : (a->row > b->row) - (a->row < b->row);
}

static void write_out(Reader *reader, const fsvm_neighbours *out, int64_t query, Neighbour *heap) {
    qsort(heap, (size_t)out->count, sizeof *heap, best_first);
    for (int64_t k = 0; k < out->count; k++) {
        if (heap[k].row < 0 || heap[k].row >= reader->traits->count)
            team_fail(reader->worker, FSVM_DEVICE_FAULT);
        if (!isfinite(heap[k].score))
            team_fail(reader->worker, FSVM_OVERFLOW);
        out->rows[query * out->count + k] = (int32_t)heap[k].row;
        out->values[query * out->count + k] = heap[k].value;
    }
}

static void search_chunk(Reader *reader, void *context, const Chunk *chunk) {
    const Search *search = context;
    Worker *worker = reader->worker;
    Pool *pool = &device_of(reader->gram)->pool;
    const Precision *precision = reader->traits->errors.highest;
    const int64_t wanted = search->out->count, queries = chunk->rows.count;
    const size_t bytes = (size_t)(queries * wanted) * sizeof(Neighbour);
    const Buffer heaps = pool_allocate(worker, pool, ON_CARD, bytes);
    Ranking job = {
        {.terms = {own_rows(reader, precision), .count = chunk->all.count},
         .lanes = {rows_of(reader, precision, chunk->queries), .count = chunk->rows.count}},
        search,
        heaps.address};
    /* A thread ranks each query, so a request takes them all, and as many rows as then fit. */
    const int64_t fitting = MOST_REQUEST_BYTES / (int64_t)sizeof(double) / queries / SEGMENT_TERMS;
    const int32_t rows = (int32_t)min_int(max_int(fitting, 1) * SEGMENT_TERMS, MOST_TERMS);
    if (!team_stopped(worker) && slices_open(&job.slices, reader, precision, rows, sizeof(double)))
        slices_run(&job.slices, (Errand){build, collect, .context = &job});
    Neighbour *found = team_scratch(worker, SCRATCH_BLOCK, bytes);
    if (found && download(worker, pool, found, heaps.address, bytes))
        for (int64_t q = 0; q < queries && !team_stopped(worker); q++)
            write_out(reader, search->out, chunk->first + q, found + q * wanted);
    pool_return(pool, heaps);
}

bool cuda_nearest(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out) {
    const int32_t count = reader->traits->count;
    Search search = {out, team_temporary(reader->worker, count, sizeof(double)),
                     modules_pass(reader->worker, &device_of(reader->gram)->modules, RANK_ROWS)};
    if (team_stopped(reader->worker))
        return false;
    double least = INFINITY;
    for (int32_t row = 0; row < count; row++)
        least = min_real(least, out->diagonal[row]);
    for (int32_t row = 0; row < count; row++)
        search.shifts[row] = (least - out->diagonal[row]) / 2;
    const int64_t rows =
        min_int(reader->traits->costs.chunk_rows,
                divide_up(MOST_REQUEST_BYTES, out->count * (int64_t)sizeof(Neighbour)));
    return visit_chunks(reader, (Chunks){reader->traits->errors.highest,
                                         {queries, NULL, queries->height},
                                         rows,
                                         0,
                                         search_chunk,
                                         &search});
}
