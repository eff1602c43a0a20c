/* The rows that may still be among one query's best, when scores are known only within errors.
 * Of two rows with one score, the earlier is the better. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double score, error, value;
    int32_t row;
} Candidate;

typedef struct {
    int64_t wanted, count;
    Candidate *candidates; /* room for shortlist_room */
    double *lows;          /* a heap of the `wanted` best lower bounds, with the worst on top */
} Shortlist;

static inline int64_t shortlist_room(int64_t wanted) { return 2 * wanted + 32; }

/* What a later row's score must exceed. */
static inline double shortlist_floor(const Shortlist *list) { return list->lows[0]; }

void shortlist_clear(Shortlist *list);

/* False if the list is now crowded, and must be settled before the next row. */
bool shortlist_add(Shortlist *list, Candidate candidate);

/* Drops the candidates that can no longer be among the best. */
void shortlist_prune(Shortlist *list);

/* Keeps just the best, in order. Every error must be 0. */
void shortlist_settle(Shortlist *list);
