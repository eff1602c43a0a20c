#include "algebra/low_rank.h"

#include "algebra/squares.h"
#include "runtime/costs.h"

/* 260 MB. Fixed, so that no result depends on the machine's memory. */
static const double MOST_DOUBLES = 8192 * 4000;
/* Of the ridge: what the features may miss. Newton's method then gains two digits a step. */
static const double MISSED_SHARE = 0.01;
/* What is left of a diagonal value is rounding below this share of it, times the root of the terms
 * that were subtracted. */
static const double ROUNDING = 8 * DBL_EPSILON;
enum { PIECE_ROWS = 32 * BAND };

static int64_t padded_count(const LowRank *system) { return round_up(system->count, BAND); }

static Line *band_of(const LowRank *system, int64_t band) {
    return system->features + band * padded_count(system);
}

static double pass_cycles(double count, double rank) {
    return STREAMED_ENTRY_CYCLES * count * (rank + BAND / 2);
}

static void subtract_piece(Worker *worker, void *context, int64_t index) {
    const LowRank *system = context;
    const int64_t first = index * PIECE_ROWS;
    for (int32_t band = 0; band < bands_for(system->rank); band++)
        band_routines(worker)->subtract_dots(
            system->column + first, band_of(system, band) + first,
            (int32_t)min_int(PIECE_ROWS, padded_count(system) - first),
            system->coefficients + band * BAND);
}

/* Subtracts F times the coefficients from the column. */
static bool subtract_features(const LowRank *system) {
    return team_run(system->reader->worker, divide_up(system->count, PIECE_ROWS),
                    pass_cycles(system->count, system->rank), subtract_piece, (void *)system);
}

/* ---- The features ---- */

/* Each takes a column of K, which packs every row again, and a pass over the others. */
static double finding_cycles(const LowRank *system, const Precision *precision, double rank) {
    const GramTraits *traits = system->reader->traits;
    const double column = product_cycles(traits, precision, traits->linear ? 1 : 16, system->count);
    return rank * (column + FEATURE_ROW_CYCLES * system->count +
                   pass_cycles(system->count, 0.7 * rank)) +
           MULTIPLY_ADD_CYCLES * rank * rank * rank / 6;
}

static void lay_out(LowRank *system, Arena *arena) {
    const int64_t rows = padded_count(system), room = round_up(system->room, BAND);
    TAKE(system->features, rows * room / BAND), TAKE(system->column, rows);
    TAKE(system->errors, rows), TAKE(system->coefficients, room);
    TAKE(system->matrix, room * room), TAKE(system->sides, room);
    TAKE(system->factor.bands, room / BAND);
}

static bool reserve(LowRank *system) {
    Arena arena = {0};
    lay_out(system, &arena);
    if (arena.used > system->bytes) {
        memory_free(system->memory);
        system->bytes = arena.used + arena.used / 8;
        system->memory = team_allocate(system->reader->worker, 1, system->bytes);
    }
    if (system->memory)
        lay_out(system, &(Arena){.memory = system->memory});
    return system->memory;
}

/* The row with the largest error that is more than rounding, or -1 if they are small enough. */
static int32_t find_pivot(const LowRank *system, RowList rows) {
    const double rounding = ROUNDING * sqrt(system->rank + 1.0);
    const double *diagonal = system->reader->traits->diagonal;
    int32_t pivot = -1;
    double largest = 0, sum = 0;
    for (int32_t i = 0; i < rows.count; i++) {
        const double error =
            system->errors[i] > rounding * diagonal[rows.rows[i]] ? system->errors[i] : 0;
        sum += error;
        if (error > largest)
            largest = error, pivot = i;
    }
    return sum > MISSED_SHARE * system->ridge ? pivot : -1;
}

/* Leaves in the column what the features so far miss of the pivot's kernel values. */
static bool find_column(LowRank *system, const Precision *precision, RowList rows, int32_t pivot) {
    Reader *reader = system->reader;
    const double one = 1;
    memset(system->column, 0, (size_t)padded_count(system) * sizeof(double));
    /* A reader of its own, as the caller counts what features cost. */
    Reader own = reader_open(reader->worker, reader->gram, (RowList){0});
    reader->backend->multiply(&own, &(Product){precision,
                                               {rows.rows + pivot, 1},
                                               rows,
                                               .reuse = REUSE_CACHED,
                                               .columns = 1,
                                               .coefficients = &one,
                                               .out = system->column});
    reader->evaluations += own.evaluations;
    for (int32_t band = 0; band < bands_for(system->rank); band++)
        memcpy(system->coefficients + band * BAND, band_of(system, band)[pivot], sizeof(Line));
    return subtract_features(system);
}

