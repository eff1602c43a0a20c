#include "kernel/series.h"

#include "kernel/error_model.h"

/* A ratio r suits normal points of variance r / (1 - r)^2. As the farthest are left out, this share
 * of their variance was measured to need the fewest features. */
static const double SUITED_VARIANCE = 0.5;
/* These keep the sum of u^2 / (1 - r) below 240. Its exponential bounds what the recurrence can
 * make of any change. */
static const double LARGEST_RATIO = 0.75, LARGEST_ERROR = 1e-8;
/* A power has up to three roundings of its own, and its coefficients three. */
enum { POWER_ROUNDINGS = 6, USUAL_DEGREE = 100 };

void series_begin(Series *series, double most_error, Monomial *monomials, int32_t capacity) {
    const Axes *axes = &series->axes;
    series->most_error = min_real(most_error, LARGEST_ERROR), series->height = 1;
    /* A larger ratio would leave the outer points out for their rounding. */
    const double room = log(series->most_error / roundings(POWER_ROUNDINGS * USUAL_DEGREE));
    const double largest = room > 0 ? min_real(room / axes->extent, LARGEST_RATIO) : 0;
    series->capacity = capacity;
    for (int g = 0; g < 2; g++) {
        series->groups[g] = (AxisGroup){.listed = 1, .monomials = monomials + g * capacity};
        series->groups[g].monomials[0] = (Monomial){.axis = -1};
    }
    /* Dealt as first, second, second, first, so that the groups are alike, or the second deeper. */
    for (int k = 0; k < series->axes.count; k++) {
        AxisGroup *group = &series->groups[(k + 1) / 2 % 2];
        group->axes[group->count++] = k;
        const double variance = SUITED_VARIANCE * axes->variances[k];
        const double suited = 2 * variance / (1 + 2 * variance + sqrt(1 + 4 * variance));
        const double ratio = series->ratios[k] = min_real(suited, largest);
        series->rarities[k] = -log(suited);
        series->height *= sqrt(sqrt((1 - ratio) * (1 + ratio)));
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
    const double ratio = series->ratios[axis];
    group->monomials[group->listed++] = (Monomial){parent,
                                                   all[parent].parent,
                                                   axis,
                                                   (int16_t)power,
                                                   (int16_t)(all[parent].degree + 1),
                                                   sqrt((1 - ratio) * (1 + ratio) / power),
                                                   ratio * sqrt((power - 1.0) / power),
                                                   least};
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
    /* Rounding moves each feature by a share of what the recurrence gives with every sign positive.
     * By Mehler's formula at i u, the length of those is exp(s). The rest is the first feature's.
     */
    series->recurrence_error = roundings(POWER_ROUNDINGS * (degree + 1));
    series->length_error = roundings(series->axes.count + 3);
    /* The sum of squares adds the second group's by steps, and a value's sum adds them by runs. */
    series->roundings = SERIES_RUN + second->used / SERIES_STEP + 2 * BAND + first->used / BAND;
    return first->used < series->capacity && second->used < series->capacity;
}

/* By Cauchy and Schwarz, the magnitudes of the products of two points' features add up to 1 at
 * most. One more rounding covers all flushed monomials. */
double series_rounding(const Series *series, double term_roundings) {
    const double features = series->most_error * (2 + series->most_error);
    return features + (1 + features) * roundings(series->roundings + term_roundings + 1) +
           series->axes.error + series->axes.error_per_length * sqrt(SERIES_REACH);
}

void expansion_lay_out(const Series *series, Expansion *expansion, Arena *arena) {
    TAKE(expansion->differences, series->axes.count);
    TAKE(expansion->coordinates, series->axes.count), TAKE(expansion->errors, SERIES_POINTS);
    TAKE(expansion->remainders, SERIES_POINTS);
    for (int g = 0; g < 2; g++) {
        TAKE(expansion->monomials[g], series->groups[g].used);
        TAKE(expansion->squares[g], series->groups[g].used / SERIES_STEP);
    }
}

Grades grade_terms(const double *remainders, const double *coefficients, int32_t count, double mean,
                   uint8_t *grades) {
    enum { TOP_POWER = 3 }; /* at which the last grade begins */
    Grades found = {0};
    for (int32_t k = 0; k < count; k++) {
        const double remainder = coefficients[k] ? fabs(coefficients[k]) * remainders[k] : 0;
        const int power = ilogb(min_real(remainder / mean + DBL_MIN, 1 << TOP_POWER));
        grades[k] = (uint8_t)max_int(GRADES - 1 - TOP_POWER + power, 0);
        found.starts[grades[k] + 1]++, found.totals[grades[k] + 1] += remainder;
    }
    const double margin = 1 + roundings(count + 2.0 * GRADES);
    for (int grade = 1; grade <= GRADES; grade++) {
        found.starts[grade] += found.starts[grade - 1];
        found.totals[grade] = found.totals[grade - 1] + margin * found.totals[grade];
    }
    return found;
}
