#include "backend.h"
#include "runtime/costs.h"

typedef struct {
    Chunks chunks;
    fsvm_gram *gram;
    int32_t *numbers; /* 0, 1, 2 and so on */
    int64_t count, at_once;
} Visit;

static void visit_chunk(Worker *worker, const Visit *visit, int64_t index) {
    const Chunks *job = &visit->chunks;
    Reader reader = reader_open(worker, visit->gram, (RowList){0});
    const int64_t first = index * job->chunk_rows;
    const int32_t count = (int32_t)min_int(job->chunk_rows, job->queries.count - first);
    Chunk chunk = {{visit->numbers, reader.traits->count}, {visit->numbers, count}, NULL, first};
    Queries *queries = NULL;
    if (job->queries.inputs)
        chunk.queries = queries = reader.backend->prepare(
            &reader, job->precision, job->queries.inputs, (RowList){visit->numbers + first, count});
    else
        chunk.rows.rows = job->queries.rows + first;
    if (queries || !job->queries.inputs)
        job->visit(&reader, job->context, &chunk);
    if (queries)
        reader.backend->release(queries);
}

static void visit_in_turn(Worker *worker, void *context, int64_t first) {
    const Visit *visit = context;
    for (int64_t index = first; index < visit->count && !team_stopped(worker);
         index += visit->at_once)
        visit_chunk(worker, visit, index);
}

bool visit_chunks(Reader *reader, Chunks chunks) {
    if (!reader->backend->ready(reader, chunks.precision))
        return false;
    const int64_t count = reader->traits->count, height = chunks.queries.count;
    Visit visit = {chunks, reader->gram, team_numbers(reader->worker, max_int(count, height)),
                   .count = divide_up(height, chunks.chunk_rows)};
    visit.at_once = reader->backend->chunks_at_once && visit.count > 1
                        ? min_int(reader->backend->chunks_at_once(reader), visit.count)
                        : visit.count;
    const double cycles = chunks.precision->cost *
                          (reader->traits->costs.computed_value + SUM_CYCLES * chunks.columns);
    return team_run(reader->worker, visit.at_once, cycles * (double)count * (double)height,
                    visit_in_turn, &visit);
}
