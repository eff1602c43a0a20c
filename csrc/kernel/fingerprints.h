/* Hashes that find repeated rows. */
#pragma once

#include "kernel/program.h"

typedef struct {
    int32_t count; /* 0 where few rows repeat */
    uint64_t hashes[];
} Fingerprints;

/* Of all of each row's inputs, if a sample shows that many rows repeat. NULL on failure. */
Fingerprints *fingerprints_find(Worker *worker, Rows rows, int32_t inputs);
