#include "backend/cpu/reader.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reductions.h"
#include "backend/cpu/stretches.h"
#include "kernel/matrix.h"

_Static_assert(LOAN_ROWS % TILE_ROWS == 0, "the cache must not move the ends of float32 sums");

/* Packed rows may take this many times the input's bytes, and SPARE_BYTES more. */
static const double PACKED_SHARE = 1.7, SPARE_BYTES = 2 << 20;

double packing_allowance(const fsvm_gram *gram) {
    double bytes = 0;
    for (int32_t input = 0; input < gram->inputs; input++)
        bytes += matrix_bytes(&gram->rows.inputs[input]);
    return PACKED_SHARE * bytes + SPARE_BYTES;
}

const Operand *held_operand(const fsvm_gram *gram, const Precision *precision) {
    return ((CpuState *)gram->state)->operands[precision - gram->backend->precisions][0];
}

double packed_excess(const fsvm_gram *gram) {
    const ErrorModel *model = &gram->traits.errors;
    double row = 0;
    for (const Precision *precision = model->precisions; precision <= model->compensated;
         precision++)
        row += held_operand(gram, precision) ? packed_row_bytes(&gram->program, precision) : 0;
    return row * gram->traits.count - packing_allowance(gram);
}

static int64_t number_of(const Reader *reader, const Precision *precision) {
    return precision - reader->backend->precisions;
}

void cpu_set_aside(const fsvm_gram *gram, int64_t bytes) {
    Cache *cache = ((CpuState *)gram->state)->cache;
    if (cache)
        cache_set_aside(cache, bytes);
}

/* The workers of one call take turns. Separate calls race instead, and the loser's copy is
 * dropped: a lock that outlived a call could be held for ever in a forked child. */
const Operand *own_operand_for(Reader *reader, const Precision *precision, bool meets_queries) {
    const fsvm_gram *gram = reader->gram;
    const bool other = meets_queries && program_uses_integers(&gram->program, precision);
    _Atomic(Operand *) *held =
        &((CpuState *)gram->state)->operands[number_of(reader, precision)][other];
    if (!*held && team_enter(reader->worker)) {
        Operand *none = NULL, *made = NULL;
        if (!*held)
            made = (other ? operand_for_queries : operand_create)(
                reader->worker, &gram->program, precision, gram->rows, gram->diagonals);
        const double before = max_real(packed_excess(gram), 0);
        if (made && !atomic_compare_exchange_strong(held, &none, made))
            memory_free(made);
        else if (made && packed_excess(gram) > before)
            cpu_set_aside(gram, (int64_t)(packed_excess(gram) - before));
        team_leave(reader->worker);
    }
    return *held;
}

static bool run_counted(Reader *reader, const TileJob *job) {
    for (int32_t i = 0; i < job->a.count; i++)
        reader->evaluations += job->known && job->known[i] ? 0 : job->b.count;
    return tiles_run(reader->worker, job);
}

static bool fill_new_rows(Reader *reader, const Operand *operand, const Loan *loan, int32_t first,
                          int32_t count) {
    if (!loan->new_count)
        return true;
    int32_t *group = team_allocate(reader->worker, count, sizeof *group);
    for (int32_t i = 0; group && i < count; i++)
        group[i] = first + i;
    /* The few new rows are packed, and the group streams past them. That is what a miss would
     * compute only if the values are symmetric to the bit. */
    Side new_rows = {operand, loan->new_rows, loan->new_count}, members = {operand, group, count};
    bool turned = operand->symmetric;
    TileJob job = {.a = turned ? members : new_rows,
                   .b = turned ? new_rows : members,
                   .reduce = turned ? reduce_to_columns : reduce_to_rows,
                   .context = loan->new_values,
                   .any_order = true};
    bool filled = group && run_counted(reader, &job);
    memory_free(group);
    return filled;
}

static void touch_row(Worker *worker, void *ends, int64_t index) {
    (void)worker;
    *((char **)ends)[index] = 0;
}

/* Every tile writes to many new rows, so all threads would wait for each new page in turn, and each
 * would clear it. Here they take one page each. */
