/* Working-set selection: the last set's free variables, then each side's worst violators. */
#pragma once

#include "solver/active.h"

typedef struct {
    int32_t variable, entered; /* the second is the round in which it joined */
} SetMember;

typedef struct {
    int32_t capacity, starts[PARTS + 1];
    int32_t round;
    int32_t *places;    /* in the active set, increasing */
    SetMember *members; /* likewise */
    SetMember *kept;    /* work space, as is the next */
    uint64_t *keys;
} WorkingSet;

void working_set_lay_out(WorkingSet *set, Arena *arena, const Dual *dual, int32_t most);
void working_set_clear(WorkingSet *set); /* for a new active set */
/* Flags the next set as SELECTED, shrinks the active set if asked to, and lists the places. */
void select_working_set(WorkingSet *set, Active *active, bool shrinks);

/* The first flags a ranking's highest places as SELECTED, and the second lists those of a part that
 * are. Both return how many. */
int32_t select_ranked(Active *active, Ranking *ranking);
int32_t list_selected(const Active *active, int part, int32_t *places);
