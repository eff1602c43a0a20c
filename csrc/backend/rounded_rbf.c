/* A closer bound on a product of an RBF kernel whose rows were rounded to integers.
 *
 * In the frame, k(x, z) = a(x) a(z) exp(t), with a(x) = exp(-gamma |x|^2) and t = 2 gamma x.z.
 * Rounding the rows moves t by some d, and so a value by
 *
 *     a(x) a(z) d  +  a(x) a(z) (exp(t) - 1) d  +  at most k d^2.
 *
 * The plain bound adds up the sizes of all terms. But the first part is linear in z, so its sum
 * goes through two vectors, in which the terms cancel. And wide rows are nearly orthogonal, which
 * makes the second part small. With h = exp(t) - 1 - t, |exp(t) - 1| <= h + sqrt(2 h). The weight
 * of a term is a(x) a(z) times its coefficient's size and the bound on d. If the weights add up to
 * S, and Q is the weighted sum of h, Cauchy and Schwarz give Q + sqrt(2 S Q). The plain bound is
 * the weighted sum of exp(t), and a third vector gives that of t. The rounding of the arithmetic is
 * added up term by term. */
#include "backend/gram.h"
#include "kernel/bounds.h"
#include "kernel/integers.h"
#include "runtime/costs.h"

enum { PIECES = 16 }; /* fixed, so that the sums have the same bits on any threads */
static const double WORST_ERROR = 0.01; /* of a value; the bounds on higher powers of d assume it */
static const double SAFETY = 1.01;      /* covers the rounding of the bound itself */

/* Over the terms, each times its a(z) and its coefficient, or for the weights that one's size. */
typedef struct {
    double *rows, *moves;   /* of z; and of how far rounding moved it */
    double *weighted;       /* of z times its row error */
    double weight, lengths; /* of the row errors; and of |z| */
    double steepest;        /* not a sum: the largest |z|^2 over its row error */
} Moments;

typedef struct {
    const fsvm_gram *gram;
    const Product *product;
    const double *row_errors;
    double gamma;
    double least, worst; /* of the row errors, and of their squares */
    /* Arithmetic moves a term by the first share of it, plus the second times |x|^2 + |z|^2. */
    double term_error, norm_error;
    Moments pieces[PIECES]; /* the first gets their total */
    double rows_length, moves_length;
    double *errors;
} Tightening;

static Entries read_in_frame(Worker *worker, const fsvm_gram *gram, int32_t row) {
    const Step *step = gram->program.steps;
    const Entries entries = matrix_read(worker, &gram->rows.inputs[step->given.input],
                                        gram->rows.rows[row], &step->frame.centre);
    for (int64_t e = 0; e < entries.count; e++)
        entries.values[e] *= step->frame.scale;
    return entries;
}

static void add_terms(Worker *worker, void *context, int64_t piece) {
    Tightening *job = context;
    const Frame *frame = &job->gram->program.steps->frame;
    const RowList terms = job->product->terms;
    Moments sums = job->pieces[piece];
    memset(sums.rows, 0, 3 * (size_t)frame->width * sizeof(double));
    int16_t *integers =
        team_scratch(worker, SCRATCH_PANEL, (size_t)frame->width * sizeof *integers);
    for (int64_t k = piece; integers && k < terms.count && !team_stopped(worker); k += PIECES) {
        const Entries row = read_in_frame(worker, job->gram, terms.rows[k]);
        const Rounded rounded = integers_round(row, frame->integers.grain, integers);
        const double factor = job->product->coefficients[k] * exp(-job->gamma * rounded.norm);
        const double weight = fabs(factor) * job->row_errors[terms.rows[k]];
        for (int64_t e = 0; e < row.count; e++) {
            const int64_t column = row.columns[e];
            const double z = row.values[e];
            const double move = rounded.scale > 0 ? z - integers[column] * rounded.scale : z;
            sums.rows[column] += factor * z, sums.moves[column] += factor * move;
            sums.weighted[column] += weight * z;
        }
        sums.weight += weight, sums.lengths += fabs(factor) * sqrt(rounded.norm);
        sums.steepest = max_real(sums.steepest, rounded.norm / job->row_errors[terms.rows[k]]);
    }
    job->pieces[piece] = sums;
}

