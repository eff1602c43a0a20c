/* `update` and `fetch`. */
#include "conformance/trial.h"

enum { UPDATES = 4, ROUNDS = 3, SET_VARIABLES = 9, LONG_LIST = 1000 };

static bool is_scan_of(const Update *update, const Scan *scan) {
    bool right = true;
    int32_t free_count = 0;
    for (int part = 0; part < PARTS; part++) {
        double top = -INFINITY, bottom = INFINITY;
        for (int32_t at = update->starts[part]; at < update->starts[part + 1]; at++) {
            top = update->moves[at] & CAN_GROW ? fmax(top, update->gradient[at]) : top;
            bottom = update->moves[at] & CAN_SHRINK ? fmin(bottom, update->gradient[at]) : bottom;
            free_count += update->moves[at] == FREE;
        }
        right &= scan->extremes[part].up == top && scan->extremes[part].low == bottom;
    }
    return right && scan->parts[0].free_count + scan->parts[1].free_count == free_count;
}

/* `partial` is the host's gradient before the whole was fetched. */
static void check_part(Trial *trial, const Update *update, const Scan *scan, int part,
                       const double *partial, bool kept) {
    const PartScan *found = &scan->parts[part];
    const int32_t first = update->starts[part], last = update->starts[part + 1];
    bool *listed = memset(allocate((size_t)last), 0, (size_t)last);
    Extremes extremes = NO_EXTREMES;
    for (int32_t k = 0; k < found->places.count && !trial->broken; k++) {
        const int32_t at = found->places.rows[k];
        demand(trial,
               at >= first && at < last && !listed[at] && partial[at] == update->gradient[at],
               "a scan lists distinct places, with their gradients");
        if (!trial->broken)
            listed[at] = true, widen(&extremes, update->moves[at], partial[at], partial[at]);
    }
    demand(trial, !memcmp(&extremes, &scan->extremes[part], sizeof extremes),
           "a scan lists the extremes");
    long double sum = 0, size = 0;
    int32_t free_count = 0, violating = 0;
    for (int32_t at = first; at < last; at++) {
        const double gradient = update->gradient[at];
        if (update->moves[at] == FREE)
            sum += gradient, size += fabs(gradient), free_count++;
        violating += (update->moves[at] & CAN_GROW && gradient >= update->last[part].low) ||
                     (update->moves[at] & CAN_SHRINK && gradient <= update->last[part].up);
    }
    demand(trial,
           found->free_count == free_count && (!kept || found->violating == violating) &&
               fabsl(found->free_sum - sum) <= roundings(free_count) * size,
           "a scan counts the free and the violating variables");
    record(trial, found->places.rows, (size_t)found->places.count * sizeof(int32_t));
    free(listed);
}

static void check_held(Trial *trial, Reader *reader, const Update *update, const Scan *scan) {
    double *partial = copy_of(update->gradient, (size_t)update->starts[PARTS] * sizeof(double));
    demand(trial, reader->backend->fetch(reader, update->gradient) && !reader->needs_fetch,
           "a gradient is fetched");
    for (int32_t k = 0; k < update->set.count; k++)
        demand(trial, partial[update->set.rows[k]] == update->gradient[update->set.rows[k]],
               "an update gives the set's gradient");
    for (int part = 0; part < PARTS; part++)
        check_part(trial, update, scan, part, partial, true);
    free(partial);
    trial->held = true;
}

/* As the steps would have found it. */
static void find_set_gradient(Reader *reader, Product product, RowList set, double *gradient) {
    int32_t rows[SET_VARIABLES];
    for (int32_t k = 0; k < set.count; k++)
        rows[k] = product.rows.rows[set.rows[k]], gradient[k] = product.out[set.rows[k]];
    product.rows = (RowList){rows, set.count}, product.out = gradient;
    reader->backend->multiply(reader, &product);
}

/* Each round after the first changes the moves of its set, and resumes. */
static void try_rounds(Trial *trial, Reader *reader, RowList terms, RowList rows, bool has_parts) {
    const size_t bytes = (size_t)rows.count * sizeof(double);
    Product product = {trial->precision,
                       terms,
                       rows,
                       .columns = 1,
                       .coefficients = draw_coefficients(trial, 1, terms.count, terms.count),
                       .out_stride = rows.count};
    product.out = draw_starts(trial, &product);
    uint8_t *moves = allocate((size_t)rows.count);
    for (int32_t at = 0; at < rows.count; at++)
        moves[at] = (uint8_t)draw(trial, FREE + 1);
    const int32_t starts[] = {0, has_parts ? rows.count / 3 : rows.count, rows.count};
    int32_t places[SET_VARIABLES], *listed = allocate((size_t)rows.count * sizeof *listed);
    const RowList set = {places, rows.count < SET_VARIABLES ? 0 : SET_VARIABLES};
    for (int round = 0; round < (terms.count && rows.count > LONG_LIST ? ROUNDS : 1); round++) {
        for (int32_t k = 0, spacing = rows.count / SET_VARIABLES; k < set.count; k++) {
            places[k] = k * spacing + draw(trial, spacing);
            moves[places[k]] = (uint8_t)draw(trial, FREE + 1);
        }
        double *before = copy_of(product.out, bytes);
        double set_gradient[SET_VARIABLES];
        const bool knows_set = round % 2 == 0 && terms.count;
        if (knows_set)
            find_set_gradient(reader, product, set, set_gradient);
        const double middle = rows.count ? before[0] : 0;
        const Extremes last[PARTS] = {{middle, middle}, {middle / 2, middle}};
        const Update update = {trial->precision,
                               terms,
                               product.coefficients,
                               starts,
                               rows.rows,
                               moves,
                               product.out,
                               set,
                               round > 0,
                               last,
                               listed,
                               .set_gradient = knows_set ? set_gradient : NULL};
        Scan scan;
        demand(trial, reader->backend->update(reader, &update, &scan), "an update succeeds");
        if (reader->needs_fetch)
            check_held(trial, reader, &update, &scan);
        else
            for (int part = 0; part < PARTS; part++)
                check_part(trial, &update, &scan, part, update.gradient, false);
        demand(trial, is_within_bound(trial, &product, before, reader->traits->linear),
               "an update is within its bound");
        demand(trial, is_scan_of(&update, &scan), "a scan finds the new gradient's extremes");
        record(trial, product.out, bytes);
        free(before);
    }
    free(product.out), free(moves), free(listed), free((void *)product.coefficients);
    free((void *)terms.rows), free((void *)rows.rows);
}

void try_updates(Trial *trial) {
    for (int k = 0; k < UPDATES; k++) {
        Reader *reader = &trial->readers[k % 2 ? SOLVE : REGRESSION];
        const RowList terms = draw_list(trial, reader, k ? LONGEST_LIST : 0);
        try_rounds(trial, reader, terms, draw_list(trial, reader, MOST_VALUES / (1 + terms.count)),
                   k < UPDATES - 1);
    }
    /* A device may keep only a long gradient. The second of each reader's lists replaces its first.
     */
    for (int k = 0;
         trial->readers->backend->fetch && trial->example->count > LONG_LIST && k < UPDATES; k++) {
        Reader *reader = &trial->readers[k % 2 ? SOLVE : REGRESSION];
        const RowList terms = draw_rows(trial, reader, SET_VARIABLES);
        try_rounds(trial, reader, terms, draw_rows(trial, reader, reader->variables.count - k),
                   k < 2);
    }
}
