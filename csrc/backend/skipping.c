#include "backend/skipping.h"

#include "backend/gram.h"

/* Planning may fail to pay, so it takes at most this share of the other way's cost. Rounds share
 * the planning of their rows, for about so many turns. */
static const double MOST_PLANNING = 0.25, ROUNDS_PER_PLAN = 8;

typedef struct {
    RowList list;
    Regions *regions; /* which own that copy of their list */
    double share;
    void *kept;
} Boxed;

/* A solve's rounds update the same rows until it shrinks them. A chunk's rounds take turns with
 * updates of all the active rows, so two lists are kept. */
struct KeptRegions {
    Boxed lists[2];
};

static void recall(KeptRegions *kept, RowList rows, Skipping *plan) {
    for (Boxed *boxed = kept->lists; boxed < kept->lists + 2; boxed++)
        if (boxed->list.count == rows.count &&
            !memcmp(boxed->list.rows, rows.rows, (size_t)rows.count * sizeof *rows.rows))
            plan->regions = boxed->regions, plan->share = boxed->share, plan->kept = &boxed->kept;
}

/* Only the shortest list of which the new one may be a chunk stays. Returns the other's place. */
static Boxed *make_room(Reader *reader, int32_t count) {
    if (!reader->kept && (reader->kept = team_allocate(reader->worker, 1, sizeof *reader->kept)))
        *reader->kept = (KeptRegions){0};
    if (!reader->kept)
        return NULL;
    Boxed *lists = reader->kept->lists, stays = {0};
    for (int k = 0; k < 2; k++)
        if (lists[k].list.count / 2 >= count &&
            (!stays.regions || lists[k].list.count < stays.list.count))
            stays = lists[k];
    for (int k = 0; k < 2; k++)
        if (lists[k].regions && lists[k].regions != stays.regions)
            memory_free_attached(reader->kept, lists[k].regions);
    lists[0] = stays, lists[1] = (Boxed){0};
    return &lists[1];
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
    Worker *worker = reader->worker;
    Boxed *room = keeps ? make_room(reader, rows.count) : NULL;
    if (keeps && !room)
        return false;
    Regions *regions = memory_attach(keeps ? reader->kept : plan->memory,
                                     regions_create(worker, tree, reader->gram->rows, rows));
    if (!regions)
        return false;
    plan->regions = regions, plan->share = share_near(worker, regions, plan->probes);
    reader->cycles += placing_cycles(&tree->space) * rows.count;
    int32_t *copy =
        keeps ? memory_attach(regions, team_allocate(worker, rows.count, sizeof *copy)) : NULL;
    if (copy)
        *room = (Boxed){{memcpy(copy, rows.rows, (size_t)rows.count * sizeof *copy), rows.count},
                        regions,
                        .share = plan->share};
    return copy || !keeps;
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
    reader->skipped &= !keeps;
    *plan = (Skipping){0};
    if (!may_skip(product) || !pays(product, costs, 0, cycles))
        return false;
    const Tree *tree = gram_tree(reader->worker, reader->gram);
    if (!tree)
        return false;
    if (kept)
        recall(kept, rows, plan);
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
    reader->skipped |= keeps;
    product->slack->used = max_real(product->slack->used, product->slack->allowed);
    return true;
}
