#include "solver/band.h"

enum { BIN_SHIFT = 20, BINS = 1 + (1 << (31 - BIN_SHIFT)) };

static bool rests(const Dual *dual, int32_t i, double reduced) {
    return dual->beta[i] == bound_towards(dual, i, reduced);
}

int32_t count_violators(const Active *active, const double multipliers[PARTS], double room) {
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const double reduced = active->gradient[at] - multipliers[part];
            count += (fabs(reduced) > room) & !rests(active->dual, active->variables[at], reduced);
        }
    return count;
}

/* 0 unless it rests on a bound, and then eight bins for each doubling of its distance from the
 * margin. A sample says least about a row with little support around it, so that counts as near. */
static int32_t bin_of(const Active *active, int32_t at, double multiplier) {
    const int32_t i = active->variables[at];
    const double reduced = active->gradient[at] - multiplier;
    const float distance = (float)fabs(reduced * support_density(active->full, i));
    int32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    return rests(active->dual, i, reduced) * (1 + (bits >> BIN_SHIFT));
}

void keep_band(Active *active, const double multipliers[PARTS], double size) {
    if (size >= active_count(active))
        return;
    int32_t counts[BINS] = {0}, last_bin = 0, *bins = active->listed;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            counts[bins[at] = bin_of(active, at, multipliers[part])]++;
    for (int32_t kept = 0; kept < size && last_bin < BINS - 1;)
        kept += counts[++last_bin];
    for (int32_t part = 0, at = 0, count = 0; part < PARTS; part++) {
        for (; at < active->starts[part + 1]; at++) {
            active->variables[count] = active->variables[at];
            active->rows[count] = active->rows[at];
            active->gradient[count] = active->gradient[at];
            count += bins[at] <= last_bin;
        }
        active->starts[part + 1] = count;
    }
}
