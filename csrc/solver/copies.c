#include "solver/copies.h"

typedef struct {
    const fsvm_gram *gram;
    const uint64_t *fingerprints;
    const fsvm_problem *problem;
} Variables;

static bool are_copies(const Variables *all, int32_t i, int32_t j) {
    const fsvm_problem *problem = all->problem;
    const int32_t a = problem->rows[i], b = problem->rows[j];
    return all->fingerprints[a] == all->fingerprints[b] && problem->y[i] == problem->y[j] &&
           problem->p[i] == problem->p[j] && (i < problem->split) == (j < problem->split) &&
           gram_rows_are_equal(all->gram, a, b);
}

static uint64_t hash_of(const Variables *all, int32_t i) {
    uint64_t bits;
    memcpy(&bits, &all->problem->p[i], sizeof bits);
    return stir(stir(all->fingerprints[all->problem->rows[i]], bits), all->problem->y[i] > 0);
}

/* Finds each variable's first copy, and counts those. One that cannot move is there for its own
 * gradient, and stays apart. So does one whose bound could make a sum overflow. */
static int32_t find_firsts(Worker *worker, const Variables *all, int32_t *firsts) {
    const fsvm_problem *problem = all->problem;
    const int bits = 65 - __builtin_clzll((uint64_t)problem->size);
    const uint64_t last_slot = ((uint64_t)1 << bits) - 1;
    int32_t *table = team_allocate(worker, (int64_t)last_slot + 1, sizeof *table), count = 0;
    if (!table)
        return problem->size;
    memset(table, -1, (last_slot + 1) * sizeof *table);
    for (int32_t i = 0; i < problem->size; i++) {
        firsts[i] = i;
        if (problem->upper[i] > 0 && problem->upper[i] < DBL_MAX / 2 / problem->size) {
            uint64_t slot = hash_of(all, i) >> (64 - bits);
            while (table[slot] >= 0 && !are_copies(all, table[slot], i))
                slot = (slot + 1) & last_slot;
            firsts[i] = table[slot] = table[slot] < 0 ? i : table[slot];
        }
        count += firsts[i] == i;
    }
    memory_free(table);
    return count;
}

/* Replaces each variable's first copy with its place. Returns the number of places. */
static int32_t assign_places(Worker *worker, int32_t size, int64_t most_copies, int32_t *places) {
    struct {
        int32_t place, copies;
    } *open = team_allocate(worker, size, sizeof *open);
    int32_t count = 0;
    for (int32_t i = 0; open && i < size; i++) {
        const int32_t first = places[i];
        if (first == i || open[first].copies == most_copies)
            open[first].place = count++, open[first].copies = 0;
        open[first].copies++;
        places[i] = open[first].place;
    }
    memory_free(open);
    return count;
}

/* Knuth's two-sum. */
static void add_bound(const Copies *copies, int32_t at, double bound) {
    const double old = copies->sums[at], sum = old + bound, taken = sum - old;
    copies->carries[at] += (old - (sum - taken)) + (bound - taken);
    copies->sums[at] = sum;
}

static bool add_up(Worker *worker, Copies *copies, const fsvm_problem *problem, int32_t count) {
    enum { REALS = 6 };
    const size_t each = REALS * sizeof(double) + sizeof(int32_t) + sizeof(int8_t);
    double *p = memory_attach(copies->places, team_allocate(worker, count, each));
    if (!p)
        return false;
    double *upper = p + count, *alpha = upper + count, *gradient = alpha + count;
    copies->sums = gradient + count, copies->carries = copies->sums + count;
    int32_t *rows = (int32_t *)(copies->carries + count);
    int8_t *y = (int8_t *)(rows + count);

    fsvm_problem *merged = &copies->merged;
    *merged = *problem;
    merged->size = merged->split = 0;
    merged->rows = rows, merged->y = y, merged->p = p, merged->upper = upper;
    merged->alpha = alpha, merged->gradient = problem->gradient ? gradient : NULL;
    for (int32_t i = 0; i < problem->size; i++) {
        const int32_t at = copies->places[i];
        if (at == merged->size) {
            rows[at] = problem->rows[i], y[at] = problem->y[i], p[at] = problem->p[i];
            gradient[at] = problem->rules.start == FSVM_START_GRADIENT ? problem->gradient[i] : 0;
            alpha[at] = copies->sums[at] = copies->carries[at] = 0;
            merged->size++, merged->split += i < problem->split;
        }
        add_bound(copies, at, problem->upper[i]);
        alpha[at] += problem->alpha[i]; /* even beyond its bound, as a given gradient counts it */
    }
    for (int32_t at = 0; at < count; at++)
        upper[at] = copies->sums[at] + copies->carries[at];
    return true;
}

Copies merge_copies(Worker *worker, const fsvm_gram *gram, const uint64_t *fingerprints,
                    const fsvm_problem *problem) {
    const int32_t size = problem->size;
    Copies copies = {.places = team_allocate(worker, size, sizeof *copies.places)};
    if (!copies.places)
        return copies;
    const int32_t distinct =
        find_firsts(worker, &(Variables){gram, fingerprints, problem}, copies.places);
    if (distinct <= MOST_DISTINCT * size) {
        const int64_t most_copies = (int64_t)(MOST_COPIES_PER_MEAN * size / distinct);
        const int32_t count = assign_places(worker, size, most_copies, copies.places);
        if (count && add_up(worker, &copies, problem, count))
            return copies;
    }
    memory_free(copies.places);
    return (Copies){0};
}

void split_copies(const Copies *copies, const fsvm_problem *problem) {
    const fsvm_problem *merged = &copies->merged;
    for (int32_t at = 0; at < merged->size; at++)
        copies->sums[at] = copies->carries[at] = 0;
    for (int32_t i = 0; i < problem->size; i++) {
        const int32_t at = copies->places[i];
        const double whole = merged->alpha[at], bound = problem->upper[i];
        const double rest = whole - copies->sums[at] - copies->carries[at];
        /* A rest that is only rounding would make a support vector of no use. */
        const double kept = rest > DBL_EPSILON * whole ? min_real(rest, bound) : 0;
        problem->alpha[i] = whole == merged->upper[at] ? bound : kept;
        add_bound(copies, at, bound);
        if (problem->gradient)
            problem->gradient[i] = merged->gradient[at];
    }
}
