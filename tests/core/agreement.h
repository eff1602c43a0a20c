/* Whole solves and predictions on another back end, against plain C and the CPU's. */
#pragma once

#include "programs.h"

typedef enum { CLASSIFICATION, REGRESSION, NU, FORMULATIONS } Formulation;

typedef struct {
    Formulation formulation;
    double C, tol;
} Task;

void expect_agreement(const fsvm_backend *backend, const Sample *sample, int width, double density,
                      Task task);
