#include "linear/column_gram.h"

#include "algebra/squares.h"
#include "runtime/costs.h"

enum {
    PACKED_ROWS = 64,        /* so that two bands of them stay in the L1 cache */
    MOST_RUNS = 32,          /* of variables, each with its own sum */
    PARTIAL_BYTES = 1 << 22, /* for all of those */
    MOST_CANCELLED = 100000, /* times what stays of a diagonal entry, which then has 11 digits */
};

/* The variables are cut into runs, and the bands are dealt into groups. Only the runs affect the
 * sums' order. */
typedef struct {
    const LinearProblem *p;
    RowList changes;
    int64_t bands, runs, groups;
    Line *lines, *partials;
} Revision;

static double packed_cycles(const LinearProblem *p) {
    const double lines = (double)triangle_lines(bands_for(columns_in(p)));
    return MULTIPLY_ADD_CYCLES * BAND * lines + PASS_DENSE_CYCLES * (double)columns_in(p);
}

static double paired_cycles(const LinearProblem *p) {
    const double entries = p->features->mean_entries + 1, all = (double)p->features->most_entries;
    return p->features->x.starts ? SPARSE_PAIR_CYCLES * entries * sqrt(entries * (all + 1)) / 2
                                 : INFINITY;
}

double column_gram_cycles(const LinearProblem *p, double variables) {
    return variables * (PASS_VARIABLE_CYCLES + min_real(packed_cycles(p), paired_cycles(p)));
}

static int32_t variable_of(int32_t change) { return change < 0 ? ~change : change; }

static double weight_of(const LinearProblem *p, int32_t change) {
    return change < 0 ? -cost_of(p, ~change) : cost_of(p, change);
}

static void add_pairs(const LinearProblem *p, RowList changes, Line *lines) {
    const fsvm_rows *x = &p->features->x;
    for (int32_t k = 0; k < changes.count; k++) {
        const int32_t i = variable_of(changes.rows[k]);
        const int64_t first = row_start(x, row_of(p, i)), last = row_end(x, row_of(p, i));
        const double weight = weight_of(p, changes.rows[k]);
        double *of_bias = gram_entry(lines, bias_column(p, i), 0);
        of_bias[BAND * bias_column(p, i)] += weight * p->bias * p->bias;
        for (int64_t e = first; e < last; e++) {
            const int64_t row = row_column(x, first, e);
            const double value = weight * row_entry(x, e);
            double *own = gram_entry(lines, row, 0);
            of_bias[BAND * row] += value * p->bias;
            for (int64_t other = first; other <= e; other++) {
                const int64_t column = row_column(x, first, other);
                *(column <= row ? own + BAND * column : gram_entry(lines, column, row)) +=
                    value * row_entry(x, other);
            }
        }
    }
}

static void add_packed(Worker *worker, const Revision *update, RowList changes, int64_t group,
                       Line *packed, Line *lines) {
    const LinearProblem *p = update->p;
    const Routines *routines = float64_routines(worker);
    const int64_t bands = update->bands,
                  first = p->features->x.starts ? 0 : p->features->x.width / BAND;
    Line *scaled = packed + bands * PACKED_ROWS;
    int32_t rows[PACKED_ROWS];
    double factors[PACKED_ROWS];
    clear_lines(packed + first * PACKED_ROWS, (bands - first) * PACKED_ROWS);
    for (int32_t k = 0; k < changes.count; k++) {
        const int32_t i = variable_of(changes.rows[k]);
        rows[k] = row_of(p, i), factors[k] = -weight_of(p, changes.rows[k]);
        packed[bias_column(p, i) / BAND * PACKED_ROWS + k][bias_column(p, i) % BAND] = p->bias;
    }
    routines->rows.to_bands(&p->features->x, (RowList){rows, changes.count}, packed, PACKED_ROWS);
    for (int64_t band = group; band < bands; band += update->groups) {
        routines->rows.scale_lines(scaled, packed + band * PACKED_ROWS, changes.count, factors);
        for (int64_t other = 0; other <= band; other++)
            routines->bands.subtract_products(lines + triangle_lines(band) + other * BAND,
                                              packed + other * PACKED_ROWS, scaled, changes.count);
    }
}

