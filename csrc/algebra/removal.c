/* Taking rows out of a Cholesky factor. The other rows are still a factor, with columns to spare.
 * Householder's reflections fold those into the triangle, which is backward stable. */
#include "algebra/cholesky.h"
#include "algebra/squares.h"
#include "runtime/costs.h"

/* The reflections that clear one band's spare columns, in the compact form of Joffrain and others
 * (2006). Each has a 1 in a column of the triangle, and a vector in the spare ones. */
typedef struct {
    Line *negated, *transposed; /* the vectors, as a line for each spare column; and by squares */
    Line *corner;               /* their products with each other, below the inverse scales */
    int32_t depth;              /* the spare columns that are not 0 in that band */
} Reflections;

typedef struct {
    const Factor *factor;
    RowList removed;
    int32_t first, last; /* the bands that change */
    int32_t width;       /* of the spare columns, in whole squares */
    Line *spare;         /* those, for each band from the first */
    int32_t cleared;     /* the band whose reflections are the latest */
    Reflections reflections[2];
} Removal;

int64_t removal_lines(int32_t size, int32_t count) {
    return (bands_for(size) + 4) * round_up(count, BAND) + 2 * BAND;
}

static Line *spare_of(const Removal *removal, int64_t band) {
    return removal->spare + (band - removal->first) * removal->width;
}

static void split_columns(Worker *worker, void *context, int64_t index) {
    const Removal *removal = context;
    const RowList removed = removal->removed;
    const int64_t band = removal->first + index, end = (band + 1) * BAND;
    Line *lines = removal->factor->bands[band], *spare = spare_of(removal, band);
    int32_t k = 0;
    (void)worker;
    for (; k < removed.count && removed.rows[k] < end; k++) {
        const int64_t column = removed.rows[k];
        const int64_t next = k + 1 < removed.count ? min_int(removed.rows[k + 1], end) : end;
        memcpy(spare + k, lines + column, sizeof *lines);
        memmove(lines + column - k, lines + column + 1,
                (size_t)(next - column - 1) * sizeof *lines);
    }
    clear_lines(spare + k, removal->width - k);
    clear_lines(lines + end - k, k);
}

/* In one square's columns: of the spare ones, and then of the triangle. */
static void close_up_rows(Worker *worker, void *context, int64_t index) {
    const Removal *removal = context;
    const int64_t column = index * BAND - removal->width;
    int32_t skipped = 0;
    (void)worker;
    for (int64_t band = max_int(removal->first, column / BAND); band < removal->last; band++) {
        const double *from[BAND];
        for (int64_t r = 0, row = band * BAND; r < BAND; r++, row++) {
            while (skipped < removal->removed.count &&
                   removal->removed.rows[skipped] <= row + skipped)
                skipped++;
            const int64_t old = (row + skipped) / BAND;
            from[r] = (column < 0 ? spare_of(removal, old)[index * BAND]
                                  : removal->factor->bands[old][column]) +
                      (row + skipped) % BAND;
        }
        Line *to = column < 0 ? spare_of(removal, band) + index * BAND
                              : removal->factor->bands[band] + column;
        for (int r = 0; r < BAND; r++)
            for (int c = 0; c < BAND; c++)
                to[c][r] = from[r][c * BAND];
    }
}

static void find_reflections(const BandRoutines *routines, Removal *removal, int32_t band) {
    Reflections *found = &removal->reflections[band % 2];
    Line *corner = removal->factor->bands[band] + band * BAND, *spare = spare_of(removal, band);
    Line *negated = found->negated, inverse_scales;
    int32_t depth = 0;
    while (depth < removal->removed.count &&
           removal->removed.rows[depth] - depth < (band + 1) * BAND)
        depth++;
    for (int j = 0; j < BAND; j++) {
        Line products = {0};
        routines->subtract_lines(products, spare, depth, &spare[0][j], BAND, -1);
        const double old = corner[j][j], length = copysign(sqrt(old * old + products[j]), old);
        const double per_first = 1 / (old + length), scale = (old + length) / length;
        for (int32_t k = 0; k < depth; k++)
            negated[k][j] = -spare[k][j] * per_first;
        for (int r = 0; r < BAND; r++) {
            const double part = r < j ? 0 : scale * (corner[j][r] + products[r] * per_first);
            corner[j][r] = r < j ? 0 : corner[j][r] - part;
            products[r] = -part;
        }
        routines->subtract_multiples(spare, depth, &negated[0][j], BAND, products);
        inverse_scales[j] = 1 / scale;
    }
    clear_lines(found->corner, BAND);
    routines->subtract_products(found->corner, negated, negated, depth);
    for (int j = 0; j < BAND; j++)
        for (int r = 0; r < BAND; r++)
            found->corner[j][r] = r == j ? inverse_scales[j] : -found->corner[j][r];
    for (int32_t k = 0; k < round_up(depth, BAND); k++)
        for (int j = 0; j < BAND; j++)
            found->transposed[k / BAND * BAND + j][k % BAND] = k < depth ? -negated[k][j] : 0;
    found->depth = depth;
}

/* Applies the latest reflections to a band. The first piece goes on to find the next ones. */
static void reflect_band(Worker *worker, void *context, int64_t index) {
    Removal *removal = context;
    const BandRoutines *routines = band_routines(worker);
    const Reflections *latest = &removal->reflections[removal->cleared % 2];
    const int32_t band = removal->cleared + 1 + (int32_t)index;
    Line *square = removal->factor->bands[band] + removal->cleared * BAND;
    Line *spare = spare_of(removal, band);
    _Alignas(CACHE_LINE) Line parts[BAND];
    memcpy(parts, square, sizeof parts);
    routines->subtract_products(parts, latest->negated, spare, latest->depth);
    divide_square(routines, parts, latest->corner);
    for (int j = 0; j < BAND; j++)
        for (int r = 0; r < BAND; r++)
            square[j][r] -= parts[j][r];
    for (int32_t k = 0; k < latest->depth; k += BAND)
        routines->subtract_products(spare + k, latest->transposed + k, parts, BAND);
    if (index == 0)
        find_reflections(routines, removal, band);
}

bool factor_remove(Factor *factor, RowList removed, Line *work) {
    Worker *worker = factor->worker;
    const int32_t old_bands = bands_for(factor->size), last = (factor->size - removed.count) / BAND;
    factor->size = last * BAND;
    if (!removed.count || removed.rows[0] >= factor->size)
        return true;
    const int32_t first = removed.rows[0] / BAND, width = BAND * bands_for(removed.count);
    Removal removal = {factor, removed, first, last, width, .cleared = first};
    for (int turn = 0; turn < 2; turn++, work += 2 * width + BAND)
        removal.reflections[turn] = (Reflections){work, work + width, work + 2 * width, 0};
    removal.spare = work;

    const double entries = (double)BAND * (last - first) * factor->size / 2;
    if (!team_run(worker, old_bands - first, STREAMED_ENTRY_CYCLES * entries, split_columns,
                  &removal) ||
        !team_run(worker, width / BAND + last, entries, close_up_rows, &removal))
        return false;
    find_reflections(band_routines(worker), &removal, first);
    for (; removal.cleared < last - 1; removal.cleared++) {
        const int32_t below = last - 1 - removal.cleared;
        const double depth = 2 * removal.reflections[removal.cleared % 2].depth + BAND;
        if (!team_run(worker, below, MULTIPLY_ADD_CYCLES * below * BAND * BAND * depth,
                      reflect_band, &removal))
            return false;
    }
    return true;
}
