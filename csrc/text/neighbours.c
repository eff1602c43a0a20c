/* The mismatch kernel's feature map. A word's column is its letters, read as digits. */
#include "kernel/matrix.h"
#include "runtime/base.h"

enum { CYCLES_PER_LETTER = 500, WORDS_PER_POLL = 4096 };

typedef struct {
    const fsvm_matrix *strings;
    const fsvm_neighbours *out;
    int64_t width;
} Mapping;

/* Both arrays are 0 between strings. */
typedef struct {
    const fsvm_neighbours *shape;
    uint32_t *counts, *met; /* one a word, and a bit for each */
} Tally;

static void count_around(const Tally *tally, const double *word, int32_t place, int32_t mismatches,
                         int32_t column) {
    const int32_t letters = tally->shape->letters;
    for (; place < tally->shape->length; place++) {
        const int32_t own = (int32_t)word[place] - 1;
        for (int32_t letter = 0; mismatches && letter < letters; letter++)
            if (letter != own)
                count_around(tally, word, place + 1, mismatches - 1, column * letters + letter);
        if (own < 0 || own >= letters)
            return;
        column = column * letters + own;
    }
    tally->counts[column]++;
    tally->met[column / 32] |= UINT32_C(1) << column % 32;
}

static void map_string(Worker *worker, void *context, int64_t row) {
    const Mapping *job = context;
    const fsvm_neighbours *out = job->out;
    const int64_t groups = divide_up(job->width, 32), end = matrix_start(job->strings, row + 1);
    uint32_t *counts = team_scratch(worker, SCRATCH_SLOTS, (size_t)groups * 33 * sizeof *counts);
    if (!counts)
        return;
    const Tally tally = {out, counts, counts + groups * 32};
    for (int64_t at = matrix_start(job->strings, row); at + out->length <= end; at++) {
        if (at % WORDS_PER_POLL == 0 && team_stopped(worker))
            return;
        count_around(&tally, job->strings->values + at, 0, out->mismatches, 0);
    }
    int64_t entry = out->columns ? out->starts[row] : 0;
    for (int32_t group = 0; group < groups; group++)
        for (; tally.met[group]; tally.met[group] &= tally.met[group] - 1, entry++) {
            const int32_t column = 32 * group + __builtin_ctz(tally.met[group]);
            if (out->columns) {
                out->columns[entry] = column;
                out->counts[entry] = counts[column];
            }
            counts[column] = 0;
        }
    if (!out->columns)
        out->starts[row + 1] = entry;
}

static void map_strings(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Mapping *job = context;
    const double letters = (double)matrix_start(job->strings, job->strings->height);
    team_run(worker, job->strings->height, CYCLES_PER_LETTER * letters, map_string, job);
}

fsvm_error fsvm_count_neighbours(const fsvm_call *call, const fsvm_matrix *strings,
                                 const fsvm_neighbours *neighbours) {
    Mapping job = {strings, neighbours, 1};
    for (int32_t place = 0; place < neighbours->length; place++)
        job.width *= neighbours->letters;
    return team_call(call, map_strings, &job);
}
