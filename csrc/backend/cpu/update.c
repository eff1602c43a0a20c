/* The end of a round: the gradient's update, and its scan. */
#include "backend/cpu/costs.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/simd/simd.h"
#include "backend/gram.h"

/* With this many buckets for each of the last set's variables, few of the worst violators hide
 * each other. */
enum { BUCKETS_PER_VARIABLE = 2, MOST_BUCKETS = 2048 };
/* A set that is a smaller share of the variables saves less than it costs to list the others. */
enum { MOST_VARIABLES_PER_KNOWN = 8, NARROW_VARIABLES_PER_KNOWN = 2 };

static bool add_terms(Reader *reader, const Update *update, RowList rows, Slack *slack,
                      double *out) {
    const Product product = {update->precision,
                             update->terms,
                             rows,
                             .reuse = REUSE_AND_KEEP,
                             .columns = 1,
                             .coefficients = update->coefficients,
                             .out = out,
                             .slack = slack};
    return reader->backend->multiply(reader, &product);
}

/* The set's block is no longer needed, so its memory holds the others' rows and gradients. */
static bool add_terms_outside_set(Reader *reader, const Update *update) {
    const RowList set = update->set;
    const int32_t count = update->starts[PARTS], others = count - set.count;
    double *sums = team_scratch(reader->worker, SCRATCH_BLOCK,
                                (size_t)others * (sizeof *sums + sizeof *update->rows));
    if (!sums)
        return false;
    int32_t *rows = (int32_t *)(sums + others);
    for (int32_t at = 0, k = 0; k <= set.count; k++, at++)
        for (const int32_t end = k < set.count ? set.rows[k] : count; at < end; at++)
            rows[at - k] = update->rows[at], sums[at - k] = update->gradient[at];
    if (!add_terms(reader, update, (RowList){rows, others}, NULL, sums))
        return false;
    for (int32_t at = 0, k = 0; k <= set.count; k++, at++)
        for (const int32_t end = k < set.count ? set.rows[k] : count; at < end; at++)
            update->gradient[at] = sums[at - k];
    for (int32_t k = 0; k < set.count; k++)
        update->gradient[set.rows[k]] = update->set_gradient[k];
    return true;
}

typedef struct {
    const Update *update;
    int32_t first, last, buckets;
    Buckets found[MOST_BUCKETS / PIECE_BUCKETS];
} PartJob;

static void scan_piece(Worker *worker, void *context, int64_t index) {
    PartJob *job = context;
    float64_routines(worker)->scan(job->update->gradient, job->update->moves,
                                   job->first + (int32_t)index * PIECE_BUCKETS, job->last,
                                   job->buckets, &job->found[index]);
}

/* The variables are dealt out to the buckets in turn, so that a small class reaches many. */
static void scan_part(Reader *reader, const Update *update, int part, Scan *scan) {
    PartJob job;
    job.update = update, job.first = update->starts[part], job.last = update->starts[part + 1];
    const int32_t count = job.last - job.first;
    const int64_t wanted = update->set.count ? BUCKETS_PER_VARIABLE * update->set.count : count;
    const int64_t pieces = divide_up(min_int(min_int(wanted, count), MOST_BUCKETS), PIECE_BUCKETS);
    job.buckets = (int32_t)pieces * PIECE_BUCKETS;
    int32_t *places = update->listed + job.first;
    PartScan *result = &scan->parts[part];
    *result = (PartScan){.places = {places, 0}};
    scan->extremes[part] = NO_EXTREMES;
    if (!team_run(reader->worker, pieces, SCANNED_VARIABLE_CYCLES * count, scan_piece, &job))
        return;
    int32_t listed = 0;
    for (const Buckets *found = job.found; found < job.found + pieces; found++) {
        widen(&scan->extremes[part], FREE, found->extremes.up, found->extremes.low);
        result->free_sum += found->free_sum, result->free_count += found->free_count;
        for (int k = 0; k < PIECE_BUCKETS && listed < count; k++) {
            places[listed] = found->growers[k];
            listed += found->growers[k] >= 0;
            if (listed == count)
                break;
            places[listed] = found->shrinkers[k];
            listed += (found->shrinkers[k] >= 0) & (found->shrinkers[k] != found->growers[k]);
        }
    }
    result->places.count = listed;
}

bool cpu_update(Reader *reader, const Update *update, Scan *scan) {
    const GramTraits *traits = reader->traits;
    const RowList all = {update->rows, update->starts[PARTS]};
    /* Cached rows are read fastest whole, a product through w costs little, and a narrow kernel's
     * boxes last only while the rows stay the same. */
    const bool skips_set = update->set_gradient && !traits->costs.caches_rows && !traits->linear &&
                           all.count <= MOST_VARIABLES_PER_KNOWN * update->set.count &&
                           !(all.count > NARROW_VARIABLES_PER_KNOWN * update->set.count &&
                             gram_tree(reader->worker, reader->gram));
    if (skips_set)
        add_terms_outside_set(reader, update);
    else if (update->terms.count)
        add_terms(reader, update, all, &(Slack){.allowed = update->slack}, update->gradient);
    for (int part = 0; part < PARTS; part++)
        scan_part(reader, update, part, scan);
    return !team_stopped(reader->worker);
}
