#include "algebra/low_rank.h"

#include "algebra/cholesky.h"
#include "algebra/squares.h"
#include "runtime/costs.h"

/* 130 MB, and as much again for the result. Fixed, so that no result depends on the machine. */
static const double MOST_DOUBLES = 1 << 24;
/* What is left of a diagonal value is rounding below this share of it, times the root of the terms
 * that were subtracted. */
static const double ROUNDING = 8 * DBL_EPSILON;
enum { PIECE_ROWS = 32 * BAND, COLUMN_VALUES = 16 }; /* one column of K costs as much as so many */

typedef struct {
    Reader *reader;
    const Precision *precision;
    RowList rows;
    int32_t rank;
    Line **bands;            /* of features: each has a line for every row, up to a whole band */
    double *column, *errors; /* by row */
    double *coefficients;    /* by feature */
    Aside aside;
} LowRank;

static int64_t padded_count(const LowRank *f) { return round_up(f->rows.count, BAND); }

static double pass_cycles(double count, double rank) {
    return STREAMED_ENTRY_CYCLES * count * (rank + BAND / 2);
}

/* Each feature takes a column of K, which packs every row again, and a pass over the others. */
double low_rank_cycles(const GramTraits *traits, const Precision *precision, double count,
                       double rank) {
    return rank * (product_cycles(traits, precision, COLUMN_VALUES, count) +
                   FEATURE_ROW_CYCLES * count + pass_cycles(count, rank / 2));
}

static void subtract_piece(Worker *worker, void *context, int64_t index) {
    const LowRank *f = context;
    const int64_t first = index * PIECE_ROWS;
    for (int32_t band = 0; band < bands_for(f->rank); band++)
        band_routines(worker)->subtract_dots(f->column + first, f->bands[band] + first,
                                             (int32_t)min_int(PIECE_ROWS, padded_count(f) - first),
                                             f->coefficients + band * BAND);
}

/* The row with the largest error that is more than rounding, or -1 if they are small enough. */
static int32_t find_pivot(const LowRank *f, double missed) {
    const double rounding = ROUNDING * sqrt(f->rank + 1.0), *diagonal = f->reader->traits->diagonal;
    int32_t pivot = -1;
    double largest = 0, sum = 0;
    for (int32_t i = 0; i < f->rows.count; i++) {
        const double error = f->errors[i] > rounding * diagonal[f->rows.rows[i]] ? f->errors[i] : 0;
        sum += error;
        if (error > largest)
            largest = error, pivot = i;
    }
    return sum > missed ? pivot : -1;
}

/* Leaves in the column what the features so far miss of the pivot's kernel values. */
static bool find_column(LowRank *f, int32_t pivot) {
    Reader *reader = f->reader;
    const double one = 1;
    memset(f->column, 0, (size_t)padded_count(f) * sizeof(double));
    /* A reader of its own, as the cycles are counted for all features at once. */
    Reader own = reader_open(reader->worker, reader->gram, (RowList){0});
    reader->backend->multiply(&own, &(Product){f->precision,
                                               {f->rows.rows + pivot, 1},
                                               f->rows,
                                               .reuse = REUSE_CACHED,
                                               .columns = 1,
                                               .coefficients = &one,
                                               .out = f->column});
    reader->evaluations += own.evaluations;
    for (int32_t band = 0; band < bands_for(f->rank); band++)
        memcpy(f->coefficients + band * BAND, f->bands[band][pivot], sizeof(Line));
    return team_run(reader->worker, divide_up(f->rows.count, PIECE_ROWS),
                    pass_cycles(f->rows.count, f->rank), subtract_piece, f);
}

static bool add_feature(LowRank *f, double scale) {
    Line **band = &f->bands[f->rank / BAND];
    const int lane = f->rank % BAND;
    if (lane == 0) {
        const int64_t lines = (f->rank / BAND + 1) * padded_count(f);
        aside_raise(&f->aside, f->reader, 2 * lines * (int64_t)sizeof(Line)); /* with the result */
        *band = memory_attach(f->bands,
                              team_allocate(f->reader->worker, padded_count(f), sizeof(Line)));
        if (!*band)
            return false;
        clear_lines(*band, padded_count(f));
    }
    for (int32_t i = 0; i < f->rows.count; i++) {
        const double value = (*band)[i][lane] = f->column[i] * scale;
        f->errors[i] -= value * value;
    }
    f->rank++;
    return true;
}

static bool find_features(LowRank *f, double missed, int32_t most) {
    for (int32_t i = 0; i < f->rows.count; i++)
        f->errors[i] = f->reader->traits->diagonal[f->rows.rows[i]];
    for (int32_t tries = 0, pivot; (pivot = find_pivot(f, missed)) >= 0; tries++) {
        if (tries == most || !find_column(f, pivot))
            return false;
        /* A pivot that comes out below half of its estimate is only rounding, and is skipped. */
        if (f->column[pivot] > f->errors[pivot] / 2 && !add_feature(f, 1 / sqrt(f->column[pivot])))
            return false;
        f->errors[pivot] = 0;
    }
    return f->rank > 0;
}

static double *row_by_row(const LowRank *f) {
    double *values =
        team_allocate(f->reader->worker, (int64_t)f->rows.count * f->rank, sizeof *values);
    for (int64_t i = 0; values && i < f->rows.count; i++)
        for (int32_t k = 0; k < f->rank; k++)
            values[i * f->rank + k] = f->bands[k / BAND][i][k % BAND];
    return values;
}

static void lay_out(LowRank *f, Arena *arena, int32_t most) {
    TAKE(f->bands, bands_for(most) + 1), TAKE(f->coefficients, round_up(most, BAND));
    TAKE(f->column, padded_count(f)), TAKE(f->errors, padded_count(f));
}

fsvm_rows low_rank_features(Reader *reader, const Precision *precision, RowList rows, double missed,
                            int32_t most) {
    LowRank f = {reader, precision, .rows = rows};
    Arena arena = {0};
    most = (int32_t)min_real(most, MOST_DOUBLES / rows.count);
    lay_out(&f, &arena, most);
    arena = (Arena){.memory = team_allocate(reader->worker, 1, arena.used)};
    lay_out(&f, &arena, most);
    const double *values = arena.memory && find_features(&f, missed, most) ? row_by_row(&f) : NULL;
    reader->cycles += low_rank_cycles(reader->traits, precision, rows.count, f.rank);
    memory_free(arena.memory);
    aside_end(&f.aside);
    return (fsvm_rows){rows.count, f.rank, .values = values};
}
