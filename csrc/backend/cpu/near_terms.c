#include "backend/cpu/near_terms.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/reductions.h"

typedef struct {
    const Product *product;
    const Skipping *plan;
    const Operand *own;
    _Atomic int64_t values, panels, search_cycles;
} Job;

/* One thread's work on a region. */
typedef struct {
    const Job *job;
    double *coefficients, *sums; /* a column after another; carries take the place of a second */
    int64_t values, panels;
} Visit;

static double *column_of(const Product *product, int column) {
    return column < product->columns ? product->out + column * product->out_stride
                                     : product->carries;
}

static void add_near_terms(Worker *worker, void *context, int32_t panel, RowList probes) {
    Visit *visit = context;
    const Product *whole = visit->job->product;
    const Skipping *plan = visit->job->plan;
    const RowList lanes = panel_rows(plan->regions, panel);
    const int32_t *places = plan->regions->places + (int64_t)panel * PANEL_LANES;
    const int columns = whole->columns + (whole->carries != NULL);
    int32_t terms[MOST_NEAR];
    for (int32_t k = 0; k < probes.count; k++) {
        const int32_t at = plan->terms[probes.rows[k]];
        terms[k] = whole->terms.rows[at];
        for (int c = 0; c < whole->columns; c++)
            visit->coefficients[c * MOST_NEAR + k] =
                whole->coefficients[c * whole->coefficient_stride + at];
    }
    for (int c = 0; c < columns; c++)
        for (int32_t lane = 0; lane < lanes.count; lane++)
            visit->sums[c * PANEL_LANES + lane] = column_of(whole, c)[places[lane]];

    Product product = *whole;
    product.terms = (RowList){terms, probes.count}, product.rows = lanes;
    product.coefficients = visit->coefficients, product.coefficient_stride = MOST_NEAR;
    product.out = visit->sums, product.out_stride = PANEL_LANES;
    product.carries = whole->carries ? visit->sums + PANEL_LANES : NULL;
    const Operand *own = visit->job->own;
    tiles_run(worker, &(TileJob){side_of(own, NULL, product.terms), side_of(own, NULL, lanes),
                                 .reduce = reduce_to_sums, .context = &product});

    for (int c = 0; c < columns; c++)
        for (int32_t lane = 0; lane < lanes.count; lane++)
            column_of(whole, c)[places[lane]] = visit->sums[c * PANEL_LANES + lane];
    visit->values += (int64_t)probes.count * lanes.count, visit->panels++;
}

static void multiply_region(Worker *worker, void *context, int64_t region) {
    Job *job = context;
    const size_t columns = (size_t)job->product->columns + 1;
    double *memory = team_scratch(worker, SCRATCH_NEAR_SUMS,
                                  columns * (MOST_NEAR + PANEL_LANES) * sizeof *memory);
    if (!memory)
        return;
    Visit visit = {job, memory, .sums = memory + columns * MOST_NEAR};
    job->search_cycles += (int64_t)visit_near(worker, job->plan->regions, (int32_t)region,
                                              job->plan->probes, add_near_terms, &visit);
    job->values += visit.values;
    job->panels += visit.panels;
}

SkippingCosts near_terms_costs(const Reader *reader, const Product *product) {
    const double value = product->precision->cost * reader->gram->program.cycles;
    return (SkippingCosts){value, NEAR_PANEL_CYCLES + NEAR_PANEL_VALUES * value};
}

bool multiply_near_terms(Reader *reader, const Product *product, const Skipping *plan) {
    Job job = {product, plan, .own = own_operand(reader, product->precision)};
    const SkippingCosts costs = near_terms_costs(reader, product);
    const double cycles = product->rows.count * (plan->share * costs.value * product->terms.count +
                                                 costs.panel / PANEL_LANES);
    const bool done =
        job.own && team_run(reader->worker, plan->regions->regions, cycles, multiply_region, &job);
    reader->evaluations += job.values;
    reader->cycles += costs.value * (double)job.values + costs.panel * (double)job.panels +
                      (double)job.search_cycles;
    return done;
}
