#include "backend/skipping.h"

#include "backend/gram.h"

/* Planning may fail to pay, so it takes at most this share of the other way's cost. Rounds share
 * the planning of their rows, for about so many turns. */
static const double MOST_PLANNING = 0.25, ROUNDS_PER_PLAN = 8;

/* A solve's rounds update the same rows until it shrinks them. */
struct KeptRegions {
    Regions *regions;
    double share;
    bool was_used;
};

bool skipped_last_round(const Reader *reader) { return reader->kept && reader->kept->was_used; }

static bool are_of(const Regions *regions, RowList list) {
    bool equal = regions->count == list.count;
    for (int32_t k = 0; equal && k < list.count; k++)
        equal = regions->rows[k] == list.rows[regions->places[k]];
    return equal;
}

static bool place_terms(Reader *reader, const Tree *tree, const Product *product, Skipping *plan) {
    Worker *worker = reader->worker;
    const Rows own = reader->gram->rows;
    const int32_t count = product->terms.count;
    int32_t *terms = plan->memory = team_allocate(worker, count, 2 * sizeof *terms + sizeof(float));
    if (!terms || !tree_sort(worker, tree, product->terms, terms))
        return false;
    int32_t *rows = terms + count;
    float *limits = (float *)(rows + count);
    for (int32_t k = 0; k < count; k++) {
        rows[k] = own.rows[product->terms.rows[terms[k]]];
        limits[k] = term_limit(&tree->space, product, terms[k]);
    }
    plan->terms = terms;
    plan->probes = memory_attach(
        terms, probes_create(worker, &tree->space, (Rows){own.inputs, rows, count}, limits));
    return plan->probes;
}

static bool box_rows(Reader *reader, const Tree *tree, RowList rows, bool keeps, Skipping *plan) {
    if (keeps) {
        memory_free(reader->kept);
        reader->kept = team_allocate(reader->worker, 1, sizeof *reader->kept);
        if (!reader->kept)
            return false;
        *reader->kept = (KeptRegions){0};
    }
    Regions *regions =
        memory_attach(keeps ? reader->kept : plan->memory,
                      regions_create(reader->worker, tree, reader->gram->rows, rows));
    if (!regions)
        return false;
    plan->regions = regions, plan->share = share_near(reader->worker, regions, plan->probes);
    if (keeps)
        *reader->kept = (KeptRegions){regions, .share = plan->share};
    reader->cycles += placing_cycles(&tree->space) * rows.count;
    return true;
}

static bool pays(const Product *product, SkippingCosts costs, double share, double cycles) {
    const double rows = product->rows.count;
    return rows * (share * costs.value * product->terms.count + costs.panel / PANEL_LANES) < cycles;
}

bool skipping_plan(Reader *reader, const Product *product, SkippingCosts costs, double cycles,
                   Skipping *plan) {
    const RowList terms = product->terms, rows = product->rows;
    const bool keeps = product->reuse == REUSE_AND_KEEP && reader->variables.count;
    KeptRegions *kept = keeps ? reader->kept : NULL;
    if (kept)
        kept->was_used = false;
    *plan = (Skipping){0};
    if (!may_skip(product) || !pays(product, costs, 0, cycles))
        return false;
    const Tree *tree = gram_tree(reader->worker, reader->gram);
    if (!tree)
        return false;
    if (kept && kept->regions && are_of(kept->regions, rows))
        plan->regions = kept->regions, plan->share = kept->share;
    const double placed =
        terms.count + (plan->regions ? 0 : rows.count / (keeps ? ROUNDS_PER_PLAN : 1));
    if (placed * placing_cycles(&tree->space) > MOST_PLANNING * cycles ||
        !pays(product, costs, plan->share, cycles))
        return false;
    reader->cycles += placing_cycles(&tree->space) * terms.count;
    if (!place_terms(reader, tree, product, plan) ||
        !(plan->regions || box_rows(reader, tree, rows, keeps, plan)) ||
        !pays(product, costs, plan->share, cycles)) {
        memory_free(plan->memory);
        return false;
    }
    if (keeps)
        reader->kept->was_used = true;
    product->slack->used = max_real(product->slack->used, product->slack->allowed);
    return true;
}