static double length_of(const double *vector, int64_t width) {
    double square = 0;
    for (int64_t column = 0; column < width; column++)
        square += vector[column] * vector[column];
    return sqrt(square);
}

static void add_pieces(Tightening *job, int64_t width) {
    Moments *total = job->pieces;
    for (const Moments *piece = total + 1; piece < total + PIECES; piece++) {
        for (int64_t at = 0; at < 3 * width; at++)
            total->rows[at] += piece->rows[at];
        total->weight += piece->weight, total->lengths += piece->lengths;
        total->steepest = max_real(total->steepest, piece->steepest);
    }
    const double rounding = roundings(job->product->terms.count + 2.0 * PIECES) * total->lengths;
    job->moves_length = length_of(total->moves, width) + rounding;
    job->rows_length = length_of(total->rows, width) + rounding + job->moves_length;
}

static void tighten_row(Worker *worker, void *context, int64_t index) {
    const Tightening *job = context;
    const int32_t i = job->product->rows.rows[index];
    const Entries row = read_in_frame(worker, job->gram, i);
    double norm = 0, dot = 0;
    for (int64_t e = 0; e < row.count; e++) {
        norm += row.values[e] * row.values[e];
        dot += row.values[e] * job->pieces->weighted[row.columns[e]];
    }
    const double a = exp(-job->gamma * norm), plain = job->errors[index];
    const double moved = job->gram->program.steps->frame.integers.largest_error;
    const double linear =
        2 * job->gamma * a * sqrt(norm) * (moved * job->rows_length + job->moves_length);
    /* The plain bound came from computed values. `worst` times S covers what rounds here. */
    const double exact = plain * (1 + 3 * job->worst);
    const double s = job->row_errors[i] * a * job->pieces->weight;
    const double q = exact - s * (1 - job->worst) - 2 * job->gamma * job->row_errors[i] * a * dot;
    const double arithmetic = exact / job->row_errors[i] *
                              ((job->term_error + job->norm_error * norm) / job->least +
                               job->norm_error * job->pieces->steepest);
    const double error = SAFETY * (linear + q + sqrt(2 * s * q) + job->worst * exact + arithmetic);
    if (error < plain)
        job->errors[index] = error;
}

bool gram_tighten_errors(Reader *reader, const Product *product, double *errors) {
    const fsvm_gram *gram = reader->gram;
    const Step *distance = gram->program.steps;
    const Accuracy *accuracy = accuracy_of(&gram->traits.errors, product->precision);
    if (!product->precision->rounds_rows || !accuracy->relative ||
        !step_uses_integers(distance, product->precision))
        return true;
    const int64_t width = distance->frame.width;
    Tightening job = {gram,
                      product,
                      accuracy->row_errors,
                      distance[1].scaled.a,
                      .least = INFINITY,
                      .errors = errors};
    job.term_error = bounds_term_error(product->precision);
    job.norm_error = job.gamma * bounds_arithmetic_error(distance, product->precision, width);
    for (int32_t i = 0; i < gram->rows.count; i++) {
        job.worst = max_real(job.worst, job.row_errors[i] * job.row_errors[i]);
        job.least = min_real(job.least, job.row_errors[i]);
    }
    if (!(job.worst <= WORST_ERROR))
        return true;
    double *vectors = team_allocate(reader->worker, 3 * PIECES * width, sizeof *vectors);
    if (!vectors)
        return false;
    for (int64_t piece = 0; piece < PIECES; piece++) {
        double *own = vectors + 3 * piece * width;
        job.pieces[piece] = (Moments){own, own + width, .weighted = own + 2 * width};
    }
    const double cycles = (double)product->terms.count * (double)width * READ_ENTRY_CYCLES;
    if (team_run(reader->worker, PIECES, cycles, add_terms, &job)) {
        add_pieces(&job, width);
        matrix_visit(reader->worker, &gram->rows.inputs[distance->given.input], product->rows.count,
                     tighten_row, &job);
    }
    memory_free(vectors);
    return !team_stopped(reader->worker);
}
