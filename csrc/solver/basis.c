#include "solver/basis.h"

enum { WORK_GROWTH = 8 };

void basis_lay_out(Basis *basis, Arena *arena, const Dual *dual) {
    const int32_t most = basis->capacity = (int32_t)min_int(dual->size, LARGEST_BASIS);
    basis->dual = dual;
    basis->factor.worker = dual->kernel->worker;
    basis->jitter = LEAST_JITTER;
    TAKE(basis->variables, most), TAKE(basis->rows, most), TAKE(basis->places, most);
    TAKE(basis->leaving, MOST_LEAVING), TAKE(basis->factor.bands, bands_for(most));
    if (TAKE(basis->positions, dual->size))
        memset(basis->positions, -1, (size_t)dual->size * sizeof *basis->positions);
}

void basis_free(Basis *basis) {
    factor_free(&basis->factor);
    memory_free(basis->work);
    aside_end(&basis->aside);
}

Line *basis_work(Basis *basis, int64_t lines) {
    const int64_t bands = bands_for(basis->count), factor = BAND * bands * (bands + 1) / 2;
    aside_raise(&basis->aside, basis->dual->kernel, (factor + lines) * (int64_t)sizeof(Line));
    if (lines > basis->work_lines) {
        memory_free(basis->work);
        /* Pages take no memory until they are used, but time whenever they are new. */
        const int64_t most = (int64_t)basis->capacity * bands_for(MOST_LEAVING);
        basis->work_lines = max_int(min_int(WORK_GROWTH * lines, most), lines + lines / 8);
        basis->work = team_allocate(basis->factor.worker, basis->work_lines, sizeof(Line));
    }
    return basis->work;
}

static double cube(double x) { return x * x * x; }

/* Rows from `first` on are factored again, or else reflected. This finds the cheapest `first`. */
static RowList worth_removing(Basis *basis, int32_t count) {
    const double size = basis->factor.size;
    double reflecting = 0, least = INFINITY;
    int32_t best = 0;
    for (int32_t k = 0; k <= count; k++) {
        const double first = k < count ? basis->leaving[k] : size;
        const double cost = reflecting + (cube(size - count) - cube(first - k)) / 6;
        if (cost <= least)
            least = cost, best = k;
        reflecting += (size - first) * (size - first);
    }
    basis->factor.size = best < count ? basis->leaving[best] : basis->factor.size;
    basis->dual->kernel->cycles += MULTIPLY_ADD_CYCLES * least;
    return (RowList){basis->leaving, best};
}

bool basis_keep_free(Basis *basis, const Active *active, int32_t most) {
    memset(basis->places, -1, (size_t)basis->count * sizeof *basis->places);
    for (int32_t at = 0; at < active_count(active); at++)
        if (active->flags[at] == FREE && basis->positions[active->variables[at]] >= 0)
            basis->places[basis->positions[active->variables[at]]] = at;
    int32_t kept = 0, leaving = 0;
    for (int32_t k = 0; k < basis->count; k++) {
        const bool stays = basis->places[k] >= 0 && kept < most;
        basis->positions[basis->variables[k]] = stays ? kept : -1;
        basis->variables[kept] = basis->variables[k];
        basis->rows[kept] = basis->rows[k];
        basis->places[kept] = basis->places[k];
        if (!stays && (kept == most || leaving == MOST_LEAVING))
            basis->factor.size = (int32_t)min_int(basis->factor.size, k);
        if (!stays && k < basis->factor.size)
            basis->leaving[leaving++] = k;
        kept += stays;
    }
    basis->count = kept;
    const RowList removed = worth_removing(basis, leaving);
    Line *work = basis_work(basis, removal_lines(basis->factor.size, removed.count));
    return work && factor_remove(&basis->factor, removed, work);
}

void basis_add(Basis *basis, const Active *active, int32_t place) {
    basis->positions[active->variables[place]] = basis->count;
    basis->variables[basis->count] = active->variables[place];
    basis->rows[basis->count] = active->rows[place];
    basis->places[basis->count++] = place;
}

static double constant_shift(const GramTraits *traits) {
    const double size = traits->errors.largest_size;
    return traits->indefinite ? CONSTANT_SHIFT * size * size : 0;
}

double ridge_of(const Basis *basis, int64_t row) {
    const GramTraits *traits = basis->dual->traits;
    return basis->ridge +
           basis->jitter * (traits->diagonal[basis->rows[row]] + constant_shift(traits));
}

static bool append_rows(Basis *basis, int32_t count) {
    Reader *kernel = basis->dual->kernel;
    const int32_t first = basis->factor.size, size = first + count;
    double *values = (double *)basis_work(basis, (int64_t)count * bands_for(size));
    const Block block = {basis->precision,    {basis->rows + first, count},
                         {basis->rows, size}, .reuse = REUSE_CACHED,
                         .out = values,       .stride = size};
    if (!values || !kernel->backend->block(kernel, &block))
        return false;
    const double shift = constant_shift(kernel->traits);
    for (int64_t at = 0; shift && at < (int64_t)count * size; at++)
        values[at] += shift;
    for (int64_t k = 0; k < count; k++)
        values[k * size + first + k] += ridge_of(basis, first + k);
    kernel->cycles +=
        MULTIPLY_ADD_CYCLES * (cube(size) - cube(first)) / 6 +
        (value_cycles(kernel->traits, basis->precision) + FACTOR_ENTRY_CYCLES) * count * size;
    return factor_append(&basis->factor, values, count);
}

bool basis_complete(Basis *basis, const Budget *budget) {
    basis->factor.size -= basis->factor.size % BAND;
    while (basis->factor.size < basis->count)
        if (lacks_time(budget, 0) ||
            !append_rows(basis, (int32_t)min_int(basis->count - basis->factor.size, MOST_APPENDED)))
            return false;
    return true;
}
