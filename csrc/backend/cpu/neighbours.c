/* Each query's nearest rows. A row's score is k(x, z) - k(z, z) / 2, less a constant.
 *
 * Where the program is just a Euclidean distance, tiles of products only screen the rows, with a
 * proven bound, and differences of the caller's own values decide between those that remain. So
 * the answer is the same in any precision, which may follow how well the screen does. */
#include "backend/cpu/operations.h"
#include "backend/cpu/point_tree.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/shortlist.h"
#include "kernel/bounds.h"

/* A reduced precision gives up once it has let through about this share of the rows, each of which
 * costs many values of a float64 tile. */
static const double MOST_LET_THROUGH = 0.01;

typedef struct {
    const fsvm_gram *gram;
    const fsvm_matrix *queries;
    const fsvm_neighbours *out;
    bool screens;
    double least_diagonal;
    const Operand *known; /* in the precision in use */
    double *row_errors;   /* likewise */
    bool *done;           /* for each panel of queries */
    _Atomic bool too_coarse;
} Search;

/* One panel of queries, on one thread. */
typedef struct {
    Worker *worker;
    Search *search;
    int64_t first;
    double allowance; /* of exact distances */
    Shortlist lists[PANEL_LANES];
    double errors[PANEL_LANES];
    _Alignas(64) char limits[PANEL_LANES * sizeof(double)]; /* in the tiles' precision */
} Sweep;

/* A row's share of the error of a distance from products, and of the one that settles it. */
static double error_of(const Operand *operand, int32_t row) {
    const PackedRows *packed = &operand->parts->packed;
    const Precision *precision = operand->precision;
    const double norm = -2.0 * precision->accumulation->get(packed->offsets, row);
    const int64_t entries =
        packed->starts ? packed->starts[row + 1] - packed->starts[row] : packed->width;
    const double share =
        bounds_sum_error(operand->program->steps, precision, (Extent){norm, .entries = entries});
    return 2 * (share + 2 * DBL_EPSILON * (double)entries) * norm +
           (double)entries * precision->storage->smallest;
}

static void set_limit(Sweep *sweep, int lane, double limit) {
    sweep->search->known->precision->accumulation->put(sweep->limits, &(int64_t){lane}, &limit, 1);
}

static void measure_exactly(Sweep *sweep, int lane) {
    Worker *worker = sweep->worker;
    const fsvm_gram *gram = sweep->search->gram;
    const fsvm_step *step = &gram->program.steps->given;
    const Entries read =
        matrix_read(worker, &sweep->search->queries[step->input], sweep->first + lane, NULL);
    const size_t bytes = (size_t)read.count * sizeof(double);
    Entries query = {read.count, team_allocate(worker, 2 * read.count, sizeof(double)), NULL};
    if (query.columns && read.values) {
        memcpy(query.columns, read.columns, bytes);
        query.values = memcpy(query.columns + read.count, read.values, bytes);
    }
    const Shortlist *list = &sweep->lists[lane];
    for (int64_t i = 0; i < list->count && (i % TILE_ROWS || !team_stopped(worker)); i++) {
        Candidate *own = &list->candidates[i];
        if (own->error == 0)
            continue;
        const Entries difference =
            matrix_read(worker, &gram->rows.inputs[step->input], gram->rows.rows[own->row], &query);
        own->score = own->value = -frame_norm(step, difference, 1) / 2;
        own->error = 0;
        sweep->allowance--;
        if (!isfinite(own->score))
            team_fail(worker, FSVM_OVERFLOW);
    }
    memory_free(query.columns);
}

static void settle(Sweep *sweep, int lane) {
    if (sweep->search->screens)
        measure_exactly(sweep, lane);
    shortlist_settle(&sweep->lists[lane]);
}

static void offer(Sweep *sweep, int lane, Candidate candidate) {
    Shortlist *list = &sweep->lists[lane];
    if (!isfinite(candidate.score + candidate.error)) {
        if (!sweep->search->screens)
            team_fail(sweep->worker, FSVM_OVERFLOW);
        candidate.score = 0, candidate.error = INFINITY;
    }
    if (candidate.score + candidate.error <= shortlist_floor(list))
        return;
    if (!shortlist_add(list, candidate))
        settle(sweep, lane);
    set_limit(sweep, lane, shortlist_floor(list) - sweep->errors[lane]);
}

