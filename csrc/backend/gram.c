/* The life cycle of a Gram matrix. The host surveys the rows and derives the error model. */
#include "backend/gram.h"

#include <stdatomic.h>

#include "backend/cpu/diagonal.h"
#include "backend/cpu/inspection.h"
#include "kernel/assess.h"
#include "kernel/matrix.h"

typedef struct {
    const fsvm_backend *backend;
    const fsvm_kernel *kernel;
    const fsvm_matrix *inputs;
    const fsvm_selection *selection;
    size_t cache_bytes;
    fsvm_gram *gram;
} Creation;

static void *copy_of(Worker *worker, fsvm_gram *owner, const void *from, int64_t count,
                     size_t size) {
    void *copy = memory_attach(owner, team_allocate(worker, count, size));
    return copy && count ? memcpy(copy, from, (size_t)count * size) : copy;
}

/* Earlier steps' diagonals are needed again only to divide by. The last is often the sizes. */
static void trim_diagonals(Worker *worker, fsvm_gram *gram) {
    GramTraits *traits = &gram->traits;
    bool keeps_all = gram->program.count == 1;
    for (int32_t i = 0; i < gram->program.count; i++)
        keeps_all |= uses_diagonal(&gram->program.steps[i].given);
    if (keeps_all)
        return;
    traits->diagonal =
        memcmp(traits->diagonal, traits->errors.sizes, (size_t)traits->count * sizeof(double))
            ? copy_of(worker, gram, traits->diagonal, traits->count, sizeof(double))
            : traits->errors.sizes;
    memory_free_attached(gram, gram->diagonals);
    gram->diagonals = NULL;
}

static bool survey(Worker *worker, fsvm_gram *gram) {
    Program *program = &gram->program;
    GramTraits *traits = &gram->traits;
    const Rows rows = gram->rows;
    traits->linear = program_is(program, FSVM_PRODUCT);
    traits->precomputed = program_is(program, FSVM_PRECOMPUTED);
    traits->sampled_sizes = program_has(program, FSVM_FUNCTION);
    Extent *extents = team_temporary(worker, (int64_t)program->count * rows.count, sizeof *extents);
    if (extents && program_survey(worker, program, gram->backend->step_costs, rows, extents))
        gram->diagonals = memory_attach(gram, diagonals_find(worker, program, rows));
    if (gram->diagonals) {
        traits->diagonal = gram->diagonals + (int64_t)(program->count - 1) * rows.count;
        double asymmetry = 0;
        if (traits->precomputed && rows.inputs->height)
            traits->indefinite =
                inspect_precomputed(worker, rows, traits->errors.sizes, &asymmetry);
        if (traits->precomputed)
            assess_precomputed(rows.count, asymmetry, &traits->errors);
        else
            assess_program(worker, &(Survey){program, rows.count, extents, gram->diagonals},
                           &traits->errors);
        trim_diagonals(worker, gram);
    }
    return !team_stopped(worker);
}

static void create(Worker *worker, void *context) {
    Creation *job = context;
    const fsvm_backend *backend = job->backend;
    const fsvm_selection *selection = job->selection;
    const int32_t groups = selection->groups, count = selection->group_starts[groups];
    fsvm_gram *gram = job->gram = team_allocate(worker, 1, sizeof *gram);
    if (!gram)
        return;
    *gram = (fsvm_gram){
        backend,
        {count, groups, copy_of(worker, gram, selection->group_starts, groups + 1, sizeof(int32_t)),
         .indefinite = job->kernel->indefinite},
        .rows = {copy_of(worker, gram, job->inputs, job->kernel->inputs, sizeof(fsvm_matrix)),
                 copy_of(worker, gram, selection->rows, count, sizeof(int32_t)), count},
        .inputs = job->kernel->inputs,
    };
    for (int32_t i = 0; i < job->kernel->count; i++)
        if (!backend->supports(&job->kernel->steps[i]))
            team_fail(worker, FSVM_UNSUPPORTED);
    if (!team_stopped(worker) && program_create(worker, job->kernel, &gram->program) &&
        assess_begin(worker, backend->precisions, backend->precision_count, count,
                     &gram->traits.errors) &&
        survey(worker, gram))
        backend->open(worker, gram, job->cache_bytes);
}

