/* Chunking, for very many active variables. A chunk of them takes many rounds of SMO on its own,
 * and then one product brings the others' gradients up to date. So the passes over all of them are
 * few, and a variable that moves many times in a chunk is only one term of that product. */
#pragma once

#include "solver/smo.h"

/* As `smo_round`, which it is unless the active variables are far more than a chunk. */
bool chunk_round(Smo *smo, Active *active, Dual *dual, Budget *budget, const Strategy *strategy,
                 double goal);
