#include "backend/cpu/bytes.h"

#include <stdatomic.h>

#include "backend/cpu/costs.h"

enum { PIECE_COLUMNS = 256, PIECE_ROWS = 64 };

typedef struct {
    const int16_t *integers;
    int64_t count, columns;
    int16_t *least;
    atomic_bool fits;
    PackedRows bytes;
} Narrowing;

static void span_columns(Worker *worker, void *context, int64_t piece) {
    Narrowing *job = context;
    const int64_t first = piece * PIECE_COLUMNS;
    const int64_t columns = min_int(PIECE_COLUMNS, job->columns - first);
    int16_t least[PIECE_COLUMNS], most[PIECE_COLUMNS];
    for (int64_t c = 0; c < columns; c++)
        least[c] = most[c] = job->integers[first + c];
    for (int64_t row = 0; row < job->count && job->fits && !team_stopped(worker);) {
        for (const int64_t last = min_int(row + PIECE_ROWS, job->count); row < last; row++) {
            const int16_t *x = job->integers + row * job->columns + first;
            for (int64_t c = 0; c < columns; c++) {
                least[c] = x[c] < least[c] ? x[c] : least[c];
                most[c] = x[c] > most[c] ? x[c] : most[c];
            }
        }
        for (int64_t c = 0; c < columns; c++)
            if (most[c] - least[c] > UINT8_MAX)
                job->fits = false;
    }
    memcpy(job->least + first, least, (size_t)columns * sizeof *least);
}

static void narrow_rows(Worker *worker, void *context, int64_t piece) {
    (void)worker;
    const Narrowing *job = context;
    const int16_t *least = job->least;
    const int64_t columns = job->columns, last = min_int((piece + 1) * PIECE_ROWS, job->count);
    for (int64_t row = piece * PIECE_ROWS; row < last; row++) {
        const int16_t *x = job->integers + row * columns;
        uint32_t *quads = (uint32_t *)job->bytes.values + row * job->bytes.width;
        quads[job->bytes.width - 1] = 0;
        uint8_t *restrict u = (uint8_t *)quads;
        uint32_t with_bytes = 0, with_row = 0, sum = 0;
        for (int64_t c = 0; c < columns; c++)
            u[c] = (uint8_t)(x[c] - least[c]);
        for (int64_t c = 0; c < columns; c++) {
            with_bytes += (uint32_t)(least[c] * (int16_t)u[c]);
            with_row += (uint32_t)(least[c] * x[c]);
            sum += u[c];
        }
        job->bytes.own_terms[row] = (OwnTerms){with_bytes + 128 * sum, with_row};
    }
}

bool narrow_to_bytes(Worker *worker, PackedRows *packed, int32_t count, void *owner) {
    const int64_t columns = 2 * packed->width;
    const double cycles = NARROWED_ENTRY_CYCLES * count * (double)columns;
    Narrowing job = {packed->values, count,
                     columns,        team_allocate(worker, columns, sizeof *job.least),
                     true,           *packed};
    if (job.least &&
        team_run(worker, divide_up(columns, PIECE_COLUMNS), cycles, span_columns, &job) &&
        job.fits) {
        job.bytes.width = divide_up(columns, 4);
        job.bytes.values =
            memory_attach(owner, team_allocate(worker, count * job.bytes.width, sizeof(uint32_t)));
        job.bytes.own_terms = memory_attach(owner, team_allocate(worker, count, sizeof(OwnTerms)));
        if (job.bytes.values && job.bytes.own_terms &&
            team_run(worker, divide_up(count, PIECE_ROWS), cycles, narrow_rows, &job)) {
            memory_free_attached(owner, packed->values);
            *packed = job.bytes;
        }
    }
    memory_free(job.least);
    return !team_stopped(worker);
}
