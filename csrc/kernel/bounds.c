#include "kernel/bounds.h"

#include "kernel/integers.h"

/* In roundings: what rounding the rows, the offsets and gamma adds to the terms of
 * a sum over columns; and the most that a step adds to its own result. */
static const double COLUMN_ERRORS = 16, STEP_ERRORS = 16;
static const double STORAGE_ERRORS = 4; /* likewise, in a storage type of its own */
static const double LAST_ERRORS = 16;   /* of a term's coefficient, and of a last step */
static const double UNDERFLOWS = 1e8;   /* smallest numbers: more than a step loses to underflow */
static const double STRING_ERRORS = 8;  /* usual; their sums have only positive terms */
static const double OUTLIER = 16; /* the most by which a rare rounded row's bound may be loose */
enum { ROWS_PER_POLL = 1024 };

/* Over the rows, of an error that a pair's rows add up to rather than multiply. */
typedef struct {
    double mean_error, largest_usual;
} Spread;

typedef struct {
    const Program *program;
    int64_t count;
    const Extent *extents;
    const double *diagonals;
    const Precision *precision;
    double unit, underflow;
    Spread *spreads;        /* one a step */
    double *centre_lengths; /* likewise */
    Bound *bounds;          /* likewise, of the row at hand */
} Analysis;

/* Rows that moved by shares a and b of their lengths change their product by a + b + ab of its
 * size. That is at most the root of (t + a^2 / t) (t + b^2 / t), times 1 + the largest share. */
static double integers_error(const Integers *integers, Extent extent) {
    const double t =
        max_real(integers->mean_error, integers->largest_error / OUTLIER) + DBL_EPSILON;
    const double a = extent.integer_error;
    return (t + a * a / t) * (1 + integers->largest_error);
}

/* It rounds once for each entry that counts, within each run of dense columns. A run of integers is
 * exact, and rounds only as it is converted and added. */
double bounds_arithmetic_error(const Step *step, const Precision *precision, int64_t entries) {
    const Frame *frame = &step->frame;
    int64_t terms = entries;
    if (frame->layout == LAYOUT_DENSE) {
        const bool all_count = is_distance(&step->given) && !is_quadratic(&step->given);
        terms = min_int(all_count ? frame->width : terms, precision->column_run);
        terms = max_int(terms, 2 * precision->truncations) +
                4 * divide_up(frame->width, precision->column_run);
    }
    if (is_reduced(precision) && step_uses_integers(step, precision))
        terms = min_int(terms, 1 + divide_up(frame->width, INTEGER_RUN));
    double error = ((double)terms + COLUMN_ERRORS) * precision->accumulation->unit;
    if (precision->storage != precision->accumulation)
        error += STORAGE_ERRORS * precision->storage->unit;
    return error;
}

double bounds_sum_error(const Step *step, const Precision *precision, Extent extent) {
    double error = bounds_arithmetic_error(step, precision, extent.entries);
    if (step_uses_integers(step, precision))
        error += integers_error(&step->frame.integers, extent);
    return error * (1 + 2 * error);
}

double bounds_term_error(const Precision *precision) {
    return (precision->term_run + LAST_ERRORS) * precision->accumulation->unit;
}

/* The errors of a step on vectors that are within the sum of the two rows' numbers. */
static Bound added_errors(const Analysis *job, int32_t index, int64_t row) {
    const Step *step = &job->program->steps[index];
    const int32_t source = step->given.first < 0 ? index : step->given.first;
    const Extent extent = job->extents[source * job->count + row];
    if (is_distance(&step->given))
        return (Bound){.error =
                           bounds_sum_error(&job->program->steps[source], job->precision, extent) *
                           extent.norm,
                       .by_products = extent.norm};
    const double centre = job->centre_lengths[source];
    const double shift = centre * (sqrt(extent.norm) + centre / 2);
    return (Bound){.error = COLUMN_ERRORS / 2 * job->unit * shift, .by_products = shift};
}

/* a + b is at most the root of (t + a^2 / t) (t + b^2 / t), for any t above 0. */
static Bound as_product(Bound added, Spread spread, double underflow) {
    const double t = spread.mean_error + underflow;
    return (Bound){.error = t + added.error / t * added.error,
                   .by_products = 2 * spread.largest_usual};
}

