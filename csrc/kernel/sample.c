#include "kernel/sample.h"

/* Few rows take a smaller one, or finding its medians would be most of their fit. */
static int sample_size(int32_t count) {
    enum { SMALLEST = 9, ROWS_EACH = 8 };
    return (int)min_int(min_int(count, SAMPLE), max_int(SMALLEST, count / ROWS_EACH | 1));
}

static bool reserve(Worker *worker, int64_t count, Entries *entries) {
    entries->columns = team_allocate(worker, count, sizeof(int64_t) + sizeof(double));
    entries->values = entries->columns ? (double *)(entries->columns + count) : NULL;
    return entries->columns;
}

int64_t sampled_row(int which, int size, int32_t count) {
    int64_t first = (int64_t)count * which / size, next = (int64_t)count * (which + 1) / size;
    return first + ((uint32_t)which * 2654435761u >> 8) % (next - first);
}

int64_t read_sample(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                    const Entries *centre, Entries sample[SAMPLE]) {
    const int size = sample_size(count);
    int64_t entries = 0;
    for (int s = 0; s < size && !team_stopped(worker); s++) {
        Entries row = matrix_read(worker, matrix, rows[sampled_row(s, size, count)], centre);
        if (row.count && reserve(worker, row.count, &sample[s])) {
            memcpy(sample[s].columns, row.columns, (size_t)row.count * sizeof(int64_t));
            memcpy(sample[s].values, row.values, (size_t)row.count * sizeof(double));
            entries += sample[s].count = row.count;
        }
    }
    return entries;
}

void free_sample(Entries sample[SAMPLE]) {
    for (int s = 0; s < SAMPLE; s++)
        memory_free(sample[s].columns);
}

/* ---- The centre, which is taken from the rows before distances are rounded ---- */

enum { BATCH = 32, POLLED_COLUMNS = 4096 }; /* the first are sorted together */

/* Appends the medians of some columns that are not 0. Batcher's network sorts without a branch, and
 * so sorts the columns side by side in vectors. */
static void add_medians(double values[SAMPLE][BATCH], int size, const int64_t *columns, int count,
                        Entries *centre) {
    for (int merged = 1; merged < size; merged *= 2)
        for (int gap = merged; gap; gap /= 2)
            for (int first = gap % merged; first + gap < size; first += 2 * gap)
                for (int i = first; i < first + gap && i + gap < size; i++) {
                    double *restrict low = values[i], *restrict high = values[i + gap];
                    for (int c = 0; (i ^ (i + gap)) < 2 * merged && c < count; c++) {
                        const double least = min_real(low[c], high[c]);
                        high[c] = max_real(high[c], low[c]), low[c] = least;
                    }
                }
    for (int c = 0; c < count; c++)
        if (values[size / 2][c] != 0) {
            centre->columns[centre->count] = columns[c];
            centre->values[centre->count++] = values[size / 2][c];
        }
}

/* Walks the sampled rows together, a column at a time. */
static void merge_medians(Worker *worker, const Entries *sample, int size, Entries *centre) {
    int64_t at[SAMPLE] = {0}, columns[BATCH];
    double values[SAMPLE][BATCH];
    int count = 0;
    for (int64_t column = -1, next, walked = 1; column < INT64_MAX; column = next, walked++) {
        int present = 0;
        next = INT64_MAX;
        for (int s = 0; s < size; s++) {
            const bool has = at[s] < sample[s].count && sample[s].columns[at[s]] == column;
            values[s][count] = has ? sample[s].values[at[s]++] : 0;
            present += has;
            next = at[s] < sample[s].count ? min_int(next, sample[s].columns[at[s]]) : next;
        }
        columns[count] = column;
        count += 2 * present > size;
        if (count == BATCH || next == INT64_MAX) {
            add_medians(values, size, columns, count, centre);
            count = 0;
        }
        if (walked % POLLED_COLUMNS == 0 && team_stopped(worker))
            return;
    }
}

bool find_centre(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                 Entries *centre) {
    const int size = sample_size(count);
    Entries sample[SAMPLE] = {0};
    const int64_t entries = read_sample(worker, matrix, rows, count, NULL, sample);
    if (reserve(worker, entries / (size / 2 + 1), centre))
        merge_medians(worker, sample, size, centre);
    free_sample(sample);
    return !team_stopped(worker);
}
