#include "backend/cpu/runner.h"

static size_t tile_bytes(const Runner *runner) {
    return TILE_ROWS * PANEL_LANES * runner->routines->real_size;
}

static void *tile_of(const Runner *runner, int32_t step) {
    if (step < 0)
        return NULL;
    return runner->tiles + (size_t)runner->a->program->steps[step].tile * tile_bytes(runner);
}

static const LayoutRoutines *routines_of(const Runner *runner, const PackedRows *rows) {
    if (!rows->scales)
        return layout_routines(runner->routines, rows);
    const Routines *routines = integer_routines(runner->worker);
    return rows->own_terms ? &routines->bytes : &routines->integers;
}

bool runner_open(Runner *runner, Worker *worker, const Operand *a, const Operand *b) {
    const Program *program = a->program;
    *runner =
        (Runner){.worker = worker, .routines = routines_for(worker, a->precision), .a = a, .b = b};
    const size_t panels = (size_t)program->count * sizeof(Panel);
    runner->panels =
        team_scratch(worker, SCRATCH_TILES, panels + (size_t)program->tiles * tile_bytes(runner));
    if (!runner->panels)
        return false;
    runner->tiles = (char *)runner->panels + panels;
    runner->values = tile_of(runner, program->count - 1);
    int64_t slot_count = 0;
    for (int32_t i = 0; i < program->count; i++)
        slot_count += has_slots(&b->parts[i].packed) ? b->parts[i].packed.width : 0;
    int32_t *slots = team_scratch(worker, SCRATCH_SLOTS, (size_t)slot_count * sizeof *slots);
    for (int32_t i = 0; slots && i < program->count; i++) {
        Panel *panel = &runner->panels[i];
        panel->source = &b->parts[i].packed;
        panel->slots = has_slots(panel->source) ? slots : NULL;
        panel->index = (InvertedIndex){.slots = panel->slots};
        slots += panel->slots ? panel->source->width : 0;
    }
    return slots;
}

static void lay_out_indexes(Runner *runner, RowList lanes, int64_t most_rows, Arena *arena) {
    for (Panel *panel = runner->panels; panel < runner->panels + runner->b->program->count; panel++)
        if (panel->source->rare) {
            panel->index.rows = lanes;
            index_lay_out(runner->routines, panel->source->rare, most_rows, &panel->index, arena);
        }
}

bool runner_index(Runner *runner, RowList lanes, int64_t most_rows) {
    Arena arena = {0};
    lay_out_indexes(runner, lanes, most_rows, &arena);
    arena = (Arena){.memory = team_scratch(runner->worker, SCRATCH_INDEX, arena.used)};
    if (!arena.memory)
        return false;
    lay_out_indexes(runner, lanes, most_rows, &arena);
    for (Panel *panel = runner->panels; panel < runner->panels + runner->b->program->count; panel++)
        if (panel->source->rare)
            runner->routines->fill_index(panel->source->rare, &panel->index);
    return true;
}

bool runner_look_up(Runner *runner, RowList rows) {
    for (int32_t first = 0; first < rows.count && !team_stopped(runner->worker); first += TILE_ROWS)
        for (int32_t i = 0; i < runner->a->program->count; i++)
            if (runner->panels[i].source->rare)
                runner->routines->rare_products(runner->a->parts[i].packed.rare,
                                                some_rows(rows, first, TILE_ROWS), first,
                                                &runner->panels[i].index);
    return !team_stopped(runner->worker);
}

void runner_drop_index(Runner *runner) {
    for (int32_t i = 0; i < runner->b->program->count; i++)
        index_clear(&runner->panels[i].index);
}

static fsvm_objects objects_of(const Operand *operand, int32_t input, const int32_t *rows,
                               int count, int32_t *sources) {
    for (int i = 0; i < count; i++)
        sources[i] = operand->rows.rows[rows[i]];
    return (fsvm_objects){operand->rows.inputs[input].objects, sources, count};
}

