/* A few rows of a large Gram matrix, as a matrix of their own. A certificate with few support
 * vectors then packs just those in float64, and gets the same values. */
#ifndef FSVM_EXCERPT_H
#define FSVM_EXCERPT_H

#include "kernel/gram.h"

typedef struct {
    fsvm_gram gram;
    GramReader reader;
    RowList a, b;
    int32_t *numbers;
} Excerpt;

/* For a product of so many rows in all, which does not use the cache. */
bool excerpt_pays(const fsvm_gram *gram, Level level, int64_t count);

/* Close it even if this fails. */
bool excerpt_open(Excerpt *excerpt, const GramReader *whole, RowList a, RowList b);
void excerpt_close(Excerpt *excerpt, GramReader *whole);

#endif
