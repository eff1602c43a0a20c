#include "solver/bundles.h"

enum { BAND_ROWS = 256 }; /* so that a bundle's block stays in the L2 cache */
_Static_assert((int)MOST_SMALL_VARIABLES <= (int)BAND_ROWS,
               "a band must hold any group of a bundle");

static int32_t size_of(const GramTraits *traits, int32_t group) {
    return traits->group_starts[group + 1] - traits->group_starts[group];
}

static bool holds(const GramTraits *traits, int32_t group, int32_t row) {
    return row >= traits->group_starts[group] && row < traits->group_starts[group + 1];
}

/* Its split is 0 unless it is small, and has the rows of one small group and then of another.
 * `last` is the problem before it, whose groups are likely to be just before its own. */
static Member member_of(const GramTraits *traits, const fsvm_problem *problem, Member last) {
    const Member none = {{last.groups[0], last.groups[1]}, .problem = last.problem + 1};
    Member member = none;
    if (problem->size > small_variables(traits))
        return none;
    for (int32_t side = 0, i = 0; side < 2; side++) {
        if (i == problem->size)
            return none;
        int32_t *group = &member.groups[side];
        *group += side && *group + 1 < traits->groups;
        if (!holds(traits, *group, problem->rows[i]))
            *group = group_of(traits, problem->rows[i]);
        member.split = i;
        while (i < problem->size && holds(traits, *group, problem->rows[i]))
            i++;
        if (size_of(traits, *group) > small_variables(traits) || (side && i < problem->size))
            return none;
    }
    return member;
}

/* Numbers the bands from 0, and returns how many there are. A large group is in none. */
static int32_t cut_bands(const GramTraits *traits, int32_t *bands) {
    int32_t count = 0;
    for (int64_t group = 0, end = -1; group < traits->groups; group++) {
        if (size_of(traits, (int32_t)group) > small_variables(traits))
            continue;
        if (traits->group_starts[group + 1] > end)
            count++, end = (int64_t)traits->group_starts[group] + BAND_ROWS;
        bands[group] = count - 1;
    }
    return count;
}

