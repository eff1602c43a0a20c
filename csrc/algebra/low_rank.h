/* Short features with K(rows, rows) = F F', where K has low rank, by Cholesky's method with
 * pivoting. */
#pragma once

#include "backend.h"

/* F, where the diagonal values of K - F F' add up to at most `missed`, or are only rounding. The
 * caller frees the values. They are NULL if that takes more columns than `most`, or more memory
 * than is allowed, or if the call has stopped. The work is added to the reader's cycles. */
fsvm_rows low_rank_features(Reader *reader, const Precision *precision, RowList rows, double missed,
                            int32_t most);

/* What that costs for so many rows, and so many columns. */
double low_rank_cycles(const GramTraits *traits, const Precision *precision, double count,
                       double rank);
