#include "kernel/fingerprints.h"

#include <stdlib.h>

#include "kernel/matrix.h"

/* A sample of s times the root of the rows holds s^2 equal pairs for each pair that a row is in. */
static const double SAMPLE_PER_ROOT = 12, FEWEST_PAIRS_PER_ROW = 0.04;
/* With fewer rows, the sample would be much of the work. Narrow ones are quick to read. */
enum { FEWEST_ROWS = 2000, FEWEST_NARROW_ROWS = 700, NARROW = 32 };

typedef struct {
    const fsvm_matrix *inputs;
    int32_t input_count;
    const int32_t *rows; /* or NULL for all */
    uint64_t *hashes;
} Hashing;

static void hash_row(Worker *worker, void *context, int64_t index) {
    const Hashing *job = context;
    uint64_t hash = 1, bits;
    for (int32_t input = 0; input < job->input_count; input++) {
        const Entries row =
            matrix_read(worker, job->inputs + input, job->rows ? job->rows[index] : index, NULL);
        for (int64_t e = 0; e < row.count; e++) {
            memcpy(&bits, &row.values[e], sizeof bits);
            hash = stir(hash, stir(stir(1, (uint64_t)row.columns[e]), bits));
        }
    }
    job->hashes[index] = hash;
}

static void hash_rows(Worker *worker, void *context) {
    Hashing *job = context;
    matrix_visit(worker, job->inputs, job->inputs->height, hash_row, job);
}

fsvm_error fsvm_fingerprints(const fsvm_call *call, const fsvm_matrix *matrix, uint64_t *hashes) {
    return team_call(call, hash_rows, &(Hashing){matrix, 1, NULL, hashes});
}

static int compare_hashes(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* The sample is not evenly spaced, since copies often are. It overwrites the job's hashes. */
static bool often_repeat(Worker *worker, Hashing job, int32_t count) {
    int32_t *sample = team_allocate(worker, count, sizeof *sample), size = 0;
    const double share = SAMPLE_PER_ROOT / sqrt(count);
    for (int32_t i = 0; sample && i < count; i++) {
        sample[size] = job.rows[i];
        size += (uint32_t)(stir(stir(1, (uint64_t)i), 0) >> 32) < share * 0x1p32;
    }
    job.rows = sample;
    double pairs = 0;
    if (sample && matrix_visit(worker, job.inputs, size, hash_row, &job)) {
        qsort(job.hashes, (size_t)size, sizeof *job.hashes, compare_hashes);
        for (int32_t k = 1, earlier = 0; k < size; k++)
            pairs += earlier = job.hashes[k] == job.hashes[k - 1] ? earlier + 1 : 0;
    }
    memory_free(sample);
    return pairs >= FEWEST_PAIRS_PER_ROW * SAMPLE_PER_ROOT * SAMPLE_PER_ROOT;
}

Fingerprints *fingerprints_find(Worker *worker, Rows rows, int32_t inputs) {
    int32_t fewest = FEWEST_NARROW_ROWS;
    for (int32_t input = 0; input < inputs; input++)
        fewest = rows.inputs[input].width > NARROW ? FEWEST_ROWS : fewest;
    const int32_t count = rows.count < fewest ? 0 : rows.count;
    Fingerprints *found =
        team_allocate(worker, 1, sizeof *found + (size_t)count * sizeof *found->hashes);
    if (!found)
        return NULL;
    Hashing job = {rows.inputs, inputs, rows.rows, found->hashes};
    found->count = count && often_repeat(worker, job, count) ? count : 0;
    if (matrix_visit(worker, rows.inputs, found->count, hash_row, &job))
        return found;
    memory_free(found);
    return NULL;
}