static void fault_in_new_rows(Worker *worker, const Loan *loan, size_t row_bytes) {
    char *ends[LOAN_ROWS];
    int32_t count = 0;
    for (int32_t i = 0; i < loan->new_count; i++) {
        char *start = loan->new_values[i];
        ends[count] = start + row_bytes - 1;
        count += ((uintptr_t)start - CACHE_LINE) / HUGE_PAGE != (uintptr_t)ends[count] / HUGE_PAGE;
    }
    team_run(worker, count, (double)count * CLEARED_BYTE_CYCLES * HUGE_PAGE, touch_row, ends);
}

/* The part of a job from one lane to the end of that lane's group. Returns its lanes. */
static int32_t run_group(Reader *reader, const TileJob *whole, int32_t first_lane, Reuse reuse) {
    const GramTraits *gram = reader->traits;
    Cache *cache = ((CpuState *)reader->gram->state)->cache;
    const Operand *operand = whole->a.operand;
    const int32_t *lanes = whole->b.rows + first_lane, group = group_of(gram, lanes[0]);
    const int32_t first = gram->group_starts[group], size = gram->group_starts[group + 1] - first;
    int32_t count = 1;
    while (first_lane + count < whole->b.count && lanes[count] >= first &&
           lanes[count] - first < size)
        count++;
    const Claim claim = claim_for(reuse, count, size);
    const size_t row_bytes = (size_t)size * operand->precision->accumulation->bytes;

    for (int64_t row = 0; row < whole->a.count && !team_stopped(reader->worker); row += LOAN_ROWS) {
        Loan loan;
        TileJob job = {
            .a = {operand, whole->a.rows + row, (int32_t)min_int(LOAN_ROWS, whole->a.count - row)},
            .b = {operand, lanes, count},
            .known = loan.values,
            .known_from = first,
            .reduce = whole->reduce,
            .context = whole->context,
            .product = whole->product,
            .any_order = whole->any_order,
            .first_row = (int32_t)row,
            .first_lane = first_lane,
        };
        cache_borrow(cache, job.a.rows, job.a.count, cache_key(reader, operand->precision, group),
                     row_bytes, claim, &loan);
        fault_in_new_rows(reader->worker, &loan, row_bytes);
        bool filled = fill_new_rows(reader, operand, &loan, first, size);
        if (filled &&
            !(suits_stretches(&job, size) && sum_by_stretches(reader->worker, &job, size)))
            run_counted(reader, &job);
        cache_return(&loan, filled);
    }
    return count;
}

bool is_cached_for_stretches(const fsvm_gram *gram) {
    const double cycles = gram->program.cycles;
    return cycles >= CYCLES_WORTH_STRETCHES && cycles < CYCLES_WORTH_CACHING &&
           !gram->traits.linear && gram->traits.count >= FEWEST_STRETCH_ROWS &&
           gram->traits.count <= MOST_STRETCH_ROWS;
}

double stretches_cycles(const Reader *reader, const Product *product) {
    const int32_t count = reader->traits->count;
    const bool suits = reader->uses >= FEWEST_STRETCH_USES && product->reuse != REUSE_NOTHING &&
                       is_reduced(product->precision) && is_cached_for_stretches(reader->gram) &&
                       is_dense_enough(product->rows.count, count);
    return suits ? STRETCH_VALUE_CYCLES * count * product->terms.count : INFINITY;
}

static bool suits_cache(const Reader *reader, const TileJob *job) {
    const CpuState *state = reader->gram->state;
    const Product *product = job->product;
    if (!state->cache || job->a.operand != job->b.operand)
        return false;
    return !state->only_for_stretches ||
           (product && stretches_cycles(reader, product) <
                           product_cycles(reader->traits, product->precision, product->terms.count,
                                          product->rows.count));
}

bool read_tiles(Reader *reader, TileJob job, Reuse reuse) {
    if (reuse == REUSE_NOTHING || !suits_cache(reader, &job))
        return run_counted(reader, &job);
    const CpuState *state = reader->gram->state;
    if (state->only_for_stretches) /* one missing row would rule them out */
        reuse = REUSE_AND_KEEP;
    for (int32_t lane = 0; job.a.count && lane < job.b.count;)
        lane += run_group(reader, &job, lane, reuse);
    return !team_stopped(reader->worker);
}
