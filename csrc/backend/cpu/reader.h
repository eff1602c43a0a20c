/* A Gram matrix's own rows on the tile engine, fed from the row cache where there is one. */
#pragma once

#include <stdatomic.h>

#include "backend/cache.h"
#include "backend/cpu/tiles.h"
#include "backend/gram.h"

typedef struct PointTree PointTree; /* in point_tree.c */

/* The Gram matrix's `state`. */
typedef struct {
    _Atomic(Operand *) operands[MOST_PRECISIONS]
                               [2]; /* made on first use; the second meets queries */
    Cache *cache;                   /* or NULL */
    bool only_for_stretches;        /* see below */
    _Atomic(PointTree *) points;    /* for neighbours, once searches have cost enough without it */
    _Atomic int64_t searched;       /* the queries of those so far */
} CpuState;

void cpu_set_aside(const fsvm_gram *gram, int64_t bytes);

/* The bytes that the input's size allows packed copies of all rows, and by how many they exceed it.
 */
double packing_allowance(const fsvm_gram *gram);
double packed_excess(const fsvm_gram *gram);

const Operand *held_operand(const fsvm_gram *gram, const Precision *precision); /* or NULL */

/* NULL on failure. What it takes beyond the allowance for packed rows comes out of the cache. */
const Operand *own_operand_for(Reader *reader, const Precision *precision, bool meets_queries);

static inline const Operand *own_operand(Reader *reader, const Precision *precision) {
    return own_operand_for(reader, precision, false);
}

static inline int64_t cache_key(const Reader *reader, const Precision *precision, int64_t group) {
    return group * MOST_PRECISIONS + (precision - reader->backend->precisions);
}

/* Rows of the queries, or with NULL of the operand itself. */
static inline Side side_of(const Operand *own, const Queries *queries, RowList list) {
    return (Side){queries ? (const Operand *)queries : own, list.rows, list.count};
}

/* A value that is as cheap to compute as to fetch alone is still far cheaper in a stream of its
 * whole row. That pays where many problems take steps on a matrix that fits in memory. */
bool is_cached_for_stretches(const fsvm_gram *gram);
/* Of a product that reads whole rows of such a matrix, if a cache held them; or infinity. */
double stretches_cycles(const Reader *reader, const Product *product);

/* Runs a job and counts its values. Only one of own rows on both sides can use the cache, which
 * works best when b is in increasing order. */
bool read_tiles(Reader *reader, TileJob job, Reuse reuse);
