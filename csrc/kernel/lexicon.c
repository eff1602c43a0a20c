/* Exact numbers for substrings of any length: the spectrum kernel's columns. */
#include "kernel/matrix.h"

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15u;
enum { LETTERS_PER_POLL = 1 << 20 };

typedef struct {
    const fsvm_lexicon *lexicon;
    const fsvm_matrix *strings;
    bool learn;
    int64_t *places;
} Search;

/* The word's slot, or the vacant one where it belongs. */
static int64_t *slot_of(const fsvm_lexicon *lexicon, const double *word) {
    uint64_t hash = 0;
    for (int32_t i = 0; i < lexicon->length; i++)
        hash = (hash ^ hash >> 32 ^ (uint64_t)(int64_t)word[i]) * GOLDEN;
    for (uint64_t at = hash >> (64 - lexicon->bits);; at++) {
        int64_t *slot = &lexicon->places[at & ((UINT64_C(1) << lexicon->bits) - 1)];
        if (*slot < 0 ||
            !memcmp(lexicon->letters + *slot, word, (size_t)lexicon->length * sizeof *word))
            return slot;
    }
}

static void find_words(Worker *worker, void *context) {
    const Search *job = context;
    const fsvm_matrix *strings = job->strings;
    const int32_t length = job->lexicon->length;
    int64_t *out = job->places, read = 0;
    for (int64_t row = 0; row < strings->height; row++) {
        const int64_t end = matrix_start(strings, row + 1);
        for (int64_t at = matrix_start(strings, row); at + length <= end; at++) {
            int64_t *slot = slot_of(job->lexicon, strings->values + at);
            if (*slot < 0 && job->learn)
                *slot = at;
            *out++ = *slot;
            if ((read += length) < LETTERS_PER_POLL)
                continue;
            if (team_stopped(worker))
                return;
            read = 0;
        }
    }
}

fsvm_error fsvm_find_words(const fsvm_call *call, const fsvm_lexicon *lexicon,
                           const fsvm_matrix *strings, bool learn, int64_t *places) {
    return team_call(call, find_words, &(Search){lexicon, strings, learn, places});
}
