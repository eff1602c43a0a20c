/* POSIX's generator, for a system without it, so that every one draws the same cases. */
#include <stdint.h>

#include "check.h"

static unsigned short shared[3];

static uint64_t advance(unsigned short seed[3]) {
    const uint64_t old = (uint64_t)seed[2] << 32 | (uint64_t)seed[1] << 16 | seed[0];
    const uint64_t state = (0x5deece66d * old + 11) & 0xffffffffffff;
    for (int k = 0; k < 3; k++)
        seed[k] = (unsigned short)(state >> 16 * k);
    return state;
}

double erand48(unsigned short seed[3]) { return (double)advance(seed) * 0x1p-48; }
long nrand48(unsigned short seed[3]) { return (long)(advance(seed) >> 17); }
double drand48(void) { return erand48(shared); }
long lrand48(void) { return nrand48(shared); }

void srand48(long seed) {
    shared[0] = 0x330e, shared[1] = (unsigned short)seed, shared[2] = (unsigned short)(seed >> 16);
}