static void update_piece(Worker *worker, void *context, int64_t index) {
    const Revision *update = context;
    const int64_t run = index / update->groups, group = index % update->groups;
    const int64_t count = update->changes.count, last = count * (run + 1) / update->runs;
    const bool pairs = paired_cycles(update->p) < packed_cycles(update->p);
    Line *lines =
        run ? update->partials + (run - 1) * triangle_lines(update->bands) : update->lines;
    Line *packed = pairs ? lines
                         : team_scratch(worker, SCRATCH_PANEL,
                                        (size_t)(update->bands + 1) * PACKED_ROWS * sizeof *packed);
    for (int64_t first = count * run / update->runs;
         packed && first < last && !team_stopped(worker); first += PACKED_ROWS) {
        const RowList some = some_rows(update->changes, first, min_int(PACKED_ROWS, last - first));
        if (pairs)
            add_pairs(update->p, some, lines);
        else
            add_packed(worker, update, some, group, packed, lines);
    }
}

static bool apply_changes(ColumnGram *gram, const LinearProblem *p, RowList changes) {
    Revision update = {p, changes, bands_for(columns_in(p)), 1, 1, gram->lines, NULL};
    const int64_t lines = triangle_lines(update.bands);
    const double cycles = column_gram_cycles(p, changes.count);
    while (2 * update.runs <= min_int(MOST_RUNS, PARTIAL_BYTES / (int64_t)sizeof(Line) / lines) &&
           2 * (double)update.runs * (PASS_PIECE_CYCLES + 10.0 * BAND * (double)lines) < cycles)
        update.runs *= 2;
    if (packed_cycles(p) <= paired_cycles(p))
        update.groups = min_int(divide_up(1 + team_spare_threads(p->worker), update.runs),
                                divide_up(update.bands, 2));
    const size_t bytes = (size_t)((update.runs - 1) * lines) * sizeof(Line);
    if (bytes && !(update.partials = team_scratch(p->worker, SCRATCH_PARTIALS, bytes)))
        return false;
    if (bytes)
        memset(update.partials, 0, bytes);
    if (!team_run(p->worker, update.runs * update.groups, cycles, update_piece, &update))
        return false;
    for (int64_t run = 1; run < update.runs; run++)
        for (int64_t line = 0; line < lines; line++)
            for (int lane = 0; lane < BAND; lane++)
                gram->lines[line][lane] += update.partials[(run - 1) * lines + line][lane];
    return true;
}

/* -1 if to start afresh is less work. */
static int32_t list_changes(ColumnGram *gram, RowList variables) {
    int32_t count = 0;
    for (int32_t old = 0, at = 0; old < gram->count || at < variables.count;) {
        const int32_t held = old < gram->count ? gram->held[old] : INT32_MAX;
        const int32_t wanted = at < variables.count ? variables.rows[at] : INT32_MAX;
        if (count >= variables.count)
            return -1;
        gram->changes[count] = held < wanted ? ~held : wanted;
        count += held != wanted, old += held <= wanted, at += wanted <= held;
    }
    return count;
}

/* Raises the peaks, and says whether the diagonal is still near enough to them. */
static bool keeps_digits(ColumnGram *gram, int64_t columns, double ridge) {
    bool keeps = true;
    for (int64_t column = 0; column < columns; column++) {
        const double entry = *gram_entry(gram->lines, column, column);
        gram->peaks[column] = max_real(gram->peaks[column], entry);
        keeps &= gram->peaks[column] <= MOST_CANCELLED * (entry + ridge);
    }
    return keeps;
}

static void lay_out(ColumnGram *gram, Arena *arena, const LinearProblem *p) {
    TAKE(gram->lines, triangle_lines(bands_for(columns_in(p)))), TAKE(gram->peaks, columns_in(p));
    TAKE(gram->held, p->size), TAKE(gram->changes, p->size);
}

bool column_gram_update(ColumnGram *gram, const LinearProblem *p, RowList variables, double ridge) {
    const int64_t columns = columns_in(p);
    if (!gram->memory) {
        Arena arena = {0};
        lay_out(gram, &arena, p);
        if (!(gram->memory = team_allocate(p->worker, 1, arena.used)))
            return false;
        lay_out(gram, &(Arena){.memory = gram->memory}, p);
    }
    const RowList changes = {gram->changes, gram->count ? list_changes(gram, variables) : -1};
    memcpy(gram->held, variables.rows, (size_t)variables.count * sizeof *gram->held);
    gram->count = variables.count;
    if (changes.count >= 0 && !apply_changes(gram, p, changes))
        return false;
    if (changes.count >= 0 && keeps_digits(gram, columns, ridge))
        return true;
    clear_lines(gram->lines, triangle_lines(bands_for(columns)));
    memset(gram->peaks, 0, (size_t)columns * sizeof *gram->peaks);
    if (!apply_changes(gram, p, variables))
        return false;
    keeps_digits(gram, columns, ridge);
    return true;
}

void column_gram_forget(ColumnGram *gram) { gram->count = 0; }
