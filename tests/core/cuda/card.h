/* The card that the CUDA back end is checked on: the emulation, or with --card a real one. */
#pragma once

#include "../emulation/emulation.h"
#include "check.h"

enum { HELD_ROWS = 1400 }; /* so many that the card holds a solve's gradient */

/* The emulation's controls. They are NULL on a real card. */
typedef struct {
    __typeof__(emulation_get) *get;
    __typeof__(emulation_set) *set;
    __typeof__(emulation_fail) *fail;
    __typeof__(emulation_corrupt) *corrupt;
    __typeof__(emulation_kernels) *kernels;
} Controls;
extern Controls emulation;

/* Each job starts with this. It gives the settings of a back end with pools. */
fsvm_cuda_settings load_card(void);

/* It ends the checks if there is no card. */
fsvm_backend *open_card(fsvm_cuda_settings settings);

/* Raises its costs, so that small examples take the sparse layout and use the cache. */
fsvm_backend *make_dear(fsvm_backend *backend);

/* Raises the cost of all of its values, so that a few thousand rows repay skipping, and take
 * several requests. */
fsvm_backend *make_values_dear(fsvm_backend *backend);

/* Nothing is held on the emulated card, and no rule of the driver has been broken. */
void expect_clean_card(void);
/* Takes whatever is allocated on it off its books. */
void forget_card(void);

/* One of the emulation's counters, which then starts again from 0. */
long long take_count(const char *name);