static void add_feature(LowRank *system, double scale) {
    Line *band = band_of(system, system->rank / BAND);
    const int lane = system->rank++ % BAND;
    if (lane == 0)
        clear_lines(band, padded_count(system));
    for (int32_t i = 0; i < system->count; i++) {
        const double value = band[i][lane] = system->column[i] * scale;
        system->errors[i] -= value * value;
    }
}

/* False if they outgrow their room, or the call has stopped. */
static bool find_features(LowRank *system, const Precision *precision, RowList rows) {
    system->rank = 0;
    for (int32_t i = 0; i < rows.count; i++)
        system->errors[i] = system->reader->traits->diagonal[rows.rows[i]];
    for (int32_t tries = 0, pivot; (pivot = find_pivot(system, rows)) >= 0; tries++) {
        if (tries == system->room || !find_column(system, precision, rows, pivot))
            return false;
        /* A pivot that comes out below half of its estimate is only rounding, and is skipped. */
        if (system->column[pivot] > system->errors[pivot] / 2)
            add_feature(system, 1 / sqrt(system->column[pivot]));
        system->errors[pivot] = 0;
    }
    return true;
}

/* Doubles the room until the features fit. */
bool low_rank_find(LowRank *system, const Precision *precision, RowList rows, double ridge,
                   double budget) {
    system->ridge = ridge;
    system->count = rows.count;
    system->room = (int32_t)max_int(system->room, BAND);
    for (; !system->reader->traits->indefinite; system->room *= 2) {
        const double room = system->room;
        if (!(finding_cycles(system, precision, room) < budget) ||
            (rows.count + 2 * room) * room > MOST_DOUBLES || !reserve(system))
            return false;
        const bool found = find_features(system, precision, rows);
        system->cycles += finding_cycles(system, precision, system->rank);
        if (found || team_stopped(system->reader->worker))
            return found;
    }
    return false;
}

/* ---- The system ---- */

static void multiply_bands(Worker *worker, void *context, int64_t index) {
    const LowRank *system = context;
    const int64_t rank = system->rank, band = index / bands_for(rank),
                  other = index % bands_for(rank);
    if (other > band)
        return;
    _Alignas(CACHE_LINE) Line square[BAND] = {0};
    band_routines(worker)->subtract_products(square, band_of(system, band), band_of(system, other),
                                             system->count);
    for (int64_t i = band * BAND; i < min_int((band + 1) * BAND, rank); i++)
        for (int64_t j = other * BAND; j < min_int((other + 1) * BAND, rank); j++)
            system->matrix[i * rank + j] = system->matrix[j * rank + i] =
                -square[i % BAND][j % BAND];
}

bool low_rank_factor(LowRank *system) {
    const int32_t rank = system->rank, bands = bands_for(rank);
    factor_free(&system->factor);
    system->factor = (Factor){system->reader->worker, .bands = system->factor.bands};
    if (!team_run(system->reader->worker, bands * bands,
                  MULTIPLY_ADD_CYCLES * system->count * rank * rank / 2, multiply_bands, system))
        return false;
    for (int64_t k = 0; k < rank; k++)
        system->matrix[k * rank + k] += system->ridge + ROUNDING * system->matrix[k * rank + k];
    return factor_append(&system->factor, system->matrix, rank);
}

static void project_band(Worker *worker, void *context, int64_t band) {
    const LowRank *system = context;
    Line products = {0};
    band_routines(worker)->subtract_lines(products, band_of(system, band), system->count,
                                          system->column, 1, -1);
    clear_lines(system->sides + band * BAND, BAND);
    for (int k = 0; k < BAND; k++)
        system->sides[band * BAND + k][0] = products[k];
}

/* (F F' + ridge I)^-1 = (I - F (F'F + ridge I)^-1 F') / ridge */
void low_rank_solve(const LowRank *system, double *x) {
    for (int32_t i = 0; i < padded_count(system); i++)
        system->column[i] = i < system->count ? x[i] : 0;
    if (!team_run(system->reader->worker, bands_for(system->rank),
                  pass_cycles(system->count, system->rank), project_band, (void *)system) ||
        !solve_forward(&system->factor, &(Sides){system->sides, 0}, 1))
        return;
    for (int32_t k = 0; k < round_up(system->rank, BAND); k++)
        system->coefficients[k] = system->sides[k][0];
    solve_backward(&system->factor, system->coefficients);
    subtract_features(system);
    for (int32_t i = 0; i < system->count; i++)
        x[i] = system->column[i] / system->ridge;
}

void low_rank_free(LowRank *system) {
    factor_free(&system->factor);
    memory_free(system->memory);
    *system = (LowRank){system->reader, system->cycles, .room = system->room};
}
