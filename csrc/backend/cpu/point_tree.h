/* The nearest rows in a bare distance, through nested boxes. A query opens the nearest box first,
 * and rules out those beyond its k-th distance so far. Float32 points only screen the rows:
 * differences of the caller's own values decide, as they do after tiles. */
#pragma once

#include "backend/gram.h"

/* Says for each panel of queries whether it is done, and returns whether all are. It leaves those
 * that tiles would answer sooner. */
bool nearest_by_boxes(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out,
                      bool *done);
