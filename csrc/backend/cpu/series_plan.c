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
enum { OUTER_ROUNDINGS = 6 };
static const double SAFETY = 1.01; /* covers the rounding of the bounds themselves */
/* Monomials stay below 2^347, so no sum overflows up to the first, or loses the second by
 * underflow. */
static const double LARGEST_TOTAL = 0x1p500, UNDERFLOW = 0x1p-600;

double point_cycles(const Series *series) {
    const double axes = series->axes.count;
    return SERIES_POINT_CYCLES + READ_ENTRY_CYCLES * axes +
           MONOMIAL_CYCLES * (series->groups[0].used + series->groups[1].used) +
           FEATURE_CYCLES * ((double)series->features + axes * axes);
}

bool expand_rows(Worker *worker, const fsvm_gram *gram, const SeriesPlan *plan, RowList rows,
                 Expansion *expansion) {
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
        axes_read(worker, &series->axes, plan->gaussian.matrix, gram->rows.rows[rows.rows[at]],
                  expansion->differences[0] + at, SERIES_POINTS);
    float64_routines(worker)->series.expand(series, expansion);
    return !team_stopped(worker);
}

/* ---- The sample ---- */

/* It holds SERIES_POINTS terms, then as many rows, and so on. */
typedef struct {
    const fsvm_gram *gram;
    SeriesPlan *plan;
    const Product *product;
    int32_t count;          /* of each */
    int32_t *rows, *inputs; /* of the Gram matrix, and of its input */
    double *sizes;          /* of the terms' coefficients beside their mean, and 1 for rows */
    double *remainders;     /* times those */
    double total;           /* of all the coefficients' magnitudes */
    double tile_cycles;
} Sample;

static bool is_term(int32_t place) { return place / SERIES_POINTS % 2 == 0; }

static void lay_out(Sample *sample, int32_t capacity, Monomial **monomials, Arena *arena) {
    TAKE(sample->plan, 1), TAKE(*monomials, 2 * capacity);
    TAKE(sample->rows, 2 * sample->count), TAKE(sample->inputs, 2 * sample->count);
    TAKE(sample->sizes, 2 * sample->count), TAKE(sample->remainders, 2 * sample->count);
}

static void draw(Sample *sample) {
    const Product *product = sample->product;
    const double mean = sample->total / product->terms.count;
    for (int32_t k = 0; k < 2 * sample->count; k++) {
        const RowList list = is_term(k) ? product->terms : product->rows;
        const uint64_t at = (stir(stir(1, (uint64_t)k), 0) >> 32) * (uint64_t)list.count >> 32;
        sample->rows[k] = list.rows[at];
        sample->inputs[k] = sample->gram->rows.rows[list.rows[at]];
        sample->sizes[k] = is_term(k) ? fabs(product->coefficients[at]) / mean : 1;
    }
}

static void measure_piece(Worker *worker, void *context, int64_t piece) {
    const Sample *sample = context;
    const int64_t first = piece * SERIES_POINTS;
    Expansion points;
    if (expand_rows(worker, sample->gram, sample->plan,
                    (RowList){sample->rows + first, SERIES_POINTS}, &points))
        for (int at = 0; at < SERIES_POINTS; at++)
            sample->remainders[first + at] = sample->sizes[first + at] * points.remainders[at];
}

/* ---- The choice ---- */

/* Each holds the remainders below a power of two, from 2^-32 up to 2. The last holds the rest. */
enum { BINS = 35, LEAST_POWER = -32 };

static int bin_of(double remainder) {
    return !(remainder < 2) ? BINS - 1
           : remainder > 0  ? (int)max_int(ilogb(remainder) + 1 - LEAST_POWER, 0)
                            : 0;
}

/* Sets the limit on the terms at which the least share of the product is far, by the first `count`
 * of the sample, and returns that share. Taking in more terms leaves less slack for the rows. */
static double limit_terms(const Sample *sample, int32_t count) {
    SeriesPlan *plan = sample->plan;
    double sums[BINS] = {0};
    int32_t terms[BINS] = {0}, rows[BINS] = {0};
    for (int32_t k = 0; k < 2 * count; k++) {
        const int bin = bin_of(sample->remainders[k]);
        if (is_term(k))
            terms[bin]++, sums[bin] += sample->remainders[k];
        else
            rows[bin]++;
    }
    for (int bin = 1; bin < BINS; bin++)
        terms[bin] += terms[bin - 1], sums[bin] += sums[bin - 1], rows[bin] += rows[bin - 1];
    double least = 1;
    for (int bin = 0; bin < BINS - 1; bin++) {
        /* One more at the limit stands for those that the sample missed. */
        const double limit = ldexp(1, bin + LEAST_POWER);
        const int beyond = bin_of(plan->truncation / (sample->total * (sums[bin] + limit) / count));
        const double far = 1 - (beyond ? (double)terms[bin] / count * rows[beyond - 1] / count : 0);
        if (far <= least)
            least = far,
            plan->most_remainder = limit * sample->total / sample->product->terms.count;
    }
    return least;
}

