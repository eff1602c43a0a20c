/* What the emulation's files share. One lock guards all of it, and kernels run under that. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/driver.h"
#include "emulation.h"
#include "registers.h"

#define EXPORT(name, symbol, ...) __attribute__((visibility("default"))) Status symbol(__VA_ARGS__);
DRIVER_FUNCTIONS(EXPORT)

/* Each is CUDA_ERROR_ and its name in cuda.h. */
#define ERRORS(X)                                                                                  \
    X(INVALID_VALUE, 1)                                                                            \
    X(OUT_OF_MEMORY, 2)                                                                            \
    X(NOT_INITIALIZED, 3)                                                                          \
    X(STUB_LIBRARY, 34)                                                                            \
    X(NO_DEVICE, 100)                                                                              \
    X(INVALID_DEVICE, 101)                                                                         \
    X(INVALID_IMAGE, 200)                                                                          \
    X(INVALID_CONTEXT, 201)                                                                        \
    X(NO_BINARY_FOR_GPU, 209)                                                                      \
    X(ECC_UNCORRECTABLE, 214)                                                                      \
    X(INVALID_HANDLE, 400)                                                                         \
    X(NOT_FOUND, 500)                                                                              \
    X(NOT_READY, 600)                                                                              \
    X(ILLEGAL_ADDRESS, 700)                                                                        \
    X(LAUNCH_OUT_OF_RESOURCES, 701)                                                                \
    X(LAUNCH_FAILED, 719)                                                                          \
    X(SYSTEM_DRIVER_MISMATCH, 803)                                                                 \
    X(UNKNOWN, 999)
#define ENUMERATE(name, value) name = value,
enum { SUCCESS, ERRORS(ENUMERATE) };

/* These are NULL in a process without the address sanitizer. */
__attribute__((weak, visibility("default"))) void __asan_poison_memory_region(void *, size_t),
    __asan_unpoison_memory_region(void *, size_t);

/* ---- controls.c ---- */

#define FIELD(name, first) long long name;
extern struct Numbers {
    EMULATION_NUMBERS(FIELD)
} numbers;
extern Status sticky_error;

int lock(void);
void unlock(int *);
#define LOCKED __attribute__((cleanup(unlock))) int locked = lock()

/* Counts a call, and returns the failure that is planted in it, if any. */
Status planted_failure(const char *function);
bool corrupts(const char *name);
/* Scales the numbers that differ from those in `before`, or all if that is NULL. */
void corrupt(char *memory, const char *before, size_t bytes);

Status violation(Status status, const char *function, const char *what);
#define REQUIRE(condition, status)                                                                 \
    if (!(condition))                                                                              \
    return violation(status, __func__, "it requires " #condition)

/* ---- contexts.c ---- */

/* Whatever a context owns starts with this. */
typedef enum { DEVICE_MEMORY, PINNED_MEMORY, STREAM, MODULE, FUNCTION } Kind;
typedef struct Object {
    struct Object *next;
    Context context;
    Kind kind;
} Object;
extern Object *objects;

void *create(Kind kind, size_t bytes);
void destroy(void *object);
/* Whether the current context has such an object. */
bool owned(const void *object, Kind kind);

Status check_context(const char *function);

/* A call in a context starts with one of these. One that releases ends by returning `failure`. */
#define RELEASING_CALL                                                                             \
    LOCKED;                                                                                        \
    const Status refusal = check_context(__func__);                                                \
    if (refusal)                                                                                   \
        return refusal;                                                                            \
    const Status failure = planted_failure(__func__) ?: sticky_error
#define CALL                                                                                       \
    RELEASING_CALL;                                                                                \
    if (failure)                                                                                   \
    return failure

/* ---- memory.c ---- */

typedef struct {
    Object object;
    char *start, *mapping, *snapshot;
    size_t bytes, mapped;
} Allocation;

/* The current context's allocation that holds the whole range, or NULL. */
Allocation *allocation_of(const void *start, size_t bytes, Kind kind);
void allow_device_memory(bool allowed);
void snapshot_device_memory(void);
void corrupt_changes(void);

/* ---- streams.c ---- */

/* Whether waiting work names this allocation or module. */
bool in_use(const void *object);
void finish_destroyed_streams(void);

/* ---- compile.c ---- */

char *read_file(const char *path, size_t *bytes);

/* ---- modules.c ---- */

struct CUfunc_st {
    Object object;
    Module module;
    char name[100];
    void (*kernel)(void *);
    Registers *registers;
};

void spoil_shared_memory(Module module);

/* ---- blocks.c ---- */

enum { WARP = 32, BLOCK = 128 };
Status run_grid(Function function, Index grid, void *parameter);

/* ---- mma.c ---- */

void multiply_fragments(Meeting *const lanes[WARP]);
