#include "text/mismatch.h"

#include <string.h>

/* ways[i + 1][j + 1] counts the beginnings of words that have missed x in i places and z in j. */
typedef struct {
    int reach;
    double letters;
    double ways[FSVM_MOST_MISMATCHES + 2][FSVM_MOST_MISMATCHES + 2];
} Words;

static void begin(const fsvm_step *step, Words *words) {
    words->reach = (int)step->a;
    words->letters = step->b;
    memset(words->ways, 0, (size_t)(words->reach + 2) * sizeof words->ways[0]);
    words->ways[1][1] = 1;
}

static void add_place(Words *words, double x, double z) {
    const double both = x > 0 && x == z, only_x = (x > 0) - both, only_z = (z > 0) - both;
    const double neither = words->letters - both - only_x - only_z;
    for (int i = words->reach + 1; i > 0; i--)
        for (int j = words->reach + 1; j > 0; j--)
            words->ways[i][j] = both * words->ways[i][j] + only_x * words->ways[i][j - 1] +
                                only_z * words->ways[i - 1][j] +
                                neither * words->ways[i - 1][j - 1];
}

static double count_of(const Words *words) {
    double count = 0;
    for (int i = 1; i <= words->reach + 1; i++)
        for (int j = 1; j <= words->reach + 1; j++)
            count += words->ways[i][j];
    return count;
}

double shared_neighbours(const fsvm_step *step, const double *x, const double *z) {
    Words words;
    begin(step, &words);
    for (int64_t place = 0; place < step->degree; place++)
        add_place(&words, x[place], z[place]);
    return count_of(&words);
}

void tabulate_neighbours(const fsvm_step *step, double *shared) {
    for (int apart = 0; apart <= 2 * step->a; apart++) {
        Words words;
        begin(step, &words);
        for (int64_t place = 0; place < step->degree; place++)
            add_place(&words, 1, place < apart ? 2 : 1);
        shared[apart] = count_of(&words);
    }
}
