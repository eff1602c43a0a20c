#include "kernel/queries.h"

#include "runtime/base.h"

typedef struct {
    Queries job;
    int64_t height;
    int32_t *numbers; /* 0, 1, 2 and so on */
} Visit;

static void visit_chunk(Worker *worker, void *context, int64_t index) {
    const Visit *visit = context;
    const Queries *job = &visit->job;
    const int64_t first = index * job->chunk_rows;
    const int32_t count = (int32_t)min_int(job->chunk_rows, visit->height - first);
    const Side known = {job->operand, visit->numbers, job->operand->rows.count};
    if (!job->queries.inputs) {
        const int32_t *own = job->queries.rows ? job->queries.rows : visit->numbers;
        job->visit(worker, job->context, known, (Side){job->operand, own + first, count}, first);
        return;
    }
    int32_t rows[MOST_CHUNK_ROWS];
    for (int32_t i = 0; i < count; i++)
        rows[i] = (int32_t)first + i;
    Operand *chunk = operand_create(worker, job->operand->program, job->operand->level,
                                    (Rows){job->queries.inputs, rows, count}, NULL);
    if (chunk)
        job->visit(worker, job->context, known, (Side){chunk, visit->numbers, count}, first);
    operand_destroy(chunk);
}

bool queries_visit(Worker *worker, Queries job) {
    if (!job.operand)
        return false;
    const int32_t count = job.operand->rows.count;
    Visit visit = {job, job.queries.inputs || job.queries.rows ? job.queries.count : count,
                   matrix_numbers(worker, max_int(count, job.chunk_rows))};
    const double cycles =
        level_cost(job.operand->level) * (job.operand->program->cycles + job.extra_cycles);
    const bool done = team_run(worker, divide_up(visit.height, job.chunk_rows),
                               cycles * count * (double)visit.height, visit_chunk, &visit);
    memory_free(visit.numbers);
    return done;
}
