/* Sums of cached rows, a long stretch of each row at a time. */
#pragma once

#include "backend/cpu/tiles.h"

/* Whether gathering so many lanes would read most of a row's memory anyway. It has `size` values.
 */
bool is_dense_enough(int32_t lanes, int32_t size);

/* Whether a job is a plain product with such lanes, whose rows are all known. */
bool suits_stretches(const TileJob *job, int32_t size);

/* Does what tiles_run would, to the bit. False, with nothing done, if a lane repeats. */
bool sum_by_stretches(Worker *worker, const TileJob *job, int32_t size);