/* A counting sort by bundle, where the problems in none have the key 0. */
static bool sort_members(Worker *worker, Bundles *bundles, const Member *members, int64_t count) {
    const GramTraits *traits = bundles->reader->traits;
    int32_t *bands = team_temporary(worker, traits->groups, sizeof *bands);
    int64_t *keys = team_temporary(worker, count, sizeof *keys);
    if (!bands || !keys)
        return false;
    const int64_t band_count = cut_bands(traits, bands), key_count = 1 + band_count * band_count;
    int64_t *starts = bundles->starts = team_temporary(worker, key_count + 1, sizeof *starts);
    if (!starts)
        return false;
    memset(starts, 0, (size_t)(key_count + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++) {
        const int32_t *groups = members[i].groups;
        keys[i] = members[i].split ? 1 + bands[groups[0]] * band_count + bands[groups[1]] : 0;
        starts[keys[i] + 1]++;
    }
    for (int64_t key = 0; key < key_count; key++)
        starts[key + 1] += starts[key];
    for (int64_t i = 0; i < count; i++)
        bundles->members[starts[keys[i]]++] = members[i];
    for (int64_t key = 1; key < key_count; key++)
        if (starts[key] > starts[bundles->count])
            starts[++bundles->count] = starts[key];
    return true;
}

static bool compute(Worker *worker, const Bundles *bundles, const int32_t firsts[2],
                    const int32_t counts[2], double *out) {
    Reader reader = reader_open(worker, bundles->reader->gram, (RowList){0});
    int32_t rows[2][BAND_ROWS];
    for (int side = 0; side < 2; side++)
        for (int32_t i = 0; i < counts[side]; i++)
            rows[side][i] = firsts[side] + i;
    const Block block = {small_precision(&reader),
                         {rows[0], counts[0]},
                         {rows[1], counts[1]},
                         .out = out,
                         .stride = counts[1]};
    return reader.backend->block(&reader, &block);
}

static void compute_own_block(Worker *worker, void *context, int64_t group) {
    const Bundles *bundles = context;
    const GramTraits *traits = bundles->reader->traits;
    const int32_t first = traits->group_starts[group], size = size_of(traits, (int32_t)group);
    if (bundles->own_blocks[group])
        compute(worker, bundles, (int32_t[]){first, first}, (int32_t[]){size, size},
                bundles->own_blocks[group]);
}

/* The first member that uses a group counts its values. */
static bool compute_own_blocks(Worker *worker, Bundles *bundles) {
    const GramTraits *traits = bundles->reader->traits;
    double **blocks = bundles->own_blocks = team_temporary(worker, traits->groups, sizeof *blocks);
    if (!blocks)
        return false;
    memset(blocks, 0, (size_t)traits->groups * sizeof *blocks);
    double values = 0;
    for (int64_t at = bundles->starts[0]; at < bundles->starts[bundles->count]; at++)
        for (int side = 0; side < 2; side++) {
            const int32_t group = bundles->members[at].groups[side], size = size_of(traits, group);
            if (blocks[group])
                continue;
            if (!(blocks[group] = team_temporary(worker, size * size, sizeof(double))))
                return false;
            bundles->members[at].own_values += size * size;
            values += size * size;
        }
    return team_run(worker, traits->groups, values * traits->costs.computed_value,
                    compute_own_block, bundles);
}

bool bundles_plan(Bundles *bundles, Reader *reader, const fsvm_problem *problems, int64_t count) {
    const GramTraits *traits = reader->traits;
    Worker *worker = reader->worker;
    *bundles = (Bundles){reader, .problems = problems};
    if (traits->groups <= 2 || !small_precision(reader))
        return true;
    Member *members = team_temporary(worker, count, sizeof *members), last = {.problem = -1};
    bundles->members = team_temporary(worker, count, sizeof *members);
    if (!members || !bundles->members)
        return false;
    for (int64_t i = 0; i < count; i++)
        last = members[i] = member_of(traits, &problems[i], last);
    return sort_members(worker, bundles, members, count) &&
           (!bundles->count || (reader->backend->ready(reader, small_precision(reader)) &&
                                compute_own_blocks(worker, bundles)));
}

bool bundle_compute(Worker *worker, const Bundles *bundles, int64_t bundle, Between *between) {
    const int32_t *starts = bundles->reader->traits->group_starts;
    int32_t firsts[2] = {INT32_MAX, INT32_MAX}, ends[2] = {0};
    for (int64_t at = bundles->starts[bundle]; at < bundles->starts[bundle + 1]; at++)
        for (int side = 0; side < 2; side++) {
            const int32_t group = bundles->members[at].groups[side];
            firsts[side] = (int32_t)min_int(firsts[side], starts[group]);
            ends[side] = (int32_t)max_int(ends[side], starts[group + 1]);
        }
    const int32_t counts[2] = {ends[0] - firsts[0], ends[1] - firsts[1]};
    double *values =
        team_scratch(worker, SCRATCH_BUNDLE, (size_t)(counts[0] * counts[1]) * sizeof *values);
    *between = (Between){{firsts[0], firsts[1]}, counts[1], values};
    return values && compute(worker, bundles, firsts, counts, values);
}

int64_t bundle_gather(const Bundles *bundles, const Between *between, const Member *member,
                      double *block) {
    const GramTraits *traits = bundles->reader->traits;
    const fsvm_problem *problem = &bundles->problems[member->problem];
    const int32_t *rows = problem->rows, size = problem->size, split = member->split;
    for (int side = 0; side < 2; side++) {
        const int32_t group = member->groups[side], first = traits->group_starts[group];
        const int32_t from = side ? split : 0, to = side ? size : split;
        for (int32_t i = from; i < to; i++) {
            const double *own =
                bundles->own_blocks[group] + (rows[i] - first) * size_of(traits, group);
            for (int32_t j = from; j < to; j++)
                block[i * size + j] = own[rows[j] - first];
        }
    }
    for (int32_t i = 0; i < split; i++) {
        const double *row = between->values + (rows[i] - between->firsts[0]) * between->stride;
        for (int32_t j = split; j < size; j++)
            block[i * size + j] = block[j * size + i] = row[rows[j] - between->firsts[1]];
    }
    return member->own_values + split * (size - split);
}
