#include "algebra/cholesky.h"

#include "algebra/squares.h"
#include "runtime/costs.h"

/* A solve takes a step for each block of so many bands. Larger ones would keep threads waiting. */
enum { BLOCK = 4 };

/* New bands get an allocation of their own, so that the old ones never move. */
bool factor_reserve(Factor *factor, int32_t size) {
    const int64_t first = factor->reserved_bands, last = bands_for(size);
    if (last <= first)
        return true;
    Line *lines = team_allocate(factor->worker, BAND * (last - first) * (last + first + 1) / 2,
                                sizeof *lines);
    if (!lines)
        return false;
    if (factor->memory)
        memory_attach(factor->memory, lines);
    else
        factor->memory = lines;
    for (int64_t band = first; band < last; lines += BAND * ++band)
        factor->bands[band] = lines;
    factor->reserved_bands = (int32_t)last;
    return true;
}

void factor_free(Factor *factor) { memory_free(factor->memory); }

/* ---- Solves ---- */

/* A step subtracts the last step's block from all that are left, and solves the next of those. */
typedef struct {
    const Factor *factor;
    int32_t bands, block;
    const Sides *sides;
    int32_t count;
    double *x;
} Step;

static void step_forward(Worker *worker, void *context, int64_t index) {
    const Step *step = context;
    const BandRoutines *routines = band_routines(worker);
    const Sides sides = step->sides[index % step->count];
    const int64_t block = step->block + index / step->count;
    const int64_t from = BAND * max_int(sides.first, (step->block - 1) * BLOCK);
    const int64_t last = min_int((block + 1) * BLOCK, step->bands);
    for (int64_t band = max_int(block * BLOCK, sides.first); band < last; band++) {
        const int64_t to = BAND * (block == step->block ? band : step->block * BLOCK);
        Line *square = sides.lines + band * BAND, *lines = step->factor->bands[band];
        routines->subtract_products(square, lines + from, sides.lines + from, (int32_t)(to - from));
        if (block == step->block)
            divide_square(routines, square, lines + to);
    }
}

/* The sides that are 0 up to the end of a step's block have no part in it. */
static int32_t count_begun(const Sides *sides, int32_t count, int32_t block) {
    while (count > 0 && sides[count - 1].first >= (block + 1) * BLOCK)
        count--;
    return count;
}

bool solve_forward(const Factor *factor, const Sides *sides, int32_t count) {
    Step step = {factor, bands_for(factor->size), 0, sides, 0, NULL};
    const int64_t blocks = divide_up(step.bands, BLOCK);
    for (; step.block < blocks; step.block++) {
        const int64_t reached = step.count ? blocks - step.block : 1;
        step.count = count_begun(sides, count, step.block);
        const int64_t pieces = reached * step.count;
        const double side = BAND * (double)min_int(BLOCK, step.bands);
        if (!team_run(factor->worker, pieces,
                      MULTIPLY_ADD_CYCLES * (double)pieces * BAND * side * side, step_forward,
                      &step))
            return false;
    }
    return true;
}

static void step_backward(Worker *worker, void *context, int64_t index) {
    const Step *step = context;
    const BandRoutines *routines = band_routines(worker);
    const int64_t first = (step->block - index) * BLOCK, solved = (step->block + 1) * BLOCK;
    for (int64_t band = min_int(solved + BLOCK, step->bands) - 1; band >= (index ? solved : first);
         band--) {
        Line *lines = step->factor->bands[band], *corner = lines + band * BAND;
        double *x = step->x + band * BAND;
        for (int r = BAND - 1; band < solved && r >= 0; r--) {
            const double value = x[r] /= corner[r][r];
            for (int c = 0; c < r; c++)
                x[c] -= corner[c][r] * value;
        }
        routines->subtract_dots(step->x + first * BAND, lines + first * BAND,
                                (int32_t)(BAND * min_int(BLOCK, band - first)), x);
    }
}

bool solve_backward(const Factor *factor, double *x) {
    Step step = {factor, bands_for(factor->size), .x = x};
    const int32_t last = (int32_t)divide_up(step.bands, BLOCK) - 1;
    for (step.block = last; step.block >= 0; step.block--)
        if (!team_run(factor->worker, step.block == last ? 1 : step.block + 1,
                      STREAMED_ENTRY_CYCLES * step.block * BLOCK * BAND * BLOCK * BAND,
                      step_backward, &step))
            return false;
    return true;
}

