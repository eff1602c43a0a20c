/* The CPU's entries in the table of backend.h, where they are described. */
#pragma once

#include "backend.h"

bool cpu_multiply(Reader *reader, const Product *product);
bool cpu_multiply_groups(Reader *reader, const Product *product, const int32_t *starts,
                         int32_t groups);
bool cpu_multiply_near(Reader *reader, const Product *product, const BoxedTerms *boxed,
                       const double *cutoffs);
bool cpu_block(Reader *reader, const Block *block);
bool cpu_nearest(Reader *reader, const fsvm_matrix *queries, const fsvm_neighbours *out);

/* It needs nothing of the CPU's `state`, and is for other back ends. */
bool cpu_recompute(Reader *reader, const Product *product);

/* These get their kernel values from the reader's own back end, so any other may list them too.
 * `cpu_load` then uses the reader's `state`. */
bool cpu_update(Reader *reader, const Update *update, Scan *scan);
bool cpu_load(Reader *reader, Subproblem *set);
int64_t cpu_smo(Reader *reader, const Subproblem *set, const SmoRun *run);
void cpu_apply(Reader *reader, const Subproblem *set, const double *direction, double *out);

/* As `cpu_load`, in so many bytes of the caller's. `fill` is as `block`, and may also write
 * anything between a row's end and its stride. */
typedef bool (*FillBlock)(Reader *reader, const Block *block);
size_t set_block_bytes(const Subproblem *set);
bool load_into(Reader *reader, Subproblem *set, char *memory, FillBlock fill);
