#include "backend/cuda/driver.h"

#include <stdio.h>

#include "runtime/system.h"

/* The library stays loaded, as NVIDIA's does not expect otherwise. */
bool driver_load(Driver *driver, char *failure, size_t bytes) {
    void *library = library_open(CUDA_DRIVER_LIBRARY, failure, bytes);
    if (!library)
        return false;
    const char *missing = NULL;
#define FIND(name, symbol, ...)                                                                    \
    if (!(driver->name = (Status (*)(__VA_ARGS__))library_find(library, #symbol)))                 \
        missing = #symbol;
    DRIVER_FUNCTIONS(FIND)
#undef FIND
    if (missing)
        snprintf(failure, bytes, "%s: undefined symbol: %s", CUDA_DRIVER_LIBRARY, missing);
    return !missing;
}
