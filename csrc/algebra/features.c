#include "algebra/features.h"

#include "backend/cpu/simd/simd.h"
#include "runtime/costs.h"

/* What is left of a diagonal value is rounding below this share of it, times the root of the terms
 * that were subtracted. */
static const double ROUNDING = 8 * DBL_EPSILON;

static PackedRows segment_of(const Features *features, int64_t segment) {
    return (PackedRows){.width = SEGMENT, .values = features_of(features, segment)};
}

static void expand_segment(Worker *worker, void *context, int64_t segment) {
    const Features *features = context;
    const PackedRows rows = segment_of(features, segment);
    float64_routines(worker)->dense.combine(&rows, features->numbers, features->rank,
                                            features->coefficients,
                                            features->column + segment * SEGMENT);
}

void features_expand(Worker *worker, const Features *features) {
    team_run(worker, divide_up(features->count, SEGMENT),
             FEATURE_ENTRY_CYCLES * features->count * features->rank, expand_segment,
             (void *)features);
}

void features_project(Worker *worker, const Features *features) {
    memset(features->coefficients, 0, (size_t)features->rank * sizeof(double));
    for (int64_t segment = 0; segment * SEGMENT < features->count; segment++) {
        const PackedRows rows = segment_of(features, segment);
        float64_routines(worker)->dense.dot(&rows, features->numbers, features->rank,
                                            features->column + segment * SEGMENT,
                                            features->coefficients);
    }
}

/* The row with the largest error that is more than rounding, or -1 if they are small enough. */
static int32_t find_pivot(const Features *features, double rounding, double trace) {
    int32_t pivot = -1;
    double largest = 0, sum = 0;
    for (int32_t i = 0; i < features->count; i++) {
        double error = features->errors[i];
        error = error > rounding * features->diagonal[i] ? error : 0;
        sum += error;
        if (error > largest)
            largest = error, pivot = i;
    }
    return sum > trace ? pivot : -1;
}

/* Leaves in the column what the features so far miss of the pivot's kernel values. */
static bool find_column(Reader *reader, const Precision *precision, RowList rows, int32_t pivot,
                        const Features *features) {
    const double one = 1, *own = features_of(features, pivot / SEGMENT) + pivot % SEGMENT;
    memset(features->column, 0, (size_t)round_up(rows.count, SEGMENT) * sizeof(double));
    /* A reader of its own, as the caller counts what features cost. */
    Reader own_reader = reader_open(reader->worker, reader->gram, (RowList){0});
    reader->backend->multiply(&own_reader, &(Product){precision,
                                                      {rows.rows + pivot, 1},
                                                      rows,
                                                      .reuse = REUSE_CACHED,
                                                      .columns = 1,
                                                      .coefficients = &one,
                                                      .out = features->column});
    reader->evaluations += own_reader.evaluations;
    for (int64_t k = 0; k < features->rank; k++)
        features->coefficients[k] = -own[k * SEGMENT];
    features_expand(reader->worker, features);
    return !team_stopped(reader->worker);
}

static void add_feature(Features *features, double scale) {
    for (int64_t first = 0; first < features->count; first += SEGMENT) {
        double *out = features_of(features, first / SEGMENT) + (int64_t)features->rank * SEGMENT;
        for (int i = 0; i < SEGMENT; i++) {
            out[i] = features->column[first + i] * scale;
            features->errors[first + i] -= out[i] * out[i];
        }
    }
    features->rank++;
}

bool features_find(Reader *reader, const Precision *precision, RowList rows, double trace,
                   Features *features) {
    features->count = rows.count;
    features->rank = 0;
    for (int32_t i = 0; i < rows.count; i++)
        features->diagonal[i] = reader->traits->diagonal[rows.rows[i]];
    for (int32_t i = 0; i < round_up(rows.count, SEGMENT); i++)
        features->errors[i] = i < rows.count ? features->diagonal[i] : 0;
    for (int32_t tries = 0; tries <= features->room; tries++) {
        const double rounding = ROUNDING * sqrt(features->rank + 1.0);
        const int32_t pivot = find_pivot(features, rounding, trace);
        if (pivot < 0)
            return true;
        if (tries == features->room || !find_column(reader, precision, rows, pivot, features))
            return false;
        /* A pivot that comes out below half of its estimate is only rounding, and is skipped. */
        if (features->column[pivot] > features->errors[pivot] / 2)
            add_feature(features, 1 / sqrt(features->column[pivot]));
        features->errors[pivot] = 0;
    }
    return false;
}