static Bound of_vectors(const Analysis *job, int32_t index, int64_t row) {
    const Step *step = &job->program->steps[index];
    const Extent extent = job->extents[index * job->count + row];
    const double norm = extent.norm;
    if (step->given.first < 0 && !is_distance(&step->given))
        return (Bound){norm, bounds_sum_error(step, job->precision, extent) * norm, norm, norm};
    Bound bound = as_product(added_errors(job, index, row), job->spreads[index], job->underflow);
    bound.size = norm;
    if (!is_distance(&step->given)) {
        bound.error += job->bounds[step->given.first].error;
        bound.by_products += job->bounds[step->given.first].by_products;
        bound.by_differences = norm;
        /* A row near the origin has the centre's rounding, which need not rule out a precision. */
        bound.size += job->centre_lengths[index] * job->centre_lengths[index] / 64;
    } else if (step->given.a) { /* of the distance itself, not of its square */
        bound.by_differences = 2 * step->given.a * sqrt(job->spreads[index].largest_usual);
    }
    return bound;
}

static Bound scaled(Bound u, double factor) {
    if (factor == 0)
        return (Bound){0};
    return (Bound){u.size * factor, u.error * factor, u.by_products * factor,
                   u.by_differences * factor};
}

static Bound shifted(Bound u, double a, double b, double unit) {
    u = scaled(u, fabs(a));
    return (Bound){u.size + fabs(b), u.error + 3 * unit * (u.size + u.error + fabs(b)),
                   u.by_products + fabs(b), u.by_differences + fabs(b)};
}

static Bound product(Bound u, Bound v, double unit) {
    const double error = u.size * v.error + u.error * (v.size + v.error);
    return (Bound){u.size * v.size, error + unit * (u.size * v.size + error),
                   u.size * v.by_products + u.by_products * v.size,
                   u.size * v.by_differences + u.by_differences * v.size};
}

static Bound power(Bound u, int64_t degree, double unit) {
    Bound result = degree & 1 ? u : (Bound){.size = 1};
    while (degree >>= 1) {
        u = product(u, u, unit);
        result = degree & 1 ? product(result, u, unit) : result;
    }
    return result;
}

/* Of a function of a distance that is at most about 1, and whose slope is at most `slope`. Rounding
 * can take the distance past 0, by no more than its error. */
static Bound of_distance(Bound u, double slope) {
    const double exact = 1 + sqrt(slope) * u.by_differences;
    u = scaled(u, slope);
    return (Bound){1, expm1(u.error), exact + u.by_products, exact};
}

static Bound of_function(const fsvm_step *step, Bound u, Bound v, double own, double unit) {
    switch (step->operation) {
    case FSVM_RBF:
        return of_distance(u, 2 * step->a);
    case FSVM_MATERN: /* of order 1/2, it has a cusp at 0 */
        u = of_distance(u, step->a);
        return step->degree ? u : (Bound){1, INFINITY, INFINITY, u.by_differences};
    case FSVM_POLYNOMIAL:
        return power(shifted(u, step->a, step->b, unit), step->degree, unit);
    case FSVM_TANH: { /* unless it is saturated, its argument's terms are about as large as b */
        const double size = 1 + fabs(step->b);
        u = shifted(u, step->a, step->b, unit);
        return (Bound){size, u.error, size + max_real(u.by_products - u.size, 0),
                       size + max_real(u.by_differences - u.size, 0)};
    }
    case FSVM_EXP:
        return scaled(
            (Bound){1, expm1(u.error + 2 * unit * u.size), 1 + u.by_products, 1 + u.by_differences},
            exp(u.size));
    case FSVM_SUM:
        u = scaled(u, fabs(step->a)), v = scaled(v, fabs(step->b));
        return (Bound){u.size + v.size, u.error + v.error, u.by_products + v.by_products,
                       u.by_differences + v.by_differences};
    case FSVM_TIMES:
        return product(u, v, unit);
    case FSVM_NORMALIZE:
        return own > 0 ? (Bound){u.size / own, u.error / own, u.by_products / own,
                                 u.by_differences / own}
                       : (Bound){0};
    default: /* Tanimoto's slope is at most 2 over the root of both norms; 3 allows for errors */
        return own > 0 ? (Bound){1, u.error < own / 8 ? 3 * u.error / own : INFINITY,
                                 2 * u.by_products / own, 2}
                       : (Bound){0};
    }
}

