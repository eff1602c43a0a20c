#include "kernel/integers.h"

/* The second is the root of 2^31, less what rounding can add to the norm of a run. */
static const double LARGEST_ENTRY = 32767, LARGEST_NORM = 46334;
_Static_assert(INTEGER_RUN <= 12 * 12, "rounding adds at most 6 to the norm of a run");
_Static_assert(!(INTEGER_RUN & (INTEGER_RUN - 1)), "the end of a run is found by halving");
static const double FINEST_SCALE = 0x1p-400; /* so that no square that matters underflows */
static const double ON_GRAIN = 2e-6;         /* well below the error of any other rounding */
static const double OFF_GRAIN = 0.1;         /* of the grain */
static const double REFINEMENT = 16;         /* times the multiples from which a grain is known */
static const double SAFETY = 1.001;          /* covers the rounding of the error, even to float32 */

/* The nearest whole number, where rint would be a library call. */
static inline double whole(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

/* The smallest entry has few good digits, so ever larger ones refine it. */
double integers_find_grain(const Entries *rows, int count) {
    double grain = INFINITY, largest = 0;
    for (const Entries *row = rows; row < rows + count; row++)
        for (int64_t e = 0; e < row->count; e++) {
            grain = min_real(grain, fabs(row->values[e]));
            largest = max_real(largest, fabs(row->values[e]));
        }
    if (!(grain > FINEST_SCALE && grain <= largest && largest < LARGEST_ENTRY * grain))
        return 0;
    for (double known = grain, limit = grain; known < largest;) {
        limit *= REFINEMENT;
        for (const Entries *row = rows; row < rows + count; row++)
            for (int64_t e = 0; e < row->count; e++) {
                const double size = fabs(row->values[e]) > limit ? 0 : fabs(row->values[e]);
                if (!(fabs(size / grain - whole(size / grain)) < OFF_GRAIN))
                    return 0;
                known = max_real(known, size);
            }
        grain = known / whole(known / grain);
    }
    return grain;
}

/* Sums take turns, to hide the latency of adding. A row's last few entries are padded with 0. */
enum { TURNS = 4 };

static inline void take_values(Entries row, int64_t first, int64_t last, double out[TURNS]) {
    if (first + TURNS <= last)
        memcpy(out, row.values + first, TURNS * sizeof *out);
    else
        UNROLLED_FOR (int k = 0; k < TURNS; k++)
            out[k] = first + k < last ? row.values[first + k] : 0;
}

static double total(const double sums[TURNS]) { return (sums[0] + sums[1]) + (sums[2] + sums[3]); }

/* Returns the square of the distance that the row moved. */
static double round_to(Entries row, double scale, int16_t *out) {
    const double inverse = 1 / scale;
    double sums[TURNS] = {0}, values[TURNS];
    for (int64_t e = 0; e < row.count; e += TURNS) {
        take_values(row, e, row.count, values);
        for (int k = 0; k < TURNS; k++) {
            const double rest = values[k] - whole(values[k] * inverse) * scale;
            sums[k] += rest * rest;
        }
    }
    if (out && row.count && row.columns[row.count - 1] == row.count - 1)
        for (int64_t e = 0; e < row.count; e++)
            out[e] = (int16_t)whole(row.values[e] * inverse);
    else if (out)
        for (int64_t e = 0; e < row.count; e++)
            out[row.columns[e]] = (int16_t)whole(row.values[e] * inverse);
    return total(sums);
}

/* The first entry after the run of the given one. */
static int64_t end_of_run(Entries row, int64_t entry) {
    const int64_t end = round_up(row.columns[entry] + 1, INTEGER_RUN);
    for (int64_t step = INTEGER_RUN / 2; step; step /= 2)
        entry += entry + step < row.count && row.columns[entry + step] < end ? step : 0;
    return entry + 1;
}

Rounded integers_round(Entries row, double grain, int16_t *out) {
    double norm = 0, largest_run = 0, largest[TURNS] = {0}; /* all are squares */
    for (int64_t first = 0, last; first < row.count; first = last) {
        last = end_of_run(row, first);
        double sums[TURNS] = {0}, values[TURNS];
        for (int64_t e = first; e < last; e += TURNS) {
            take_values(row, e, last, values);
            for (int k = 0; k < TURNS; k++) {
                sums[k] += values[k] * values[k];
                largest[k] = max_real(values[k] * values[k], largest[k]);
            }
        }
        largest_run = max_real(largest_run, total(sums));
        norm += total(sums);
    }
    const double largest_entry =
        max_real(max_real(largest[0], largest[1]), max_real(largest[2], largest[3]));
    const double finest =
        max_real(sqrt(largest_entry) / LARGEST_ENTRY, sqrt(largest_run) / LARGEST_NORM);
    if (!(finest > FINEST_SCALE && isfinite(norm))) /* all of it is lost */
        return (Rounded){isfinite(norm) ? 0 : NAN, norm, row.count > 0};
    Rounded rounded = {grain, norm, grain >= finest ? sqrt(round_to(row, grain, out) / norm) : 1};
    if (rounded.error > ON_GRAIN)
        rounded = (Rounded){finest, norm, sqrt(round_to(row, finest, out) / norm)};
    rounded.error = SAFETY * rounded.error + DBL_EPSILON; /* each multiple was rounded too */
    return rounded;
}
