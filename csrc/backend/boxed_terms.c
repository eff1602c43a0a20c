#include "backend/boxed_terms.h"

#include <stdatomic.h>

#include "backend/gram.h"
#include "kernel/sample.h"

enum { SAMPLED_TERMS = 32 };
enum {
    LONGEST_CHUNK = 8192,
    SHORTEST_CHUNK = 64,
    MOST_CHUNK_SUMS = 1 << 20,
    CHUNKS_PER_HELPER = 4
};
/* Terms that are boxed for one call must meet so many queries to repay that, and are so many. */
enum { FEWEST_QUERIES = 512, FEWEST_TERMS = 1024 };

/* Asks a sample first, as the tree costs as much as hundreds of queries. */
static const Tree *tree_for_queries(Worker *worker, fsvm_gram *gram) {
    Space space;
    const bool is_narrow = space_find(worker, &gram->program, gram->rows, &space) && space.axes &&
                           space_is_narrow(worker, &space, gram->rows, FIRST_QUERY_LEVEL);
    memory_free(space.axis_of);
    return is_narrow ? gram_tree(worker, gram) : NULL;
}

static bool sample_shares(Worker *worker, Rows own, RowList terms, BoxedTerms *boxed) {
    int32_t rows[SAMPLED_TERMS];
    float limits[SAMPLED_TERMS];
    for (int s = 0; s < SAMPLED_TERMS; s++)
        rows[s] = own.rows[terms.rows[sampled_row(s, SAMPLED_TERMS, terms.count)]];
    for (int step = 0; step < QUERY_LEVELS; step++) {
        for (int s = 0; s < SAMPLED_TERMS; s++)
            limits[s] = boxed->space->limits[FIRST_QUERY_LEVEL + step * QUERY_LEVEL_STEP];
        Probes *probes =
            probes_create(worker, boxed->space, (Rows){own.inputs, rows, SAMPLED_TERMS}, limits);
        if (!probes)
            return false;
        for (int32_t group = 0; group < boxed->groups; group++) {
            const Regions *regions = boxed->regions[group];
            if (regions)
                boxed->shares[step] += share_near(worker, regions, probes) *
                                       (double)round_up(regions->count, PANEL_LANES) / terms.count;
        }
        memory_free(probes);
    }
    return true;
}

static bool box_groups(Reader *reader, RowList terms, const int32_t *starts, BoxedTerms *boxed) {
    Worker *worker = reader->worker;
    const Tree *tree = tree_for_queries(worker, reader->gram);
    if (!tree)
        return !team_stopped(worker);
    boxed->space = &tree->space;
    for (int32_t k = 0; k < terms.count; k++)
        boxed->least_size =
            min_real(boxed->least_size, reader->traits->errors.sizes[terms.rows[k]]);
    for (int32_t group = 0; group < boxed->groups && !team_stopped(worker); group++) {
        const RowList some = {terms.rows + starts[group], starts[group + 1] - starts[group]};
        boxed->regions[group] =
            some.count
                ? memory_attach(boxed, regions_create(worker, tree, reader->gram->rows, some))
                : NULL;
    }
    return !team_stopped(worker) && sample_shares(worker, reader->gram->rows, terms, boxed);
}

static BoxedTerms *box(Reader *reader, const int32_t *rows, const int32_t *starts, int32_t groups) {
    const RowList terms = {rows ? rows : team_numbers(reader->worker, starts[groups]),
                           starts[groups]};
    BoxedTerms *boxed =
        team_allocate(reader->worker, 1, sizeof *boxed + (size_t)groups * sizeof *boxed->regions);
    if (boxed && terms.rows) {
        *boxed = (BoxedTerms){NULL, terms.count, groups, .least_size = INFINITY};
        if (box_groups(reader, terms, starts, boxed))
            return boxed;
    }
    memory_free(boxed);
    return NULL;
}

static bool may_box(const Reader *reader) {
    return reader->backend->multiply_near && !reader->traits->sampled_sizes &&
           reader->traits->count >= FEWEST_TREE_ROWS;
}

/* Separate calls race, and the loser's copy is dropped. */
const BoxedTerms *box_all_terms(Reader *reader) {
    fsvm_gram *gram = reader->gram;
    if (!gram->boxed && may_box(reader)) {
        BoxedTerms *none = NULL,
                   *made = box(reader, NULL, gram->traits.group_starts, gram->traits.groups);
        if (made && !atomic_compare_exchange_strong(&gram->boxed, &none, made))
            memory_free(made);
    }
    const BoxedTerms *boxed = gram->boxed;
    return boxed && boxed->space ? boxed : NULL;
}

const BoxedTerms *box_some_terms(Reader *reader, const int32_t *rows, const int32_t *starts,
                                 int32_t groups, int64_t queries) {
    void *owner = may_box(reader) && queries >= FEWEST_QUERIES && starts[groups] >= FEWEST_TERMS
                      ? team_temporary(reader->worker, 1, 1)
                      : NULL;
    const BoxedTerms *boxed =
        owner ? memory_attach(owner, box(reader, rows, starts, groups)) : NULL;
    return boxed && boxed->space ? boxed : NULL;
}

double least_boxed_size(const BoxedTerms *boxed) { return boxed->least_size; }

double near_cost(const Reader *reader, const BoxedTerms *boxed, int columns, double cutoff) {
    const Space *space = boxed->space;
    const float limit = limit_of_cutoff(space, cutoff);
    int step = 0;
    while (step + 1 < QUERY_LEVELS &&
           space->limits[FIRST_QUERY_LEVEL + step * QUERY_LEVEL_STEP] < limit)
        step++;
    const double share = isinf(limit) ? 1 : boxed->shares[step];
    const double value =
        reader->traits->errors.float64->cost * reader->traits->costs.computed_value;
    const double trial = BOX_TRIAL_CYCLES + BOX_AXIS_CYCLES * space->axes;
    const double finding = trial / REGION_ROWS + placing_cycles(space) / boxed->count;
    return (share * (value + NEAR_VALUE_CYCLES + NEAR_SUM_CYCLES * columns) + finding) /
           (value + SUM_CYCLES * columns);
}

int64_t near_chunk_rows(const Reader *reader, int64_t queries, int64_t sums_of_each) {
    const int64_t chunks = 1 + CHUNKS_PER_HELPER * team_spare_threads(reader->worker);
    const int64_t rows = max_int(divide_up(queries, chunks), SHORTEST_CHUNK);
    return min_int(min_int(rows, LONGEST_CHUNK), divide_up(MOST_CHUNK_SUMS, sums_of_each));
}
