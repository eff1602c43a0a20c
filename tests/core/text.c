/* Random text and strings. */
#include "faults.h"
#include "plain.h"

/* In buffers of exactly the sizes that the reader asks for. */
static void check_reader(void) {
    static const char *const PIECES[] = {
        "1 ", " 2:", " 3:", ":",    "0",    "7",    ".",  "e", "-", "+",
        "\n", "#",   "\t",  "qid:", "\n1 ", " 4: ", "0x", "f", "p"};
    int read = 0, sound = 0;
    describe("random text");
    for (int trial = 0; trial < 20000; trial++) {
        char draft[4096] = "1 ";
        for (long k = lrand48() % 7; k > 0; k--) {
            const char *piece = PIECES[lrand48() % LENGTH(PIECES)];
            for (int times = lrand48() % 50 || piece[1] ? 1 : 500; times > 0; times--)
                strcat(draft, piece);
        }
        size_t length = strlen(strcat(draft, "\n")), lines = 0, pairs = 0;
        for (size_t k = 0; k < length; k++)
            lines += draft[k] == '\n', pairs += draft[k] == ':';
        char *text = memcpy(allocate(length), draft, length);
        fsvm_table table = {.leading = 1,
                            .first_index = 1,
                            .last_index = INT32_MAX,
                            .numbers = allocate(lines * sizeof(double)),
                            .ends = allocate(lines * sizeof(int64_t)),
                            .columns = allocate(pairs * sizeof(int32_t)),
                            .values = allocate(pairs * sizeof(double))};
        read += !fsvm_read_table(text, (int64_t)length, &table);
        sound += table.numbers[0] == 1 && table.place < (int64_t)length;
        free(text), free(table.numbers), free(table.ends), free(table.columns), free(table.values);
    }
    expect(sound == 20000, "the first label is read, and a fault lies in the text");
    expect(read > 2000 && read < 18000, "some texts are read, and some are refused");
}

/* The values of strings are tested from Python. This runs their memory past the sanitizers. */
static void check_strings(int isa, fsvm_operation operation) {
    enum { SOME = 75 };
    static int32_t places[SOME * SOME], starts[SOME + 1];
    for (int i = 0; i < SOME; i++) {
        rows[i] = i, starts[i + 1] = starts[i] + (int32_t)(lrand48() % 40);
        for (int at = starts[i]; at < starts[i + 1]; at++)
            places[at] = at - starts[i], X[at] = lrand48() % 30 ? 1 + (double)(lrand48() % 3) : -1;
    }
    const fsvm_matrix strings = {SOME, 40, X, starts, places, .wide_indices = false};
    const fsvm_call call = {.isa = isa, .threads = 2};
    Sample sample = {0};
    add(&sample, operation, -1, -1, 3, 1, 3);
    fsvm_gram *gram = make_gram(&call, &sample.kernel, &strings, 0);
    MUST(fsvm_gram_evaluate(&call, gram, &strings, 0, &K[0][0]));
    const double *values = (const double *)K;
    double error = 0, trace = 0;
    for (int i = 0; i < SOME; i++) {
        trace += values[i * (SOME + 1)];
        error += fabs(values[i * (SOME + 1)] - fsvm_gram_diagonal(gram)[i]);
        for (int j = 0; j < i; j++)
            error += fabs(values[i * SOME + j] - values[j * SOME + i]);
    }
    describe("%s, string operation %d", fsvm_isa_name(isa), operation);
    expect(trace > 0 && error == 0, "whole numbers are symmetric, and match their diagonal");
    fsvm_gram_destroy(gram);
}

void check_text(void) {
    check_reader();
    for (int isa = 0; isa < isa_count; isa++)
        for (int operation = FSVM_MISMATCH; operation <= FSVM_WEIGHTED_DEGREE; operation++)
            check_strings(isa, operation);
}
