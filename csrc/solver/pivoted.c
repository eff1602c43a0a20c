#include "solver/pivoted.h"

#include "algebra/low_rank.h"
#include "linear/pass.h"

void pivoted_free(Pivoted *pivoted) {
    memory_free(pivoted->features.norms);
    aside_end(&pivoted->aside);
    *pivoted = (Pivoted){0};
}

/* To within a factor of two, and 0 if that is no more than has been tried. */
static int32_t affordable_rank(const Pivoted *pivoted, const Dual *dual, const Precision *precision,
                               double count, double most, double cycles) {
    int32_t found = 0;
    for (int32_t rank = (int32_t)max_int(2 * pivoted->refuted, LEAST_RANK);
         rank <= most && low_rank_cycles(dual->traits, precision, count, rank) +
                                 hyperplane_cycles(dual, rank, rank) <
                             cycles;
         rank *= 2)
        found = rank;
    return found;
}

/* A few rows show a rank that is too high for much less. */
static bool sample_fits(Reader *kernel, const Precision *precision, RowList rows, double missed,
                        int32_t rank) {
    const int32_t count = (int32_t)(ROWS_PER_RANK * rank);
    if (count > rows.count / 2)
        return true;
    int32_t *some = team_allocate(kernel->worker, count, sizeof *some);
    for (int64_t k = 0; some && k < count; k++)
        some[k] = rows.rows[k * rows.count / count];
    const void *values = some ? low_rank_features(kernel, precision, (RowList){some, count},
                                                  missed * count / rows.count, rank)
                                    .values
                              : NULL;
    const bool fits = values;
    memory_free(some), memory_free((void *)values);
    return fits;
}

bool pivoted_find(Pivoted *pivoted, const Active *active, const Precision *precision, double scale,
                  double cycles) {
    const Dual *dual = active->dual;
    Reader *kernel = dual->kernel;
    if (dual->traits->indefinite || !(dual->errors->largest_size < LARGEST_FEATURES))
        return false;
    precision = in_float64(dual, precision);
    const RowList rows = rows_once(dual);
    const double most = min_real(max_real(active->free_count, FEWEST_PROBED), rows.count);
    const int32_t rank =
        affordable_rank(pivoted, dual, precision, rows.count, most / ROWS_PER_RANK, cycles);
    if (!rank)
        return false;
    pivoted->refuted = rank;
    const double missed = MISSED_SHARE * scale / mean_bound(dual);
    if (!sample_fits(kernel, precision, rows, missed, rank))
        return false;
    /* All rows need somewhat more than a sample. */
    const fsvm_rows x = low_rank_features(kernel, precision, rows, missed, 2 * rank);
    Features *features = &pivoted->features;
    features->norms = x.values ? team_allocate(kernel->worker, x.width + 1, sizeof(double)) : NULL;
    if (!features->norms) {
        memory_free((void *)x.values);
        return false;
    }
    memory_attach(features->norms, (void *)x.values);
    aside_raise(&pivoted->aside, kernel, entry_count(&x) * entry_bytes(&x));
    pivoted->rows =
        memory_attach(features->norms, team_allocate(kernel->worker, dual->size, sizeof(int32_t)));
    for (int32_t i = 0; pivoted->rows && i < dual->size; i++)
        pivoted->rows[i] = i % rows.count;
    return pivoted->rows && features_measure(kernel->worker, &x, NULL, features->norms, features);
}