/* ---- New rows ---- */

typedef struct {
    const Factor *factor;
    const double *rows;
    int32_t count, first, bands; /* of the rows; the first new band, and how many */
    int32_t finished;            /* the band whose corner is the last that is factored */
    bool definite;
} Growth;

static void copy_band(Worker *worker, void *context, int64_t index) {
    const Growth *growth = context;
    const int64_t size = growth->factor->size + growth->count,
                  corner = (growth->first + index) * BAND;
    const int count = (int)min_int(BAND, size - corner);
    const double *rows = growth->rows + index * BAND * size;
    Line *lines = growth->factor->bands[growth->first + index];
    (void)worker;
    for (int64_t column = 0; column < corner + BAND; column++)
        for (int r = 0; r < BAND; r++)
            lines[column][r] =
                r < count && column < size ? rows[r * size + column] : column == corner + r;
}

/* Leaves the Schur complement of the old rows. */
static void subtract_old(Worker *worker, void *context, int64_t index) {
    const Growth *growth = context;
    const int64_t band = growth->first + index / growth->bands;
    const int64_t other = growth->first + index % growth->bands;
    Line *const *bands = growth->factor->bands;
    if (other <= band)
        band_routines(worker)->subtract_products(bands[band] + other * BAND, bands[other],
                                                 bands[band], growth->first * BAND);
}

static bool factor_corner(const BandRoutines *routines, Line *corner) {
    for (int c = 0; c < BAND; c++) {
        routines->subtract_lines(corner[c], corner, c, &corner[0][c], BAND, 1);
        if (!(corner[c][c] > 0))
            return false;
        const double per_root = 1 / sqrt(corner[c][c]);
        for (int r = 0; r < BAND; r++)
            corner[c][r] = r < c ? 0 : corner[c][r] * per_root;
    }
    return true;
}

/* Finds a band's square below the last corner. The first piece goes on to its own corner. */
static void continue_band(Worker *worker, void *context, int64_t index) {
    Growth *growth = context;
    const BandRoutines *routines = band_routines(worker);
    const int32_t from = growth->first * BAND, to = growth->finished * BAND;
    Line *lines = growth->factor->bands[growth->finished + 1 + index];
    if (to >= from) {
        Line *above = growth->factor->bands[growth->finished];
        routines->subtract_products(lines + to, above + from, lines + from, to - from);
        divide_square(routines, lines + to, above + to);
    }
    if (index == 0) {
        routines->subtract_products(lines + to + BAND, lines + from, lines + from,
                                    to + BAND - from);
        growth->definite = factor_corner(routines, lines + to + BAND);
    }
}

static bool factor_new_bands(Growth *growth) {
    bool going = true;
    for (int32_t left = growth->bands; going && left > 0; left--, growth->finished++)
        going = team_run(growth->factor->worker, left,
                         MULTIPLY_ADD_CYCLES * left * (growth->bands - left) * BAND * BAND * BAND,
                         continue_band, growth) &&
                growth->definite;
    return going;
}

bool factor_in_place(Factor *factor, int32_t size) {
    const bool going =
        factor_new_bands(&(Growth){factor, NULL, size, 0, bands_for(size), -1, true});
    factor->size = going ? size : 0;
    return going;
}

bool factor_append(Factor *factor, const double *rows, int32_t count) {
    Worker *worker = factor->worker;
    const int32_t size = factor->size + count, first = factor->size / BAND;
    Growth growth = {factor, rows, count, first, bands_for(count), first - 1, true};
    Sides *sides = team_allocate(worker, growth.bands, sizeof *sides);
    bool going = sides && factor_reserve(factor, size);
    for (int32_t band = 0; going && band < growth.bands; band++)
        sides[band] = (Sides){factor->bands[first + band], 0};
    going = going && team_run(worker, growth.bands, (double)count * size, copy_band, &growth) &&
            solve_forward(factor, sides, growth.bands) &&
            team_run(worker, growth.bands * growth.bands,
                     MULTIPLY_ADD_CYCLES * count * count / 2 * factor->size, subtract_old, &growth);
    memory_free(sides);
    going = going && factor_new_bands(&growth);
    factor->size = going ? size : factor->size;
    return going;
}
