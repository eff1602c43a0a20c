#include "linear/system.h"

#include "linear/pass.h"
#include "linear/tuning.h"
#include "runtime/costs.h"

void system_lay_out(System *s, Arena *arena, const LinearProblem *p) {
    const int64_t columns = columns_in(p);
    s->p = p, s->iterations = FIRST_ITERATIONS, s->accuracy = ROUGH_ACCURACY;
    TAKE(s->residual, columns), TAKE(s->search, columns), TAKE(s->product, columns);
    TAKE(s->diagonal, columns), TAKE(s->kept, columns);
}

void system_free(System *s) {
    memory_free(s->columns.memory), memory_free(s->rows.memory);
    factor_free(&s->factor), memory_free(s->sides);
}

/* ---- Passes over the unclipped variables ---- */

static void weigh(const void *context, PassBlock *block) {
    const System *s = context;
    for (int32_t k = 0; k < block->count; k++)
        block->coefficients[k] = s->slope * cost_of(s->p, block->variables[k]);
}

static void weigh_products(const void *context, PassBlock *block) {
    weigh(context, block);
    for (int32_t k = 0; k < block->count; k++)
        block->coefficients[k] *= block->products[k];
}

static void keep_products(const void *context, PassBlock *block) {
    const System *s = context;
    for (int32_t k = 0, at = block->first; k < block->count; k++, at++)
        s->solution[at] = block->products[k] -
                          s->multipliers[at] / (s->slope * cost_of(s->p, block->variables[k]));
}

static void give_solution(const void *context, PassBlock *block) {
    const System *s = context;
    for (int32_t k = 0, at = block->first; k < block->count; k++, at++)
        s->multipliers[at] += s->solution[at], block->coefficients[k] = -s->solution[at];
}

static double iteration_cycles(const System *s) {
    return pass_cycles(s->p->features, s->unclipped.count) +
           STEP_COLUMN_CYCLES * (double)columns_in(s->p);
}

static bool run(System *s, Pass pass) {
    pass.variables = s->unclipped, pass.context = s;
    return pass_run(s->p, &pass, NULL);
}

static bool find_diagonal(System *s) {
    for (int64_t column = 0; column < columns_in(s->p); column++)
        s->diagonal[column] = 0;
    return run(s, (Pass){.visit = weigh, .out = s->diagonal, .kind = PASS_SQUARES});
}

/* ---- Factors ---- */

double factor_cycles(double size) {
    return size * size * (MULTIPLY_ADD_CYCLES * size / 6 + FACTOR_ENTRY_CYCLES / 2);
}

static bool reserve(System *s, int64_t size) {
    const int64_t bands = bands_for(size);
    if (s->sides && bands <= s->factor.reserved_bands)
        return true;
    factor_free(&s->factor), memory_free(s->sides);
    s->factor = (Factor){.worker = s->p->worker};
    /* A line for each row of the sides, two for each band of the vectors, and the table. */
    if (!(s->sides = team_allocate(s->p->worker, bands * (BAND + 3) + 1, sizeof(Line))))
        return false;
    s->solution = s->sides[bands * BAND], s->multipliers = s->sides[bands * (BAND + 1)];
    s->factor.bands = (Line **)s->sides[bands * (BAND + 2)];
    return factor_reserve(&s->factor, (int32_t)size);
}

static int32_t size_of(const System *s) {
    return s->preconditioner == BY_ROWS ? s->unclipped.count : (int32_t)columns_in(s->p);
}

/* Writes a band of the matrix, but for what its diagonal gains. */
static void fill_band(Worker *worker, void *context, int64_t band) {
    const System *s = context;
    const int32_t *variables = s->unclipped.rows, size = size_of(s);
    Line *lines = s->factor.bands[band];
    (void)worker;
    for (int64_t column = 0; s->preconditioner == BY_COLUMNS && column < (band + 1) * BAND;
         column++)
        for (int r = 0; r < BAND; r++)
            lines[column][r] = s->slope * s->columns.lines[triangle_lines(band) + column][r];
    for (int64_t column = 0; s->preconditioner == BY_ROWS && column < (band + 1) * BAND; column++)
        for (int64_t r = 0, row = band * BAND; r < BAND; r++, row++)
            lines[column][r] = row < size && column <= row
                                   ? row_gram_value(&s->rows, variables[row], variables[column])
                                   : 0;
}

/* Where rounding leaves the matrix indefinite, its diagonal is raised. Gives the least share of a
 * diagonal entry that its pivot keeps, or 0 if all fails. */
static double factor_matrix(System *s) {
    const int32_t size = size_of(s), bands = bands_for(size);
    for (double damping = 0; damping < 1;
         damping = max_real(DAMPING_GROWTH * damping, FIRST_DAMPING)) {
        if (!team_run(s->p->worker, bands, (double)size * size, fill_band, s))
            return 0;
        for (int32_t at = 0; at < bands * BAND; at++) {
            double *entry = factor_entry(&s->factor, at, at);
            const bool is_row = s->preconditioner == BY_ROWS && at < size;
            *entry += is_row ? 1 / (s->slope * cost_of(s->p, s->unclipped.rows[at])) : 1;
            s->solution[at] = *entry *= 1 + damping;
        }
        if (!factor_in_place(&s->factor, size))
            continue;
        double least = damping ? damping : 1;
        for (int32_t at = 0; at < size; at++)
            least = min_real(least, pow(*factor_entry(&s->factor, at, at), 2) / s->solution[at]);
        return least;
    }
    return 0;
}

