#include "backend/cpu/tiles.h"

#include "backend/cpu/costs.h"

/* A piece's rows of a: so many that packing a panel again costs little, or not too much. */
enum { PIECE_ROWS = 32 * TILE_ROWS, FEWEST_PIECE_ROWS = 2 * TILE_ROWS };
enum { BLOCKED_LANES = 8 * PANEL_LANES }; /* that share the cost of fetching some narrow rows */
enum { PIECES_PER_HELPER = 6 };           /* so that the threads end at about the same time */
/* A block for the caller's function: enough to hide the cost of a call, but 2 MB at most, and a
 * small part of the whole matrix. */
enum { COMPARED_ROWS = 5 * TILE_ROWS, COMPARED_VALUES = 1 << 18, FEWEST_BLOCKS = 16 };
/* Rows that meet an inverted index at once: their sums take up to 2 MB in float32. */
enum { LOOKED_UP_ROWS = 10 * TILE_ROWS };
_Static_assert((int)COMPARED_ROWS <= (int)LOOKED_UP_ROWS, "a compared block is looked up at once");

typedef struct {
    const TileJob *job;
    const Routines *routines;
    bool reads, computes, compares, indexes;
    int64_t lanes_per_piece, rows_per_piece, rows_at_once, tiles_per_poll;
} Plan;

/* What one thread holds while it works through some rows of a piece. */
typedef struct {
    Runner runner;
    int32_t first_lane;
    int64_t first_row, last_row;
    char *gathered; /* those rows' known values; NULL if they are read in place */
    size_t gathered_row_bytes;
} PieceState;

/* Known rows lie far apart in memory, and a panel's share of each is too short for the processor
 * to see a stream, so ask for the next tile's share early. */
static void prefetch_known(const char *row, size_t skip, size_t bytes) {
    for (size_t at = skip & -(size_t)CACHE_LINE; row && at < skip + bytes; at += CACHE_LINE)
        __builtin_prefetch(row + at, 0, 2);
}

/* A tile's rows, as the routines take them. */
typedef int32_t ListedRows[TILE_ROWS + LISTED_AHEAD];

static const int32_t *repeat_last(ListedRows rows, int count) {
    const int32_t last = rows[count - 1];
    for (int r = 0; r < LISTED_AHEAD; r++)
        rows[count + r] = last;
    return rows;
}

static const int32_t *list_rows(Side a, const Tile *tile, ListedRows room) {
    const int32_t *rows = a.rows + tile->first_row, left = a.count - tile->first_row;
    if (left >= tile->row_count + LISTED_AHEAD)
        return rows;
    const int32_t last = rows[left - 1];
    for (int r = 0; r < TILE_ROWS + LISTED_AHEAD; r++)
        room[r] = last;
    return memcpy(room, rows, (size_t)left * sizeof *rows);
}

static void compute_tile(const TileJob *job, Runner *runner, Tile *tile) {
    const size_t row_bytes = (size_t)tile->padded_lanes * tile->routines->real_size;
    const Product *product = job->product;
    ListedRows room;
    const int32_t *rows = list_rows(job->a, tile, room);
    if (tile->summed)
        runner_sum(runner, rows, tile->row_count, product, job->first_row + tile->first_row);
    else
        runner_run(runner, rows, tile->row_count);
    for (int r = 0; r < (tile->summed ? product->columns : tile->row_count); r++)
        tile->rows[r] = runner->values + (size_t)r * row_bytes;
}

