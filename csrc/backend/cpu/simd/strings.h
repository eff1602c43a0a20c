/* Kernels that compare strings letter by letter: one string against a strip of others at once. */
#if BITS == 64

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"
#include "text/mismatch.h"

/* In a panel, this stands past a string's end and for a letter outside the alphabet. Its negation
 * is what it adds to a window's mismatches: too many. */
static const double NO_LETTER = -4 * FSVM_MOST_MISMATCHES;
enum { CELLS_PER_POLL = 1 << 18 };

typedef struct {
    const Panel *panel;
    const double *letters; /* [place][lane] */
    int64_t longest;
    const uint8_t *lanes;
    int64_t cells; /* compared since the last poll; negative once the call has stopped */
} Strip;

static String string_of(const PackedRows *source, int32_t row) {
    return (String){(const double *)source->values + source->starts[row],
                    source->starts[row + 1] - source->starts[row]};
}

static String string_in(const Panel *panel, int lane) {
    return string_of(panel->source, panel->rows[lane]);
}

/* Strings of like length share a strip, so that little of it is padding. */
static void pack_strings(Panel *panel) {
    if (panel->step->operation == FSVM_FOREIGN_MISMATCH)
        return;
    uint8_t *order = panel->order;
    for (int lane = 0, at; lane < panel->lanes; order[at] = (uint8_t)lane++)
        for (at = lane;
             at > 0 && string_in(panel, order[at - 1]).length > string_in(panel, lane).length; at--)
            order[at] = order[at - 1];
    for (int first = 0; first < panel->lanes; first += STRIP) {
        const int64_t longest = string_in(panel, order[first + STRIP - 1]).length;
        double *out = (double *)panel->values + first * panel->columns;
        for (int l = 0; l < STRIP; l++) {
            const String z = string_in(panel, order[first + l]);
            for (int64_t j = 0; j < longest; j++)
                out[j * STRIP + l] = j < z.length && z.letters[j] > 0 ? z.letters[j] : NO_LETTER;
        }
    }
}

INLINE bool goes_on(Strip *strip, int64_t cells) {
    if (strip->cells >= 0 && (strip->cells += cells) > CELLS_PER_POLL)
        strip->cells = team_stopped(strip->panel->worker) ? -1 : 0;
    return strip->cells >= 0;
}

INLINE vec letters_at(const Strip *strip, int64_t place, int v) {
    return load(strip->letters + place * STRIP + v * LANES);
}

/* A run of r matches that ends at a place holds a substring of each length up to r, and their
 * weights add up to r (2 degree + 1 - r) / (degree (degree + 1)). */
static void weighted_degree(String x, Strip *strip, vec *out) {
    const double degree = (double)strip->panel->step->degree;
    const int64_t length = goes_on(strip, x.length) ? min_int(x.length, strip->longest) : 0;
    vec run[STRIP_VECTORS] = {0}, sum[STRIP_VECTORS] = {0};
    for (int64_t i = 0; i < length; i++)
        UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++) {
            run[v] = where((words)(letters_at(strip, i, v) == x.letters[i]), run[v] + 1);
            const vec counted = smaller(run[v], splat(degree));
            sum[v] = fuse(counted, 2 * degree + 1 - counted, sum[v]);
        }
    UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
        out[v] = sum[v] / (degree * (degree + 1));
}

/* The recursion of Lodhi et al. (2002). Layer n holds, for each prefix of the strip's strings, its
 * pairs of equal subsequences of n letters with x so far, decayed by the letters that they skip. */
static void subsequence(String x, Strip *strip, vec *out) {
    const Panel *panel = strip->panel;
    const int64_t k = panel->step->degree, longest = strip->longest, size = (longest + 1) * STRIP;
    const vec decay = splat(panel->step->a);
    double *layers = (double *)panel->values + panel->columns * panel->lanes;
    if (k > x.length || k > longest || !goes_on(strip, k * longest))
        return;
    for (int64_t at = 0; at < size; at++)
        layers[at] = 1;
    memset(layers + size, 0, (size_t)((k - 1) * size) * sizeof *layers);
    vec sum[STRIP_VECTORS] = {0};
    for (int64_t i = 0; i < x.length && goes_on(strip, k * longest); i++) {
        const vec letter = splat(x.letters[i]);
        const double *z = strip->letters, *last = layers + (k - 1) * size;
        for (int64_t at = 0; at < longest * STRIP; at += STRIP)
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                sum[v] +=
                    where((words)(load(z + at + v * LANES) == letter), load(last + at + v * LANES));
        for (int64_t n = min_int(k - 1, i + 1); n > 0; n--) {
            const double *shorter = layers + (n - 1) * size;
            double *layer = layers + n * size + STRIP;
            vec ending[STRIP_VECTORS] = {0}; /* those that end at this letter of x */
            for (int64_t first = 0; first < longest * STRIP; first += STRIP)
                UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++) {
                    const int64_t at = first + v * LANES;
                    ending[v] = fuse(ending[v], decay,
                                     where((words)(load(z + at) == letter), load(shorter + at)));
                    store(layer + at, fuse(load(layer + at), decay, ending[v]));
                }
        }
    }
    const double own_letters = pow(panel->step->a, (double)k);
    UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
        out[v] = sum[v] * own_letters * own_letters;
}

