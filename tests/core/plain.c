#include "plain.h"

double X[ROWS * WIDEST], K[ROWS][ROWS];
int32_t rows[ROWS];
int8_t y[ROWS];

fsvm_matrix make_problem(const Sample *sample, int count, int width, double density,
                         double offset) {
    for (int i = 0; i < count; i++) {
        rows[i] = i, y[i] = i < ROWS / 2 ? 1 : -1;
        const double scale = (i % 97 ? 2 : 8) / sqrt(width * density);
        for (int k = 0; k < width; k++) {
            const double x = drand48() < density ? (drand48() - 0.5 + 0.05 * y[i]) * scale : 0;
            X[i * width + k] = (sample->non_negative ? fabs(x) : x) + offset / sqrt(width);
        }
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            K[i][j] = K[j][i] = value_of(sample->steps, sample->kernel.count - 1, X + i * width,
                                         X + j * width, width);
    return (fsvm_matrix){count, width, .values = X};
}

fsvm_gram *make_gram(const fsvm_call *call, const fsvm_kernel *kernel, const fsvm_matrix *matrix,
                     size_t cache_bytes) {
    const int32_t count = (int32_t)matrix->height, starts[] = {0, count / 2, count};
    fsvm_gram *gram;
    MUST(fsvm_gram_create(call, kernel, matrix, &(fsvm_selection){rows, starts, 2}, cache_bytes,
                          &gram));
    return gram;
}

void each_problem(void (*check)(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix)) {
    const int wide = brief ? WIDEST / 4 : WIDEST;
    for (int k = 0; k <= LEAVES; k++)
        for (int shape = 0; shape < 3; shape += k < 4 ? 1 : 2) {
            Sample sample = {0};
            srand48(1);
            if (k < LEAVES)
                add_leaf(&sample, k, -1);
            else
                add_shared(&sample);
            const fsvm_matrix matrix =
                make_problem(&sample, ROWS, shape ? wide : 5, shape < 2 ? 1 : 0.2, 0);
            for (int isa = 0; isa < isa_count; isa++) {
                describe("%s, kernel %d, shape %d", fsvm_isa_name(isa), k, shape);
                check(isa, &sample.kernel, &matrix);
            }
        }
}