/* Points the tile's rows at their values, of which some are known. */
static void fill_tile(const Plan *plan, PieceState *state, Tile *tile) {
    const TileJob *job = plan->job;
    const size_t size = plan->routines->real_size, row_bytes = (size_t)tile->padded_lanes * size;
    const void *const *known = job->known + tile->first_row;
    ListedRows missing;
    int count = 0;
    for (int r = 0; r < tile->row_count; r++)
        if (!known[r]) {
            tile->rows[r] = state->runner.values + (size_t)count * row_bytes;
            missing[count++] = job->a.rows[tile->first_row + r];
        }
    if (count)
        runner_run(&state->runner, repeat_last(missing, count), count);
    const size_t skip =
        size * (size_t)(state->gathered ? tile->first_lane - state->first_lane
                                        : job->b.rows[tile->first_lane] - job->known_from);
    for (int r = 0; r < tile->row_count; r++) {
        const size_t row = (size_t)(tile->first_row + r - state->first_row);
        if (!state->gathered && tile->first_row + r + TILE_ROWS < job->a.count)
            prefetch_known(known[r + TILE_ROWS], skip, row_bytes);
        if (known[r])
            tile->rows[r] =
                skip + (state->gathered ? state->gathered + row * state->gathered_row_bytes
                                        : (const char *)known[r]);
    }
}

static bool are_consecutive(const int32_t *rows, int32_t count) {
    int32_t length = 1;
    while (length < count && rows[length] - length == rows[0])
        length++;
    return length == count;
}

/* Known values are read in place if they lie side by side, and fill whole strips. */
static bool gather_known(const Plan *plan, RowList lanes, PieceState *state) {
    const TileJob *job = plan->job;
    const Routines *routines = plan->routines;
    const int padded = (int)round_up(lanes.count, routines->strip);
    if (!plan->reads || (padded == lanes.count && are_consecutive(lanes.rows, lanes.count)))
        return true;
    const int64_t rows = state->last_row - state->first_row;
    const int stride = padded + routines->strip; /* keeps the rows from sharing cache sets */
    state->gathered_row_bytes = (size_t)stride * routines->real_size;
    const size_t bytes = (size_t)rows * state->gathered_row_bytes;
    state->gathered = team_scratch(state->runner.worker, SCRATCH_GATHERED,
                                   bytes + (size_t)padded * sizeof(int32_t));
    if (!state->gathered)
        return false;
    int32_t *places = (int32_t *)(state->gathered + bytes);
    for (int lane = 0; lane < padded; lane++)
        places[lane] = lanes.rows[min_int(lane, lanes.count - 1)] - job->known_from;
    routines->gather_rows(job->known + state->first_row, (int)rows, places, padded, state->gathered,
                          stride);
    return true;
}

static bool is_summed(const TileJob *job, const Runner *runner) {
    return job->product && job->product->summation != SUM_COMPENSATED &&
           runner_can_sum(runner, job->product->columns);
}

void tiles_run_packed(Runner *runner, const TileJob *job) {
    Tile tile; /* whose rows would take long to clear */
    tile.routines = runner->routines, tile.summed = is_summed(job, runner);
    tile.first_lane = 0, tile.lane_count = job->b.count, tile.padded_lanes = runner->panels->lanes;
    for (tile.first_row = 0; tile.first_row < job->a.count; tile.first_row += TILE_ROWS) {
        tile.row_count = (int)min_int(TILE_ROWS, job->a.count - tile.first_row);
        compute_tile(job, runner, &tile);
        job->reduce(&tile, job->context);
    }
}

static void run_panel(Worker *worker, const Plan *plan, int32_t first_lane, PieceState *state) {
    const TileJob *job = plan->job;
    Tile tile = {.routines = plan->routines, .first_lane = first_lane};
    tile.lane_count = (int)min_int(job->b.operand->panel_lanes, job->b.count - first_lane);
    tile.padded_lanes = (int)round_up(tile.lane_count, plan->routines->strip);
    const RowList lanes = {job->b.rows + first_lane, tile.lane_count};
    if (plan->computes && !runner_pack(&state->runner, lanes, first_lane - state->first_lane))
        return;
    tile.summed = !plan->reads && is_summed(job, &state->runner);
    for (int64_t first = state->first_row, until_poll = plan->tiles_per_poll;
         first < state->last_row; first += TILE_ROWS) {
        tile.first_row = (int32_t)first, tile.first_lane = first_lane;
        tile.row_count = (int)min_int(TILE_ROWS, job->a.count - first);
        if (plan->reads)
            fill_tile(plan, state, &tile);
        else
            compute_tile(job, &state->runner, &tile);
        tile.first_row += job->first_row, tile.first_lane += job->first_lane;
        job->reduce(&tile, job->context);
        if (--until_poll == 0) {
            if (team_stopped(worker))
                break;
            until_poll = plan->tiles_per_poll;
        }
    }
    if (plan->computes)
        runner_unpack(&state->runner);
}

