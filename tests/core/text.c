/* Random text, in buffers of exactly the sizes that the reader asks for. */
#include "faults.h"

void check_text(void) {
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
