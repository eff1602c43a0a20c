#include "kernel/centre.h"

#include <string.h>

enum { SAMPLE = 31 }; /* its median is within a quarter of a standard deviation or so */

static bool reserve(Worker *worker, int64_t count, Entries *entries) {
    entries->columns = team_allocate(worker, count, sizeof(int64_t) + sizeof(double));
    entries->values = entries->columns ? (double *)(entries->columns + count) : NULL;
    return entries->columns;
}

/* One row from each of `size` equal stretches, at uneven places in case the rows are periodic. */
static int64_t sampled_row(int which, int size, int32_t count) {
    int64_t first = (int64_t)count * which / size, next = (int64_t)count * (which + 1) / size;
    return first + ((uint32_t)which * 2654435761u >> 8) % (next - first);
}

/* Counting ranks has no branch to mispredict, which beats sorting so few values. */
static double median(const double *values, int count) {
    double best = values[0];
    int best_rank = -1;
    for (int i = 0; i < count; i++) {
        int rank = 0;
        for (int j = 0; j < count; j++)
            rank += values[j] < values[i];
        if (rank <= count / 2 && rank > best_rank) {
            best = values[i];
            best_rank = rank;
        }
    }
    return best;
}

/* Walks the sampled rows together, a column at a time. */
static void merge_medians(Worker *worker, const Entries *sample, int size, Entries *centre) {
    int64_t at[SAMPLE] = {0};
    while (!team_stopped(worker)) {
        int64_t column = INT64_MAX;
        for (int s = 0; s < size; s++)
            if (at[s] < sample[s].count)
                column = min_int(column, sample[s].columns[at[s]]);
        if (column == INT64_MAX)
            return;
        double values[SAMPLE] = {0};
        int present = 0;
        for (int s = 0; s < size; s++)
            if (at[s] < sample[s].count && sample[s].columns[at[s]] == column)
                values[present++] = sample[s].values[at[s]++];
        double middle = 2 * present > size ? median(values, size) : 0;
        if (middle != 0) {
            centre->columns[centre->count] = column;
            centre->values[centre->count++] = middle;
        }
    }
}

bool centre_find(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                 Entries *centre) {
    const int size = (int)min_int(count, SAMPLE);
    Entries sample[SAMPLE] = {0};
    int64_t entries = 0;
    for (int s = 0; s < size && !team_stopped(worker); s++) {
        Entries row = matrix_read(worker, matrix, rows[sampled_row(s, size, count)], NULL);
        if (row.count && reserve(worker, row.count, &sample[s])) {
            memcpy(sample[s].columns, row.columns, (size_t)row.count * sizeof(int64_t));
            memcpy(sample[s].values, row.values, (size_t)row.count * sizeof(double));
            entries += sample[s].count = row.count;
        }
    }
    if (reserve(worker, entries / (size / 2 + 1), centre))
        merge_medians(worker, sample, size, centre);
    for (int s = 0; s < size; s++)
        memory_free(sample[s].columns);
    return !team_stopped(worker);
}