/* Those of a's rows whose values are not known. */
static RowList list_missing(const TileJob *job, int64_t first_row, int64_t last_row,
                            int32_t *room) {
    int32_t count = 0;
    for (int64_t r = first_row; r < last_row; r++)
        if (!job->known || !job->known[r])
            room[count++] = job->a.rows[r];
    return (RowList){room, count};
}

/* The caller's functions, an inverted index and the cache each give their part of many panels at
 * once. */
static void run_piece(Worker *worker, void *context, int64_t piece) {
    const Plan *plan = context;
    const TileJob *job = plan->job;
    const int64_t across = divide_up(job->b.count, plan->lanes_per_piece);
    const int32_t first = (int32_t)(piece % across * plan->lanes_per_piece);
    const RowList lanes = {job->b.rows + first,
                           (int32_t)min_int(plan->lanes_per_piece, job->b.count - first)};
    const int64_t first_row = piece / across * plan->rows_per_piece;
    const int64_t rows = min_int(plan->rows_per_piece, job->a.count - first_row);
    const int64_t at_once = min_int(rows, plan->rows_at_once);
    PieceState state = {.first_lane = first};
    if (!runner_open(&state.runner, worker, job->a.operand, job->b.operand) ||
        (plan->indexes && !runner_index(&state.runner, lanes, at_once)))
        return;
    for (int64_t row = first_row; row < first_row + rows; row += at_once) {
        state.first_row = row, state.last_row = min_int(row + at_once, first_row + rows);
        int32_t room[LOOKED_UP_ROWS];
        const RowList missing =
            list_missing(job, row, plan->compares || plan->indexes ? state.last_row : row, room);
        if ((row > first_row && team_stopped(worker)) || !gather_known(plan, lanes, &state) ||
            (plan->compares &&
             !runner_compare(&state.runner, missing.rows, missing.count, lanes.rows, lanes.count)))
            break;
        if (plan->indexes && !runner_look_up(&state.runner, missing))
            break;
        for (int64_t lane = 0; lane < lanes.count; lane += job->b.operand->panel_lanes)
            run_panel(worker, plan, (int32_t)(first + lane), &state);
    }
    runner_drop_index(&state.runner);
}

/* Pieces become the blocks of the caller's function. They run on one thread, and so in order. */
static void plan_comparisons(Plan *plan, int64_t missing) {
    const int64_t n = max_int(plan->job->a.operand->rows.count, plan->job->b.operand->rows.count);
    const int64_t values = min_int(COMPARED_VALUES, n * n / FEWEST_BLOCKS);
    plan->compares = true;
    plan->rows_per_piece = min_int(COMPARED_ROWS, round_up(1 + n / FEWEST_BLOCKS, TILE_ROWS));
    plan->lanes_per_piece =
        round_up(1 + values / min_int(missing, plan->rows_per_piece), PANEL_LANES);
    if (plan->reads) /* so that the gathered values take little memory */
        plan->lanes_per_piece = min_int(plan->lanes_per_piece, MOST_SET_VARIABLES);
    if (plan->indexes)
        plan->lanes_per_piece = min_int(plan->lanes_per_piece, plan->job->b.operand->index_lanes);
}

static int64_t pieces_wanted(const Worker *worker) {
    return PIECES_PER_HELPER * team_spare_threads(worker);
}

