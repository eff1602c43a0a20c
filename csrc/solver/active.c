/* The active list: its gap, and shrinking. */
#include "solver/solver.h"

static const double WORTH_SHRINKING = 0.9; /* the share of the list that may stay */

/* By row, so that a row's variables stay together, and each sample holds the smaller ones. */
void activate_sample(Solver *s, double share) {
    Active *active = &s->active;
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        for (int32_t i = s->starts[part]; i < s->starts[part + 1]; i++) {
            active->variables[count] = i;
            active->rows[count] = s->rows[i];
            active->v[count] = s->audit.v[i];
            count += !s->audit.stale[i] & ((uint32_t)s->rows[i] * SCRAMBLE < share * 0x1p32);
        }
        active->starts[part + 1] = count;
    }
}

void activate_all(Solver *s) {
    activate_sample(s, 1);
    begin_rounds(s);
}

void begin_rounds(Solver *s) {
    Active *active = &s->active;
    for (int32_t at = 0; at < active->starts[PARTS]; at++) {
        active->flags[at] = moves_of(s, active->variables[at]);
        s->entered[active->variables[at]] = 0;
    }
    s->set.starts[PARTS] = 0;
    measure_gap(s);
}

bool update_and_measure(Solver *s, int32_t terms) {
    Active *active = &s->active;
    const Update update = {s->level,     {s->term_rows, terms}, s->coefficients, active->starts,
                           active->rows, active->flags,         active->v};
    Scan scan;
    const bool done = s->reader.backend->update(&s->reader, &update, &scan);
    active->gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        active->extremes[part] = scan.extremes[part];
        active->gap = max_real(active->gap, scan.extremes[part].top - scan.extremes[part].bottom);
    }
    active->free_count = scan.free_count;
    return done;
}

void measure_gap(Solver *s) { update_and_measure(s, 0); }

double active_multiplier(const Solver *s, int part) {
    const Active *active = &s->active;
    double sum = 0;
    int32_t count = 0;
    for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
        sum += active->flags[at] == FREE ? active->v[at] : 0;
        count += active->flags[at] == FREE;
    }
    return multiplier_of(sum, count, active->extremes[part]);
}

/* A variable at a bound that violates with no partner is unlikely to move again. */
static bool stays(Extremes extremes, unsigned flags, double v) {
    return (flags >= CHOSEN) | ((flags & CAN_GROW) & (v >= extremes.bottom)) |
           ((flags & CAN_SHRINK) / CAN_SHRINK & (v <= extremes.top));
}

/* If there is a working set, call this between selection and the steps, while it is flagged. */
void shrink(Solver *s, double room) {
    Active *active = &s->active;
    Extremes extremes[PARTS];
    for (int part = 0; part < PARTS; part++)
        extremes[part] =
            (Extremes){active->extremes[part].top + room, active->extremes[part].bottom - room};
    int32_t count = 0, chosen = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            count += stays(extremes[part], active->flags[at], active->v[at]);
    if (count > WORTH_SHRINKING * active->starts[PARTS])
        return;

    count = 0;
    for (int32_t part = 0, at = 0; part < PARTS; part++) {
        for (; at < active->starts[part + 1]; at++) {
            s->set.places[chosen] = count;
            chosen += active->flags[at] >= CHOSEN;
            active->variables[count] = active->variables[at];
            active->rows[count] = active->rows[at];
            active->v[count] = active->v[at];
            active->flags[count] = active->flags[at];
            count += stays(extremes[part], active->flags[at], active->v[at]);
        }
        active->starts[part + 1] = count;
    }
}
