/* Packing only the rows that an operation reads, anew each time. Packed copies of all rows, one
 * for each precision, would take several times the memory of float32 input.
 *
 * An excerpt gives the same bits as all rows do, so the choice may depend on anything. */
#pragma once

#include "backend/cpu/reader.h"

/* Two lists of own rows as the sides of a job. */
typedef struct {
    Side a, b;
    void *memory; /* NULL, or an excerpt's, which the caller frees */
} JobSides;

/* The most rows to pack at once for an operation on so many, none of which it caches. 0 says that
 * all rows are packed, or had better be. */
int32_t excerpt_limit(const Reader *reader, const Precision *precision, int64_t count);

/* In an excerpt, or else among all rows. False on failure. */
bool sides_open(Reader *reader, const Precision *precision, bool as_excerpt, RowList a, RowList b,
                JobSides *sides);