bool tiles_lack_panels(const Worker *worker, const TileJob *job) {
    const Operand *a = job->a.operand;
    const double cycles = a->program->cycles * a->precision->cost * job->a.count;
    return divide_up(job->b.count, PANEL_LANES) < pieces_wanted(worker) &&
           job->a.count > FEWEST_PIECE_ROWS && cycles * PANEL_LANES >= 2 * TILE_PIECE_CYCLES;
}

/* For a job that allows any order. */
static int64_t rows_per_piece(const Worker *worker, const TileJob *job, int64_t lanes,
                              double row_cycles) {
    const int64_t down = divide_up(pieces_wanted(worker), divide_up(job->b.count, lanes));
    const double fewest = max_real(FEWEST_PIECE_ROWS, TILE_PIECE_CYCLES / row_cycles);
    const double rows = max_real(fewest, (double)job->a.count / (double)max_int(down, 1));
    return round_up((int64_t)min_real(rows, PIECE_ROWS), TILE_ROWS);
}

/* A row's entries are looked up once for each index, and known rows are gathered fastest in long
 * streams. So such pieces are as wide as the threads allow. */
static int64_t widest_lanes(const Worker *worker, const TileJob *job, int most) {
    const int64_t down =
        job->any_order ? divide_up(job->a.count,
                                   job->b.operand->index_lanes ? LOOKED_UP_ROWS : FEWEST_PIECE_ROWS)
                       : 1;
    const int64_t across =
        max_int(divide_up(job->b.count, most), divide_up(pieces_wanted(worker), down));
    return round_up(divide_up(job->b.count, across), PANEL_LANES);
}

bool tiles_run(Worker *worker, const TileJob *job) {
    const Operand *a = job->a.operand;
    if (!job->a.count || !job->b.count)
        return true;
    int32_t missing = job->a.count;
    for (int32_t i = 0; job->known && i < job->a.count; i++)
        missing -= job->known[i] != NULL;
    double cycles = a->program->cycles * a->precision->cost;
    double lane_cycles = missing * cycles + (job->a.count - missing) * KNOWN_CYCLES;
    const bool indexes = missing && job->b.operand->index_lanes;
    const bool gathers = missing < job->a.count && !are_consecutive(job->b.rows, job->b.count);
    /* Many narrow rows go a block at a time, which stays in the L2 cache for several panels. */
    const bool blocks = missing == job->a.count && missing > 2 * PIECE_ROWS && !job->any_order &&
                        job->b.count > PANEL_LANES && a->program->cycles < CYCLES_WORTH_CACHING;
    const int64_t lanes = indexes   ? widest_lanes(worker, job, job->b.operand->index_lanes)
                          : gathers ? widest_lanes(worker, job, STRETCH_LANES)
                          : blocks  ? widest_lanes(worker, job, BLOCKED_LANES)
                                    : PANEL_LANES;
    Plan plan = {
        .job = job,
        .routines = routines_for(worker, a->precision),
        .reads = missing < job->a.count,
        .computes = missing > 0,
        .indexes = indexes,
        .lanes_per_piece =
            indexes || gathers || blocks
                ? lanes
                : round_up(1 + (int64_t)(TILE_PIECE_CYCLES / lane_cycles), PANEL_LANES),
        .rows_per_piece =
            job->any_order
                ? rows_per_piece(worker, job, lanes, lane_cycles / job->a.count * (double)lanes)
                : job->a.count,
        .rows_at_once = gathers && !missing  ? TILE_ROWS
                        : indexes || gathers ? LOOKED_UP_ROWS
                        : blocks             ? PIECE_ROWS
                                             : job->a.count,
        .tiles_per_poll = 1 + (int64_t)(CYCLES_PER_POLL / (cycles * TILE_ROWS * PANEL_LANES)),
    };
    if (plan.computes && program_has(a->program, FSVM_FUNCTION))
        plan_comparisons(&plan, missing);
    int64_t pieces = divide_up(job->b.count, plan.lanes_per_piece) *
                     divide_up(job->a.count, plan.rows_per_piece);
    return team_run(worker, pieces, lane_cycles * job->b.count, run_piece, &plan);
}
