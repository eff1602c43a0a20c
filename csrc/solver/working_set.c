#include "solver/working_set.h"

_Static_assert((int)LARGEST_SET <= (int)MOST_SET_VARIABLES, "a back end must hold the set");

void working_set_lay_out(WorkingSet *set, Arena *arena, const Dual *dual, int32_t most) {
    set->capacity = (int32_t)min_int(most, max_int(dual->size, SMALLEST_SET));
    TAKE(set->places, set->capacity + 1), TAKE(set->keys, 4 * set->capacity);
    TAKE(set->members, set->capacity), TAKE(set->kept, set->capacity + 1);
}

void working_set_clear(WorkingSet *set) { set->starts[PARTS] = 0; }

int32_t select_ranked(Active *active, Ranking *ranking) {
    keep_highest(ranking);
    for (int32_t k = 0; k < ranking->count; k++)
        active->flags[(uint32_t)ranking->keys[k] * UNSCRAMBLE] |= SELECTED;
    return ranking->count;
}

/* Keeping them stops the rounds from undoing each other. The longest-serving make way first. */
static int32_t keep_free_variables(WorkingSet *set, Active *active, int32_t want) {
    Ranking newest = {.keys = set->keys, .want = want};
    for (int32_t k = 0; k < set->starts[PARTS]; k++) {
        const int32_t at = set->places[k];
        offer(&newest, key_of((float)set->members[k].entered, at), active->flags[at] == FREE);
    }
    select_ranked(active, &newest);
    int32_t kept = 0;
    for (int32_t k = 0; k < set->starts[PARTS]; k++) {
        set->kept[kept] = set->members[k];
        kept += active->flags[set->places[k]] >= SELECTED;
    }
    set->kept[kept] = (SetMember){.variable = -1};
    return kept;
}

typedef struct {
    Ranking growers, shrinkers;
    double low, per_gap;
} Violators;

static inline void offer_violator(Violators *found, const Active *active, int32_t at) {
    const float rise = (float)((active->gradient[at] - found->low) * found->per_gap);
    const unsigned flags = active->flags[at];
    offer(&found->growers, key_of(rise, at), (rise > 0) & ((flags & ~CAN_SHRINK) == CAN_GROW));
    offer(&found->shrinkers, key_of(1 - rise, at),
          (rise < 1) & ((flags & ~CAN_GROW) == CAN_SHRINK));
}

static void add_violators(WorkingSet *set, Active *active, int part, int32_t each_side) {
    const Extremes extremes = active->extremes[part];
    if (!(extremes.up > extremes.low))
        return;
    Violators found = {{.keys = set->keys, .want = each_side},
                       {.keys = set->keys + 2 * each_side + 1, .want = each_side},
                       extremes.low,
                       1 / (extremes.up - extremes.low)};
    const RowList listed = active->scans[part].places;
    if (active->resumes)
        for (int32_t k = 0; k < listed.count; k++)
            offer_violator(&found, active, listed.rows[k]);
    else
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            offer_violator(&found, active, at);
    select_ranked(active, &found.growers);
    select_ranked(active, &found.shrinkers);
}

/* A set of q costs q^2 kernel values and q times the active rows, so it grows as their root. It
 * also tries to hold the free variables, as rounds that take turns over them converge slowly. */
static int32_t next_size(const WorkingSet *set, const Active *active) {
    double size = max_real(LEAST_SET_PER_ROOT * sqrt(active_count(active)),
                           SET_PER_FREE_VARIABLE * active->free_count);
    size = min_real(size, MOST_SET_PER_ROOT * sqrt(active->dual->size));
    const Reader *kernel = active->dual->kernel;
    if (kernel->skipped && !kernel->backend->fetch) /* a device needs a large set to fill a trip */
        size = min_real(size, NARROW_SET - 1);
    const int32_t multiple = active->dual->traits->costs.set_multiple;
    return (int32_t)min_int(set->capacity, round_up((int64_t)size + 1, multiple));
}

/* Eight flags at a time, as few are set. */
int32_t list_selected(const Active *active, int part, int32_t *places) {
    int32_t count = 0, at = active->starts[part];
    for (uint64_t flags; at + 8 <= active->starts[part + 1]; at += 8) {
        memcpy(&flags, active->flags + at, sizeof flags);
        for (flags &= SELECTED * 0x0101010101010101u; flags; flags &= flags - 1)
            places[count++] = at + __builtin_ctzll(flags) / 8;
    }
    for (; at < active->starts[part + 1]; at++)
        if (active->flags[at] >= SELECTED)
            places[count++] = at;
    return count;
}

void select_working_set(WorkingSet *set, Active *active, bool shrinks) {
    const int32_t size = next_size(set, active), parts = has_two_parts(active->dual) ? 2 : 1;
    const int32_t kept = keep_free_variables(set, active, size / 2);
    for (int part = 0; part < parts; part++)
        add_violators(set, active, part, (size - kept) / (2 * parts));
    const int32_t listed = active->scans[0].places.count + active->scans[1].places.count;
    active->dual->kernel->cycles +=
        ACTIVE_VARIABLE_CYCLES * (is_kept_on_device(active) ? listed : active_count(active));
    if (shrinks)
        shrink(active, 0);

    for (int32_t part = 0, count = 0; part < PARTS; part++) {
        count += list_selected(active, part, set->places + count);
        set->starts[part + 1] = count;
    }
    set->round++;
    for (int32_t k = 0; k < set->starts[PARTS]; k++)
        set->members[k] = (SetMember){active->variables[set->places[k]], set->round};
    const SetMember *next = set->kept;
    for (SetMember *member = set->members; member < set->members + set->starts[PARTS]; member++) {
        const bool was_kept = member->variable == next->variable;
        member->entered = was_kept ? next->entered : set->round;
        next += was_kept;
    }
}
