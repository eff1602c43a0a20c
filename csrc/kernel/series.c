#include "kernel/series.h"

#include "kernel/error_model.h"

/* On a normal axis of variance v, each power's expected weight is 1 + 1 / 2v times the next one's.
 * Those fall faster where the farthest points are left out. */
static const double WEIGHT_FALL = 1;
/* A power takes two products, and its factor two roundings. The exponential is good to a few. */
enum { POWER_ROUNDINGS = 4, EXP_ROUNDINGS = 4 };

void series_begin(Series *series, Monomial *monomials, int32_t capacity) {
    series->capacity = capacity;
    for (int g = 0; g < 2; g++) {
        series->groups[g] = (AxisGroup){.listed = 1, .monomials = monomials + g * capacity};
        series->groups[g].monomials[0] = (Monomial){.axis = -1};
    }
    /* Dealt as first, second, second, first, so that the groups are alike, or the second deeper. */
    for (int k = 0; k < series->axes.count; k++) {
        AxisGroup *group = &series->groups[(k + 1) / 2 % 2];
        group->axes[group->count++] = k;
        series->rarities[k] = log1p(WEIGHT_FALL / series->axes.variances[k]);
    }
}

/* Each monomial is its parent times its last axis, so those of one last axis come in their parents'
 * order, and the group's list merges them. */
static void list_next(const Series *series, AxisGroup *group) {
    const Monomial *all = group->monomials;
    double least = INFINITY;
    int best = 0;
    for (int k = 0; k < group->count; k++) {
        const double rarity = all[group->parents[k]].rarity + series->rarities[group->axes[k]];
        if (rarity < least)
            least = rarity, best = k;
    }
    const int32_t parent = group->parents[best], axis = group->axes[best];
    const int32_t power = 1 + (all[parent].axis == axis ? all[parent].power : 0);
    group->monomials[group->listed++] =
        (Monomial){parent, axis, power, all[parent].degree + 1, 1 / sqrt(power), least};
    while (all[++group->parents[best]].axis > axis) {
    }
}

/* Uses the whole steps that begin within the rarity, and returns their highest degree. */
static int32_t use_monomials(const Series *series, AxisGroup *group, int step, double rarity) {
    int32_t degree = 0;
    for (group->used = 0; group->used < series->capacity; group->used += step) {
        while (group->listed < group->used + step)
            list_next(series, group);
        if (group->monomials[group->used].rarity > rarity)
            break;
        for (int32_t m = group->used; m < group->used + step; m++)
            degree = (int32_t)max_int(degree, group->monomials[m].degree);
    }
    return degree;
}

bool series_truncate(Series *series, double rarity) {
    AxisGroup *first = &series->groups[0], *second = &series->groups[1];
    const double degree = use_monomials(series, first, BAND, rarity) +
                          use_monomials(series, second, SERIES_STEP, rarity);
    series->features = 0;
    for (int32_t band = 0, depth = second->used; band < first->used / BAND; band++) {
        const double left = rarity - first->monomials[band * BAND].rarity;
        while (second->monomials[depth - SERIES_STEP].rarity > left)
            depth -= SERIES_STEP;
        series->depths[band] = depth;
        series->features += BAND * depth;
    }
    /* A point whose squared length is above the degree leaves out half of its weight anyway. */
    series->reach = min_real(degree, MOST_REACH);
    const double feature =
        POWER_ROUNDINGS * degree + series->reach / 2 * (series->axes.count + 1) + EXP_ROUNDINGS;
    /* The sum of squares adds the second group's by steps, and a value's sum adds them by runs. */
    series->roundings =
        2 * feature + SERIES_RUN + second->used / SERIES_STEP + 2 * BAND + first->used / BAND;
    return first->used < series->capacity && second->used < series->capacity;
}

/* By Cauchy and Schwarz, the magnitudes of the products of two points' features add up to 1 at
 * most. One more rounding covers all flushed monomials. */
double series_rounding(const Series *series, double term_roundings) {
    return roundings(series->roundings + term_roundings + 1) + series->axes.error +
           series->axes.error_per_length * sqrt(series->reach);
}

void expansion_lay_out(const Series *series, Expansion *expansion, Arena *arena) {
    TAKE(expansion->differences, series->axes.count);
    TAKE(expansion->coordinates, series->axes.count), TAKE(expansion->remainders, SERIES_POINTS);
    for (int g = 0; g < 2; g++) {
        TAKE(expansion->monomials[g], series->groups[g].used);
        TAKE(expansion->squares[g], series->groups[g].used / SERIES_STEP);
    }
}
