#include "backend/cpu/series_plan.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/simd/simd.h"
#include "backend/gram.h"
#include "runtime/costs.h"

/* Of each list. A sample grows as the root of the product, as fewer rows may then be far. */
enum {
    FEWEST_SAMPLED = 2 * SERIES_POINTS,
    MOST_SAMPLED = 100 * SERIES_POINTS,
    ROOT_PER_SAMPLED = 64
};
enum { MOST_FEATURES = 1 << 20 };        /* 8 MB for each copy of the weights */
static const double MOST_SURVEY = 0.005; /* of the rival's cycles, which a refusal may waste */
static const double LEAST_GAIN = 0.75;   /* of them too, as costs are only estimates */
/* Each truncation that is tried costs this much more than the last, and is found in these steps. */
static const double COST_GROWTH = 1.25, RARITY_GROWTH = 1.03;
static const double ERROR_SHARE = 1.0 / 16; /* of the slack, for each side's computed features */
/* Adding the sums to those of the tiles, the kernel's factor, and merging repeated rows. */
enum { OUTER_ROUNDINGS = 8 };
static const double SAFETY = 1.01; /* covers the rounding of the bounds themselves */
/* Monomials stay below 2^347, so no sum overflows up to the first, or loses the second by
 * underflow. */
static const double LARGEST_TOTAL = 0x1p500, UNDERFLOW_LOSS = 0x1p-600;

double remainder_cycles(const Series *series) {
    const double axes = series->axes.count;
    return SERIES_POINT_CYCLES + (READ_ENTRY_CYCLES + FEATURE_CYCLES * axes) * axes +
           MONOMIAL_CYCLES * (series->groups[0].used + series->groups[1].used);
}

double point_cycles(const Series *series) {
    return remainder_cycles(series) + FEATURE_CYCLES * (double)series->features;
}

bool expand_rows(Worker *worker, const SeriesPlan *plan, RowList rows, Expansion *expansion) {
    const Series *series = &plan->series;
    Arena arena = {0};
    expansion_lay_out(series, expansion, &arena);
    arena = (Arena){.memory = team_scratch(worker, SCRATCH_TILES, arena.used)};
    if (!arena.memory)
        return false;
    expansion_lay_out(series, expansion, &arena);
    if (rows.count < SERIES_POINTS)
        memset(expansion->differences, 0, (size_t)series->axes.count * sizeof(PointLine));
    for (int32_t at = 0; at < rows.count; at++)
        axes_read(worker, &series->axes, plan->gaussian.matrix,
                  plan->gram->rows.rows[rows.rows[at]], expansion->differences[0] + at,
                  SERIES_POINTS);
    float64_routines(worker)->series.expand(series, expansion);
    return !team_stopped(worker);
}

typedef struct {
    const SeriesPlan *plan;
    RowList rows;
    double *remainders;
    int64_t piece_rows;
} RemaindersJob;

static void measure_piece(Worker *worker, void *context, int64_t index) {
    const RemaindersJob *job = context;
    const RowList rows = some_rows(job->rows, index * job->piece_rows, job->piece_rows);
    double *remainders = job->remainders + index * job->piece_rows;
    for (int32_t first = 0; first < rows.count; first += SERIES_POINTS) {
        const RowList some = some_rows(rows, first, SERIES_POINTS);
        Expansion points;
        if (!expand_rows(worker, job->plan, some, &points))
            return;
        memcpy(remainders + first, points.remainders, (size_t)some.count * sizeof *remainders);
    }
}

bool find_remainders(Worker *worker, const SeriesPlan *plan, RowList rows, double *remainders) {
    const double each = remainder_cycles(&plan->series);
    RemaindersJob job = {plan, rows, remainders,
                         round_up((int64_t)(READ_PIECE_CYCLES / each) + 1, SERIES_POINTS)};
    return team_run(worker, divide_up(rows.count, job.piece_rows), each * rows.count, measure_piece,
                    &job);
}

/* ---- The sample ---- */

/* Its lists hold `count` terms, and then as many rows. */
typedef struct {
    SeriesPlan *plan;
    const Product *product;
    int32_t count;
    int32_t *rows, *inputs; /* of the Gram matrix, and of its input */
    double *coefficients, *remainders;
    uint8_t *grades;
    double total; /* of all the coefficients' magnitudes */
    double tile_cycles;
    Monomial *monomials;
} Sample;

static void lay_out(Sample *sample, int32_t capacity, Arena *arena) {
    TAKE(sample->plan, 1), TAKE(sample->monomials, 2 * capacity);
    TAKE(sample->rows, 2 * sample->count), TAKE(sample->inputs, 2 * sample->count);
    TAKE(sample->coefficients, sample->count), TAKE(sample->remainders, sample->count);
    TAKE(sample->grades, sample->count);
}

static void draw(Sample *sample) {
    const Product *product = sample->product;
    for (int32_t k = 0; k < 2 * sample->count; k++) {
        const RowList list = k < sample->count ? product->terms : product->rows;
        const uint64_t at = (stir(stir(1, (uint64_t)k), 0) >> 32) * (uint64_t)list.count >> 32;
        sample->rows[k] = list.rows[at];
        sample->inputs[k] = sample->plan->gram->rows.rows[list.rows[at]];
        if (k < sample->count)
            sample->coefficients[k] = product->coefficients[at];
    }
}

