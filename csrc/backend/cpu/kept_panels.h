/* Packed panels that last from one round to the next. A panel that meets only a few terms takes
 * longer to pack than to use. A kept one gives the same bits as a new one. */
#pragma once

#include "backend/cpu/reader.h"

typedef struct KeptPanels KeptPanels;

/* Whether the program is a function of one base quantity, of rows with few columns. */
bool can_keep_panels(const Operand *operand);

/* Room for the panels of so many rows, or for as many of them as an allowance holds. The caller
 * frees it. NULL on failure. */
KeptPanels *kept_panels_create(const Reader *reader, const Operand *operand, int32_t rows);
const Operand *kept_panels_operand(const KeptPanels *kept);

/* Runs a small job, whose lanes are the panel of that number, on an open runner. `kept` may be
 * NULL. One thread at a time may use each panel. */
void run_kept_panel(Runner *runner, KeptPanels *kept, int32_t number, const TileJob *job);
void prefetch_kept_panel(const KeptPanels *kept, int32_t number);
