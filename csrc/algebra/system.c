#include "algebra/system.h"

#include "runtime/costs.h"

/* 270 MB: a full matrix of 8,192 rows. Fixed, so that no result depends on the machine's memory. */
static const double MOST_DOUBLES = 8192 * (8192 + TRIANGLE_PANEL) / 2;
/* Of the ridge: what the features may miss. Newton's method then gains two digits a step. */
static const double MISSED_SHARE = 0.01;
/* The jitter starts at the size of rounding. A matrix that needs the most is indefinite. */
static const double LEAST_JITTER = 4 * DBL_EPSILON, MOST_JITTER = 1e-9;
/* The constant that an indefinite kernel gets, as a multiple of its largest value. */
static const double CONSTANT_SHIFT = 16;
enum { LEAST_ROOM = 16 };

static double full_cycles(const System *system, const Precision *precision, double count) {
    if (triangle_doubles((int64_t)count) > MOST_DOUBLES)
        return INFINITY;
    return cholesky_cycles(count) +
           value_cycles(system->reader->traits, precision) * count * count / 2;
}

/* Each feature takes a column of K, which packs every row again, and a pass over the others. */
static double low_rank_cycles(const System *system, const Precision *precision, double count,
                              double rank) {
    const GramTraits *traits = system->reader->traits;
    const double padded = (double)round_up((int64_t)count, SEGMENT);
    if (padded * rank + (double)triangle_doubles((int64_t)rank) > MOST_DOUBLES)
        return INFINITY;
    double column = product_cycles(traits, precision, traits->linear ? 1 : 16, count);
    return rank * (column + padded * (FEATURE_ROW_CYCLES + FEATURE_ENTRY_CYCLES * rank)) +
           cholesky_cycles(rank);
}

static void lay_out(System *system, Arena *arena, int32_t count) {
    Features *features = &system->features;
    const int64_t padded = system->low_rank ? round_up(count, SEGMENT) : 0;
    const int32_t size = system->low_rank ? system->room : count;
    int32_t *numbers;
    TAKE(numbers, size), TAKE(system->triangle.zeros, size);
    TAKE(system->triangle.values, triangle_doubles(size));
    TAKE(features->values, padded * size), TAKE(features->coefficients, size);
    TAKE(features->column, padded), TAKE(features->errors, padded);
    TAKE(features->diagonal, padded);
    for (int32_t i = 0; numbers && i < size; i++) {
        numbers[i] = i;
        system->triangle.zeros[i] = 0;
    }
    features->room = size;
    features->numbers = system->triangle.numbers = numbers;
    system->triangle.worker = system->reader->worker;
    system->triangle.size = size;
}

static bool reserve(System *system, bool low_rank, int32_t count) {
    Arena arena = {0};
    system->low_rank = low_rank;
    lay_out(system, &arena, count);
    if (arena.used > system->bytes) {
        memory_free(system->memory);
        system->bytes = arena.used + arena.used / 8;
        system->memory = team_allocate(system->reader->worker, 1, system->bytes);
    }
    if (system->memory)
        lay_out(system, &(Arena){.memory = system->memory}, count);
    return system->memory;
}

/* Doubles the room until the features fit, for as long as they would be the cheaper way. */
static bool find_features(System *system, const Precision *precision, RowList rows, double budget) {
    budget = min_real(budget, full_cycles(system, precision, rows.count) / 2);
    system->room = (int32_t)max_int(system->room, LEAST_ROOM);
    for (; !system->reader->traits->indefinite; system->room *= 2) {
        if (!(low_rank_cycles(system, precision, rows.count, system->room) < budget) ||
            !reserve(system, true, rows.count))
            return false;
        bool found = features_find(system->reader, precision, rows, MISSED_SHARE * system->ridge,
                                   &system->features);
        system->cycles += low_rank_cycles(system, precision, rows.count, system->features.rank);
        if (found || team_stopped(system->reader->worker))
            return found;
    }
    return false;
}

static bool fill_from_features(System *system) {
    Triangle *triangle = &system->triangle;
    triangle->size = system->features.rank;
    memset(triangle->values, 0, (size_t)triangle_doubles(triangle->size) * sizeof(double));
    for (int64_t first = 0; first < system->features.count; first += SEGMENT)
        triangle_add_products(triangle, 0, features_of(&system->features, first / SEGMENT), SEGMENT,
                              1);
    return !team_stopped(triangle->worker);
}

static bool fill_from_kernel(System *system, const Precision *precision, RowList rows) {
    const GramTraits *traits = system->reader->traits;
    const double size = traits->errors.largest_size,
                 constant = traits->indefinite * CONSTANT_SHIFT * size * size;
    system->cycles += full_cycles(system, precision, rows.count);
    for (int32_t first = 0; first < rows.count; first += TRIANGLE_PANEL) {
        const RowList below = {rows.rows + first, rows.count - first};
        double *corner = triangle_entry(&system->triangle, first, first);
        if (below.count < TRIANGLE_PANEL) /* products are added to whole strips */
            memset(corner, 0, (size_t)below.count * TRIANGLE_PANEL * sizeof *corner);
        const RowList columns = {below.rows, (int32_t)min_int(below.count, TRIANGLE_PANEL)};
        const Block block = {precision,     below,
                             columns,       .reuse = REUSE_CACHED,
                             .out = corner, .stride = TRIANGLE_PANEL};
        if (!system->reader->backend->block(system->reader, &block))
            return false;
        for (int64_t at = 0; constant && at < (int64_t)below.count * TRIANGLE_PANEL; at++)
            corner[at] += constant;
    }
    return true;
}

bool system_affordable(System *system, const Precision *precision, RowList rows, double ridge,
                       double budget) {
    system->ridge = ridge;
    return full_cycles(system, precision, rows.count) < budget ||
           find_features(system, precision, rows, budget);
}

bool system_factor(System *system, const Precision *precision, RowList rows, double ridge,
                   double budget) {
    const Triangle *triangle = &system->triangle;
    system->ridge = ridge;
    if (!find_features(system, precision, rows, budget) &&
        !(full_cycles(system, precision, rows.count) < budget &&
          reserve(system, false, rows.count)))
        return false;
    for (system->jitter = max_real(system->jitter, LEAST_JITTER); system->jitter < MOST_JITTER;
         system->jitter *= 8) {
        if (!(system->low_rank ? fill_from_features(system)
                               : fill_from_kernel(system, precision, rows)))
            return false;
        for (int32_t i = 0; i < triangle->size; i++)
            *triangle_entry(triangle, i, i) +=
                ridge + system->jitter * *triangle_entry(triangle, i, i);
        if (cholesky_factor(triangle))
            return true;
    }
    system->jitter = LEAST_JITTER;
    return false;
}

/* (L L' + ridge I)^-1 = (I - L (L'L + ridge I)^-1 L') / ridge */
void system_solve(const System *system, double *x) {
    const Features *features = &system->features;
    if (!system->low_rank) {
        cholesky_solve(&system->triangle, x);
        return;
    }
    for (int32_t i = 0; i < round_up(features->count, SEGMENT); i++)
        features->column[i] = i < features->count ? x[i] : 0;
    features_project(system->reader->worker, features);
    cholesky_solve(&system->triangle, features->coefficients);
    for (int32_t k = 0; k < features->rank; k++)
        features->coefficients[k] *= -1;
    features_expand(system->reader->worker, features);
    for (int32_t i = 0; i < features->count; i++)
        x[i] = features->column[i] / system->ridge;
}

void system_free(System *system) { memory_free(system->memory); }
