#include "backend/cuda/driver.h"

#include <dlfcn.h>

/* The library stays loaded, as NVIDIA's does not expect otherwise. */
const char *driver_load(Driver *driver) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return dlerror();
#define FIND(name, symbol, ...)                                                                    \
    if (!(driver->name = (Status (*)(__VA_ARGS__))dlsym(library, #symbol)))                        \
        return dlerror();
    DRIVER_FUNCTIONS(FIND)
#undef FIND
    return NULL;
}
