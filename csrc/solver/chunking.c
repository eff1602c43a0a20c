#include "solver/chunking.h"

/* A chunk holds every free variable, as steps beside frozen ones would only zigzag. */
static const double SMALLEST_CHUNK = 8192, CHUNK_PER_FREE = 2;
static const double FEWEST_CHUNKS = 3;      /* that the active variables must fill */
static const double CHUNK_GAP_SHARE = 0.25; /* the variables outside would undo further rounds */
static const double CHUNK_SWEEPS = 3; /* so do those after each variable has had so many turns */

typedef struct {
    Active own; /* its rounds may shrink it */
    int32_t capacity, count;
    int32_t *places; /* in the whole active set */
    double *old_beta;
    uint64_t *keys;
    Terms terms;
} Chunking;

static void lay_out(Chunking *chunk, Arena *arena) {
    Active *own = &chunk->own;
    const int64_t n = chunk->capacity;
    TAKE(own->variables, n), TAKE(own->rows, n), TAKE(own->gradient, n);
    TAKE(own->flags, n), TAKE(own->listed, n);
    TAKE(chunk->places, n), TAKE(chunk->old_beta, n), TAKE(chunk->keys, n + 1);
    TAKE(chunk->terms.rows, n), TAKE(chunk->terms.coefficients, n);
}

/* The worst violators among the variables that can move only this way. */
static void select_side(Chunking *chunk, Active *active, int part, unsigned move, int32_t want) {
    const Extremes extremes = active->extremes[part];
    const double from = move == CAN_GROW ? extremes.low : extremes.up;
    const double per_gap = (move == CAN_GROW ? 1 : -1) / (extremes.up - extremes.low);
    Ranking ranking = {.keys = chunk->keys, .want = want};
    for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
        const float score = (float)((active->gradient[at] - from) * per_gap);
        offer(&ranking, key_of(score, at), (score > 0) & (active->flags[at] == move));
    }
    select_ranked(active, &ranking);
}

static void select_chunk(Chunking *chunk, Active *active, bool shrinks) {
    for (int32_t at = 0; at < active_count(active); at++)
        active->flags[at] |= (active->flags[at] == FREE) * SELECTED;
    const int parts = has_two_parts(active->dual) ? 2 : 1;
    const int32_t each_side = (chunk->capacity - active->free_count) / (2 * parts);
    for (int part = 0; part < parts; part++)
        if (active->extremes[part].up > active->extremes[part].low) {
            select_side(chunk, active, part, CAN_GROW, each_side);
            select_side(chunk, active, part, CAN_SHRINK, each_side);
        }
    active->dual->kernel->cycles += ACTIVE_VARIABLE_CYCLES * active_count(active);
    if (shrinks)
        shrink(active, 0);

    Active *own = &chunk->own;
    for (int part = 0; part < PARTS; part++) {
        chunk->count += list_selected(active, part, chunk->places + chunk->count);
        own->starts[part + 1] = chunk->count;
    }
    for (int32_t k = 0; k < chunk->count; k++) {
        const int32_t at = chunk->places[k], i = own->variables[k] = active->variables[at];
        own->rows[k] = active->rows[at], own->gradient[k] = active->gradient[at];
        chunk->old_beta[k] = active->dual->beta[i];
    }
    active_refresh(own);
}

static void solve_chunk(Chunking *chunk, Smo *smo, Dual *dual, Budget *budget,
                        const Strategy *strategy, double goal) {
    const double most_rounds = CHUNK_SWEEPS * chunk->count / smo->set.capacity;
    working_set_clear(&smo->set);
    for (int32_t round = 0; smo_round(smo, &chunk->own, dual, budget, strategy, goal); round++)
        if (round >= most_rounds || !(chunk->own.gap > goal) || out_of_steps(budget) ||
            lacks_time(budget, 0))
            break;
    working_set_clear(&smo->set);
}

static bool update_all(const Chunking *chunk, Active *active, const Strategy *strategy,
                       double goal) {
    const Dual *dual = active->dual;
    Terms terms = chunk->terms;
    for (int32_t k = 0; k < chunk->count; k++) {
        const int32_t at = chunk->places[k], i = active->variables[at];
        add_term(&terms, active->rows[at], chunk->old_beta[k] - dual->beta[i]);
        active->flags[at] = moves_of(dual, i);
    }
    const RowList places = {chunk->places, chunk->count};
    return terms.count && active_update(active, strategy->precision, &terms, places, NULL,
                                        step_slack(strategy, goal, terms.count));
}

/* A device passes over all variables at little cost, and cached rows are whole anyway. */
static bool chunks_pay(const Active *active, double capacity) {
    const Reader *kernel = active->dual->kernel;
    return active_count(active) >= FEWEST_CHUNKS * capacity && !kernel->backend->fetch &&
           !kernel->traits->linear && (!kernel->traits->costs.caches_rows || kernel->skipped);
}

bool chunk_round(Smo *smo, Active *active, Dual *dual, Budget *budget, const Strategy *strategy,
                 double goal) {
    const double capacity = max_real(SMALLEST_CHUNK, CHUNK_PER_FREE * active->free_count);
    if (!chunks_pay(active, capacity))
        return smo_round(smo, active, dual, budget, strategy, goal);
    Chunking chunk = {.own.dual = dual, .capacity = (int32_t)capacity};
    Arena arena = {0};
    lay_out(&chunk, &arena);
    arena = (Arena){.memory = team_allocate(dual->kernel->worker, 1, arena.used)};
    if (!arena.memory)
        return false;
    lay_out(&chunk, &arena);
    select_chunk(&chunk, active, strategy->shrinks);
    solve_chunk(&chunk, smo, dual, budget, strategy, max_real(goal, CHUNK_GAP_SHARE * active->gap));
    const bool changed = update_all(&chunk, active, strategy, goal);
    end_stage(budget, FSVM_UPDATE);
    memory_free(arena.memory);
    return changed;
}