bool runner_compare(Runner *runner, const int32_t *rows, int count, const int32_t *lanes,
                    int lane_count) {
    const Operand *a = runner->a;
    const int64_t block = (int64_t)count * lane_count;
    int64_t values = 0;
    for (int32_t i = 0; i < a->program->count; i++)
        values += a->parts[i].method == BY_FUNCTION ? block : 0;
    double *out = runner->compared = team_scratch(
        runner->worker, SCRATCH_COMPARED, (size_t)(values + count + lane_count) * sizeof *out);
    runner->compared_rows = count;
    runner->compared_lanes = lane_count;
    for (int32_t i = 0; out && block && i < a->program->count; i++) {
        if (a->parts[i].method != BY_FUNCTION)
            continue;
        int32_t *sources = (int32_t *)(runner->compared + values), input = a->parts[i].step->input;
        const fsvm_objects left = objects_of(a, input, rows, count, sources);
        const fsvm_objects right = objects_of(runner->b, input, lanes, lane_count, sources + count);
        if (!team_compare(runner->worker, &left, &right, out))
            return false;
        out += block;
    }
    return out;
}

static void copy_compared(const Runner *runner, const double *block, int count, int lanes,
                          double *tile) {
    const int64_t width = runner->compared_lanes;
    const int real_lanes = (int)min_int(lanes, width - runner->next_compared % width);
    for (int r = 0; r < count; r++, tile += lanes) {
        memcpy(tile, block + runner->next_compared + r * width, (size_t)real_lanes * sizeof *tile);
        memset(tile + real_lanes, 0, (size_t)(lanes - real_lanes) * sizeof *tile);
    }
}

/* Reads a precomputed matrix along b's rows. For own rows, FROM_PRODUCTS reads along a's, which is
 * faster, and the same but for the asymmetry of the caller's rounding. */
static void read_tile(const Operand *a, const int32_t *a_rows, int count, const Operand *b,
                      const int32_t *b_rows, int lanes, double *tile) {
    const int64_t width = b->rows.inputs->width;
    const bool along_b = a != b || b->precision->distances == FROM_DIFFERENCES;
    int64_t places[PANEL_LANES];
    for (int lane = 0; lane < lanes; lane++)
        places[lane] = b->rows.rows[b_rows[lane]] * (along_b ? width : 1);
    for (int r = 0; r < count; r++, tile += lanes) {
        const double *values =
            b->rows.inputs->values + a->rows.rows[a_rows[r]] * (along_b ? 1 : width);
        for (int lane = 0; lane < lanes; lane++)
            tile[lane] = values[places[lane]];
    }
}

/* Asks memory for all of a panel's narrow rows at once, as they may lie far apart. GCC drops a call
 * to a function that only prefetches, unless it is inlined. */
static inline __attribute__((always_inline)) void prefetch_lanes(const PackedRows *rows,
                                                                 RowList lanes, int64_t size) {
    const PackedRows *dense = rows->dense ? rows->dense : rows;
    const int64_t bytes = dense->starts || dense->width > NARROW_COLUMNS ? 0 : dense->width * size;
    for (int32_t lane = 0; lane < lanes.count; lane++) {
        __builtin_prefetch((const char *)rows->offsets + lanes.rows[lane] * size);
        if (rows->columns)
            __builtin_prefetch(rows->starts + lanes.rows[lane]);
    }
    for (int32_t lane = 0; bytes && lane < lanes.count; lane++) {
        const char *row = (const char *)dense->values + lanes.rows[lane] * bytes;
        for (int64_t at = 0; at < bytes - size; at += CACHE_LINE)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + bytes - size);
    }
    for (int32_t lane = 0; rows->columns && lane < lanes.count; lane++) {
        const int64_t start = rows->starts[lanes.rows[lane]];
        __builtin_prefetch(rows->columns + start);
        __builtin_prefetch((const char *)rows->values + start * size);
    }
}

void runner_begin_panel(Runner *runner, int wanted, int64_t first) {
    const Operand *b = runner->b;
    const int lanes = (int)round_up(wanted, runner->routines->strip);
    for (int32_t i = 0; i < b->program->count; i++) {
        Panel *panel = &runner->panels[i];
        panel->step = b->parts[i].step, panel->worker = runner->worker;
        panel->rows = runner->lanes, panel->lanes = lanes, panel->wanted = wanted;
        panel->next_sums = first;
        panel->compensated = b->precision->compensated;
        panel->in_float64 = !is_reduced(b->precision);
    }
    runner->next_compared = first;
}