/* Divides the slack for the present truncation. False if rounding would take it all. */
static bool divide_slack(const Sample *sample) {
    SeriesPlan *plan = sample->plan;
    const int32_t terms = sample->product->terms.count;
    const double sums = SERIES_POINTS + (double)(plan->segment / SERIES_POINTS) +
                        (double)divide_up(terms, plan->segment) + OUTER_ROUNDINGS;
    plan->rounding =
        SAFETY * series_rounding(&plan->series, sums) * sample->total + terms * UNDERFLOW;
    plan->truncation =
        (sample->product->slack->allowed / fabs(plan->gaussian.factor) - plan->rounding) / SAFETY;
    return plan->truncation > 0;
}

static double series_cycles(const Sample *sample) {
    const Product *product = sample->product;
    return point_cycles(&sample->plan->series) *
           ((double)product->terms.count + product->rows.count);
}

static double expected_cycles(Worker *worker, Sample *sample, int32_t count) {
    const AxisGroup *groups = sample->plan->series.groups;
    const double each = SERIES_POINT_CYCLES + MONOMIAL_CYCLES * (groups[0].used + groups[1].used);
    if (!team_run(worker, 2 * count / SERIES_POINTS, 2 * count * each, measure_piece, sample))
        return INFINITY;
    return series_cycles(sample) + limit_terms(sample, count) * sample->tile_cycles;
}

/* Tries ever longer series, until one would cost more than the best by itself. A few points show
 * that most of them are too short. */
static bool choose_truncation(Worker *worker, Sample *sample, double most) {
    SeriesPlan *plan = sample->plan;
    Series *series = &plan->series;
    double best = 0, tried = 0, most_remainder = 0;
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
            plan->cycles = cycles, best = rarity, most_remainder = plan->most_remainder;
    }
    plan->most_remainder = most_remainder;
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
    Sample sample = {gram, .product = product,
                     .count = (int32_t)min_int(max_int(wanted, FEWEST_SAMPLED), MOST_SAMPLED),
                     .tile_cycles =
                         product_cycles(reader->traits, product->precision, terms, rows)};
    const double width = (double)gaussian.matrix->width, each = LEAST_GAIN * rival / (terms + rows);
    const double survey = 2 * sample.count * (SERIES_POINT_CYCLES + width * width / 2) +
                          AXES_CYCLES * width * width * width;
    if (survey > MOST_SURVEY * rival || each < SERIES_POINT_CYCLES + BAND * MONOMIAL_CYCLES)
        return NULL;
    for (int32_t k = 0; k < product->terms.count; k++)
        sample.total += fabs(product->coefficients[k]);
    if (!(sample.total > UNDERFLOW && sample.total < LARGEST_TOTAL))
        return NULL;

    const int32_t capacity =
        (int32_t)round_up((int64_t)min_real(each / MONOMIAL_CYCLES, MOST_MONOMIALS), BAND);
    Monomial *monomials;
    Arena arena = {0};
    lay_out(&sample, capacity, &monomials, &arena);
    arena = (Arena){.memory = team_allocate(reader->worker, 1, arena.used)};
    if (!arena.memory)
        return NULL;
    lay_out(&sample, capacity, &monomials, &arena);
    SeriesPlan *plan = sample.plan;
    plan->gaussian = gaussian;
    /* So the sums within a segment are about as long as those over the segments. */
    plan->segment = SERIES_POINTS * (int32_t)ceil(sqrt(terms / SERIES_POINTS));
    draw(&sample);
    if (axes_fit(reader->worker, &gaussian, (RowList){sample.inputs, 2 * sample.count},
                 &plan->series.axes)) {
        const double per_unit = product->slack->allowed / fabs(gaussian.factor) / sample.total;
        series_begin(&plan->series, ERROR_SHARE * per_unit, monomials, capacity);
        if (choose_truncation(reader->worker, &sample, LEAST_GAIN * rival))
            return plan;
    }
    memory_free(plan);
    return NULL;
}
