/* A kernel's program, made ready to run on one set of rows and any compared with them. */
#pragma once

#include "kernel/frame.h"

/* The rows that a program reads: those listed, of each of its inputs. */
typedef struct {
    const fsvm_matrix *inputs;
    const int32_t *rows;
    int32_t count;
} Rows;

typedef struct {
    fsvm_step given;
    fsvm_step scaled; /* gives the same values from rows that were multiplied by frames' scales */
    Frame frame;      /* of a step that reads an input */
    int32_t tile;     /* which of the program's tiles takes its values */
    int32_t last_use; /* the last step that reads them */
} Step;

typedef struct {
    Step *steps;
    int32_t count, tiles;
    double cycles; /* for one kernel value in float32; known after the survey */
} Program;

/* The caller frees its `steps`, which own all the rest. */
bool program_create(Worker *worker, const fsvm_kernel *kernel, Program *program);

/* Fits the frames to the rows, and gives extents[step * rows.count + row] for steps on vectors
 * and on strings. */
bool program_survey(Worker *worker, Program *program, const StepCosts *costs, Rows rows,
                    Extent *extents);

/* All that bounds on errors need of the rows. Both arrays are [step][row]. */
typedef struct {
    const Program *program;
    int32_t count;
    const Extent *extents;
    const double *diagonals;
} Survey;

/* A step that has a first takes its values from that one's products. */
static inline bool step_uses_integers(const Step *step, const Precision *precision) {
    return step->given.first < 0 && frame_uses_integers(&step->frame, precision);
}

bool program_uses_integers(const Program *program, const Precision *precision);
bool program_has(const Program *program, fsvm_operation operation);

static inline bool program_is(const Program *program, fsvm_operation operation) {
    return program->count == 1 && program->steps->given.operation == (int32_t)operation;
}
