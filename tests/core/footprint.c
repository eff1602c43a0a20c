/* The bytes that a solve holds, and the same bits from float32 rows, which it packs in excerpts. */
#include "backend/cache.h"
#include "faults.h"
#include "programs.h"

/* A thread's scratch, which no count of rows changes, and much of which is never touched. */
static const double SCRATCH_BYTES = 20 << 20;

typedef struct {
    const char *name;
    int32_t count, width;
    double separation, gamma, C;
} Footprint;

/* From the quickest to the slowest. */
static const Footprint FOOTPRINTS[] = {
    {"many narrow rows", 300000, 3, 3, 0.1, 1},
    {"wide rows", 10000, 1200, 0.2, 0.003, 1},
    {"mostly support vectors", 5000, 1500, 0, 0.003, 0.1},
    {"a narrow kernel", 40000, 12, 0.05, 0.5, 1},
};

static double solve_rows(const Footprint *f, const fsvm_matrix *matrix, double *alpha) {
    int32_t *rows = allocate((size_t)f->count * sizeof *rows);
    int8_t *y = allocate((size_t)f->count);
    double *p = allocate(2 * (size_t)f->count * sizeof *p), *upper = p + f->count;
    for (int32_t i = 0; i < f->count; i++)
        rows[i] = i, y[i] = i % 2 ? 1 : -1, p[i] = -1, upper[i] = f->C, alpha[i] = 0;
    Sample sample = {0};
    add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, f->gamma, 0);
    const fsvm_call call = {.threads = 1};
    const fsvm_problem problem = {f->count, 0, rows, y, p, upper, .tol = 1e-3, .alpha = alpha};
    const fsvm_selection all = {rows, (int32_t[]){0, f->count}, 1};
    fsvm_certificate proof;
    fsvm_gram *gram;
    most_bytes_held();
    MUST(fsvm_gram_create(&call, &sample.kernel, matrix, &all, 0, &gram));
    MUST(fsvm_solve(&call, gram, &problem, 1,
                    &(fsvm_settings){INFINITY, INFINITY, -1, .shrinking = true}, &proof));
    fsvm_gram_destroy(gram);
    const double bytes = (double)most_bytes_held();
    expect(proof.status == FSVM_CONVERGED, "the solver converges");
    alpha[f->count] = proof.dual_objective, alpha[f->count + 1] = proof.proven_gap;
    free(rows), free(y), free(p);
    return bytes;
}

static void check_one(const Footprint *f) {
    const size_t entries = (size_t)f->count * (size_t)f->width, results = (size_t)f->count + 2;
    float *narrow = allocate(entries * sizeof *narrow);
    double *wide = allocate(entries * sizeof *wide), *alpha = allocate(2 * results * sizeof *alpha);
    for (size_t at = 0; at < entries; at++)
        wide[at] = narrow[at] =
            (float)(drand48() + f->separation * (double)(at / (size_t)f->width % 2));
    describe("%s", f->name);
    const double bytes =
        solve_rows(f, &(fsvm_matrix){f->count, f->width, .float32_values = narrow}, alpha);
    const double allowed =
        2.0 * (double)(entries * sizeof *narrow) + 200.0 * f->count + SCRATCH_BYTES;
    expect(bytes <= allowed, "the solve stays within its memory");
    solve_rows(f, &(fsvm_matrix){f->count, f->width, .values = wide}, alpha + results);
    expect(!memcmp(alpha, alpha + results, results * sizeof *alpha), "float64 gives the same bits");
    free(narrow), free(wide), free(alpha);
}

enum { CACHED_ROWS = 512, ROW_BYTES = CACHED_ROWS * sizeof(double), BUDGET = 1 << 20 };

static size_t fill(Cache *cache) {
    for (int32_t row = 0; row < CACHED_ROWS; row++) {
        Loan loan;
        cache_borrow(cache, &row, 1, 0, ROW_BYTES, CLAIM_FREE_ROOM, &loan);
        for (int32_t k = 0; k < loan.new_count; k++)
            *(int32_t *)loan.new_values[k] = row;
        expect(!loan.values[0] || *(const int32_t *)loan.values[0] == row, "an entry is its row's");
        cache_return(&loan, true);
    }
    return cache_bytes(cache);
}

static void set_memory_aside(Worker *worker, void *context) {
    (void)context;
    Cache *cache = cache_create(worker, &(GramTraits){CACHED_ROWS, .groups = 1}, BUDGET, NULL);
    describe("a cache beside a factor");
    expect(fill(cache) == BUDGET, "it fills its budget");
    for (int64_t bytes = BUDGET / 4; bytes <= 2 * BUDGET; bytes *= 2) {
        const size_t left = (size_t)max_int(BUDGET - bytes, 0);
        cache_set_aside(cache, bytes);
        expect(cache_bytes(cache) == left && fill(cache) == left, "it gives way");
        cache_set_aside(cache, -bytes);
        expect(fill(cache) == BUDGET, "it grows again");
    }
    cache_destroy(cache);
}

void check_footprint(void) {
    MUST(team_call(&(fsvm_call){.threads = 1}, set_memory_aside, NULL));
    for (int k = 0; k < (brief ? 1 : thorough ? LENGTH(FOOTPRINTS) : 2); k++)
        check_one(&FOOTPRINTS[k]);
}
