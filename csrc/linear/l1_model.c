#include "linear/l1_model.h"

#include "linear/l1_tuning.h"
#include "linear/pass.h"
#include "runtime/costs.h"

enum { APPENDED_AT_ONCE = 4 * BAND };

typedef struct {
    L1Model *m;
    const Hessian *h;
    Worker *worker;
    int32_t count;
    Coordinate *coordinates;
    double *image, *other_image; /* of the step, and of a direction */
    int32_t *order;              /* of a sweep */
    uint64_t random;
    /* The support lists the weights that are not 0, in the order of the factor's rows. */
    int32_t *support, size, *removed;
    bool *is_listed;
    double *pulls, *direction, *residual, *search, *product; /* by place in the support */
    Factor factor;
} Solver;

static double weight_at(const Solver *s, int32_t place) {
    return s->coordinates[place].w + s->coordinates[place].step;
}

static double damping_at(const Solver *s, int32_t place) {
    return s->m->damping * s->h->diagonal[place];
}

/* Minus the slope of the model's smooth part, given the entry of H times the step. */
static double pull_from(const Solver *s, int32_t place, double product) {
    const Coordinate *own = &s->coordinates[place];
    return own->sum - product - damping_at(s, place) * own->step;
}

static double pull_at(const Solver *s, int32_t place) {
    return pull_from(s, place, hessian_read(s->h, place, s->image));
}

static void clear_image(const Solver *s, double *image) {
    memset(image, 0, (size_t)s->h->lines.width * sizeof *image);
}

static bool must_stop(const Solver *s) {
    return team_stopped(s->worker) || team_clock(s->worker) > s->m->deadline;
}

/* ---- Coordinate descent ---- */

typedef struct {
    double gain;
    int32_t switched, nonzeros; /* weights whose sign changed; and that are not 0 */
} Sweep;

/* Over all weights, or those that are not 0, in a new order each time. */
static Sweep sweep(Solver *s, bool of_all) {
    Sweep found = {0};
    for (int32_t at = 0; at < s->count; at++) {
        s->random = stir(s->random, 1);
        const int32_t other = at + (int32_t)((s->random >> 32) * (uint64_t)(s->count - at) >> 32);
        const int32_t place = s->order[other];
        s->order[other] = s->order[at], s->order[at] = place;
        Coordinate *own = &s->coordinates[place];
        const double old = weight_at(s, place), penalty = s->m->penalty;
        if (at % LINES_BETWEEN_POLLS == 0 && team_stopped(s->worker))
            break;
        if (!old && !of_all)
            continue;
        const double curvature = s->h->diagonal[place] + damping_at(s, place);
        const double pull = pull_at(s, place), at_zero = pull + curvature * old;
        const double step = fabs(at_zero) > penalty && curvature > 0
                                ? own->step + (pull - copysign(penalty, at_zero)) / curvature
                                : -own->w;
        const double change = step - own->step, new = own->w + step;
        if (change)
            hessian_add(s->h, place, change, s->image);
        own->step = step;
        found.gain += curvature * change * change / 2;
        found.switched += (old > 0) != (new > 0) || (old < 0) != (new < 0);
        found.nonzeros += new != 0;
    }
    return found;
}

/* ---- The factor of the support ---- */

static double factor_cycles(const Solver *s, double size) {
    const double entries = s->h->is_gram ? 0 : size * size / 2 * s->h->cycles / s->count;
    return entries + size * size * (MULTIPLY_ADD_CYCLES * size / 6 + FACTOR_ENTRY_CYCLES);
}

/* Brings the support and its pulls up to date. Lists and counts the factor's rows that left. */
static int32_t list_support(Solver *s) {
    int32_t kept = 0, removed = 0;
    for (int32_t at = 0; at < s->size; at++) {
        const int32_t place = s->support[at];
        if ((s->is_listed[place] = weight_at(s, place) != 0))
            s->support[kept++] = place;
        else if (at < s->factor.size)
            s->removed[removed++] = at;
    }
    s->size = kept;
    for (int32_t place = 0; place < s->count; place++)
        if (!s->is_listed[place] && weight_at(s, place))
            s->is_listed[place] = true, s->support[s->size++] = place;
    hessian_read_all(s->h, (RowList){s->support, s->size}, s->image, s->pulls);
    for (int32_t at = 0; at < s->size; at++) {
        const int32_t place = s->support[at];
        s->pulls[at] =
            pull_from(s, place, s->pulls[at]) - copysign(s->m->penalty, weight_at(s, place));
    }
    return removed;
}

