#include "backend/cpu/tiles.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/runner.h"

/* A piece's rows of a: so many that packing a panel again costs little, or not too much. */
enum { PIECE_ROWS = 32 * TILE_ROWS, FEWEST_PIECE_ROWS = 2 * TILE_ROWS };
enum { PIECES_PER_HELPER = 6 }; /* so that the threads end at about the same time */
/* A block for the caller's function: enough to hide the cost of a call, but 2 MB at most, and a
 * small part of the whole matrix. */
enum { COMPARED_ROWS = 5 * TILE_ROWS, COMPARED_VALUES = 1 << 18, FEWEST_BLOCKS = 16 };
/* Rows that meet an inverted index at once: their sums take up to 2 MB in float32. */
enum { LOOKED_UP_ROWS = 10 * TILE_ROWS };
_Static_assert((int)COMPARED_ROWS <= (int)LOOKED_UP_ROWS, "a compared block is looked up at once");

typedef struct {
    const TileJob *job;
    const Routines *routines;
    bool computes, compares, indexes;
    int64_t lanes_per_piece, rows_per_piece, tiles_per_poll;
} Plan;

/* What one thread holds while it works through a panel. */
typedef struct {
    Runner runner;
    int32_t rows[PANEL_LANES];   /* padded with the last one */
    int32_t places[PANEL_LANES]; /* of those rows among known values */
    int64_t lines[PANEL_LANES];  /* the cache lines that hold those places, in bytes */
    int line_count;
    bool contiguous;
} PanelState;

/* Known rows lie far apart in memory, and a panel's share of each is too short for the processor
 * to see a stream, so ask for the next tile's share early. */
static void prefetch_known(const PanelState *state, const char *row) {
    for (int line = 0; row && line < state->line_count; line++)
        __builtin_prefetch(row + state->lines[line], 0, 2);
}

/* Points the tile's rows at their values. The state holds the computed ones, then the gathered
 * ones; known ones that lie side by side are read in place. */
static void fill_tile(const Plan *plan, PanelState *state, Tile *tile) {
    const TileJob *job = plan->job;
    const size_t size = plan->routines->real_size, row_bytes = (size_t)tile->padded_lanes * size;
    const void *const *known = job->known ? job->known + tile->first_row : NULL;
    int32_t missing[TILE_ROWS];
    int count = 0;
    for (int r = 0; r < tile->row_count; r++)
        if (!known || !known[r]) {
            tile->rows[r] = state->runner.values + (size_t)count * row_bytes;
            missing[count++] = job->a.rows[tile->first_row + r];
        }
    if (count)
        runner_run(&state->runner, missing, count);
    for (int r = 0; known && r < tile->row_count; r++) {
        if (tile->first_row + r + TILE_ROWS < job->a.count)
            prefetch_known(state, known[r + TILE_ROWS]);
        if (known[r] && state->contiguous) {
            tile->rows[r] = (const char *)known[r] + (size_t)state->places[0] * size;
        } else if (known[r]) {
            void *out = state->runner.values + (size_t)count++ * row_bytes;
            plan->routines->gather(known[r], state->places, tile->padded_lanes, out);
            tile->rows[r] = out;
        }
    }
}

static void set_up_panel(const Plan *plan, const Tile *tile, PanelState *state) {
    const TileJob *job = plan->job;
    for (int lane = 0; lane < tile->padded_lanes; lane++)
        state->rows[lane] = job->b.rows[tile->first_lane + min_int(lane, tile->lane_count - 1)];
    state->contiguous = true;
    state->line_count = 0;
    for (int lane = 0; job->known && lane < tile->padded_lanes; lane++) {
        state->places[lane] = state->rows[lane] - job->known_from;
        state->contiguous &= state->rows[lane] - lane == state->rows[0];
        int64_t line = state->places[lane] * (int64_t)plan->routines->real_size & -CACHE_LINE;
        if (!lane || line != state->lines[state->line_count - 1])
            state->lines[state->line_count++] = line;
    }
}

