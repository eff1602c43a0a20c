/* Choosing a working set: the last one's free variables, then each side's worst violators. */
#include <string.h>

#include "solver/solver.h"

/* Sizes, chosen on real data sets, over which the time is flat within a factor of two of each. A
 * set of q costs q^2 kernel values and q times the active rows, so it grows as their root; it also
 * tries to hold the free variables, because rounds that take turns over them converge slowly. */
static const double FEWEST_PER_ROOT = 2, MOST_PER_ROOT = 8, PER_FREE_VARIABLE = 1.5;
static const double CYCLES_PER_VARIABLE = 40; /* of a round's passes over the active list */
enum { SMALLEST_SET = 16, LARGEST_SET = 1024 };
_Static_assert((int)LARGEST_SET <= (int)MOST_SET_VARIABLES,
               "the inner steps must be able to index the set");

/* The `want` highest keys among those offered. Keys gather until there are twice too many, so that
 * an offer is usually one comparison. */
typedef struct {
    uint64_t *keys;
    int32_t count, want;
    uint64_t floor;
} Ranking;

/* A key holds a score above a scrambled place, so that ties (at the start, every score) give a
 * spread of rows however the caller sorted them. */
static uint64_t key_of(float score, int32_t place) {
    uint32_t bits; /* ordered like the score, which is not negative */
    memcpy(&bits, &score, sizeof bits);
    return (uint64_t)bits << 32 | (uint32_t)place * SCRAMBLE;
}

/* Quickselect, with a partition that does not branch. Keys are distinct. */
static void keep_highest(Ranking *ranking) {
    uint64_t *keys = ranking->keys;
    if (ranking->count <= ranking->want)
        return;
    for (int32_t low = 0, high = ranking->count;;) {
        int32_t middle = low + (high - low) / 2, above = low;
        uint64_t pivot = keys[middle];
        keys[middle] = keys[high - 1];
        for (int32_t at = low; at < high - 1; at++) {
            uint64_t key = keys[at];
            keys[at] = keys[above];
            keys[above] = key;
            above += key > pivot;
        }
        keys[high - 1] = keys[above];
        keys[above] = pivot;
        if (above == ranking->want) {
            ranking->floor = pivot;
            ranking->count = above;
            return;
        }
        if (above < ranking->want)
            low = above + 1;
        else
            high = above;
    }
}

static inline void offer(Ranking *ranking, uint64_t key, bool eligible) {
    ranking->keys[ranking->count] = key;
    ranking->count += eligible & (key > ranking->floor);
    if (ranking->count > 2 * ranking->want)
        keep_highest(ranking);
}

static int32_t choose_ranked(Active *active, Ranking *ranking) {
    keep_highest(ranking);
    for (int32_t k = 0; k < ranking->count; k++)
        active->flags[(uint32_t)ranking->keys[k] * UNSCRAMBLE] |= CHOSEN;
    return ranking->count;
}

/* Keeping them stops the rounds from undoing each other. The longest-serving make way first. */
static int32_t keep_free_variables(Solver *s, int32_t want) {
    Ranking newest = {.keys = s->set.keys, .want = want};
    for (int32_t k = 0; k < s->set.starts[PARTS]; k++) {
        int32_t at = s->set.places[k];
        offer(&newest, key_of((float)s->entered[s->active.variables[at]], at),
              s->active.flags[at] == FREE);
    }
    return choose_ranked(&s->active, &newest);
}

static void add_violators(Solver *s, int part, int32_t each_side) {
    Active *active = &s->active;
    const Extremes extremes = active->extremes[part];
    if (!(extremes.top > extremes.bottom))
        return;
    const double per_gap = 1 / (extremes.top - extremes.bottom);
    Ranking growers = {.keys = s->set.keys, .want = each_side};
    Ranking shrinkers = {.keys = s->set.keys + 2 * each_side + 1, .want = each_side};
    for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
        float rise = (float)((active->v[at] - extremes.bottom) * per_gap);
        unsigned flags = active->flags[at];
        offer(&growers, key_of(rise, at), (rise > 0) & ((flags & ~CAN_SHRINK) == CAN_GROW));
        offer(&shrinkers, key_of(1 - rise, at), (rise < 1) & ((flags & ~CAN_GROW) == CAN_SHRINK));
    }
    choose_ranked(active, &growers);
    choose_ranked(active, &shrinkers);
}

int32_t largest_working_set(int32_t variables) {
    return (int32_t)min_int(LARGEST_SET, max_int(variables, SMALLEST_SET));
}

static int32_t working_set_size(const Solver *s) {
    double size = max_real(FEWEST_PER_ROOT * sqrt(s->active.starts[PARTS]),
                           PER_FREE_VARIABLE * s->active.free_count);
    size = min_real(size, MOST_PER_ROOT * sqrt(variable_count(s)));
    return (int32_t)min_int(s->set.capacity,
                            round_up((int64_t)size + 1, s->reader.traits->costs.set_multiple));
}

void select_working_set(Solver *s) {
    Active *active = &s->active;
    WorkingSet *set = &s->set;
    const int32_t size = working_set_size(s), parts = has_two_parts(s) ? 2 : 1;
    const int32_t kept = keep_free_variables(s, size / 2);
    for (int32_t k = 0; k < set->starts[PARTS]; k++)
        if (active->flags[set->places[k]] < CHOSEN)
            s->entered[active->variables[set->places[k]]] = 0;
    for (int part = 0; part < parts; part++)
        add_violators(s, part, (size - kept) / (2 * parts));

    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            set->places[count] = at;
            count += active->flags[at] >= CHOSEN;
        }
        set->starts[part + 1] = count;
    }
    s->round++;
    s->reader.cycles += CYCLES_PER_VARIABLE * active->starts[PARTS];
    for (int32_t k = 0; k < count; k++) {
        int32_t *entered = &s->entered[active->variables[set->places[k]]];
        *entered = *entered ? *entered : s->round;
    }
}
