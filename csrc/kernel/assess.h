/* Derives the error model of a program on a set of rows, for a back end's precisions. */
#pragma once

#include "kernel/error_model.h"
#include "kernel/program.h"

/* A model with room for `count` rows. The caller frees its `sizes`. */
bool assess_begin(Worker *worker, const Precision *precisions, int precision_count, int32_t count,
                  ErrorModel *model);

/* Fails the call if the kernel overflows. */
void assess_program(Worker *worker, const Survey *survey, ErrorModel *model);

void assess_precomputed(int32_t count, double asymmetry, ErrorModel *model); /* after its sizes */
