/* Neighbours, medoids and products, against the plain matrix. */
#include "plain.h"

static void check_each(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix) {
    enum { NEAREST = 3, VECTORS = 2 };
    static double values[ROWS][NEAREST], products[VECTORS][ROWS], weights[ROWS];
    static int32_t found[ROWS][NEAREST];
    int32_t medoids[] = {0, 1, ROWS - 1};
    for (int i = 0; i < ROWS; i++)
        weights[i] = 1;
    const fsvm_call *call = &(fsvm_call){.isa = isa, .threads = 3};
    fsvm_gram *gram = make_gram(call, kernel, matrix, 0);
    fsvm_medoids search = {3, medoids, weights, 400000, 100, 0, false};
    MUST(fsvm_find_neighbours(
        call, gram, matrix,
        &(fsvm_neighbours){NEAREST, fsvm_gram_diagonal(gram), found[0], values[0]}));
    MUST(fsvm_gram_multiply(call, gram, NULL, 0, VECTORS, X, products[0]));
    MUST(fsvm_find_medoids(call, gram, &search));
    fsvm_gram_destroy(gram);
    double error = 0, loss = 0, changes[ROWS] = {0}, least = 0;
    int nearer = 0;
    for (int i = 0; i < ROWS; i++) {
        double distances[ROWS], product = 0;
        for (int j = 0; j < ROWS; j++) {
            distances[j] = sqrt(fmax(K[i][i] + K[j][j] - 2 * K[i][j], 0));
            product += K[i][j] * X[ROWS + j];
        }
        const double others = fmin(distances[medoids[1]], distances[medoids[2]]);
        int count = 0;
        for (int j = 0; j < ROWS; j++) {
            count += distances[j] < distances[found[i][NEAREST - 1]] - 1e-6;
            changes[j] += fmin(others, distances[j]) - fmin(others, distances[medoids[0]]);
        }
        nearer = count > nearer ? count : nearer;
        loss += fmin(others, distances[medoids[0]]);
        error = fmax(error, fabs(product - products[1][i]) / (1 + fabs(product)));
    }
    for (int j = 0; j < ROWS; j++)
        least = fmin(least, changes[j]);
    expect(nearer < NEAREST, "no row is nearer than the neighbours");
    expect(search.converged && least >= -1e-6 * loss, "no row improves on the first medoid");
    expect(error < 1e-10, "products are right");
}

/* A program that is just a distance, which float32 screens. */
static void check_screening(int width, double density) {
    Sample sample = {0};
    base(&sample, FSVM_DISTANCE, -1);
    const fsvm_matrix matrix = make_problem(&sample, ROWS, width, density, 0);
    for (int isa = 0; isa < isa_count; isa++) {
        describe("%s, distances of %d columns", fsvm_isa_name(isa), width);
        check_each(isa, &sample.kernel, &matrix);
    }
}

void check_machines(void) {
    each_problem(check_each);
    check_screening(5, 1);
    check_screening(WIDEST, 0.5);
    check_screening(WIDEST, 0.07);
}
