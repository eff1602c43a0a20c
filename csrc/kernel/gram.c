/* The life cycle of a Gram matrix. */
#include "kernel/gram.h"

#include <string.h>

#include "kernel/linear.h"
#include "kernel/precomputed.h"
#include "runtime/base.h"

/* A value that costs fewer cycles than this is computed afresh: writing it to new memory and
 * reading it back a few times would cost as much. */
static const double CYCLES_WORTH_CACHING = 4;
static const double PRECOMPUTED_CYCLES = 1, CACHED_CYCLES = 2;

typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_matrix *matrix;
    const fsvm_selection *selection;
    size_t cache_bytes;
    fsvm_gram *gram;
} Creation;

static int32_t *copy_of(Worker *worker, const int32_t *from, int64_t count) {
    int32_t *copy = team_allocate(worker, count, sizeof *copy);
    return copy && count ? memcpy(copy, from, (size_t)count * sizeof *copy) : copy;
}

static void survey_precomputed(Worker *worker, fsvm_gram *gram) {
    gram->frame.layout = LAYOUT_PRECOMPUTED;
    gram->frame.scale = 1;
    gram->frame.cycles = PRECOMPUTED_CYCLES;
    memset(gram->rounding.sizes, 0, (size_t)gram->count * sizeof(double));
    if (gram->matrix.height)
        precomputed_inspect(worker, &gram->matrix, gram->rows, gram->count, gram->rounding.sizes,
                            &gram->indefinite);
    rounding_assess_precomputed(gram->count, &gram->rounding);
}

static void survey_vectors(Worker *worker, fsvm_gram *gram) {
    const fsvm_kernel *kernel = &gram->frame.kernel;
    Extent *extents = team_allocate(worker, gram->count, sizeof *extents);
    if (extents &&
        frame_survey(worker, &gram->matrix, gram->rows, gram->count, &gram->frame, extents))
        rounding_assess(worker, &gram->frame, extents, gram->count, &gram->rounding);
    memory_free(extents);
    gram->indefinite = kernel->kind == FSVM_SIGMOID ||
                       (kernel->kind == FSVM_POLYNOMIAL && kernel->coef0 < 0 && kernel->degree > 0);
}

static bool worth_caching(const fsvm_gram *gram) {
    return gram->frame.cycles >= CYCLES_WORTH_CACHING && !gram_is_linear(gram);
}

double gram_value_cycles(const fsvm_gram *gram, Level level) {
    return level_cost(level) * (worth_caching(gram) ? CACHED_CYCLES : gram->frame.cycles);
}

double gram_product_cycles(const fsvm_gram *gram, Level level, double a_count, double b_count) {
    if (gram_is_linear(gram))
        return linear_row_cycles(&gram->frame) * (a_count + b_count);
    return gram_value_cycles(gram, level) * a_count * b_count;
}

static void create(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Creation *job = context;
    const fsvm_selection *selection = job->selection;
    const int32_t count = selection->group_starts[selection->groups];
    fsvm_gram *gram = job->gram = team_allocate(worker, 1, sizeof *gram);
    if (!gram)
        return;
    *gram = (fsvm_gram){
        .matrix = *job->matrix,
        .rows = copy_of(worker, selection->rows, count),
        .group_starts = copy_of(worker, selection->group_starts, selection->groups + 1),
        .count = count,
        .groups = selection->groups,
        .frame.kernel = *job->kernel,
        .rounding.sizes = team_allocate(worker, count, sizeof(double)),
        .rounding.slacks = team_allocate(worker, count, sizeof(double)),
    };
    if (team_stopped(worker))
        return;
    if (job->kernel->kind == FSVM_PRECOMPUTED)
        survey_precomputed(worker, gram);
    else
        survey_vectors(worker, gram);
    if (job->cache_bytes && worth_caching(gram))
        gram->cache = cache_create(worker, count, (size_t)count * sizeof(double), job->cache_bytes);
}

fsvm_error fsvm_gram_create(const fsvm_call *call, const fsvm_kernel *kernel,
                            const fsvm_matrix *matrix, const fsvm_selection *selection,
                            size_t cache_bytes, fsvm_gram **gram) {
    Creation job = {kernel, matrix, selection, cache_bytes, NULL};
    fsvm_error error = team_call(call, create, &job);
    if (error)
        fsvm_gram_destroy(job.gram);
    *gram = error ? NULL : job.gram;
    return error;
}

void fsvm_gram_destroy(fsvm_gram *gram) {
    if (!gram)
        return;
    for (int level = 0; level < LEVELS; level++)
        operand_destroy(gram->operands[level]);
    cache_destroy(gram->cache);
    frame_free(&gram->frame);
    memory_free(gram->rounding.sizes);
    memory_free(gram->rounding.slacks);
    memory_free(gram->group_starts);
    memory_free(gram->rows);
    memory_free(gram);
}

size_t fsvm_gram_cached_bytes(const fsvm_gram *gram) {
    return gram->cache ? cache_bytes(gram->cache) : 0;
}

/* The workers of one call take turns. Separate calls race instead, and the loser's copy is
 * dropped: a lock that outlived a call could be held for ever in a forked child. */
const Operand *gram_operand(Worker *worker, fsvm_gram *gram, Level level) {
    if (!gram->operands[level] && team_enter(worker)) {
        Operand *none = NULL, *made = NULL;
        if (!gram->operands[level])
            made =
                operand_create(worker, &gram->frame, level, &gram->matrix, gram->rows, gram->count);
        if (made && !atomic_compare_exchange_strong(&gram->operands[level], &none, made))
            operand_destroy(made);
        team_leave(worker);
    }
    return gram->operands[level];
}
