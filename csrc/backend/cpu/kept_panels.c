#include "backend/cpu/kept_panels.h"

#include <stdatomic.h>

enum { MOST_KEPT_COLUMNS = 256 };
/* Between these, they take what packed rows have left of their allowance. */
static const double FEW_KEPT_BYTES = 4 << 20, MOST_KEPT_BYTES = 64 << 20;

/* Its memory holds lines, each with a number for every lane: the offsets, a split row's dense
 * columns, and the values. Sparse rows have a line of zeros and one for each column that they use,
 * and those columns' numbers follow. */
typedef struct {
    char *memory; /* NULL until it is kept */
    int32_t bytes, slots;
} KeptPanel;

struct KeptPanels {
    const Operand *operand;
    KeptPanel *panels;
    char *memory;
    int64_t capacity;
    _Atomic int64_t taken;
};

bool can_keep_panels(const Operand *operand) {
    const PackedStep *base = operand->parts;
    bool can =
        reads_vectors(base->step) && base->packed.width <= MOST_KEPT_COLUMNS &&
        !base->packed.rare &&
        (base->method == BY_PRODUCTS || (base->method == BY_DIFFERENCES && !base->packed.starts));
    for (int32_t i = 1; i < operand->program->count; i++)
        can &= operand->parts[i].method == BY_TRANSFORMING;
    return can;
}

static int64_t dense_lines(const PackedRows *rows) { return rows->dense ? rows->dense->width : 0; }

static int64_t value_lines(const PackedRows *rows, int64_t slots) {
    return rows->starts ? 1 + slots : rows->width;
}

static int64_t bytes_of(const PackedRows *rows, int64_t slots, int64_t line) {
    return round_up((1 + dense_lines(rows) + value_lines(rows, slots)) * line +
                        slots * (int64_t)sizeof(int32_t),
                    CACHE_LINE);
}

KeptPanels *kept_panels_create(const Reader *reader, const Operand *operand, int32_t rows) {
    Worker *worker = reader->worker;
    const PackedRows *source = &operand->parts->packed;
    const int64_t count = divide_up(rows, PANEL_LANES);
    const int64_t line = PANEL_LANES * (int64_t)operand->precision->accumulation->bytes;
    const int64_t most = bytes_of(source, source->starts ? source->width : 0, line);
    const double room =
        -packed_excess(reader->gram) / (double)max_int(reader->traits->groups - 1, 1);
    const int64_t capacity =
        min_int(count * most, (int64_t)min_real(max_real(room, FEW_KEPT_BYTES), MOST_KEPT_BYTES));
    KeptPanels *kept = team_allocate(worker, 1, sizeof *kept + (size_t)count * sizeof(KeptPanel));
    char *memory = kept ? memory_attach(kept, team_allocate(worker, capacity, 1)) : NULL;
    if (!memory) {
        memory_free(kept);
        return NULL;
    }
    *kept = (KeptPanels){operand, (KeptPanel *)(kept + 1), memory, capacity, 0};
    memset(kept->panels, 0, (size_t)count * sizeof(KeptPanel));
    return kept;
}

const Operand *kept_panels_operand(const KeptPanels *kept) { return kept->operand; }

static char *append(char *to, const void *from, int64_t bytes) {
    return bytes ? (char *)memcpy(to, from, (size_t)bytes) + bytes : to;
}

static void keep(KeptPanels *kept, int32_t number, const Panel *panel, int64_t line) {
    const PackedRows *source = panel->source;
    const char *values = panel->values;
    int32_t columns[MOST_KEPT_COLUMNS], slots = 0;
    for (int32_t column = 0; source->starts && column < source->width; column++)
        if (memcmp(values + panel->slots[column] * line, values, (size_t)line))
            columns[slots++] = column;
    const int64_t bytes = bytes_of(source, slots, line);
    const int64_t end = atomic_fetch_add(&kept->taken, bytes) + bytes;
    if (end > kept->capacity)
        return;
    kept->panels[number] = (KeptPanel){kept->memory + end - bytes, (int32_t)bytes, slots};
    char *to = append(kept->panels[number].memory, panel->offsets, line);
    to = append(to, panel->dense_values, dense_lines(source) * line);
    to = append(to, values, value_lines(source, 0) * line);
    for (int32_t k = 0; k < slots; k++)
        to = append(to, values + panel->slots[columns[k]] * line, line);
    append(to, columns, slots * (int64_t)sizeof *columns);
}

static void run_again(Runner *runner, KeptPanel kept, int64_t line, const TileJob *job) {
    Panel *panel = runner->panels;
    runner_begin_panel(runner, job->b.count, 0);
    memcpy(panel->offsets, kept.memory, (size_t)line);
    panel->dense_values = kept.memory + line;
    panel->values = kept.memory + (1 + dense_lines(panel->source)) * line;
    const int32_t *columns =
        (int32_t *)((char *)panel->values + value_lines(panel->source, kept.slots) * line);
    for (int32_t k = 0; k < kept.slots; k++)
        panel->slots[columns[k]] = 1 + k;
    tiles_run_packed(runner, job);
    for (int32_t k = 0; k < kept.slots; k++)
        panel->slots[columns[k]] = 0;
}

void run_kept_panel(Runner *runner, KeptPanels *kept, int32_t number, const TileJob *job) {
    const Routines *routines = runner->routines;
    const int64_t line = round_up(job->b.count, routines->strip) * (int64_t)routines->real_size;
    if (kept && kept->panels[number].memory) {
        run_again(runner, kept->panels[number], line, job);
        return;
    }
    if (!runner_pack(runner, (RowList){job->b.rows, job->b.count}, 0))
        return;
    if (kept && kept->taken < kept->capacity)
        keep(kept, number, runner->panels, line);
    tiles_run_packed(runner, job);
    runner_unpack(runner);
}

void prefetch_kept_panel(const KeptPanels *kept, int32_t number) {
    for (int32_t at = 0; at < kept->panels[number].bytes; at += CACHE_LINE)
        __builtin_prefetch(kept->panels[number].memory + at, 0, 2);
}
