/* Filling one part of an operand. The operand owns what these allocate. */
#ifndef FSVM_PACKING_H
#define FSVM_PACKING_H

#include "kernel/operand.h"

/* The rows themselves, and their offsets. */
bool pack_rows(Worker *worker, const Operand *operand, Part *part, const Frame *frame);

/* The offsets that turn the product in a centred frame into the part's product or distance. */
bool pack_shifts(Worker *worker, const Operand *operand, Part *part, const Frame *centred);

/* The offsets of a step that uses its first step's diagonal. */
bool pack_diagonal(Worker *worker, const Operand *operand, Part *part, const double *diagonal);

#endif
