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
    const Operand *operand; /* NULL if making it failed */
    fsvm_queries queries;   /* with neither inputs nor rows, all of the operand's own */
    int64_t chunk_rows;
    double extra_cycles; /* of the reduction, for each value */
    ChunkVisitor visit;
    void *context;
} Queries;

static inline fsvm_queries queries_of(const fsvm_matrix *inputs) {
    return (fsvm_queries){.inputs = inputs, .count = inputs ? inputs->height : 0};
}

bool queries_visit(Worker *worker, Queries job);

#endif
