/* What a kernel and the emulation tell each other. This is both C and C++. */
#pragma once

typedef struct {
    unsigned x, y, z;
} Index;

typedef enum { AT_BARRIER, AT_SHUFFLE, AT_MMA } Place;

/* A thread's part in an operation of its whole block or warp. */
typedef struct {
    Place place;
    int line;
    unsigned long long value; /* a barrier's predicate or a shuffle's bits, and then the result */
    unsigned members, lane_mask;
    float *c;
    const unsigned *a, *b;
} Meeting;

typedef struct {
    Index thread, block, grid;
    void (*meet)(Meeting *); /* returns once the operation is done */
} Registers;
