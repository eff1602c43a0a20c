/* A proof books what its products' shortcuts left out, in every gradient's bound.
 *
 * A huddle of equal rows holds most of beta, and others crowd the end of its reach, where they lose
 * much of what they may. The rest lie far apart, so that the kernel is narrow. */
#include "backend/gram.h"
#include "faults.h"
#include "programs.h"
#include "solver/gradient.h"

enum { HUDDLED = 1500, CROWDED = 4000, COUNT = 16000, SUPPORT_EVERY = 4 };
static const double CROWD_FROM = 3, CROWD_SPACING = 4e-4, SPACING = 0.005, TOL = 1e-3;

typedef struct {
    double X[COUNT];
    int32_t rows[COUNT];
    fsvm_gram *gram;
} Line;

static long double product_at(const Line *line, const double *beta, int32_t i) {
    long double sum = 0;
    for (int32_t j = 0; j < COUNT; j++) {
        const long double apart = (long double)line->X[i] - line->X[j];
        sum += beta[j] && fabsl(apart) < 10 ? beta[j] * expl(-apart * apart) : 0;
    }
    return sum;
}

static void prove_and_compare(const Line *line, FullGradient *g, Request request) {
    double lost = 0;
    bool within = gradient_compute(g, request);
    for (int32_t i = 0; i < COUNT; i++) {
        const double error =
            (double)fabsl(g->dual->target[i] - product_at(line, g->dual->beta, i) - g->values[i]);
        within &= error <= g->errors[i];
        lost = g->qualities[i] == EXACT ? fmax(lost, error) : lost;
    }
    expect(within, "every gradient is within its bound");
    expect(lost > 0.01 * EXACT_SLACK * TOL, "those in float64 lose far more than rounding");
    expect(g->screen_took_shortcuts, "the screen takes shortcuts too");
}

static void check_proofs(Worker *worker, void *context) {
    const Line *line = context;
    Reader reader = reader_open(worker, line->gram, (RowList){line->rows, COUNT});
    const Request request = {IN_FULL, reader.traits->errors.lowest, .tol = TOL};
    Dual dual;
    FullGradient g;
    Arena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        arena = (Arena){.memory = pass ? team_temporary(worker, 1, arena.used) : NULL};
        dual_lay_out(&dual, &arena, &reader, &(fsvm_problem){COUNT, .rows = line->rows});
        gradient_lay_out(&g, &arena, &dual);
    }
    for (int32_t i = 0; i < COUNT; i++) {
        dual.lower[i] = 0, dual.upper[i] = 1;
        dual.beta[i] = i < HUDDLED ? 0.1 : i % SUPPORT_EVERY ? 0 : 1e-6;
    }
    /* The support vectors' gradients differ, so that few are extremes. The others are far below. */
    for (int32_t i = 0; i < COUNT; i++)
        dual.target[i] = (double)product_at(line, dual.beta, i) + (dual.beta[i] ? sin(i) : -9);
    gradient_reset(&g, NULL);
    prove_and_compare(line, &g, request);
    for (int32_t i = 0; i < HUDDLED / 2; i++)
        dual.beta[i] += 1e-3;
    prove_and_compare(line, &g, request);
    reader_close(&reader);
}

void check_shortcuts(void) {
    static Line line;
    for (int32_t i = 0; i < COUNT; i++) {
        const double crowded = CROWD_FROM + CROWD_SPACING * (i - HUDDLED);
        const double far = 10 + SPACING * (COUNT - i);
        line.X[i] = i < HUDDLED             ? 0
                    : i < HUDDLED + CROWDED ? crowded
                    : i / SUPPORT_EVERY % 2 ? far
                                            : -far;
        line.rows[i] = i;
    }
    Sample sample = {0};
    add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, 1, 0);
    const fsvm_call call = {.threads = 2};
    describe("a huddle and a line");
    MUST(fsvm_gram_create(&call, &sample.kernel, &(fsvm_matrix){COUNT, 1, .values = line.X},
                          &(fsvm_selection){line.rows, (int32_t[]){0, COUNT}, 1}, 1 << 20,
                          &line.gram));
    MUST(team_call(&call, check_proofs, &line));
    fsvm_gram_destroy(line.gram);
}
