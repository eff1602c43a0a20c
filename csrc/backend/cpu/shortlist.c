#include "backend/cpu/shortlist.h"

#include <math.h>
#include <stdlib.h>

void shortlist_clear(Shortlist *list) {
    list->count = 0;
    for (int64_t i = 0; i < list->wanted; i++)
        list->lows[i] = -INFINITY;
}

static void replace_worst(double *heap, int64_t count, double low) {
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= low)
            break;
        heap[at] = heap[child];
    }
    heap[at] = low;
}

bool shortlist_add(Shortlist *list, Candidate candidate) {
    const int64_t room = shortlist_room(list->wanted);
    list->candidates[list->count++] = candidate;
    if (candidate.score - candidate.error > shortlist_floor(list))
        replace_worst(list->lows, list->wanted, candidate.score - candidate.error);
    if (list->count < room)
        return true;
    shortlist_prune(list);
    return list->count < (list->wanted + room) / 2;
}

void shortlist_prune(Shortlist *list) {
    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++) {
        const Candidate candidate = list->candidates[kept] = list->candidates[i];
        kept += candidate.score + candidate.error >= shortlist_floor(list);
    }
    list->count = kept;
}

static int best_first(const void *first, const void *second) {
    const Candidate *a = first, *b = second;
    return a->score > b->score ? -1 : a->score < b->score ? 1 : a->row - b->row;
}

void shortlist_settle(Shortlist *list) {
    qsort(list->candidates, (size_t)list->count, sizeof(Candidate), best_first);
    list->count = list->wanted;
    for (int64_t i = 0; i < list->wanted; i++)
        list->lows[i] = list->candidates[list->wanted - 1 - i].score;
}
