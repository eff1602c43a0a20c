#include "kernel/dictionary.h"

enum { FIRST_BITS = 10, MOST_BITS = 31 };

static int64_t place_of(const Dictionary *dictionary, int64_t column) {
    int64_t place = (int64_t)((uint64_t)column * 0x9e3779b97f4a7c15u >> (64 - dictionary->bits));
    while (dictionary->columns[place] >= 0 && dictionary->columns[place] != column)
        place = (place + 1) & ((INT64_C(1) << dictionary->bits) - 1);
    return place;
}

int32_t dictionary_find(const Dictionary *dictionary, int64_t column) {
    int64_t place = place_of(dictionary, column);
    return dictionary->columns[place] < 0 ? -1 : dictionary->numbers[place];
}

static bool grow(Worker *worker, Dictionary *dictionary) {
    Dictionary old = *dictionary;
    if (old.bits == MOST_BITS) {
        team_fail(worker, FSVM_NO_MEMORY);
        return false;
    }
    dictionary->bits = old.bits ? old.bits + 1 : FIRST_BITS;
    int64_t size = INT64_C(1) << dictionary->bits;
    dictionary->columns = team_allocate(worker, size, sizeof(int64_t) + sizeof(int32_t));
    const bool ready = dictionary->columns;
    if (ready)
        memset(dictionary->columns, -1, (size_t)size * sizeof(int64_t));
    dictionary->numbers = ready ? (int32_t *)(dictionary->columns + size) : NULL;
    for (int64_t from = 0; ready && old.count && from < size / 2; from++)
        if (old.columns[from] >= 0) {
            int64_t place = place_of(dictionary, old.columns[from]);
            dictionary->columns[place] = old.columns[from];
            dictionary->numbers[place] = old.numbers[from];
        }
    memory_free(old.columns);
    return ready;
}

bool dictionary_build(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                      Dictionary *dictionary) {
    if (!grow(worker, dictionary))
        return false;
    for (int32_t r = 0; r < count && !team_stopped(worker); r++) {
        Entries row = matrix_read(worker, matrix, rows[r], NULL);
        for (int64_t e = 0; e < row.count; e++) {
            int64_t place = place_of(dictionary, row.columns[e]);
            if (dictionary->columns[place] >= 0)
                continue;
            dictionary->columns[place] = row.columns[e];
            dictionary->numbers[place] = (int32_t)dictionary->count++;
            if (dictionary->count >> (dictionary->bits - 1) && !grow(worker, dictionary))
                return false;
        }
    }
    return !team_stopped(worker);
}