/* Also false if the matrix is not definite. */
static bool append_rows(Solver *s, int32_t count) {
    const int64_t first = s->factor.size, size = first + count;
    double *rows = team_scratch(s->worker, SCRATCH_BLOCK, (size_t)(count * size) * sizeof *rows);
    for (int64_t row = first; rows && row < size && !team_stopped(s->worker); row++) {
        double *values = rows + (row - first) * size;
        clear_image(s, s->other_image);
        hessian_add(s->h, s->support[row], 1, s->other_image);
        memset(values, 0, (size_t)size * sizeof *values);
        hessian_read_all(s->h, (RowList){s->support, (int32_t)row + 1}, s->other_image, values);
        values[row] += damping_at(s, s->support[row]);
    }
    return !team_stopped(s->worker) && factor_append(&s->factor, rows, count);
}

static bool follow_support(Solver *s) {
    const RowList removed = {s->removed, list_support(s)};
    Line *work = team_scratch(s->worker, SCRATCH_BLOCK,
                              (size_t)removal_lines(s->factor.size, removed.count) * sizeof *work);
    if (!work || s->size > 2 * MOST_FACTORED || !factor_remove(&s->factor, removed, work))
        return false;
    while (s->factor.size < s->size) {
        if (append_rows(s, (int32_t)min_int(APPENDED_AT_ONCE, s->size - s->factor.size)))
            continue;
        if (team_stopped(s->worker) || s->m->damping > 1)
            return false;
        s->m->damping *= DAMPING_RISE, s->factor.size = 0;
    }
    return true;
}

/* ---- Newton's steps on the support ---- */

static bool direct_by_factor(Solver *s) {
    const int32_t padded = bands_for(s->size) * BAND;
    Line *sides = team_scratch(s->worker, SCRATCH_BLOCK, (size_t)padded * sizeof *sides);
    if (!sides)
        return false;
    clear_lines(sides, padded);
    for (int32_t at = 0; at < s->size; at++)
        sides[at][0] = s->pulls[at];
    if (!solve_forward(&s->factor, &(Sides){sides, 0}, 1))
        return false;
    for (int32_t at = 0; at < padded; at++)
        s->direction[at] = sides[at][0];
    return solve_backward(&s->factor, s->direction);
}

/* The damped Hessian times a vector on the support, whose image it leaves in `other_image`. */
static void multiply(Solver *s, const double *vector, double *product) {
    clear_image(s, s->other_image);
    for (int32_t at = 0; at < s->size && (at % LINES_BETWEEN_POLLS || !team_stopped(s->worker));
         at++)
        hessian_add(s->h, s->support[at], vector[at], s->other_image);
    hessian_read_all(s->h, (RowList){s->support, s->size}, s->other_image, product);
    for (int32_t at = 0; at < s->size; at++)
        product[at] += damping_at(s, s->support[at]) * vector[at];
}

/* Conjugate gradients, preconditioned by the diagonal. Gives the iterations that it took. */
static int direct_by_iteration(Solver *s) {
    double first = 0, last = INFINITY;
    int done = 0;
    for (int32_t at = 0; at < s->size; at++)
        s->direction[at] = s->search[at] = 0, s->residual[at] = s->pulls[at];
    for (; done < MOST_CONJUGATE && !must_stop(s); done++) {
        for (int32_t at = 0; at < s->size; at++)
            s->product[at] = s->residual[at] / s->h->diagonal[s->support[at]];
        const double size = dot_product(s->residual, s->product, s->size);
        first = done ? first : size;
        if (!(size > SWEEP_GAIN * first))
            break;
        for (int32_t at = 0; at < s->size; at++)
            s->search[at] = s->product[at] + size / last * s->search[at];
        multiply(s, s->search, s->product);
        const double length = size / dot_product(s->search, s->product, s->size);
        if (!(length > 0 && isfinite(length)))
            break;
        for (int32_t at = 0; at < s->size; at++)
            s->direction[at] += length * s->search[at], s->residual[at] -= length * s->product[at];
        last = size;
    }
    return done;
}

/* Goes along the direction while the model falls. A weight that reaches 0 stays there, and the rest
 * go on, as in the search for a Cauchy point. Gives how many did. */
