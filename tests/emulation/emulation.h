/* A stand-in for NVIDIA's libcuda.so.1, which runs device code on the CPU. A test loads it first,
 * and the back end then finds it by its name.
 *
 * It allows no more than NVIDIA's documentation promises. Work waits in its stream until that has
 * been found busy, memory starts as garbage, and blocks and threads run in a changing order. A
 * broken rule is printed, counted as a violation, and answered with an error. In a process that has
 * GCC's address sanitizer, kernels are compiled with that and the undefined-behaviour sanitizer. */
#pragma once

#include "fastsvm.h"

#pragma GCC visibility push(default)

/* For fsvm_cuda_settings. It keeps its results in the folder that FASTSVM_EMULATION_CACHE names, or
 * else beside the library. The image is text. */
fsvm_compilation emulation_compile(void *context, const char *source, int architecture,
                                   const void **image);

/* Each setting and counter, with its first value. */
#define EMULATION_NUMBERS(X)                                                                       \
    X(cards, 1)                                                                                    \
    X(architecture, 90)                                                                            \
    X(version, 13000)                                                                              \
    X(float64_ratio, 2)                                                                            \
    X(memory, 256 << 20) /* bytes, of all cards together */                                        \
    X(delay, 0)          /* microseconds that a launch takes at least */                           \
    /* What has happened: */                                                                       \
    X(violations, 0)                                                                               \
    X(calls, 0)                                                                                    \
    X(matches, 0)  /* calls that fit the pattern of emulation_fail */                              \
    X(failures, 0) /* that emulation_fail planted */                                               \
    X(compilations, 0)                                                                             \
    X(launches, 0)                                                                                 \
    X(tasks, 0)      /* the sum of the grids' heights */                                           \
    X(most_tasks, 0) /* in one launch */                                                           \
    X(mma_calls, 0)  /* by whole warps */                                                          \
    X(bytes_up, 0)                                                                                 \
    X(bytes_down, 0)                                                                               \
    X(peak_bytes, 0)                                                                               \
    /* What is held now: */                                                                        \
    X(device_bytes, 0)                                                                             \
    X(pinned_bytes, 0)                                                                             \
    X(streams, 0)                                                                                  \
    X(modules, 0)                                                                                  \
    X(contexts, 0) /* references to them */                                                        \
    X(pushes, 0)   /* of contexts, in all threads */                                               \
    /* What this process can catch: */                                                             \
    X(sanitized, 0)                                                                                \
    X(protected, 0) /* the host crashes if it touches device memory */

long long emulation_get(const char *name);
void emulation_set(const char *name, long long value);

/* The names of the kernels launched so far, each with a space on either side. */
const char *emulation_kernels(void);

/* Of the calls whose names match a shell pattern, `after` succeed and the next returns `status`. If
 * that is sticky, waiting work is dropped and every later call in a context fails too. A call that
 * releases something does so even when it fails, so that leaks can still be counted. Status 0
 * plants nothing. Any earlier failure is forgotten. */
void emulation_fail(const char *pattern, long long after, int status, int sticky);

/* Scales the floats or doubles (`width` 4 or 8) that are changed by the kernels whose names match a
 * shell pattern. Downloads have the name "download". The pattern "" matches nothing. */
void emulation_corrupt(const char *pattern, int width, double factor);

#pragma GCC visibility pop
