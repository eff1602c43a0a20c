/* New rows meet an operand in chunks, each packed by the thread that takes it. */
#ifndef FSVM_QUERIES_H
#define FSVM_QUERIES_H

#include "kernel/tiles.h"

enum {
    CHUNK_LANES = 4 * PANEL_LANES, /* few enough that a chunk's packed rows stay in cache */
    MOST_CHUNK_ROWS = 10 * TILE_ROWS,
};

/* `known` is all of the operand's rows, and `first` is the chunk's place among the queries. */
typedef void (*ChunkVisitor)(Worker *worker, void *context, Side known, Side chunk, int64_t first);

typedef struct {
    const Operand *operand;     /* NULL if making it failed */
    const fsvm_matrix *queries; /* one for each input, or NULL for the operand's own rows */
    int64_t chunk_rows;
    double extra_cycles; /* of the reduction, for each value */
    ChunkVisitor visit;
    void *context;
} Queries;

bool queries_visit(Worker *worker, Queries job);

#endif