/* The share of the product that is left to the tiles, by the sample's first terms and rows. */
static double tiled_share(Worker *worker, const Sample *sample, int32_t count) {
    const SeriesPlan *plan = sample->plan;
    double *remainders = sample->remainders, taken = 0;
    if (!find_remainders(worker, plan, (RowList){sample->rows, count}, remainders))
        return 1;
    const Grades grades =
        grade_terms(remainders, sample->coefficients, count, plan->mean, sample->grades);
    if (!find_remainders(worker, plan, (RowList){sample->rows + sample->count, count}, remainders))
        return 1;
    const double slack = plan->truncation * count / sample->product->terms.count;
    for (int32_t k = 0; k < count; k++)
        taken += grades.starts[grades_within(&grades, remainders[k], slack)];
    return 1 - taken / count / count;
}

/* ---- The choice ---- */

/* Divides the slack for the present truncation. False if rounding would take it all. */
static bool divide_slack(const Sample *sample) {
    SeriesPlan *plan = sample->plan;
    const int32_t terms = sample->product->terms.count;
    const double sums = SERIES_POINTS + (double)(plan->segment / SERIES_POINTS) +
                        (double)(terms / plan->segment) + GRADES * SEGMENTS_TO_SHARE +
                        OUTER_ROUNDINGS;
    plan->rounding =
        SAFETY * series_rounding(&plan->series, sums) * sample->total + terms * UNDERFLOW_LOSS;
    plan->truncation =
        (sample->product->slack->allowed / fabs(plan->gaussian.factor) - plan->rounding) / SAFETY;
    return plan->truncation > 0;
}

static double series_cycles(const Sample *sample) {
    const Product *product = sample->product;
    const Series *series = &sample->plan->series;
    return (remainder_cycles(series) + point_cycles(series)) *
           ((double)product->terms.count + product->rows.count);
}

static double expected_cycles(Worker *worker, const Sample *sample, int32_t count) {
    return series_cycles(sample) + tiled_share(worker, sample, count) * sample->tile_cycles;
}

/* Tries ever longer series, until one would cost more than the best by itself. A few points show
 * that most of them are too short. */
static bool choose_truncation(Worker *worker, Sample *sample, double most) {
    SeriesPlan *plan = sample->plan;
    Series *series = &plan->series;
    double best = 0, tried = 0;
    plan->cycles = most;
    for (double rarity = series->rarities[0];
         series_truncate(series, rarity) && series->features <= MOST_FEATURES &&
         series_cycles(sample) < plan->cycles && divide_slack(sample) && !team_stopped(worker);
         rarity *= RARITY_GROWTH) {
        if (series_cycles(sample) < COST_GROWTH * tried)
            continue;
        tried = series_cycles(sample);
        if (!(expected_cycles(worker, sample, SERIES_POINTS) < plan->cycles))
            continue;
        const double cycles = expected_cycles(worker, sample, sample->count);
        if (cycles < plan->cycles)
            plan->cycles = cycles, best = rarity;
    }
    return best && series_truncate(series, best) && divide_slack(sample) && !team_stopped(worker);
}

SeriesPlan *plan_series(Reader *reader, const Product *product, double rival) {
    const fsvm_gram *gram = reader->gram;
    const double terms = product->terms.count, rows = product->rows.count;
    Gaussian gaussian;
    if (!product->slack || product->queries || !(product->slack->allowed > 0) ||
        product->columns > 1 + product->slack->sums_sizes ||
        !gaussian_of(&gram->program, gram->rows.inputs, &gaussian))
        return NULL;
    const int64_t wanted = round_up((int64_t)sqrt(terms * rows) / ROOT_PER_SAMPLED, SERIES_POINTS);
    Sample sample = {.product = product,
                     .count = (int32_t)min_int(max_int(wanted, FEWEST_SAMPLED), MOST_SAMPLED),
                     .tile_cycles =
                         product_cycles(reader->traits, product->precision, terms, rows)};
    const double width = (double)gaussian.matrix->width, each = LEAST_GAIN * rival / (terms + rows);
    const double survey = 2 * sample.count * (SERIES_POINT_CYCLES + width * width / 2) +
                          AXES_CYCLES * width * width * width;
    if (survey > MOST_SURVEY * rival || each < 2 * (SERIES_POINT_CYCLES + BAND * MONOMIAL_CYCLES))
        return NULL;
    for (int32_t k = 0; k < product->terms.count; k++)
        sample.total += fabs(product->coefficients[k]);
    if (!(sample.total > UNDERFLOW_LOSS && sample.total < LARGEST_TOTAL))
        return NULL;

    const int32_t capacity =
        (int32_t)round_up((int64_t)min_real(each / MONOMIAL_CYCLES, MOST_MONOMIALS), BAND);
    Arena arena = {0};
    lay_out(&sample, capacity, &arena);
    arena = (Arena){.memory = team_allocate(reader->worker, 1, arena.used)};
    if (!arena.memory)
        return NULL;
    lay_out(&sample, capacity, &arena);
    SeriesPlan *plan = sample.plan;
    plan->gram = gram, plan->gaussian = gaussian, plan->mean = sample.total / terms;
    /* So the sums within a segment are about as long as those over the segments. */
    plan->segment = SERIES_POINTS * (int32_t)ceil(sqrt(terms / SERIES_POINTS));
    draw(&sample);
    if (axes_fit(reader->worker, &gaussian, (RowList){sample.inputs, 2 * sample.count},
                 &plan->series.axes) &&
        plan->series.axes.variances[0] < SERIES_REACH) {
        const double per_unit = product->slack->allowed / fabs(gaussian.factor) / sample.total;
        series_begin(&plan->series, ERROR_SHARE * per_unit, sample.monomials, capacity);
        if (choose_truncation(reader->worker, &sample, LEAST_GAIN * rival))
            return plan;
    }
    memory_free(plan);
    return NULL;
}