fsvm_error fsvm_gram_create(const fsvm_call *call, const fsvm_kernel *kernel,
                            const fsvm_matrix *inputs, const fsvm_selection *selection,
                            size_t cache_bytes, fsvm_gram **gram) {
    const fsvm_backend *backend = call->backend ? call->backend : &CPU_BACKEND;
    Creation job = {backend, kernel, inputs, selection, cache_bytes, NULL};
    fsvm_error error = team_call(call, create, &job);
    if (error)
        fsvm_gram_destroy(job.gram);
    *gram = error ? NULL : job.gram;
    return error;
}

void fsvm_gram_destroy(fsvm_gram *gram) {
    if (!gram)
        return;
    if (gram->state)
        gram->backend->close(gram);
    memory_free(gram->fingerprints), memory_free(gram->tree), memory_free(gram->boxed);
    memory_free(gram->program.steps);
    memory_free(gram->traits.errors.sizes);
    memory_free(gram);
}

const double *fsvm_gram_diagonal(const fsvm_gram *gram) { return gram->traits.diagonal; }

double fsvm_gram_diagonal_error(const fsvm_gram *gram) {
    const ErrorModel *model = &gram->traits.errors;
    const ValueError error = accuracy_of(model, model->differences)->value;
    return error.relative * model->largest_size * model->largest_size + error.absolute;
}

double fsvm_gram_computing_cycles(const fsvm_gram *gram) {
    return gram->traits.errors.float64->cost * gram->traits.costs.computed_value;
}

size_t fsvm_gram_cached_bytes(const fsvm_gram *gram) { return gram->backend->cached_bytes(gram); }

void gram_offer_cache(Worker *worker, fsvm_gram *gram) {
    team_set_reclaim(worker, gram->backend->give_back, gram);
}

/* Separate calls race, and the loser's copy is dropped. */
const uint64_t *gram_fingerprints(Worker *worker, fsvm_gram *gram) {
    if (gram->traits.precomputed || program_has(&gram->program, FSVM_FUNCTION))
        return NULL;
    if (!gram->fingerprints) {
        Fingerprints *none = NULL, *found = fingerprints_find(worker, gram->rows, gram->inputs);
        if (!atomic_compare_exchange_strong(&gram->fingerprints, &none, found))
            memory_free(found);
    }
    const Fingerprints *found = gram->fingerprints;
    return found && found->count ? found->hashes : NULL;
}

/* Likewise, but the workers of one call take turns. */
const Tree *gram_tree(Worker *worker, fsvm_gram *gram) {
    if (gram->traits.count < FEWEST_TREE_ROWS)
        return NULL;
    if (!gram->tree && team_enter(worker)) {
        Tree *none = NULL,
             *made = gram->tree ? NULL : tree_create(worker, &gram->program, gram->rows);
        if (made && !atomic_compare_exchange_strong(&gram->tree, &none, made))
            memory_free(made);
        team_leave(worker);
    }
    const Tree *tree = gram->tree;
    return tree && tree->ranks ? tree : NULL;
}

bool gram_rows_are_equal(const fsvm_gram *gram, int32_t a, int32_t b) {
    const Rows *rows = &gram->rows;
    bool equal = true;
    for (int32_t input = 0; equal && input < gram->inputs; input++)
        equal = matrix_rows_are_equal(rows->inputs + input, rows->rows[a], rows->rows[b]);
    return equal;
}

Reader reader_open(Worker *worker, fsvm_gram *gram, RowList variables) {
    Reader reader = {worker, gram, gram->backend, &gram->traits, .variables = variables};
    for (int32_t i = 1; i < variables.count; i++)
        reader.may_repeat_rows |= variables.rows[i] <= variables.rows[i - 1];
    return reader;
}

void reader_close(Reader *reader) {
    if (reader->held)
        reader->backend->forget(reader);
    memory_free(reader->state), memory_free(reader->kept);
}
