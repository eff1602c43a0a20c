#include "algebra/constraints.h"

#include "algebra/squares.h"
#include "runtime/costs.h"

/* A normal depends on the tight ones if they leave only this share of its square. */
static const double DEPENDENT_SHARE = 16 * DBL_EPSILON;
enum { MOST_PIVOTS_EACH = 8 }; /* far above the usual one or two */

void constraints_lay_out(Constraints *c, Arena *arena, Worker *worker, int32_t capacity) {
    const int32_t bands = capacity / BAND;
    Line *columns;
    c->capacity = capacity;
    c->factor.worker = worker;
    TAKE(c->list, capacity), TAKE(c->values, capacity), TAKE(c->multipliers, capacity);
    TAKE(c->per_length, capacity);
    TAKE(c->column, capacity), TAKE(c->row, capacity), TAKE(c->direction, capacity);
    TAKE(c->tight, capacity), TAKE(c->factor.bands, bands), TAKE(c->columns, bands);
    TAKE(c->products, bands * capacity), TAKE(columns, bands * capacity);
    for (int32_t band = 0; columns && band < bands; band++)
        c->columns[band] = (Sides){columns + band * capacity, 0};
}

void constraints_clear(Constraints *c) { c->count = c->factor.size = 0; }

static double *column_entry(const Constraints *c, int32_t i, int32_t column) {
    return &c->columns[i / BAND].lines[column][i % BAND];
}

static double square_of(const Constraints *c, int32_t i) {
    return products_of(c, i / BAND)[i][i % BAND];
}

static void set_state(Constraints *c, int32_t i, ConstraintState state) {
    c->list[i].state = state;
    c->per_length[i] = state == SLACK ? 1 / sqrt(square_of(c, i)) : 0;
}

static void copy_row(Constraints *c, int32_t row) {
    const double *from = column_entry(c, c->tight[row], 0);
    double *to = factor_entry(&c->factor, row, 0);
    for (int32_t column = 0; column <= row; column++)
        to[column * BAND] = from[column * BAND];
}

/* The broken equation that comes first, or else the constraint that is furthest away, or -1. */
static int32_t most_broken(const Constraints *c) {
    int32_t found = -1;
    double most = 0;
    for (int32_t i = 0; i < c->count; i++) {
        const Constraint *own = &c->list[i];
        const double excess = max_real(c->values[i] - own->upper, own->lower - c->values[i]);
        const double distance = excess * c->per_length[i];
        if ((own->lower == own->upper) & (own->state == SLACK))
            return i;
        if (distance > most)
            most = distance, found = i;
    }
    return found;
}

typedef struct {
    Constraints *c;
    int32_t entering;
} Pivot;

/* The first piece finds the direction, and each of the others a band of the column. */
static void find_effect(Worker *worker, void *context, int64_t index) {
    const Pivot *pivot = context;
    const Constraints *c = pivot->c;
    if (index == 0) {
        Factor factor = c->factor;
        factor.worker = worker;
        solve_backward(&factor, c->direction);
        return;
    }
    const int64_t band = index - 1;
    double *out =
        memcpy(c->column + band * BAND, products_of(c, band)[pivot->entering], sizeof(Line));
    band_routines(worker)->subtract_lines(out, c->columns[band].lines, c->factor.size, c->row, 1,
                                          1);
}

/* For each unit of its multiplier, with the tight ones held: by how much every value falls, as the
 * column, and the tight ones' multipliers, as the direction. */
static bool find_effects(Constraints *c, int32_t i) {
    const int32_t tight = c->factor.size;
    const double *entries = column_entry(c, i, 0);
    for (int32_t k = 0; k < round_up(tight, BAND); k++)
        c->direction[k] = c->row[k] = k < tight ? entries[k * BAND] : 0;
    const double cycles = STREAMED_ENTRY_CYCLES * tight * (c->count + tight / 2);
    c->cycles += PIVOT_CONSTRAINT_CYCLES * c->count + cycles;
    return team_run(c->factor.worker, 1 + c->count / BAND, cycles, find_effect, &(Pivot){c, i});
}

