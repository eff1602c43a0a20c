/* The life cycle of a Gram matrix. */
#include "kernel/gram.h"

#include <string.h>

#include "kernel/diagonal.h"
#include "kernel/linear.h"
#include "kernel/precomputed.h"
#include "runtime/base.h"

/* A value that costs fewer cycles than this is computed afresh: writing it to new memory and
 * reading it back a few times would cost as much. */
static const double CYCLES_WORTH_CACHING = 4;
static const double CACHED_CYCLES = 2;

typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_matrix *inputs;
    const fsvm_selection *selection;
    size_t cache_bytes;
    fsvm_gram *gram;
} Creation;

static void *copy_of(Worker *worker, const void *from, int64_t count, size_t size) {
    void *copy = team_allocate(worker, count, size);
    return copy && count ? memcpy(copy, from, (size_t)count * size) : copy;
}

static Rows rows_of(const fsvm_gram *gram) { return (Rows){gram->inputs, gram->rows, gram->count}; }

static void assess_precomputed(Worker *worker, fsvm_gram *gram) {
    memset(gram->rounding.sizes, 0, (size_t)gram->count * sizeof(double));
    if (gram->inputs->height)
        precomputed_inspect(worker, gram->inputs, gram->rows, gram->count, gram->rounding.sizes,
                            &gram->indefinite);
    rounding_assess_precomputed(gram->count, &gram->rounding);
}

static void survey(Worker *worker, fsvm_gram *gram) {
    Program *program = &gram->program;
    Extent *extents = team_allocate(worker, (int64_t)program->count * gram->count, sizeof *extents);
    if (extents && program_survey(worker, program, rows_of(gram), extents))
        gram->diagonals = diagonals_find(worker, program, rows_of(gram));
    if (gram->diagonals && program_is(program, FSVM_PRECOMPUTED))
        assess_precomputed(worker, gram);
    else if (gram->diagonals)
        rounding_assess(worker, program, gram->count, extents, gram->diagonals, &gram->rounding);
    memory_free(extents);
}

static bool worth_caching(const fsvm_gram *gram) {
    return gram->program.cycles >= CYCLES_WORTH_CACHING;
}

bool gram_keeps_rows(const fsvm_gram *gram) { return worth_caching(gram) && !gram_is_linear(gram); }

double gram_value_cycles(const fsvm_gram *gram, Level level) {
    return level_cost(level) * (gram_keeps_rows(gram) ? CACHED_CYCLES : gram->program.cycles);
}

double gram_product_cycles(const fsvm_gram *gram, Level level, double a_count, double b_count) {
    if (gram_is_linear(gram))
        return linear_row_cycles(&gram->program) * (a_count + b_count);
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
        .inputs = copy_of(worker, job->inputs, job->kernel->inputs, sizeof(fsvm_matrix)),
        .rows = copy_of(worker, selection->rows, count, sizeof(int32_t)),
        .group_starts =
            copy_of(worker, selection->group_starts, selection->groups + 1, sizeof(int32_t)),
        .count = count,
        .groups = selection->groups,
        .indefinite = job->kernel->indefinite,
        .rounding.sizes = team_allocate(worker, count, sizeof(double)),
        .rounding.slacks = team_allocate(worker, count, sizeof(double)),
    };
    if (team_stopped(worker) || !program_create(worker, job->kernel, &gram->program))
        return;
    survey(worker, gram);
    if (job->cache_bytes && worth_caching(gram))
        gram->cache = cache_create(worker, count, (size_t)count * sizeof(double), job->cache_bytes);
}

fsvm_error fsvm_gram_create(const fsvm_call *call, const fsvm_kernel *kernel,
                            const fsvm_matrix *inputs, const fsvm_selection *selection,
                            size_t cache_bytes, fsvm_gram **gram) {
    Creation job = {kernel, inputs, selection, cache_bytes, NULL};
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
    program_free(&gram->program);
    memory_free(gram->diagonals);
    memory_free(gram->inputs);
    memory_free(gram->rounding.sizes);
    memory_free(gram->rounding.slacks);
    memory_free(gram->group_starts);
    memory_free(gram->rows);
    memory_free(gram);
}

const double *fsvm_gram_diagonal(const fsvm_gram *gram) {
    return gram->diagonals + (int64_t)(gram->program.count - 1) * gram->count;
}

double fsvm_gram_diagonal_error(const fsvm_gram *gram) {
    const double size = gram->rounding.largest_size;
    const ValueError error = gram->rounding.errors[LEVEL_EXACT];
    return error.relative * size * size + error.absolute;
}

double fsvm_gram_computing_cycles(const fsvm_gram *gram) {
    return level_cost(LEVEL_DOUBLE) * gram->program.cycles;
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
            made = operand_create(worker, &gram->program, level, rows_of(gram), gram->diagonals);
        if (made && !atomic_compare_exchange_strong(&gram->operands[level], &none, made))
            operand_destroy(made);
        team_leave(worker);
    }
    return gram->operands[level];
}
