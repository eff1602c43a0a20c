/* Holds any back end to the contract of backend.h: against plain loops, within its own bounds. */
#pragma once

#include "backend.h"
#include "conformance/examples.h"

typedef struct {
    const char *broken;        /* the first rule that the back end broke, or NULL */
    const char *setting;       /* of threads and cache, under which it did */
    int precision;             /* likewise, by its place in the list; -1 for all */
    bool ran[MOST_PRECISIONS]; /* the back end supports the kernel, and the error model allows it */
    bool held[MOST_PRECISIONS]; /* a device kept an update's gradient */
    bool cached;                /* some values came from a cache */
} Verdict;

Verdict try_backend(const fsvm_backend *backend, int isa, const Example *example);
