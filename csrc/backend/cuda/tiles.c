#include "backend/cuda/tiles.h"

#include "backend/cuda/costs.h"

enum { CACHED_TERMS = LOAN_ROWS / SEGMENT_TERMS * SEGMENT_TERMS };

Function tile_kernel(Reader *reader, const Precision *precision) {
    const fsvm_gram *gram = reader->gram;
    _Atomic(Function) *held = &state_of(gram)->kernels[precision_number(gram, precision)];
    return modules_tiles(reader->worker, &device_of(gram)->modules, held, &gram->program,
                         precision);
}

Groups groups_of(const fsvm_gram *gram, RowList rows, Reuse reuse) {
    if (reuse == REUSE_NOTHING || !state_of(gram)->cache.cache || !rows.count)
        return (Groups){0};
    int64_t least = INT32_MAX, greatest = 0;
    for (int32_t i = 0; i < rows.count; i++)
        least = min_int(least, rows.rows[i]), greatest = max_int(greatest, rows.rows[i]);
    const int32_t low = group_of(&gram->traits, (int32_t)least);
    const int32_t high = group_of(&gram->traits, (int32_t)greatest);
    const int32_t *starts = gram->traits.group_starts;
    Groups groups = {1 + (low < high), {low, high}, {0, 0}};
    for (int32_t i = 0; i < rows.count; i++) {
        groups.members[0] += rows.rows[i] < starts[low + 1];
        groups.members[1] += low < high && rows.rows[i] >= starts[high];
    }
    return groups.members[0] + groups.members[1] == rows.count ? groups : (Groups){0};
}

static int32_t group_size(const GramTraits *traits, int32_t group) {
    return traits->group_starts[group + 1] - traits->group_starts[group];
}

/* A slice that adds rows to the cache computes them against whole groups. */
bool slices_open(Slices *slices, Reader *reader, const Precision *precision, int32_t most_terms,
                 double value_bytes) {
    const double most_values = REQUEST_CYCLES / (precision->cost * reader->gram->program.cycles);
    slices->reader = reader, slices->precision = precision, slices->value_bytes = value_bytes;
    if (slices->groups.count)
        most_terms = (int32_t)min_int(most_terms, CACHED_TERMS);
    if (slices->groups.count && slices->reuse == REUSE_AND_KEEP) {
        const double members = group_size(reader->traits, slices->groups.numbers[0]) +
                               group_size(reader->traits, slices->groups.numbers[1]);
        const int32_t segments =
            (int32_t)min_real(most_values / members, most_terms) / SEGMENT_TERMS;
        most_terms = (int32_t)max_int(segments, 1) * SEGMENT_TERMS;
    }
    const double terms =
        (double)round_up(min_int(most_terms, max_int(slices->terms.count, 1)), TILE_TERMS);
    const double lanes = min_real(most_values, MOST_REQUEST_BYTES / value_bytes) / terms;
    slices->most_terms = most_terms;
    slices->most_lanes = (int32_t)max_int((int64_t)lanes / TILE_LANES, 1) * TILE_LANES;
    slices->kernel = tile_kernel(reader, precision);
    if (slices->kernel && slices->groups.count)
        slices->loans = team_allocate(reader->worker, slices->groups.count, sizeof(Loan));
    return slices->kernel && (slices->loans || !slices->groups.count);
}

static bool next_slice(Slices *slices) {
    slices->first_term += slices->term_count;
    if (slices->first_term == slices->terms.count)
        slices->first_term = 0, slices->first_lane += slices->lane_count;
    slices->term_count =
        (int32_t)min_int(slices->most_terms, slices->terms.count - slices->first_term);
    slices->lane_count =
        (int32_t)min_int(slices->most_lanes, slices->lanes.count - slices->first_lane);
    return slices->term_count && slices->lane_count && !team_stopped(slices->reader->worker);
}

/* A lane brings its row's number, and the start and the end of a sum. New rows of the cache are
 * computed against whole groups. */
static bool is_small(const Slices *slices) {
    const double terms = slices->term_count, lanes = slices->lane_count;
    double filled = 0;
    for (int which = 0; slices->reuse == REUSE_AND_KEEP && which < slices->groups.count; which++)
        filled += group_size(slices->reader->traits, slices->groups.numbers[which]);
    const double cycles = slices->precision->cost * slices->reader->gram->program.cycles;
    return terms * (lanes * slices->value_bytes + slices->term_bytes) +
                   lanes * 3 * sizeof(double) <=
               SMALL_BYTES &&
           terms * max_real(lanes, filled) * cycles <= SMALL_CYCLES;
}

void slices_run(Slices *slices, Errand errand) {
    while (next_slice(slices)) {
        errand.is_small = is_small(slices);
        request_run(slices->reader->worker, &device_of(slices->reader->gram)->pool, errand);
    }
    memory_free(slices->loans);
}