static bool tighten(Constraints *c, int32_t i) {
    const int32_t row = c->factor.size;
    const double per_root = 1 / sqrt(c->column[i]);
    if (!factor_reserve(&c->factor, row + 1))
        return false;
    if (row % BAND == 0) {
        clear_lines(c->factor.bands[row / BAND], row + BAND);
        for (int32_t k = row; k < row + BAND; k++)
            *factor_entry(&c->factor, k, k) = 1;
    }
    for (int32_t band = 0; band < c->count / BAND; band++)
        for (int r = 0; r < BAND; r++)
            c->columns[band].lines[row][r] = c->column[band * BAND + r] * per_root;
    set_state(c, i, TIGHT);
    c->tight[c->factor.size++] = i;
    copy_row(c, row);
    return true;
}

/* Givens's rotations bring the later rows back into the triangle. */
static void loosen(Constraints *c, int32_t place) {
    const int32_t last = --c->factor.size;
    set_state(c, c->tight[place], SLACK);
    c->multipliers[c->tight[place]] = 0;
    for (int32_t k = place; k < last; k++) {
        const int32_t i = c->tight[k] = c->tight[k + 1];
        const double a = *column_entry(c, i, k), b = *column_entry(c, i, k + 1);
        const double length = sqrt(a * a + b * b), cosine = a / length, sine = b / length;
        for (int32_t band = 0; band < c->count / BAND; band++) {
            Line *pair = c->columns[band].lines + k;
            for (int r = 0; r < BAND; r++) {
                const double first = pair[0][r], second = pair[1][r];
                pair[0][r] = cosine * first + sine * second;
                pair[1][r] = cosine * second - sine * first;
            }
        }
        copy_row(c, k);
    }
    for (int32_t column = 0; last % BAND && column <= last; column++)
        *factor_entry(&c->factor, last, column) = column == last;
    c->cycles += (double)(last - place) * (c->count + last);
}

/* Raises its multiplier until it is met, or until a tight one's reaches 0, and is loosened. */
static bool pivot(Constraints *c, int32_t i) {
    Constraint *own = &c->list[i];
    if (!find_effects(c, i))
        return false;
    own->side = c->values[i] > own->upper ? 1 : -1;
    const double excess = fabs(c->values[i] - (own->side > 0 ? own->upper : own->lower));
    const bool depends = !(c->column[i] > DEPENDENT_SHARE * square_of(c, i));
    double step = depends ? INFINITY : excess / c->column[i];
    int32_t blocking = -1;
    for (int32_t k = 0; k < c->factor.size; k++) {
        const Constraint *other = &c->list[c->tight[k]];
        const double fall = other->side * own->side * c->direction[k];
        const double left = max_real(other->side * c->multipliers[c->tight[k]], 0);
        if ((left < step * fall) & (other->lower < other->upper))
            step = left / fall, blocking = k;
    }
    if (isinf(step)) { /* the constraints can be met, so only rounding has broken this one */
        set_state(c, i, IGNORED);
        return true;
    }
    step *= own->side;
    c->multipliers[i] += step;
    for (int32_t k = 0; k < c->factor.size; k++)
        c->multipliers[c->tight[k]] -= step * c->direction[k];
    for (int32_t k = 0; k < c->count; k++)
        c->values[k] -= step * c->column[k];
    if (blocking < 0)
        return tighten(c, i);
    loosen(c, blocking);
    return true;
}

bool constraints_meet(Constraints *c, int32_t count) {
    const int32_t first = c->count / BAND, bands = count / BAND, tight = c->factor.size;
    for (int32_t band = first; band < bands; band++) {
        clear_lines(c->columns[band].lines, round_up(tight, BAND));
        for (int32_t k = 0; k < tight; k++)
            memcpy(c->columns[band].lines[k], products_of(c, band)[c->tight[k]], sizeof(Line));
        memset(c->multipliers + band * BAND, 0, sizeof(Line));
    }
    for (; c->count < count; c->count++)
        set_state(c, c->count, c->list[c->count].state);
    if (!solve_forward(&c->factor, c->columns + first, bands - first))
        return false;
    int32_t pivots = 0;
    for (int32_t i; (i = most_broken(c)) >= 0;)
        while (c->list[i].state == SLACK)
            if (++pivots > MOST_PIVOTS_EACH * count || team_stopped(c->factor.worker) ||
                !pivot(c, i))
                return false;
    return true;
}
