#include "kernel/errors.h"

/* Roundings. An exponential's series has four; its argument has six, with the kernel's parameter.
 * The other functions, and the offsets of a distance, have fewer than sixteen. */
static const double SERIES = 4, ARGUMENT = 6, FUNCTION = 16;
/* The most that t exp(-t) can be, and r k'(r) for a Matern kernel. */
static const double RBF_SLOPE = 0.368, MATERN_SLOPE = 0.61;
static const double FLUSHED = 0x1p-900; /* an exponential below this may come as 0 */

typedef struct {
    const Program *program;
    const Peak *peaks;
    const Precision *precision;
    ValueError *errors; /* one a step; a distance's relative error is a share of its own value */
    const ValueError *own_errors; /* of rows' values with themselves; NULL while deriving those */
} Derivation;

static double both(double first, double second) { return first + second + first * second; }

static double runs_of(const Frame *frame, const Precision *precision) {
    return frame->layout == LAYOUT_DENSE ? (double)divide_up(frame->width, precision->column_run)
                                         : 1;
}

/* The terms are all of one sign. A sparse sum may subtract one part from another, but only where
 * an eighth or more is left. Differences are of the rows as they came, without the centre. */
static double differences_error(const Step *step, const Peak *peak, const Precision *precision) {
    const Frame *frame = &step->frame;
    const double term = step->given.operation == FSVM_CHI_SQUARED ? 4 : 2;
    const double entries =
        min_real(peak->entries + (double)frame->centre.count, (double)frame->width);
    if (frame->layout == LAYOUT_SPARSE)
        return roundings(precision->compensated ? entries + term + 1 : 10 * (entries + term));
    return roundings((double)min_int(frame->width, precision->column_run) +
                     runs_of(frame, precision) - 1 + term);
}

static ValueError of_vectors(const Derivation *job, int32_t index) {
    const Step *step = &job->program->steps[index];
    const bool joined = step->given.first >= 0 && job->precision->distances == FROM_PRODUCTS;
    const int32_t source = joined ? step->given.first : index;
    const Frame *frame = &job->program->steps[source].frame;
    const Peak *peak = &job->peaks[source];
    const double terms = peak->entries + runs_of(frame, job->precision) - 1,
                 underflow = terms * DBL_TRUE_MIN;
    /* Integers move both rows. Their sum is exact, and scaling it rounds twice. */
    const double moved = step_uses_integers(&job->program->steps[source], job->precision)
                             ? frame->integers.largest_error + DOUBLE_UNIT
                             : 0;
    if (!is_distance(&step->given) && !joined) {
        const double encoding = encoding_error(&step->given, peak);
        double sum = both(roundings(terms), both(moved, moved));
        if (job->precision->compensated && step->given.operation == FSVM_PRODUCT)
            sum = DOUBLE_UNIT + sum * sum;
        return (ValueError){both(sum, both(encoding, encoding)), underflow};
    }
    if (job->precision->distances == FROM_DIFFERENCES)
        return (ValueError){differences_error(step, peak, job->precision), underflow};
    /* A sum of the centred rows, and each one's offset. A product's offsets hold the centre too. */
    const double length = sqrt(peak->norm) + sqrt(peak->centre_norm);
    const double size = is_distance(&step->given) ? 2 * peak->norm : length * length;
    const double count = 2 * terms + (double)frame->centre.count + FUNCTION;
    return (ValueError){0, both(roundings(count), both(moved, moved)) * size + underflow};
}

/* Every term is positive. There is one for each place, or for each pair of places, and it comes
 * from a recursion over the letters of the strings and of a word. */
static ValueError of_strings(const fsvm_step *step, const Peak *peak) {
    const double depth = peak->entries + 2 * min_real((double)step->degree, peak->entries);
    const double count = step->operation == FSVM_WEIGHTED_DEGREE
                             ? peak->entries + FUNCTION
                             : (depth + 2 * FUNCTION) * (depth + 2 * FUNCTION);
    return (ValueError){roundings(count), FLUSHED};
}

/* Rows that were off by a share of their lengths move the root of a distance by as much, and no
 * function of it has a slope above the root of its factor. */
static double whitening_error(const Derivation *job, const fsvm_step *function) {
    const Peak *peak = &job->peaks[function->first];
    const double units = job->program->steps[function->first].given.a;
    return units ? 2 * roundings(units + 2) * sqrt(function->a) *
                       (sqrt(peak->norm) + sqrt(peak->centre_norm))
                 : 0;
}

static ValueError of_distance(const Derivation *job, const fsvm_step *step, ValueError u) {
    const double shift = step->a ? 2 * step->a * u.absolute : 0;
    const double share = both(u.relative, roundings(ARGUMENT));
    const double own =
        step->operation == FSVM_RBF
            ? both(expm1(shift), RBF_SLOPE * share + roundings(SERIES))
            : (step->degree ? shift : sqrt(shift)) + MATERN_SLOPE * share + roundings(FUNCTION);
    return (ValueError){own + whitening_error(job, step) + FLUSHED, 0};
}

