/* Medoids and linear systems, against the plain matrix. */
#include "algebra/system.h"
#include "plain.h"

static int low_rank_systems;

/* Both factorisations, on sizes that end inside a panel, against the plain product. */
static void check_systems(Worker *worker, void *context) {
    Reader reader = reader_open(worker, context, (RowList){0});
    System system = {.reader = &reader};
    const double ridge = 1e-3;
    for (int count = 1; count <= ROWS && !reader.traits->indefinite; count = 4 * count + 15) {
        double x[ROWS], worst = 0;
        for (int i = 0; i < count; i++)
            x[i] = sin(i + 1);
        if (!system_factor(&system, reader.traits->errors.float64, (RowList){rows, count}, ridge,
                           INFINITY))
            abort();
        system_solve(&system, x);
        for (int i = 0; i < count; i++) {
            double product = ridge * x[i];
            for (int j = 0; j < count; j++)
                product += K[i][j] * x[j];
            worst = fmax(worst, fabs(product - sin(i + 1)));
        }
        expect(worst < 1e-8, "a linear system is solved");
        low_rank_systems += system.low_rank;
    }
    system_free(&system);
}

static void check_medoids(const fsvm_call *call, fsvm_gram *gram) {
    int32_t medoids[] = {0, 1, ROWS - 1};
    double weights[ROWS], loss = 0, changes[ROWS] = {0}, least = 0;
    for (int i = 0; i < ROWS; i++)
        weights[i] = 1;
    fsvm_medoids search = {3, medoids, weights, 400000, 100, 0, false};
    MUST(fsvm_find_medoids(call, gram, &search));
    for (int i = 0; i < ROWS; i++) {
        double distances[ROWS];
        for (int j = 0; j < ROWS; j++)
            distances[j] = sqrt(fmax(K[i][i] + K[j][j] - 2 * K[i][j], 0));
        const double others = fmin(distances[medoids[1]], distances[medoids[2]]);
        for (int j = 0; j < ROWS; j++)
            changes[j] += fmin(others, distances[j]) - fmin(others, distances[medoids[0]]);
        loss += fmin(others, distances[medoids[0]]);
    }
    for (int j = 0; j < ROWS; j++)
        least = fmin(least, changes[j]);
    expect(search.converged && least >= -1e-6 * loss, "no row improves on the first medoid");
}

static void check_each(int isa, const fsvm_kernel *kernel, const fsvm_matrix *matrix) {
    const fsvm_call call = {.isa = isa, .threads = 3};
    fsvm_gram *gram = make_gram(&call, kernel, matrix, 200000);
    check_medoids(&call, gram);
    MUST(team_call(&call, check_systems, gram));
    fsvm_gram_destroy(gram);
}

void check_machines(void) {
    each_problem(check_each);
    describe("all kernels");
    expect(low_rank_systems > 0, "some systems have low rank");
}
