/* Sums of cached rows, a long stretch of each row at a time. */
#pragma once

#include "backend/cpu/tiles.h"

/* Whether a job is a plain product whose rows are all known, and whose lanes are in order and so
 * many that gathering them would read most of those rows' memory anyway. A row has `size` values.
 */
bool suits_stretches(const TileJob *job, int32_t size);

/* Does what tiles_run would, to the bit. */
bool sum_by_stretches(Worker *worker, const TileJob *job, int32_t size);
