#include "kernel/integers.h"

/* The second is the root of 2^31, less what rounding can add to the norm of a run. */
static const double LARGEST_ENTRY = 32767, LARGEST_NORM = 46334;
_Static_assert(INTEGER_RUN <= 12 * 12, "rounding adds at most 6 to the norm of a run");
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

/* Returns the square of the distance that the row moved. */
static double round_to(Entries row, double scale, int16_t *out) {
    const double inverse = 1 / scale;
    double even = 0, odd = 0; /* two sums take turns, to hide the latency of adding */
    for (int64_t e = 0; e < row.count; e++) {
        const double multiple = whole(row.values[e] * inverse);
        const double rest = row.values[e] - multiple * scale, sum = even + rest * rest;
        even = odd, odd = sum;
        if (out)
            out[row.columns[e]] = (int16_t)multiple;
    }
    return even + odd;
}

Rounded integers_round(Entries row, double grain, int16_t *out) {
    double norm = 0, largest_run = 0, largest_entry = 0; /* all are squares */
    for (int64_t e = 0; e < row.count;) {
        const int64_t end = round_up(row.columns[e] + 1, INTEGER_RUN);
        double even = 0, odd = 0;
        for (; e < row.count && row.columns[e] < end; e++) {
            const double square = row.values[e] * row.values[e], sum = even + square;
            even = odd, odd = sum;
            largest_entry = max_real(square, largest_entry);
        }
        largest_run = max_real(largest_run, even + odd);
        norm += even + odd;
    }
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