static void reduce_to_shortlists(const Tile *tile, const void *context) {
    Sweep *sweep = *(Sweep *const *)context;
    const Search *search = sweep->search;
    const size_t size = tile->routines->real_size;
    for (int r = 0; r < tile->row_count && sweep->allowance > 0; r++) {
        const int32_t row = tile->first_row + r;
        const double error = search->screens ? search->row_errors[row] : 0;
        const double shift =
            search->screens ? 0 : (search->least_diagonal - search->out->diagonal[row]) / 2;
        uint64_t lanes = tile->routines->at_least(tile->rows[r], shift + error, tile->padded_lanes,
                                                  sweep->limits + (size_t)tile->first_lane * size);
        for (lanes &= UINT64_MAX >> (64 - tile->lane_count); lanes; lanes &= lanes - 1) {
            const int at = __builtin_ctzll(lanes), lane = tile->first_lane + at;
            const double value = tile->routines->accumulation->get(tile->rows[r], at);
            offer(sweep, lane, (Candidate){value + shift, error + sweep->errors[lane], value, row});
        }
    }
}

/* False if a reduced precision gave up. */
static bool sweep_panel(Worker *worker, Search *search, Side known, Side chunk, int64_t first) {
    const int64_t wanted = search->out->count, room = shortlist_room(wanted);
    const size_t list_bytes = (size_t)room * sizeof(Candidate) + (size_t)wanted * sizeof(double);
    char *memory = team_scratch(worker, SCRATCH_BLOCK, (size_t)chunk.count * list_bytes);
    if (!memory)
        return true;
    Sweep sweep = {.worker = worker, .search = search, .first = first, .allowance = INFINITY};
    if (is_reduced(known.operand->precision))
        sweep.allowance = chunk.count * ((double)room + MOST_LET_THROUGH * known.count);
    for (int lane = 0; lane < chunk.count; lane++, memory += list_bytes) {
        Candidate *candidates = (Candidate *)memory;
        sweep.lists[lane] = (Shortlist){wanted, 0, candidates, (double *)(candidates + room)};
        shortlist_clear(&sweep.lists[lane]);
        sweep.errors[lane] = search->screens ? error_of(chunk.operand, lane) : 0;
        set_limit(&sweep, lane, -INFINITY);
    }
    tiles_run(worker, &(TileJob){.a = known,
                                 .b = chunk,
                                 .reduce = reduce_to_shortlists,
                                 .context = &(Sweep *){&sweep}});
    if (sweep.allowance <= 0)
        return false;
    for (int lane = 0; lane < chunk.count && !team_stopped(worker); lane++) {
        shortlist_prune(&sweep.lists[lane]);
        settle(&sweep, lane);
        for (int64_t i = 0, at = (first + lane) * wanted; i < wanted; i++, at++) {
            search->out->rows[at] = sweep.lists[lane].candidates[i].row;
            search->out->values[at] = sweep.lists[lane].candidates[i].value;
        }
    }
    return true;
}

static void search_chunk(Reader *reader, void *context, const Chunk *chunk) {
    Search *search = context;
    bool *done = &search->done[chunk->first / PANEL_LANES];
    if (!*done && !search->too_coarse)
        *done = sweep_panel(reader->worker, search, side_of(search->known, NULL, chunk->all),
                            side_of(NULL, chunk->queries, chunk->rows), chunk->first);
    if (!*done)
        search->too_coarse = true;
}

/* False if some panels need a better precision. */
static bool search_in(Reader *reader, Search *search, const Precision *precision) {
    const double size = reader->traits->errors.largest_size;
    if (is_reduced(precision) && size * size > precision_range(precision))
        return false;
    search->too_coarse = false;
    search->known = own_operand_for(reader, precision, true);
    for (int32_t row = 0; search->known && search->screens && row < reader->traits->count; row++)
        search->row_errors[row] = error_of(search->known, row);
    const fsvm_queries queries = {search->queries, NULL, search->queries->height};
    visit_chunks(reader, (Chunks){precision, queries, PANEL_LANES, 0, search_chunk, search});
    return !search->too_coarse;
}

bool cpu_nearest(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out) {
    bool *done =
        team_temporary(reader->worker, divide_up(queries->height, PANEL_LANES), sizeof *done);
    if (!done || nearest_by_boxes(reader, queries, out, done))
        return done;
    const ErrorModel *errors = &reader->traits->errors;
    Search search = {reader->gram,
                     queries,
                     out,
                     program_is(&reader->gram->program, FSVM_DISTANCE),
                     .least_diagonal = INFINITY,
                     .row_errors =
                         team_temporary(reader->worker, reader->traits->count, sizeof(double)),
                     .done = done};
    for (int32_t row = 0; row < reader->traits->count; row++)
        search.least_diagonal = min_real(search.least_diagonal, out->diagonal[row]);
    const Precision *precision = search.screens ? errors->precisions : errors->highest;
    precision += precision->rounds_rows; /* whose bounds are not known of new rows */
    while (!team_stopped(reader->worker) && !search_in(reader, &search, precision))
        precision++;
    return !team_stopped(reader->worker);
}