TaskSide side_for_task(Request *request, const DeviceSide *side, int32_t first, int32_t count) {
    const Address list =
        side->on_card ? side->on_card + (size_t)first * sizeof(int32_t)
        : side->list  ? request_copy(request, side->list + first, (size_t)count * sizeof(int32_t))
                      : 0;
    return (TaskSide){side->rows->parts, list, first, count};
}

static int64_t blocks_of(const TileTask *task) {
    return divide_up(task->terms.count, task->segment_terms) *
           divide_up(task->lanes.count, TILE_LANES);
}

static void add_tiles(Request *request, Stage stage, Function kernel, const TileTask *task) {
    request_task(request, stage, kernel, task, sizeof *task, blocks_of(task));
}

_Static_assert(sizeof(void *) == sizeof(Address), "a loan's pointers are addresses on the card");

/* Returns where the card finds each term's row against the group. */
static Address borrow_group(Request *request, Slices *slices, int which) {
    const fsvm_gram *gram = slices->reader->gram;
    const int32_t group = slices->groups.numbers[which], size = group_size(&gram->traits, group);
    Loan *loan = &slices->loans[slices->borrowed++];
    cache_borrow(state_of(gram)->cache.cache, slices->terms.list + slices->first_term,
                 slices->term_count,
                 (int64_t)group * MOST_PRECISIONS + precision_number(gram, slices->precision),
                 (size_t)size * slices->precision->accumulation->bytes,
                 claim_for(slices->reuse, slices->groups.members[which], size), loan);
    if (loan->new_count) {
        const DeviceSide new_rows = {slices->terms.rows, .list = loan->new_rows};
        const TileTask fill = {
            .terms = side_for_task(request, &new_rows, 0, loan->new_count),
            .lanes = {slices->lanes.rows->parts, 0, gram->traits.group_starts[group], size},
            .segment_terms = TILE_TERMS,
            .value_rows =
                request_copy(request, loan->new_values, (size_t)loan->new_count * sizeof(Address))};
        add_tiles(request, FIRST_STAGE, slices->kernel, &fill);
        slices->evaluations += (int64_t)loan->new_count * size;
    }
    return request_copy(request, loan->values, (size_t)slices->term_count * sizeof(Address));
}

/* The terms of the tiles that lack any. */
static int32_t computed_terms(const Slices *slices) {
    int32_t count = 0;
    for (int32_t first = 0; first < slices->term_count; first += TILE_TERMS) {
        const int32_t last = (int32_t)min_int(first + TILE_TERMS, slices->term_count);
        bool known = slices->borrowed;
        for (int which = 0; which < slices->borrowed; which++)
            for (int32_t term = first; term < last; term++)
                known &= slices->loans[which].values[term] != NULL;
        count += known ? 0 : last - first;
    }
    return count;
}

static Reach reach_for_task(Request *request, Slices *slices, int64_t blocks) {
    Reach reach = slices->skips->reach;
    reach.limits = request_copy(request, slices->skips->limits + slices->first_term,
                                (size_t)slices->term_count * sizeof(float));
    reach.counts = request_output(request, (size_t)blocks * sizeof(int32_t),
                                  (const void **)&slices->near_counts);
    return reach;
}

/* A faulty card cannot make it negative, or much above the whole. */
static int64_t near_values(const Slices *slices) {
    const int64_t segments = divide_up(slices->term_count, SEGMENT_TERMS);
    const int32_t *count = slices->near_counts;
    int64_t values = 0;
    for (int32_t first = 0; first < slices->lane_count; first += TILE_LANES)
        for (int64_t segment = 0; segment < segments; segment++)
            values += min_int((uint32_t)*count++, SEGMENT_TERMS) *
                      min_int(TILE_LANES, slices->lane_count - first);
    return values;
}

void slice_add_task(Request *request, Slices *slices, TileTask task) {
    const Groups *groups = &slices->groups;
    task.terms = side_for_task(request, &slices->terms, slices->first_term, slices->term_count);
    task.lanes = side_for_task(request, &slices->lanes, slices->first_lane, slices->lane_count);
    task.segment_terms = task.columns ? SEGMENT_TERMS : TILE_TERMS;
    slices->evaluations = 0;
    for (int which = 0; groups->count && which < 2; which++) {
        task.known[which] =
            which < groups->count ? borrow_group(request, slices, which) : task.known[0];
        task.group_firsts[which] = slices->reader->traits->group_starts[groups->numbers[which]];
    }
    if (slices->skips)
        task.reach = reach_for_task(request, slices, blocks_of(&task));
    else
        slices->evaluations += (int64_t)computed_terms(slices) * slices->lane_count;
    add_tiles(request, SECOND_STAGE, slices->kernel, &task);
}

void slice_collect(Slices *slices, bool done) {
    while (slices->borrowed)
        cache_return(&slices->loans[--slices->borrowed], done);
    if (done)
        slices->reader->evaluations += slices->skips ? near_values(slices) : slices->evaluations;
}