/* In place, on `solution`. */
static bool divide_by_factor(System *s) {
    const int32_t size = size_of(s), padded = bands_for(size) * BAND;
    clear_lines(s->sides, padded);
    for (int32_t at = 0; at < size; at++)
        s->sides[at][0] = s->solution[at];
    if (!solve_forward(&s->factor, &(Sides){s->sides, 0}, 1))
        return false;
    for (int32_t at = 0; at < padded; at++)
        s->solution[at] = s->sides[at][0];
    return solve_backward(&s->factor, s->solution);
}

/* Outsize columns, such as timestamps, would leave the rows' Gram matrix no digits for the rest. So
 * they count by their diagonal alone, as does the bias. Each costs about two iterations. */
static void leave_out_columns(System *s) {
    const Features *features = s->p->features;
    const int64_t width = features->x.width;
    double limit = INFINITY;
    for (double tried = sqrt(features->squares); tried > 0; tried /= 2) {
        double rest = 0, least = INFINITY, next = 0;
        int64_t above = 0;
        for (int64_t column = 0; column < width; column++) {
            const double norm = features->norms[column];
            above += norm >= tried, rest += norm >= tried ? 0 : norm * norm;
            least = norm >= tried ? min_real(least, norm) : least;
            next = norm >= tried ? next : max_real(next, norm);
        }
        if (above > MOST_OUTSIZE || above == width)
            break;
        limit = above && least > OUTSIZE * sqrt(rest) ? least : limit;
        tried = min_real(tried, 2 * next);
    }
    for (int64_t column = 0; column < columns_in(s->p); column++)
        s->kept[column] = column < width && features->norms[column] < limit;
    s->rows.kept = s->kept;
}

/* Gives what `factor_matrix` does, or 0 for the diagonal. */
static double prepare(System *s) {
    const LinearProblem *p = s->p;
    if (s->preconditioner == BY_COLUMNS) {
        if (!column_gram_update(&s->columns, p, s->unclipped, 1 / s->slope) ||
            !reserve(s, columns_in(p)))
            return 0;
        const double soundness = factor_matrix(s);
        if (soundness < SOUND_PIVOT) /* what was subtracted may have taken its digits */
            column_gram_forget(&s->columns);
        return soundness;
    }
    if (!find_diagonal(s) || s->preconditioner == BY_DIAGONAL)
        return 0;
    if (!s->rows.kept)
        leave_out_columns(s);
    return row_gram_update(&s->rows, p, s->unclipped) && reserve(s, s->unclipped.count)
               ? factor_matrix(s)
               : 0;
}

/* ---- Conjugate gradients ---- */

/* Woodbury's identity subtracts nearly all of the vector where the ramp is steep. So it is refined,
 * on what is left of that. */
static bool divide_by_rows(System *s, const double *in, double *out) {
    const int64_t columns = columns_in(s->p);
    memset(s->multipliers, 0, (size_t)s->unclipped.count * sizeof(double));
    for (int64_t column = 0; column < columns; column++)
        out[column] = s->kept[column] * in[column];
    double cancelled = 1 + dot_product(s->kept, s->diagonal, columns);
    for (int round = 0; round < MOST_ROUNDS && cancelled >= 1; round++, cancelled /= ROUND_GAIN) {
        if (!run(s, (Pass){.vector = out, .visit = keep_products}) || !divide_by_factor(s) ||
            !run(s, (Pass){.visit = give_solution, .out = out}))
            return false;
        for (int64_t column = 0; column < columns; column++)
            out[column] *= s->kept[column];
    }
    for (int64_t column = 0; column < columns; column++)
        out[column] = s->kept[column] ? out[column] : in[column] / (1 + s->diagonal[column]);
    return true;
}

static bool precondition(System *s, const double *in, double *out) {
    const int64_t columns = columns_in(s->p);
    if (s->preconditioner == BY_DIAGONAL) {
        for (int64_t column = 0; column < columns; column++)
            out[column] = in[column] / (1 + DIAGONAL_SHARE * s->diagonal[column]);
        return true;
    }
    if (s->preconditioner == BY_COLUMNS) {
        memcpy(s->solution, in, (size_t)columns * sizeof *in);
        const bool going = divide_by_factor(s);
        memcpy(out, s->solution, (size_t)columns * sizeof *in);
        return going;
    }
    return divide_by_rows(s, in, out);
}