INLINE vec mismatches_at(String x, int64_t i, const Strip *strip, int64_t j, int v) {
    const vec z = letters_at(strip, j, v);
    return where((words)(z != x.letters[i]), larger(-z, splat(x.letters[i] > 0 ? 1 : -NO_LETTER)));
}

/* Slides a window down each diagonal. Two windows that differ in d places share shared[d] words. */
static void mismatch(String x, Strip *strip, const double *shared, vec *out) {
    const int64_t k = strip->panel->step->degree, most = 2 * (int64_t)strip->panel->step->a;
    vec sum[STRIP_VECTORS] = {0};
    for (int64_t shift = k - x.length; shift <= strip->longest - k; shift++) {
        const int64_t first = max_int(0, -shift), end = min_int(x.length, strip->longest - shift);
        if (!goes_on(strip, (end - first) * (most + 2)))
            return;
        vec apart[STRIP_VECTORS] = {0};
        for (int64_t i = first, start = first + 1 - k; i < end; i++, start++) {
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                apart[v] += mismatches_at(x, i, strip, i + shift, v);
            if (start < first)
                continue;
            vec found[STRIP_VECTORS] = {0}, places = splat(0);
            for (int d = 0; d <= most; d++, places += 1)
                UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                    found[v] = (vec)((words)found[v] |
                                     (words)where((words)(apart[v] == places), splat(shared[d])));
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++) {
                sum[v] += found[v];
                apart[v] -= mismatches_at(x, start, strip, start + shift, v);
            }
        }
    }
    UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
        out[v] = sum[v];
}

static bool has_foreign(String string) {
    bool found = false;
    for (int64_t i = 0; i < string.length; i++)
        found |= string.letters[i] < 0;
    return found;
}

/* Few strings have any letter outside the alphabet, so those go one pair at a time. */
static void foreign_mismatches(const PackedRows *source, const int32_t *rows, int count,
                               const Panel *panel, double *tile) {
    bool in_lane[PANEL_LANES];
    for (int lane = 0; lane < panel->lanes; lane++)
        in_lane[lane] = has_foreign(string_in(panel, lane));
    for (int r = 0; r < count; r++) {
        const String x = string_of(source, rows[r]);
        const bool in_row = has_foreign(x);
        for (int lane = 0; lane < panel->lanes; lane++)
            *tile++ = in_row || in_lane[lane] ? mismatch_of_foreign(panel->worker, panel->step, x,
                                                                    string_in(panel, lane))
                                              : 0;
    }
}

static void string_products(const PackedRows *source, const int32_t *rows, int count,
                            const Panel *panel, void *tile) {
    const fsvm_step *step = panel->step;
    if (step->operation == FSVM_FOREIGN_MISMATCH) {
        foreign_mismatches(source, rows, count, panel, tile);
        return;
    }
    double shared[2 * FSVM_MOST_MISMATCHES + 1];
    if (step->operation == FSVM_MISMATCH)
        mismatch_tabulate(step, shared);
    Strip strip = {.panel = panel};
    for (int first = 0; first < panel->lanes; first += STRIP) {
        strip.letters = (const double *)panel->values + first * panel->columns;
        strip.lanes = panel->order + first;
        strip.longest = string_in(panel, strip.lanes[STRIP - 1]).length;
        for (int r = 0; r < count; r++) {
            vec values[STRIP_VECTORS] = {0};
            if (step->operation == FSVM_MISMATCH)
                mismatch(string_of(source, rows[r]), &strip, shared, values);
            else if (step->operation == FSVM_SUBSEQUENCE)
                subsequence(string_of(source, rows[r]), &strip, values);
            else
                weighted_degree(string_of(source, rows[r]), &strip, values);
            for (int l = 0; l < STRIP; l++)
                ((double *)tile)[r * panel->lanes + strip.lanes[l]] = values[l / LANES][l % LANES];
        }
    }
}
#endif
