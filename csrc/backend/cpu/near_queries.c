/* Products of queries with boxed terms. The terms fill the panels, and a tile's rows are the
 * queries that are near one. So a query's sum runs over its own near panels in order, whatever the
 * others. */
#include "backend/boxed_terms.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/reader.h"

/* One group's share of a product. */
typedef struct {
    const Product *product;
    const Operand *own;
    const Regions *regions;
    const double *group_coefficients;
    double *group_sums;
    double *coefficients; /* of the panel, a column after another */
    const int32_t *probes;
} Visit;

static void reduce_to_projections(const Tile *tile, const void *context) {
    const Visit *visit = context;
    const int32_t *probes = visit->probes + tile->first_row;
    for (int c = 0; c < visit->product->columns; c++) {
        double sums[TILE_ROWS], *out = visit->group_sums + c * visit->product->out_stride;
        tile->routines->project(tile->rows,
                                visit->coefficients + c * PANEL_LANES + tile->first_lane,
                                tile->row_count, tile->padded_lanes, sums);
        for (int r = 0; r < tile->row_count; r++)
            out[probes[r]] += sums[r];
    }
}

static void add_panel(Worker *worker, Visit *visit, int32_t panel, RowList probes) {
    const Product *product = visit->product;
    const RowList lanes = panel_rows(visit->regions, panel);
    const int32_t *places = visit->regions->places + (int64_t)panel * PANEL_LANES;
    for (int c = 0; c < product->columns; c++) {
        const double *column = visit->group_coefficients + c * product->coefficient_stride;
        for (int lane = 0; lane < PANEL_LANES; lane++)
            visit->coefficients[c * PANEL_LANES + lane] =
                lane < lanes.count ? column[places[lane]] : 0;
    }
    int32_t rows[MOST_NEAR];
    for (int32_t k = 0; k < probes.count; k++)
        rows[k] = product->rows.rows[probes.rows[k]];
    visit->probes = probes.rows;
    tiles_run(worker,
              &(TileJob){side_of(visit->own, product->queries, (RowList){rows, probes.count}),
                         side_of(visit->own, NULL, lanes), .reduce = reduce_to_projections,
                         .context = visit});
}

static void add_panels(Worker *worker, void *visit, const NearPanel *panels, int count) {
    for (int k = 0; k < count; k++)
        add_panel(worker, visit, panels[k].number, panels[k].probes);
}

static Probes *place_queries(Worker *worker, const Space *space, Side queries,
                             const double *cutoffs) {
    int32_t *rows = team_allocate(worker, queries.count, sizeof *rows + sizeof(float));
    if (!rows)
        return NULL;
    const Rows source = queries.operand->rows;
    float *limits = (float *)(rows + queries.count);
    for (int32_t k = 0; k < queries.count; k++)
        rows[k] = source.rows[queries.rows[k]], limits[k] = limit_of_cutoff(space, cutoffs[k]);
    Probes *probes =
        probes_create(worker, space, (Rows){source.inputs, rows, queries.count}, limits);
    memory_free(rows);
    return probes;
}

bool cpu_multiply_near(Reader *reader, const Product *product, const BoxedTerms *boxed,
                       const double *cutoffs) {
    Worker *worker = reader->worker;
    Visit visit = {product, own_operand_for(reader, product->precision, true),
                   .group_coefficients = product->coefficients, .group_sums = product->out,
                   .coefficients =
                       team_scratch(worker, SCRATCH_NEAR_SUMS,
                                    (size_t)product->columns * PANEL_LANES * sizeof(double))};
    Probes *probes =
        visit.own && visit.coefficients
            ? place_queries(worker, boxed->space,
                            side_of(visit.own, product->queries, product->rows), cutoffs)
            : NULL;
    for (int32_t group = 0; probes && group < boxed->groups; group++) {
        for (int c = 0; c < product->columns; c++)
            memset(visit.group_sums + c * product->out_stride, 0,
                   (size_t)product->rows.count * sizeof(double));
        const Regions *regions = visit.regions = boxed->regions[group];
        for (int32_t region = 0; regions && region < regions->regions && !team_stopped(worker);
             region++)
            visit_near(worker, regions, region, probes, add_panels, &visit);
        visit.group_coefficients += regions ? regions->count : 0;
        visit.group_sums += product->rows.count;
    }
    memory_free(probes);
    return !team_stopped(worker);
}
