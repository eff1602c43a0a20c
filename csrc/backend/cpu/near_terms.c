#include "backend/cpu/near_terms.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/excerpts.h"
#include "backend/cpu/kept_panels.h"
#include "backend/cpu/reductions.h"

typedef struct {
    const Product *product;
    const Skipping *plan;
    double value_cycles;
    const Operand *own;
    KeptPanels *kept; /* or NULL */
    int32_t first_region;
    /* In an excerpt, the places of the terms and of the rows from that region on; else NULL. */
    const int32_t *excerpt_terms, *excerpt_rows;
    _Alignas(CACHE_LINE) _Atomic int64_t values;
    _Atomic int64_t panels, search_cycles;
} Job;

/* One thread's work on some panels. */
typedef struct {
    const Job *job;
    double *coefficients, *sums; /* a column after another; carries take the place of a second */
    Runner *runner; /* for all of its panels; NULL if each needs the whole tile engine */
} Visit;

/* `next` is the panel that this thread will take afterwards, or -1. Another thread's may be
 * half kept. */
static void add_near_terms(Worker *worker, const Visit *visit, int32_t panel, RowList probes,
                           int32_t next) {
    const Product *whole = visit->job->product;
    const Skipping *plan = visit->job->plan;
    const Job *job = visit->job;
    RowList lanes = panel_rows(plan->regions, panel);
    if (job->excerpt_rows)
        lanes.rows = job->excerpt_rows + (panel - job->first_region * BOXES) * PANEL_LANES;
    const int32_t *term_rows = job->excerpt_terms ? job->excerpt_terms : whole->terms.rows;
    const int32_t *places = plan->regions->places + (int64_t)panel * PANEL_LANES;
    const int columns = arrays_of(whole);
    int32_t terms[MOST_NEAR];
    for (int32_t k = 0; k < probes.count; k++) {
        const int32_t at = plan->terms[probes.rows[k]];
        terms[k] = term_rows[at];
        for (int c = 0; c < whole->columns; c++)
            visit->coefficients[c * MOST_NEAR + k] =
                whole->coefficients[c * whole->coefficient_stride + at];
    }
    /* The sums lie scattered. Plain ones start from 0, so that they can be fetched meanwhile. */
    for (int c = 0; c < columns; c++) {
        const double *out = array_of(whole, c);
        double *sums = memset(visit->sums + c * PANEL_LANES, 0, PANEL_LANES * sizeof *sums);
        for (int32_t lane = 0; whole->carries && lane < lanes.count; lane++)
            sums[lane] = out[places[lane]];
        for (int32_t lane = 0; !whole->carries && lane < lanes.count; lane++)
            __builtin_prefetch(out + places[lane], 1);
    }
    if (job->kept && next >= 0)
        prefetch_kept_panel(job->kept, next);

    Product product = *whole;
    product.terms = (RowList){terms, probes.count}, product.rows = lanes;
    product.coefficients = visit->coefficients, product.coefficient_stride = MOST_NEAR;
    product.out = visit->sums, product.out_stride = PANEL_LANES;
    product.carries = whole->carries ? visit->sums + PANEL_LANES : NULL;
    const TileJob tiles = product_job(side_of(job->own, NULL, product.terms),
                                      side_of(job->own, NULL, lanes), &product);
    if (visit->runner)
        run_kept_panel(visit->runner, job->kept, panel, &tiles);
    else
        tiles_run(worker, &tiles);

    for (int c = 0; c < columns; c++) {
        double *out = array_of(whole, c);
        const double *sums = visit->sums + c * PANEL_LANES;
        for (int32_t lane = 0; lane < lanes.count; lane++)
            out[places[lane]] = whole->carries ? sums[lane] : out[places[lane]] + sums[lane];
    }
}

/* One thread's search of a region. */
typedef struct {
    const Job *job;
    const NearPanel *found; /* these three are of the last panels that it found */
    int count, pieces;
    int64_t values, panels;
} Region;

static void visit_panels(Worker *worker, void *context, int64_t piece) {
    const Region *region = context;
    const Job *job = region->job;
    const size_t columns = (size_t)job->product->columns + 1;
    double *memory = team_scratch(worker, SCRATCH_NEAR_SUMS,
                                  columns * (MOST_NEAR + PANEL_LANES) * sizeof *memory);
    Runner runner;
    const bool is_simple = can_keep_panels(job->own);
    if (!memory || (is_simple && !runner_open(&runner, worker, job->own, job->own)))
        return;
    const Visit visit = {job, memory, memory + columns * MOST_NEAR, is_simple ? &runner : NULL};
    const NearPanel *end = region->found + (piece + 1) * region->count / region->pieces;
    for (const NearPanel *panel = region->found + piece * region->count / region->pieces;
         panel < end; panel++)
        add_near_terms(worker, &visit, panel->number, panel->probes,
                       panel + 1 < end ? panel[1].number : -1);
}

