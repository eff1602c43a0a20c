/* Late in a solve, each round needs a few rows that the cache lacks, and computing them takes a
 * pass over all the data however few they are. So that pass also computes the rows that are
 * likeliest to be needed next. This changes only what the cache holds, and so no result. */
#pragma once

#include "backend.h"

/* Before the update's product. */
void cache_likely_rows(Reader *reader, const Update *update);
