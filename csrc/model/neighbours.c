/* Each query's nearest rows. A row's score is k(x, z) - k(z, z) / 2, less a constant.
 *
 * Where the program is just a Euclidean distance, tiles of products only screen the rows, with a
 * proven bound, and differences of the caller's own values decide between those that remain. So
 * the answer is the same at any level, and the level may follow how well the screen does. */
#include <math.h>
#include <string.h>

#include "kernel/bounds.h"
#include "kernel/gram.h"
#include "kernel/queries.h"
#include "model/shortlist.h"
#include "runtime/base.h"

/* Float32 gives up once it has let through about this share of the rows, each of which costs many
 * values of a float64 tile. */
static const double MOST_LET_THROUGH = 0.01;

typedef struct {
    fsvm_gram *gram;
    const fsvm_matrix *queries;
    const fsvm_neighbours *out;
    bool screens;
    double least_diagonal;
    double *row_errors; /* at the level in use */
    bool *done;         /* for each panel of queries */
    _Atomic bool needs_double;
} Search;

/* One panel of queries, on one thread. */
typedef struct {
    Worker *worker;
    Search *search;
    const Operand *known;
    int64_t first;
    double allowance; /* of exact distances */
    Shortlist lists[PANEL_LANES];
    double errors[PANEL_LANES];
    _Alignas(64) char limits[PANEL_LANES * sizeof(double)]; /* in the tiles' precision */
} Sweep;

/* A row's share of the error of a distance from products, and of the one that settles it. */
static double error_of(const Operand *operand, int32_t row) {
    const PackedRows *packed = &operand->parts->packed;
    const bool single = operand->level == LEVEL_SINGLE;
    const double norm =
        -2.0 * (single ? ((float *)packed->offsets)[row] : ((double *)packed->offsets)[row]);
    const int64_t entries =
        packed->starts ? packed->starts[row + 1] - packed->starts[row] : packed->width;
    const double share = bounds_sum_error(operand->program->steps, (Extent){norm, entries}) *
                         (single ? 1 : DBL_EPSILON / FLT_EPSILON);
    return 2 * (share + 2 * DBL_EPSILON * (double)entries) * norm +
           (double)entries * (single ? FLT_MIN : DBL_MIN);
}

static void set_limit(Sweep *sweep, int lane, double limit) {
    if (sweep->known->level == LEVEL_SINGLE)
        ((float *)sweep->limits)[lane] = (float)limit;
    else
        ((double *)sweep->limits)[lane] = limit;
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
            matrix_read(worker, &gram->inputs[step->input], gram->rows[own->row], &query);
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
        uint64_t lanes = tile->routines->reaching(tile->rows[r], shift + error, tile->padded_lanes,
                                                  sweep->limits + (size_t)tile->first_lane * size);
        for (lanes &= UINT64_MAX >> (64 - tile->lane_count); lanes; lanes &= lanes - 1) {
            const int at = __builtin_ctzll(lanes), lane = tile->first_lane + at;
            const double value = size == sizeof(float) ? ((const float *)tile->rows[r])[at]
                                                       : ((const double *)tile->rows[r])[at];
            offer(sweep, lane, (Candidate){value + shift, error + sweep->errors[lane], value, row});
        }
    }
}

/* False if float32 gave up. */
static bool sweep_panel(Worker *worker, Search *search, Side known, Side chunk, int64_t first) {
    const int64_t wanted = search->out->count, room = shortlist_room(wanted);
    const size_t list_bytes = (size_t)room * sizeof(Candidate) + (size_t)wanted * sizeof(double);
    char *memory = team_scratch(worker, SCRATCH_BLOCK, (size_t)chunk.count * list_bytes);
    if (!memory)
        return true;
    Sweep sweep = {.worker = worker,
                   .search = search,
                   .known = known.operand,
                   .first = first,
                   .allowance = INFINITY};
    if (known.operand->level == LEVEL_SINGLE)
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

static void search_chunk(Worker *worker, void *context, Side known, Side chunk, int64_t first) {
    Search *search = context;
    const bool too_coarse = known.operand->level == LEVEL_SINGLE && search->needs_double;
    if (!search->done[first / PANEL_LANES] && !too_coarse)
        search->done[first / PANEL_LANES] = sweep_panel(worker, search, known, chunk, first);
    if (!search->done[first / PANEL_LANES])
        search->needs_double = true;
}

static void search_at(Worker *worker, Search *search, Level level) {
    const Operand *known = gram_operand(worker, search->gram, level);
    for (int32_t row = 0; known && search->screens && row < search->gram->count; row++)
        search->row_errors[row] = error_of(known, row);
    queries_visit(worker, (Queries){known, queries_of(search->queries), PANEL_LANES, 0,
                                    search_chunk, search});
}

static void find(Worker *worker, void *context, int64_t unused) {
    (void)unused;
    Search *search = context;
    const fsvm_gram *gram = search->gram;
    const int64_t panels = divide_up(search->queries->height, PANEL_LANES);
    search->screens = program_is(&gram->program, FSVM_DISTANCE);
    search->least_diagonal = INFINITY;
    for (int32_t row = 0; row < gram->count; row++)
        search->least_diagonal = min_real(search->least_diagonal, search->out->diagonal[row]);
    search->row_errors = team_allocate(worker, gram->count, sizeof(double));
    search->done = team_allocate(worker, panels, sizeof(bool));
    if (!team_stopped(worker)) {
        memset(search->done, 0, (size_t)panels * sizeof(bool));
        const double largest = gram->rounding.largest_size * gram->rounding.largest_size;
        search->needs_double = !search->screens || largest > SINGLE_RANGE;
        if (!search->needs_double)
            search_at(worker, search, LEVEL_SINGLE);
        if (search->needs_double)
            search_at(worker, search, search->screens ? LEVEL_DOUBLE : gram->rounding.highest);
    }
    memory_free(search->row_errors);
    memory_free(search->done);
}

fsvm_error fsvm_find_neighbours(const fsvm_call *call, fsvm_gram *gram, const fsvm_matrix *queries,
                                const fsvm_neighbours *neighbours) {
    return team_call(call, find, &(Search){.gram = gram, .queries = queries, .out = neighbours});
}