/* A round's terms crowd into few regions, so idle threads take some of a region's panels. */
static void share_panels(Worker *worker, void *context, const NearPanel *found, int count) {
    Region *region = context;
    const Job *job = region->job;
    int64_t values = 0;
    for (const NearPanel *panel = found; panel < found + count; panel++)
        values += panel->probes.count * panel_rows(job->plan->regions, panel->number).count;
    const double cycles = job->value_cycles * (double)values;
    region->values += values, region->panels += count;
    region->found = found, region->count = count;
    region->pieces =
        team_spare_threads(worker) ? (int)min_real(1 + cycles / NEAR_PIECE_CYCLES, count) : 1;
    team_run(worker, region->pieces, cycles, visit_panels, region);
}

static void multiply_region(Worker *worker, void *context, int64_t index) {
    Job *job = context;
    Region region = {.job = job};
    job->search_cycles +=
        (int64_t)visit_near(worker, job->plan->regions, job->first_region + (int32_t)index,
                            job->plan->probes, share_panels, &region);
    job->values += region.values;
    job->panels += region.panels;
}

SkippingCosts near_terms_costs(const Reader *reader, const Product *product) {
    const Precision *precision = product->precision;
    const double value = precision->cost * reader->gram->program.cycles *
                         (precision->rounds_rows ? NEAR_INTEGER_COST : 1);
    return (SkippingCosts){value, NEAR_PANEL_CYCLES + NEAR_PANEL_VALUES * value};
}

/* Panels are kept from the second round on the same rows, until the precision changes. */
static bool find_kept_panels(const Reader *reader, Job *job) {
    const Skipping *plan = job->plan;
    if (!plan->kept || !can_keep_panels(job->own))
        return true;
    if (*plan->kept && kept_panels_operand(*plan->kept) != job->own)
        memory_free_attached(plan->regions, *plan->kept), *plan->kept = NULL;
    if (!*plan->kept)
        *plan->kept = memory_attach(plan->regions,
                                    kept_panels_create(reader, job->own, plan->regions->count));
    return (job->kept = *plan->kept);
}

static bool multiply_regions(Reader *reader, Job *job, int32_t count, bool as_excerpt,
                             double cycles) {
    const Regions *regions = job->plan->regions;
    const RowList rows =
        some_rows((RowList){regions->rows, regions->count},
                  (int64_t)job->first_region * REGION_ROWS, (int64_t)count * REGION_ROWS);
    JobSides sides;
    if (!sides_open(reader, job->product->precision, as_excerpt, job->product->terms, rows, &sides))
        return false;
    job->own = sides.a.operand;
    if (as_excerpt)
        job->excerpt_terms = sides.a.rows, job->excerpt_rows = sides.b.rows;
    const bool done = find_kept_panels(reader, job) &&
                      team_run(reader->worker, divide_up(rows.count, REGION_ROWS),
                               cycles * rows.count / regions->count, multiply_region, job);
    memory_free(sides.memory);
    return done;
}

/* Any term may be near a region, so each excerpt holds them all. That pays while they are few. */
bool multiply_near_terms(Reader *reader, const Product *product, const Skipping *plan) {
    const SkippingCosts costs = near_terms_costs(reader, product);
    Job job = {product, plan, .value_cycles = costs.value};
    const int32_t terms = product->terms.count, regions = plan->regions->regions;
    const int32_t limit =
        product->reuse == REUSE_NOTHING
            ? excerpt_limit(reader, product->precision, (int64_t)terms + product->rows.count)
            : 0;
    const bool in_excerpts = limit && terms <= reader->traits->count / 2;
    const int32_t at_once =
        in_excerpts ? (int32_t)divide_up(max_int(limit - terms, 1 + terms / 2), REGION_ROWS)
                    : regions;
    const double cycles = product->rows.count * (plan->share * costs.value * product->terms.count +
                                                 costs.panel / PANEL_LANES);
    bool done = true;
    for (; done && job.first_region < regions; job.first_region += at_once)
        done = multiply_regions(reader, &job, at_once, in_excerpts, cycles);
    reader->evaluations += job.values;
    reader->cycles += costs.value * (double)job.values + costs.panel * (double)job.panels +
                      (double)job.search_cycles;
    return done;
}