static Bound bound_of(const Analysis *job, int32_t index, int64_t row) {
    const fsvm_step *step = &job->program->steps[index].scaled;
    if (reads_vectors(step))
        return of_vectors(job, index, row);
    if (reads_input(step)) {
        const double own = fabs(job->diagonals[index * job->count + row]);
        const double size = own + (reads_strings(step) ? 0 : step->a);
        const double errors = reads_strings(step) ? STRING_ERRORS : 1;
        return (Bound){size, INFINITY, errors * size, errors * size};
    }
    Bound bound = of_function(step, job->bounds[step->first], job->bounds[max_int(step->second, 0)],
                              job->diagonals[step->first * job->count + row], job->unit);
    bound.error += STEP_ERRORS * job->unit * (bound.size + bound.error);
    return bound;
}

static void find_spreads(Analysis *job) {
    for (int32_t i = 0; i < job->program->count; i++) {
        const Step *step = &job->program->steps[i];
        job->centre_lengths[i] =
            sqrt(frame_norm(&step->given, step->frame.centre, step->frame.scale));
        job->spreads[i] = (Spread){0};
        if (!reads_vectors(&step->given) || !(is_distance(&step->given) || step->given.first >= 0))
            continue;
        for (int64_t row = 0; row < job->count; row++) {
            const Bound added = added_errors(job, i, row);
            job->spreads[i].mean_error += added.error / (double)job->count;
            job->spreads[i].largest_usual =
                max_real(added.by_products, job->spreads[i].largest_usual);
        }
    }
}

Peak bounds_peak(const Step *step, const Extent *extents, int32_t count) {
    Peak peak = {.centre_norm = frame_norm(&step->given, step->frame.centre, step->frame.scale),
                 .least_own = INFINITY};
    const bool has_extents = reads_vectors(&step->given) || reads_strings(&step->given);
    for (int32_t row = 0; has_extents && row < count; row++) {
        peak.entries = max_real(peak.entries, (double)extents[row].entries);
        peak.norm = max_real(peak.norm, extents[row].norm);
    }
    return peak;
}

static void raise_peak(Peak *peak, double size, double own) {
    peak->size = max_real(peak->size, size);
    if (own > 0) {
        peak->size_over_own = max_real(peak->size_over_own, size / own);
        peak->least_own = min_real(peak->least_own, own);
    }
}

bool bounds_find(Worker *worker, const Survey *survey, const Precision *precision, Bound *bounds,
                 Peak *peaks, double *largest) {
    const Program *program = survey->program;
    const int32_t count = survey->count;
    const double smallest =
        max_real(precision->storage->smallest, precision->accumulation->smallest);
    Analysis job = {program,
                    count,
                    survey->extents,
                    survey->diagonals,
                    precision,
                    precision->accumulation->unit,
                    UNDERFLOWS * smallest,
                    team_temporary(worker, program->count, sizeof(Spread)),
                    team_temporary(worker, program->count, sizeof(double)),
                    team_temporary(worker, program->count, sizeof(Bound))};
    *largest = 0;
    for (int32_t i = 0; i < program->count; i++) {
        const fsvm_step *step = &program->steps[i].scaled;
        peaks[i] = bounds_peak(&program->steps[i], job.extents + i * job.count, count);
        *largest = max_real(*largest, max_real(fabs(step->a), fabs(step->b)));
        if (reads_input(step) && !reads_vectors(step))
            *largest = INFINITY; /* strings and functions have no reduced bound */
    }
    if (!team_stopped(worker))
        find_spreads(&job);
    for (int32_t row = 0; row < count && (row % ROWS_PER_POLL || !team_stopped(worker)); row++) {
        for (int32_t i = 0; i < program->count; i++) {
            job.bounds[i] = bound_of(&job, i, row);
            job.bounds[i].error += job.underflow;
            raise_peak(&peaks[i], job.bounds[i].size, job.diagonals[i * job.count + row]);
        }
        bounds[row] = job.bounds[program->count - 1];
    }
    for (int32_t i = 0; i < program->count; i++) {
        const fsvm_step *step = &program->steps[i].given;
        *largest = max_real(peaks[i].size, *largest);
        if (uses_diagonal(step))
            *largest = max_real(1 / peaks[step->first].least_own, *largest);
    }
    return !team_stopped(worker);
}
