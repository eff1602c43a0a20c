/* Rows made ready for the tile engine, for one program and in one precision. */
#pragma once

#include "backend/cpu/packing.h"

typedef struct {
    const Program *program;
    const Precision *precision;
    Rows rows;
    PackedStep *parts;
    int panel_lanes; /* PANEL_LANES, or one strip of very long sparse rows */
    int index_lanes; /* the most for an inverted index of its rare columns; 0 if it has none */
    bool symmetric;  /* k(x, z) and k(z, x) have the same bits */
} Operand;

StepMethod method_of(const Step *step, const Precision *precision);

/* About what an operand of own rows takes for each. */
double packed_row_bytes(const Program *program, const Precision *precision);

/* The program and the rows must outlive the operand. `diagonals`, from diagonals_find, may be NULL.
 * The caller frees it. NULL on failure. */
Operand *operand_create(Worker *worker, const Program *program, const Precision *precision,
                        Rows rows, const double *diagonals);

/* Likewise for new rows, and for own rows that meet them. What the frame knows of its integers need
 * not hold of new rows, so neither side has those. */
Operand *operand_for_queries(Worker *worker, const Program *program, const Precision *precision,
                             Rows rows, const double *diagonals);

static inline const LayoutRoutines *layout_routines(const Routines *routines,
                                                    const PackedRows *rows) {
    return rows->rare || rows->dense ? &routines->split
           : !rows->starts           ? &routines->dense
           : rows->columns           ? &routines->sparse
                                     : &routines->strings;
}
