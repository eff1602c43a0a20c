/* Checks of the core that need no Python, so that they can run under sanitizers and emulators. */
#ifndef CHECK_H
#define CHECK_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fastsvm.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#ifdef _WIN32 /* see random48.c */
void srand48(long seed);
double drand48(void), erand48(unsigned short seed[3]);
long lrand48(void), nrand48(unsigned short seed[3]);
#endif

extern bool brief, thorough, real_card;
extern int isa_count; /* the instruction sets to check */

/* Names the case that the next failures belong to. */
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));
void expect(bool holds, const char *what);

/* For a call without which the checks cannot go on. */
#define MUST(call) must(call, __FILE__, __LINE__)
void must(fsvm_error error, const char *file, int line);

/* The jobs. */
void check_runtime(void);
/* These compare with plain C: */
void check_backends(void);
void check_rounded_rows(void);
void check_series(void);
void check_shortcuts(void);
void check_planted_faults(void);
void check_second_backend(void);
void check_solver(void);
void check_machines(void);
void check_footprint(void);
void check_text(void);
/* and these with an undisturbed call. */
void check_threads(void);
void check_memory(void);
void check_interruption(void);
/* The CUDA back end's are in cuda/. */
void check_cuda_conformance(void);
void check_cuda_solves(void);
void check_cuda_faults(void);

/* A part of check_solver, for up to 6,100 rows. */
void check_large_solve(const fsvm_backend *backend, int32_t count, double gamma);

#endif
