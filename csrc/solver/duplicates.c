#include "solver/duplicates.h"

enum { PROBED_ROWS = 16 };

static double bound_of(const Dual *dual, int32_t i) { return dual->lower[i] + dual->upper[i]; }

static void set_bound(Dual *dual, int32_t i, double bound) {
    dual->lower[i] = min_real(bound, 0);
    dual->upper[i] = max_real(bound, 0);
}

static void add_probe(Terms *terms, int32_t row) { add_term(terms, row, sqrt(terms->count + 2.5)); }

/* Equal rows get the same bits from a product, and others hardly ever do if either is a term. */
static bool find_fingerprints(const Dual *dual, const Terms *terms, double *out) {
    memset(out, 0, (size_t)dual->size * sizeof *out);
    return add_product(dual->kernel, dual->errors->float64, terms,
                       (RowList){dual->rows, dual->size}, REUSE_NOTHING, out);
}

static uint32_t hash_of(double value) {
    uint32_t halves[2];
    memcpy(halves, &value, sizeof halves);
    return (halves[0] * SCRAMBLE + halves[1]) * SCRAMBLE;
}

/* Through a hash table with two slots for each variable. Returns how many follow another. */
static int32_t find_firsts(Duplicates *d, const Dual *dual, const double *prints, int32_t *table) {
    const uint64_t slots = 2 * (uint64_t)dual->size;
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        memset(table, -1, slots * sizeof *table);
        for (int32_t i = dual->starts[part], j; i < dual->starts[part + 1]; i++) {
            d->firsts[i] = i;
            if (!bound_of(dual, i) || !isfinite(prints[i]))
                continue;
            const uint32_t hash = hash_of(prints[i]) * SCRAMBLE + hash_of(dual->target[i]);
            uint64_t slot = hash * slots >> 32;
            while ((j = table[slot]) >= 0 &&
                   (prints[j] != prints[i] || dual->target[j] != dual->target[i] ||
                    (dual->upper[j] > 0) != (dual->upper[i] > 0)))
                slot = (slot + 1) % slots;
            d->firsts[i] = table[slot] = j < 0 ? i : j;
            count += j >= 0;
        }
    }
    return count;
}

/* A few rows find the candidates, and then each one's first confirms it. The terms descend, or a
 * back end might add them up by symmetry, in another order for each row. */
static int32_t find_duplicates(Duplicates *d, const Dual *dual, Terms *terms, int32_t *table) {
    double *prints = d->bounds;
    const int64_t probes = min_int(PROBED_ROWS, dual->size);
    terms->count = 0;
    for (int64_t k = probes - 1; k >= 0; k--)
        add_probe(terms, dual->rows[k * dual->size / probes]);
    if (!find_fingerprints(dual, terms, prints) ||
        find_firsts(d, dual, prints, table) < WORTH_MERGING * dual->size)
        return 0;
    memset(table, 0, (size_t)dual->size * sizeof *table);
    terms->count = 0;
    for (int32_t i = dual->size - 1; i >= 0; i--)
        if (table[d->firsts[i]]++ && d->firsts[i] == i)
            add_probe(terms, dual->rows[i]);
    if (!find_fingerprints(dual, terms, prints))
        return 0;
    int32_t count = 0;
    for (int32_t i = 0; i < dual->size; i++) {
        d->firsts[i] = prints[i] == prints[d->firsts[i]] ? d->firsts[i] : i;
        count += d->firsts[i] != i;
    }
    return count;
}

static int32_t *lay_out(Duplicates *d, Arena *arena, int64_t size) {
    int32_t *table;
    TAKE(d->firsts, size), TAKE(d->bounds, size), TAKE(table, 2 * size);
    return table;
}

void merge_duplicates(Duplicates *d, Dual *dual, Terms *terms) {
    if (d->sought)
        return;
    d->sought = true;
    Arena arena = {0};
    lay_out(d, &arena, dual->size);
    arena = (Arena){.memory = d->memory = team_allocate(dual->kernel->worker, 1, arena.used)};
    int32_t *table = lay_out(d, &arena, dual->size);
    d->merged = d->memory ? find_duplicates(d, dual, terms, table) : 0;
    for (int32_t i = 0; d->merged && i < dual->size; i++) {
        const int32_t first = d->firsts[i];
        d->bounds[i] = bound_of(dual, i);
        if (first == i)
            continue;
        set_bound(dual, first, bound_of(dual, first) + d->bounds[i]);
        set_bound(dual, i, 0);
        dual->beta[first] += dual->beta[i];
        dual->beta[i] = 0;
    }
}

/* Each takes what it has room for, from the last one back. A value on its bound leaves them all on
 * theirs, however the sum has rounded. */
void split_duplicates(Duplicates *d, Dual *dual) {
    for (int32_t i = dual->size - 1; d->merged && i >= 0; i--) {
        double *value = &dual->beta[d->firsts[i]];
        const bool is_full = *value == bound_of(dual, d->firsts[i]);
        const bool fills = is_full || fabs(*value) >= (1 - BOUND_ROUNDING) * fabs(d->bounds[i]);
        const double taken = fills ? d->bounds[i] : *value;
        if (!is_full)
            *value = fabs(*value) > (1 + BOUND_ROUNDING) * fabs(taken) ? *value - taken : 0;
        dual->beta[i] = taken;
        set_bound(dual, i, d->bounds[i]);
    }
    d->merged = 0;
}
