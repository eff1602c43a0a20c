/* Hashes that find repeated rows. */
#include "kernel/matrix.h"

typedef struct {
    const fsvm_matrix *matrix;
    uint64_t *hashes;
} Hashing;

static uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ word >> 32) * 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    return hash ^ hash >> 29;
}

static void hash_row(Worker *worker, void *context, int64_t index) {
    const Hashing *job = context;
    const Entries row = matrix_read(worker, job->matrix, index, NULL);
    uint64_t hash = 1, bits;
    for (int64_t e = 0; e < row.count; e++) {
        memcpy(&bits, &row.values[e], sizeof bits);
        hash = stir(hash, stir(stir(1, (uint64_t)row.columns[e]), bits));
    }
    job->hashes[index] = hash;
}

static void hash_rows(Worker *worker, void *context) {
    Hashing *job = context;
    matrix_visit(worker, job->matrix, job->matrix->height, hash_row, job);
}

fsvm_error fsvm_fingerprints(const fsvm_call *call, const fsvm_matrix *matrix, uint64_t *hashes) {
    return team_call(call, hash_rows, &(Hashing){matrix, hashes});
}