static ValueError product(ValueError u, double u_size, ValueError v, double v_size) {
    const double from_u = u.absolute ? u.absolute * (v_size * (1 + v.relative) + v.absolute) : 0;
    const double from_v = v.absolute ? v.absolute * u_size * (1 + u.relative) : 0;
    return (ValueError){both(both(u.relative, v.relative), DOUBLE_UNIT),
                        from_u + from_v + DBL_TRUE_MIN};
}

/* Of a u + b, whose size is at least |b|. */
static ValueError shifted(ValueError u, const fsvm_step *step) {
    const double absolute = fabs(step->a) * u.absolute + DBL_TRUE_MIN;
    const double relative = both(u.relative, roundings(2));
    return absolute < FLT_EPSILON * fabs(step->b)
               ? (ValueError){relative + absolute / fabs(step->b), 0}
               : (ValueError){relative, absolute};
}

static ValueError power(ValueError u, double size, int64_t degree) {
    ValueError result = degree & 1 ? u : (ValueError){0};
    for (double result_size = degree & 1 ? size : 1; degree >>= 1;) {
        u = product(u, size, u, size), size *= size;
        if (degree & 1)
            result = product(result, result_size, u, size), result_size *= size;
    }
    return result;
}

/* Beside the root of both rows' values with themselves. */
static double beside_diagonal(ValueError u, const Peak *peak) {
    return u.relative * peak->size_over_own + u.absolute / peak->least_own;
}

/* A normalised value has its own error, and half of each diagonal's. Tanimoto's slope is at most 2
 * in the value and 1 in each diagonal, and twice that allows for their errors. */
static ValueError of_quotient(const fsvm_step *step, ValueError u, ValueError own,
                              const Peak *peak) {
    const double value = beside_diagonal(u, peak), diagonal = beside_diagonal(own, peak);
    if (!(value + diagonal < 1.0 / 8))
        return (ValueError){0, INFINITY};
    const double error = both(value, diagonal / (1 - diagonal));
    return (ValueError){
        both(step->operation == FSVM_NORMALIZE ? error : 4 * error, roundings(FUNCTION)), 0};
}

/* The slope is at most 1. But a compensated product is off by a share of itself, not of its terms,
 * and z times the slope at z is below 1 too. */
static ValueError of_tanh(const Derivation *job, const fsvm_step *step, ValueError u) {
    const fsvm_step *first = &job->program->steps[step->first].given;
    const Peak *peak = &job->peaks[step->first];
    const double size = fabs(step->a) * peak->size + fabs(step->b);
    const ValueError argument = shifted(u, step);
    if (!job->precision->compensated || first->operation != FSVM_PRODUCT || first->a)
        return (ValueError){0, argument.relative * size + argument.absolute + roundings(FUNCTION)};
    const double sum = roundings(peak->entries);
    return (ValueError){0, sum * sum * size + fabs(step->a) * u.absolute +
                               roundings(FUNCTION + 4 * (1 + fabs(step->b)))};
}

static ValueError of_function(const Derivation *job, const fsvm_step *step) {
    const int32_t second = (int32_t)max_int(step->second, 0);
    const ValueError u = job->errors[step->first], v = job->errors[second];
    const Peak *peak = &job->peaks[step->first];
    const double shifted_size = fabs(step->a) * peak->size + fabs(step->b);
    switch (step->operation) {
    case FSVM_RBF:
    case FSVM_MATERN:
        return of_distance(job, step, u);
    case FSVM_POLYNOMIAL:
        return power(shifted(u, step), shifted_size, step->degree);
    case FSVM_TANH:
        return of_tanh(job, step, u);
    case FSVM_EXP: {
        const double argument = both(u.relative, roundings(2)) * peak->size + u.absolute;
        return (ValueError){both(expm1(argument), roundings(SERIES)) + FLUSHED, 0};
    }
    case FSVM_SUM:
        return (ValueError){both(max_real(u.relative, v.relative), roundings(2)),
                            fabs(step->a) * u.absolute + fabs(step->b) * v.absolute + DBL_TRUE_MIN};
    case FSVM_TIMES:
        return product(u, peak->size, v, job->peaks[second].size);
    default:
        return job->own_errors ? of_quotient(step, u, job->own_errors[step->first], peak)
                               : (ValueError){0}; /* exactly 0 or 1 */
    }
}

static void derive(const Derivation *job) {
    for (int32_t i = 0; i < job->program->count; i++) {
        const fsvm_step *step = &job->program->steps[i].scaled;
        const ValueError error = reads_vectors(step)   ? of_vectors(job, i)
                                 : reads_strings(step) ? of_strings(step, &job->peaks[i])
                                 : reads_input(step)   ? (ValueError){0}
                                                       /* the caller's values are the kernel */
                                                       : of_function(job, step);
        job->errors[i] = isnan(error.relative + error.absolute) ? (ValueError){0, INFINITY} : error;
    }
}

ValueError value_error(const Program *program, const Peak *peaks, const Precision *precision,
                       const Precision *of_diagonal, ValueError *work) {
    ValueError *own_errors = work + program->count;
    derive(&(Derivation){program, peaks, of_diagonal, own_errors, NULL});
    derive(&(Derivation){program, peaks, precision, work, own_errors});
    return work[program->count - 1];
}