static int32_t walk(Solver *s) {
    double *direction = s->direction, gone = 0;
    int32_t stopped = 0;
    multiply(s, direction, s->product);
    double fall = dot_product(s->pulls, direction, s->size);
    double curvature = dot_product(s->product, direction, s->size);
    while (fall > 0 && !team_stopped(s->worker)) {
        double length = curvature > 0 ? fall / curvature : 1;
        int32_t first = -1;
        for (int32_t at = 0; at < s->size; at++) {
            const double weight = weight_at(s, s->support[at]);
            if (weight * direction[at] < 0 && fabs(weight) <= length * fabs(direction[at]))
                length = -weight / direction[at], first = at;
        }
        for (int32_t at = 0; at < s->size; at++)
            s->coordinates[s->support[at]].step += length * direction[at];
        gone += length;
        if (first < 0)
            break;
        /* The step's image is now `image` plus `gone` times the direction's. */
        const int32_t place = s->support[first];
        const double rate = direction[first];
        const double curving = hessian_read(s->h, place, s->other_image);
        const double pull = pull_at(s, place) - gone * curving;
        fall -= length * curvature + rate * (pull + copysign(s->m->penalty, rate));
        curvature += rate * ((s->h->diagonal[place] - damping_at(s, place)) * rate - 2 * curving);
        hessian_add(s->h, place, gone * rate, s->image);
        hessian_add(s->h, place, -rate, s->other_image);
        s->coordinates[place].step = -s->coordinates[place].w, direction[first] = 0;
        stopped++;
    }
    for (int64_t at = 0; at < s->h->lines.width; at++)
        s->image[at] += gone * s->other_image[at];
    return stopped;
}

static void step_exactly(Solver *s) {
    int rounds = 0;
    do
        do {
            if (must_stop(s) || !follow_support(s) || !s->size || !direct_by_factor(s))
                return;
        } while (walk(s));
    while (sweep(s, true).switched && ++rounds < MOST_ROUNDS);
}

static void finish_exactly(Solver *s, int64_t size) {
    const int64_t held = s->h->claim->held;
    if (claim_raise(s->worker, s->h->claim, held + size * size / 2 * (int64_t)sizeof(double)))
        step_exactly(s);
    factor_free(&s->factor);
    claim_lower(s->worker, s->h->claim, held);
}

static void spend(L1Model *m, double cycles) { m->credit += cycles, m->cycles += cycles; }

/* Sweeps that do not settle take turns with conjugate gradients, until a factor is paid for. */
static void solve(Solver *s) {
    L1Model *m = s->m;
    const double first_cycles = m->cycles;
    double total = 0;
    bool of_all = true;
    for (int sweeps = 1; sweeps == 1 || (sweeps <= MOST_SWEEPS && !must_stop(s)); sweeps++) {
        const Sweep found = sweep(s, of_all);
        const double size = found.nonzeros, product = 2 * s->h->cycles * size / s->count;
        const double exact_cycles = factor_cycles(s, size);
        spend(m, of_all ? 2 * s->h->cycles : product);
        total += found.gain;
        /* Along a narrow valley, sweeps seem done long before they are. */
        const bool is_early = m->is_stiff && size > MOST_FACTORED / 2 && sweeps <= SWEEPS_IN_ROUND;
        const bool is_done = !(found.gain > SWEEP_GAIN * total) && !is_early;
        const bool is_due = is_done || !found.switched || sweeps == MOST_SWEEPS ||
                            m->cycles - first_cycles >= exact_cycles;
        const bool is_paid = FACTOR_PRICE * exact_cycles <= m->credit && size <= MOST_FACTORED;
        if (is_due && (is_paid || (m->is_stiff && size <= MOST_FACTORED / 2))) {
            m->credit = max_real(m->credit - FACTOR_PRICE * exact_cycles, 0);
            m->cycles += exact_cycles;
            finish_exactly(s, found.nonzeros);
            return;
        }
        if (is_done && of_all)
            return;
        of_all = is_done || sweeps % SWEEPS_IN_ROUND == 0;
        if (of_all && !is_done) {
            list_support(s);
            spend(m, product * (direct_by_iteration(s) + 2));
            walk(s);
        }
    }
}

static void lay_out(Solver *s, Arena *arena) {
    const int64_t count = s->count, bands = bands_for(count);
    TAKE(s->image, s->h->lines.width), TAKE(s->other_image, s->h->lines.width);
    TAKE(s->order, count), TAKE(s->support, count), TAKE(s->removed, count);
    TAKE(s->is_listed, count), TAKE(s->pulls, count), TAKE(s->direction, bands * BAND);
    TAKE(s->residual, count), TAKE(s->search, count), TAKE(s->product, count);
    TAKE(s->factor.bands, bands);
}

bool l1_model_solve(L1Model *m) {
    const Hessian *h = m->hessian;
    Worker *worker = h->p->worker;
    Solver s = {m, h, worker, (int32_t)h->lines.height, m->coordinates, .factor.worker = worker};
    Arena arena = {0};
    lay_out(&s, &arena);
    void *memory = team_allocate(worker, 1, arena.used);
    if (!memory)
        return false;
    lay_out(&s, &(Arena){.memory = memory});
    clear_image(&s, s.image);
    for (int32_t place = 0; place < s.count; place++)
        s.order[place] = place, s.is_listed[place] = false, s.coordinates[place].step = 0;
    solve(&s);
    memory_free(memory);
    return !team_stopped(worker);
}