static void run_panel(Worker *worker, const Plan *plan, int32_t first_lane, int64_t first_row,
                      int64_t last_row, PanelState *state) {
    const TileJob *job = plan->job;
    Tile tile = {.routines = plan->routines, .first_lane = first_lane};
    tile.lane_count = (int)min_int(job->b.operand->panel_lanes, job->b.count - first_lane);
    tile.padded_lanes = (int)round_up(tile.lane_count, plan->routines->strip);
    set_up_panel(plan, &tile, state);
    if (plan->computes && !runner_pack(&state->runner, state->rows, tile.lane_count,
                                       first_lane % plan->lanes_per_piece))
        return;
    for (int64_t first = first_row, until_poll = plan->tiles_per_poll; first < last_row;
         first += TILE_ROWS) {
        tile.first_row = (int32_t)first, tile.first_lane = first_lane;
        tile.row_count = (int)min_int(TILE_ROWS, job->a.count - first);
        fill_tile(plan, state, &tile);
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

/* The caller's functions and an inverted index each give their part of many panels at once. */
static void run_piece(Worker *worker, void *context, int64_t piece) {
    const Plan *plan = context;
    const TileJob *job = plan->job;
    const int64_t across = divide_up(job->b.count, plan->lanes_per_piece);
    const int32_t first = (int32_t)(piece % across * plan->lanes_per_piece);
    const RowList lanes = {job->b.rows + first,
                           (int32_t)min_int(plan->lanes_per_piece, job->b.count - first)};
    const int64_t first_row = piece / across * plan->rows_per_piece;
    const int64_t rows = min_int(plan->rows_per_piece, job->a.count - first_row);
    const int64_t at_once = plan->indexes ? min_int(rows, LOOKED_UP_ROWS) : rows;
    PanelState state;
    if (!runner_open(&state.runner, worker, job->a.operand, job->b.operand) ||
        (plan->indexes && !runner_index(&state.runner, lanes, at_once)))
        return;
    for (int64_t row = first_row; row < first_row + rows; row += at_once) {
        const int64_t last_row = min_int(row + at_once, first_row + rows);
        int32_t room[LOOKED_UP_ROWS];
        const RowList missing =
            list_missing(job, row, plan->compares || plan->indexes ? last_row : row, room);
        if ((row > first_row && team_stopped(worker)) ||
            (plan->compares &&
             !runner_compare(&state.runner, missing.rows, missing.count, lanes.rows, lanes.count)))
            break;
        if (plan->indexes)
            runner_look_up(&state.runner, missing);
        for (int64_t lane = 0; lane < lanes.count; lane += job->b.operand->panel_lanes)
            run_panel(worker, plan, (int32_t)(first + lane), row, last_row, &state);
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

/* A row's entries are looked up once for each index, so those are as wide as the threads allow. */
static int64_t indexed_lanes(const Worker *worker, const TileJob *job) {
    const int64_t down = job->any_order ? divide_up(job->a.count, LOOKED_UP_ROWS) : 1;
    const int64_t across = max_int(divide_up(job->b.count, job->b.operand->index_lanes),
                                   divide_up(pieces_wanted(worker), down));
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
    const int64_t lanes = indexes ? indexed_lanes(worker, job) : PANEL_LANES;
    Plan plan = {
        .job = job,
        .routines = routines_for(worker, a->precision),
        .computes = missing > 0,
        .indexes = indexes,
        .lanes_per_piece =
            indexes ? lanes : round_up(1 + (int64_t)(TILE_PIECE_CYCLES / lane_cycles), PANEL_LANES),
        .rows_per_piece =
            job->any_order
                ? rows_per_piece(worker, job, lanes, lane_cycles / job->a.count * (double)lanes)
                : job->a.count,
        .tiles_per_poll = 1 + (int64_t)(CYCLES_PER_POLL / (cycles * TILE_ROWS * PANEL_LANES)),
    };
    if (plan.computes && program_has(a->program, FSVM_FUNCTION))
        plan_comparisons(&plan, missing);
    int64_t pieces = divide_up(job->b.count, plan.lanes_per_piece) *
                     divide_up(job->a.count, plan.rows_per_piece);
    return team_run(worker, pieces, lane_cycles * job->b.count, run_piece, &plan);
}