/* Gives the iterations that it took, or one more than `most` if that was too few. */
static int64_t iterate(System *s, const double *gradient, double enough, int64_t most,
                       double deadline, double *direction) {
    const int64_t columns = columns_in(s->p);
    const bool is_rough = s->preconditioner == BY_DIAGONAL;
    const double accuracy = is_rough ? s->accuracy : FINE_ACCURACY;
    double first = 0, last = INFINITY;
    enough = fmin(enough, accuracy * accuracy * dot_product(gradient, gradient, columns));
    for (int64_t column = 0; column < columns; column++)
        direction[column] = s->search[column] = 0, s->residual[column] = -gradient[column];
    for (int64_t done = 0; done <= most; done++) {
        if (!precondition(s, s->residual, s->product))
            return done;
        const double size = dot_product(s->residual, s->product, columns);
        first = done ? first : size;
        if (done &&
            ((size <= accuracy * accuracy * first && done >= is_rough * FEWEST_ROUGH_ITERATIONS) ||
             dot_product(s->residual, s->residual, columns) <= enough ||
             team_clock(s->p->worker) > deadline))
            return done;
        for (int64_t column = 0; column < columns; column++)
            s->product[column] = s->search[column] =
                s->product[column] + size / last * s->search[column];
        if (!run(s, (Pass){.vector = s->search, .visit = weigh_products, .out = s->product}))
            return done;
        const double length = size / dot_product(s->search, s->product, columns);
        if (!(length > 0 && isfinite(length))) /* rounding has spoilt the preconditioner */
            return done ? done : most + 1;
        for (int64_t column = 0; column < columns; column++) {
            direction[column] += length * s->search[column];
            s->residual[column] -= length * s->product[column];
        }
        last = size;
    }
    return most + 1;
}

/* ---- The choice ---- */

/* A factor whose memory is not spare has to save much more. */
static double with_memory(const System *s, double cycles, double bytes) {
    return bytes <= max_real(s->p->spare_bytes, SMALL_BYTES)  ? cycles
           : bytes <= max_real(s->p->spare_bytes, MOST_BYTES) ? MEMORY_PRICE * cycles
                                                              : INFINITY;
}

static Preconditioner cheapest_factor(const System *s, double *cycles) {
    const double columns = (double)columns_in(s->p), rows = s->unclipped.count;
    const double by_columns =
        with_memory(s, column_gram_cycles(s->p, rows) / GRAM_REUSES + factor_cycles(columns),
                    sizeof(double) * columns * columns);
    const double by_rows =
        with_memory(s,
                    pass_cycles(s->p->features, rows * rows / 2) / GRAM_REUSES +
                        factor_cycles(rows) + WOODBURY_PASSES * iteration_cycles(s),
                    2 * sizeof(double) * rows * rows);
    /* The columns' factor is the more accurate, so a small one is taken in any case. */
    const bool takes_rows = rows > 0 && by_rows < by_columns && by_columns > SMALL_FACTOR_CYCLES &&
                            !(s->rows_lack_digits && by_columns < ACCURACY_WORTH * by_rows);
    *cycles = takes_rows ? by_rows : by_columns;
    return takes_rows ? BY_ROWS : BY_COLUMNS;
}

bool system_solve(System *s, RowList unclipped, double slope, const double *gradient, double enough,
                  double deadline, double *direction) {
    Worker *worker = s->p->worker;
    const int64_t columns = columns_in(s->p);
    double cycles;
    s->unclipped = unclipped, s->slope = slope;
    const Preconditioner factor = cheapest_factor(s, &cycles);
    const double affordable = cycles / iteration_cycles(s) / EXACTNESS_WORTH;
    if (cycles > SMALL_FACTOR_CYCLES && s->iterations < affordable) {
        const int64_t most = (int64_t)min_real(EXACTNESS_WORTH * affordable, MOST_ITERATIONS);
        s->preconditioner = BY_DIAGONAL;
        prepare(s);
        const int64_t taken = iterate(s, gradient, enough, most, deadline, direction);
        s->iterations = taken > most ? fmax(2.0 * (double)taken, 2 * s->iterations) : (double)taken;
        if (taken <= most || isinf(cycles) || team_stopped(worker))
            return !team_stopped(worker);
    }
    s->preconditioner = factor;
    const double soundness = isinf(cycles) ? 0 : prepare(s);
    if (factor == BY_ROWS && soundness < SOUND_PIVOT && !s->rows_lack_digits) {
        s->rows_lack_digits = true;
        return !team_stopped(worker) &&
               system_solve(s, unclipped, slope, gradient, enough, deadline, direction);
    }
    if (factor == BY_COLUMNS && soundness >= SOUND_PIVOT) {
        for (int64_t column = 0; column < columns; column++)
            s->residual[column] = -gradient[column];
        return precondition(s, s->residual, direction);
    }
    if (soundness > 0)
        iterate(s, gradient, 0, MOST_REFINEMENTS, deadline, direction);
    if (!team_stopped(worker) &&
        !(soundness > 0 && dot_product(gradient, direction, columns) < 0)) {
        s->preconditioner = BY_DIAGONAL;
        prepare(s);
        iterate(s, gradient, enough, MOST_ITERATIONS, deadline, direction);
    }
    return !team_stopped(worker);
}
