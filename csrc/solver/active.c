#include "solver/active.h"

enum { SHRINKING_SAMPLE = 256 };

void active_lay_out(Active *active, Arena *arena, FullGradient *full) {
    const Dual *dual = active->dual = full->dual;
    active->full = full;
    TAKE(active->variables, dual->size), TAKE(active->flags, dual->size);
    active->rows = full->sums.rows, active->gradient = full->sums.values;
    active->listed = full->sums.variables;
}

void activate(Active *active, const FullGradient *gradient, double share) {
    const Dual *dual = active->dual;
    dual->kernel->needs_fetch = active->resumes = false;
    for (int32_t part = 0, count = 0; part < PARTS; part++) {
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            active->variables[count] = i;
            active->rows[count] = dual->rows[i];
            active->gradient[count] = gradient ? gradient->values[i] : 0;
            count += (!gradient || gradient->qualities[i] != STALE) & is_sampled(dual, i, share);
        }
        active->starts[part + 1] = count;
    }
}

void active_refresh(Active *active) {
    for (int32_t at = 0; at < active_count(active); at++)
        active->flags[at] = moves_of(active->dual, active->variables[at]);
    active_gradient(active);
    active->resumes = false;
    active_update(active, active->dual->errors->float64, &(Terms){0}, (RowList){0}, NULL, 0);
}

bool active_update(Active *active, const Precision *precision, const Terms *terms, RowList set,
                   const double *set_gradient, double slack) {
    Reader *kernel = active->dual->kernel;
    const RowList rows = {terms->rows, terms->count};
    const Update update = {precision,
                           rows,
                           terms->coefficients,
                           active->starts,
                           active->rows,
                           active->flags,
                           active->gradient,
                           set,
                           active->resumes,
                           active->extremes,
                           active->listed,
                           set_gradient,
                           slack};
    Scan scan = {0};
    if (!kernel->backend->update(kernel, &update, &scan))
        return false;
    active->resumes = true;
    active->free_count = scan.parts[0].free_count + scan.parts[1].free_count;
    active->gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        active->extremes[part] = scan.extremes[part];
        active->scans[part] = scan.parts[part];
        active->gap = max_real(active->gap, scan.extremes[part].up - scan.extremes[part].low);
    }
    return true;
}

const double *active_gradient(const Active *active) {
    Reader *kernel = active->dual->kernel;
    if (is_kept_on_device(active))
        kernel->backend->fetch(kernel, active->gradient);
    return active->gradient;
}

double active_multiplier(const Active *active, int part) {
    const PartScan *scan = &active->scans[part];
    return multiplier_of(scan->free_sum, scan->free_count, active->extremes[part]);
}

/* A variable at a bound that is in no violating pair is unlikely to move again. */
static bool stays(Extremes extremes, unsigned flags, double gradient) {
    return (flags >= SELECTED) | ((flags & CAN_GROW) & (gradient >= extremes.low)) |
           ((flags & CAN_SHRINK) / CAN_SHRINK & (gradient <= extremes.up));
}

/* From a sample, which is within a few per cent. A device's count is from the last extremes, which
 * is near enough to save most fetches. */
static bool is_worth_shrinking(const Active *active, const Extremes extremes[PARTS]) {
    const int32_t count = active_count(active);
    if (is_kept_on_device(active) &&
        active->scans[0].violating + active->scans[1].violating > WORTH_SHRINKING * count)
        return false;
    const double *gradient = active_gradient(active);
    const int32_t tried = (int32_t)min_int(count, SHRINKING_SAMPLE);
    int32_t staying = 0;
    for (int32_t k = 0; k < tried; k++) {
        const int32_t at =
            tried == count ? k
                           : (int32_t)((uint64_t)((uint32_t)k * SCRAMBLE) * (uint64_t)count >> 32);
        staying += stays(extremes[at >= active->starts[1]], active->flags[at], gradient[at]);
    }
    return staying <= WORTH_SHRINKING * tried;
}

void shrink(Active *active, double room) {
    Extremes extremes[PARTS];
    for (int part = 0; part < PARTS; part++)
        extremes[part] =
            (Extremes){active->extremes[part].up + room, active->extremes[part].low - room};
    if (!is_worth_shrinking(active, extremes))
        return;
    int32_t count = 0;
    active->resumes = false;
    for (int32_t part = 0, at = 0; part < PARTS; part++) {
        for (; at < active->starts[part + 1]; at++) {
            active->variables[count] = active->variables[at];
            active->rows[count] = active->rows[at];
            active->gradient[count] = active->gradient[at];
            active->flags[count] = active->flags[at];
            count += stays(extremes[part], active->flags[at], active->gradient[at]);
        }
        active->starts[part + 1] = count;
    }
}
