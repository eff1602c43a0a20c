/* Rows made ready for the tile engine, for one program and at one level of accuracy. */
#ifndef FSVM_OPERAND_H
#define FSVM_OPERAND_H

#include "kernel/program.h"
#include "simd/simd.h"

typedef enum {
    LEVEL_SINGLE,      /* float32 */
    LEVEL_DOUBLE,      /* float64; distances from products */
    LEVEL_EXACT,       /* float64; distances from differences of the caller's own values */
    LEVEL_COMPENSATED, /* and no sum of columns cancels; slow, and only for certificates */
    LEVELS,
} Level;

/* How a step gets its values at one level. */
typedef enum {
    WAY_SKIPPED,
    WAY_PRODUCTS,
    WAY_COMPENSATED_PRODUCTS,
    WAY_DIFFERENCES,
    WAY_JOINED, /* from its first step's, and the offsets of the row and the lane */
    WAY_TRANSFORMED,
    WAY_READ,     /* from a precomputed matrix, in place */
    WAY_COMPARED, /* by the caller's function */
} Way;

/* One step's share of an operand. */
typedef struct {
    Way way;
    const fsvm_step *step; /* in the coordinates of `packed` */
    PackedRows packed;
} Part;

static inline bool has_rows(const Part *part) {
    return part->way == WAY_PRODUCTS || part->way == WAY_COMPENSATED_PRODUCTS ||
           part->way == WAY_DIFFERENCES;
}

typedef struct {
    const Program *program;
    Level level;
    Rows rows;
    Part *parts;
    int panel_lanes; /* PANEL_LANES, or one strip of very long sparse rows */
    bool symmetric;  /* k(x, z) and k(z, x) have the same bits */
} Operand;

/* The program and the rows must outlive the operand. `diagonals`, from diagonals_find, may be NULL.
 * NULL on failure. */
Operand *operand_create(Worker *worker, const Program *program, Level level, Rows rows,
                        const double *diagonals);
void operand_destroy(Operand *operand);

/* Plain products of the rows of a dense float64 matrix, which is read in place. */
typedef struct {
    Operand operand;
    Program program;
    Step step;
    Part part;
} PlainOperand;

/* The rows' offsets must be 0. */
const Operand *operand_plain(PlainOperand *storage, PackedRows rows, double cycles);

/* What a float64 value costs beside a float32 one. */
static inline double level_cost(Level level) { return level == LEVEL_SINGLE ? 1 : 2.5; }

static inline size_t level_real_size(Level level) {
    return level == LEVEL_SINGLE ? sizeof(float) : sizeof(double);
}

static inline const Routines *level_routines(const Worker *worker, Level level) {
    return simd_routines(team_isa(worker), level != LEVEL_SINGLE);
}

static inline const LayoutRoutines *layout_routines(const Routines *routines,
                                                    const PackedRows *rows) {
    return !rows->starts   ? &routines->dense
           : rows->columns ? &routines->sparse
                           : &routines->strings;
}

#endif
