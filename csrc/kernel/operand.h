/* Rows made ready for the tile engine, in one frame and at one level of accuracy. */
#ifndef FSVM_OPERAND_H
#define FSVM_OPERAND_H

#include "kernel/frame.h"
#include "simd/simd.h"

typedef enum {
    LEVEL_SINGLE, /* float32 */
    LEVEL_DOUBLE, /* float64; distances from dot products */
    LEVEL_EXACT,  /* float64; distances from differences of the caller's own values */
    LEVELS,
} Level;

typedef struct {
    const Frame *frame;
    Level level;
    fsvm_kernel kernel; /* in the coordinates of `packed` */
    PackedRows packed;
    int panel_lanes; /* PANEL_LANES, or one strip of very long sparse rows */
    /* A precomputed matrix is read in place. */
    const fsvm_matrix *matrix;
    const int32_t *rows;
} Operand;

/* `matrix`, `rows` and `frame` must outlive the operand. NULL on failure. */
Operand *operand_create(Worker *worker, const Frame *frame, Level level, const fsvm_matrix *matrix,
                        const int32_t *rows, int32_t count);
void operand_destroy(Operand *operand);

/* What a float64 value costs beside a float32 one. */
static inline double level_cost(Level level) { return level == LEVEL_SINGLE ? 1 : 2.5; }

static inline size_t level_real_size(Level level) {
    return level == LEVEL_SINGLE ? sizeof(float) : sizeof(double);
}

static inline const Routines *level_routines(const Worker *worker, Level level) {
    return simd_routines(team_isa(worker), level != LEVEL_SINGLE);
}

#endif
