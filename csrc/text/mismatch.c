#include "text/mismatch.h"

enum { PAIRS_PER_POLL = 1 << 14 };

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

static double shared_words(const fsvm_step *step, const double *x, const double *z) {
    int64_t apart = 0;
    for (int64_t place = 0; place < step->degree; place++)
        if ((apart += x[place] != z[place] || x[place] < 0) > 2 * (int64_t)step->a)
            return 0;
    Words words;
    begin(step, &words);
    for (int64_t place = 0; place < step->degree; place++)
        add_place(&words, x[place], z[place]);
    return count_of(&words);
}

/* The letters outside the alphabet in the substring that ends at `end`, from those in the last. */
static int64_t slide(String string, int64_t k, int64_t end, int64_t foreign) {
    return foreign + (string.letters[end] < 0) - (end >= k && string.letters[end - k] < 0);
}

/* Each substring of x with letters outside the alphabet, against those of z that have at most
 * `most`. One with more than the reach is near no word. */
static double sum_from(Worker *worker, const fsvm_step *step, String x, String z, int64_t most) {
    const int64_t k = step->degree;
    double sum = 0;
    for (int64_t i = 0, in_x = 0, pairs = 0; i < x.length; i++) {
        in_x = slide(x, k, i, in_x);
        if (i < k - 1 || !in_x || in_x > step->a)
            continue;
        for (int64_t j = 0, in_z = 0; j < z.length; j++) {
            in_z = slide(z, k, j, in_z);
            if (j >= k - 1 && in_z <= most)
                sum += shared_words(step, x.letters + i + 1 - k, z.letters + j + 1 - k);
            if (pairs++ % PAIRS_PER_POLL == 0 && team_stopped(worker))
                return 0;
        }
    }
    return sum;
}

double mismatch_of_foreign(Worker *worker, const fsvm_step *step, String x, String z) {
    return sum_from(worker, step, x, z, (int64_t)step->a) + sum_from(worker, step, z, x, 0);
}

void mismatch_tabulate(const fsvm_step *step, double *shared) {
    for (int apart = 0; apart <= 2 * step->a; apart++) {
        Words words;
        begin(step, &words);
        for (int64_t place = 0; place < step->degree; place++)
            add_place(&words, 1, place < apart ? 2 : 1);
        shared[apart] = count_of(&words);
    }
}
