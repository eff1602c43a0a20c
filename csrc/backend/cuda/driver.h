/* The part of NVIDIA's driver API that the back end calls. It is loaded at run time, so the build
 * needs no toolkit. A test holds these declarations to NVIDIA's own cuda.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef unsigned long long Address; /* on the device */
typedef struct CUctx_st *Context;
typedef struct CUstream_st *Stream;
typedef struct CUmod_st *Module;
typedef struct CUfunc_st *Function;
typedef unsigned Status;    /* a CUresult */
typedef unsigned Attribute; /* a CUdevice_attribute */

/* Each has the value of the constant in the comment. */
enum {
    STATUS_SUCCESS = 0,           /* CUDA_SUCCESS */
    STATUS_OUT_OF_MEMORY = 2,     /* CUDA_ERROR_OUT_OF_MEMORY */
    STATUS_STUB_LIBRARY = 34,     /* CUDA_ERROR_STUB_LIBRARY */
    STATUS_NO_DEVICE = 100,       /* CUDA_ERROR_NO_DEVICE */
    STATUS_NOT_READY = 600,       /* CUDA_ERROR_NOT_READY */
    ATTRIBUTE_MAJOR = 75,         /* CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR */
    ATTRIBUTE_MINOR = 76,         /* CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR */
    ATTRIBUTE_FLOAT64_RATIO = 87, /* CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO */
    STREAM_NON_BLOCKING = 1,      /* CU_STREAM_NON_BLOCKING */
};

/* Our name for each function, its symbol in the library, and its parameters. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(init, cuInit, unsigned flags)                                                                \
    X(version, cuDriverGetVersion, int *version)                                                   \
    X(error_name, cuGetErrorName, Status status, const char **name)                                \
    X(count_devices, cuDeviceGetCount, int *count)                                                 \
    X(get_device, cuDeviceGet, int *device, int ordinal)                                           \
    X(get_name, cuDeviceGetName, char *name, int length, int device)                               \
    X(get_attribute, cuDeviceGetAttribute, int *value, Attribute attribute, int device)            \
    X(retain_context, cuDevicePrimaryCtxRetain, Context *context, int device)                      \
    X(release_context, cuDevicePrimaryCtxRelease_v2, int device)                                   \
    X(push_context, cuCtxPushCurrent_v2, Context context)                                          \
    X(pop_context, cuCtxPopCurrent_v2, Context *context)                                           \
    X(get_memory, cuMemGetInfo_v2, size_t *free, size_t *total)                                    \
    X(allocate, cuMemAlloc_v2, Address *address, size_t bytes)                                     \
    X(free, cuMemFree_v2, Address address)                                                         \
    X(allocate_pinned, cuMemAllocHost_v2, void **memory, size_t bytes)                             \
    X(free_pinned, cuMemFreeHost, void *memory)                                                    \
    X(upload, cuMemcpyHtoDAsync_v2, Address to, const void *from, size_t bytes, Stream stream)     \
    X(download, cuMemcpyDtoHAsync_v2, void *to, Address from, size_t bytes, Stream stream)         \
    X(create_stream, cuStreamCreate, Stream *stream, unsigned flags)                               \
    X(destroy_stream, cuStreamDestroy_v2, Stream stream)                                           \
    X(query_stream, cuStreamQuery, Stream stream)                                                  \
    X(load_module, cuModuleLoadData, Module *module, const void *image)                            \
    X(unload_module, cuModuleUnload, Module module)                                                \
    X(get_function, cuModuleGetFunction, Function *function, Module module, const char *name)      \
    X(launch, cuLaunchKernel, Function function, unsigned grid_x, unsigned grid_y,                 \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned shared_bytes, Stream stream, void **parameters, void **extra)

typedef struct {
#define DECLARE(name, symbol, ...) Status (*name)(__VA_ARGS__);
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
} Driver;

/* Where it fails, so many bytes of `failure` say why. */
bool driver_load(Driver *driver, char *failure, size_t bytes);