bool runner_pack(Runner *runner, RowList wanted, int64_t first) {
    const Operand *b = runner->b;
    runner_begin_panel(runner, wanted.count, first);
    const int lanes = runner->panels->lanes;
    int32_t *rows = memcpy(runner->lanes, wanted.rows, (size_t)wanted.count * sizeof *rows);
    for (int lane = wanted.count; lane < lanes; lane++)
        rows[lane] = wanted.rows[wanted.count - 1];
    Arena arena = {0};
    for (int32_t i = 0; i < b->program->count; i++) {
        const PackedStep *part = &b->parts[i];
        if (!has_rows(part))
            continue;
        if (!part->packed.scales)
            prefetch_lanes(&part->packed, wanted, (int64_t)runner->routines->real_size);
        panel_lay_out(runner->routines, &runner->panels[i], &arena);
    }
    arena = (Arena){.memory = team_scratch(runner->worker, SCRATCH_PANEL, arena.used)};
    for (int32_t i = 0; arena.memory && i < b->program->count; i++) {
        Panel *panel = &runner->panels[i];
        const PackedRows *source = panel->source;
        if (b->parts[i].method == BY_JOINING)
            runner->routines->gather(source->offsets, rows, lanes, panel->offsets);
        if (!has_rows(&b->parts[i]))
            continue;
        panel_lay_out(runner->routines, panel, &arena);
        routines_of(runner, source)->pack(panel);
    }
    return arena.memory;
}

void runner_unpack(Runner *runner) {
    for (int32_t i = 0; i < runner->b->program->count; i++)
        panel_clear(&runner->panels[i]);
}

void runner_run(Runner *runner, const int32_t *rows, int count) {
    const Operand *a = runner->a;
    const Routines *routines = runner->routines;
    const double *block = runner->compared;
    for (int32_t i = 0; i < a->program->count; i++) {
        const PackedStep *part = &a->parts[i];
        Panel *panel = &runner->panels[i];
        const void *u = tile_of(runner, part->step->first);
        void *out = tile_of(runner, i);
        switch (part->method) {
        case BY_PRODUCTS:
        case BY_INTEGER_PRODUCTS:
            routines_of(runner, panel->source)->products(&part->packed, rows, count, panel, out);
            panel->next_sums += count * panel->index.stride;
            break;
        case BY_COMPENSATED_PRODUCTS:
            routines->compensated_products(&part->packed, rows, count, panel, out);
            break;
        case BY_DIFFERENCES:
            layout_routines(routines, panel->source)
                ->differences(&part->packed, rows, count, panel, out);
            break;
        case BY_JOINING:
            routines->join(&part->packed, rows, count, panel, u, out);
            break;
        case BY_TRANSFORMING:
            routines->transform(part->step, u, tile_of(runner, part->step->second), out,
                                count * panel->lanes);
            break;
        case BY_READING:
            read_tile(a, rows, count, runner->b, panel->rows, panel->lanes, out);
            break;
        case BY_FUNCTION:
            copy_compared(runner, block, count, panel->lanes, out);
            block += runner->compared_rows * runner->compared_lanes;
            break;
        case NOT_NEEDED:
            break;
        }
    }
    runner->next_compared += count * runner->compared_lanes;
}

bool runner_can_sum(const Runner *runner, int columns) {
    const PackedStep *parts = runner->a->parts;
    const PackedRows *dense = parts->packed.dense ? parts->packed.dense : &parts->packed;
    return runner->routines->rbf_sums && runner->a->program->count == 2 &&
           parts[1].step->operation == FSVM_RBF && parts[1].step->a > 0 &&
           parts->step->operation == FSVM_DISTANCE && parts->method == BY_PRODUCTS &&
           !dense->starts && dense->width <= NARROW_COLUMNS && columns <= SUMMED_COLUMNS &&
           runner->panels->wanted > runner->routines->strip / 2;
}

void runner_sum(Runner *runner, const int32_t *rows, int count, const Product *product,
                int32_t first) {
    const PackedStep *parts = runner->a->parts;
    Panel *panel = runner->panels;
    const RbfTerms terms = {parts[1].step->a, product->coefficients + first,
                            product->coefficient_stride, product->columns};
    runner->routines->rbf_sums(&parts->packed, rows, count, panel, &terms, runner->values);
    panel->next_sums += count * panel->index.stride;
}
