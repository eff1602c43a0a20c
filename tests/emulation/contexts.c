/* The driver's start, its cards, their primary contexts, and the objects that those own. */
#include <pthread.h>

#include "parts.h"

enum { MOST_CARDS = 16, DEEPEST = 16 };

struct CUctx_st {
    int references;
};

Object *objects;
static struct CUctx_st primaries[MOST_CARDS];
static bool initialized, forked;
static _Thread_local Context stack[DEEPEST];
static _Thread_local int depth;

static void before_fork(void) { lock(); }
static void in_parent(void) { unlock(NULL); }
static void in_child(void) { forked = initialized, unlock(NULL); }

__attribute__((constructor)) static void load(void) {
    numbers.sanitized = __asan_poison_memory_region != NULL;
    pthread_atfork(before_fork, in_parent, in_child);
}

static Status check_driver(const char *function) {
    if (forked)
        return NOT_INITIALIZED;
    return initialized ? SUCCESS : violation(NOT_INITIALIZED, function, "cuInit must come first");
}

Status check_context(const char *function) {
    const Status refusal = check_driver(function);
    if (refusal || (depth && stack[depth - 1]->references))
        return refusal;
    return violation(INVALID_CONTEXT, function, "no retained context is current in this thread");
}

/* A call that needs no context starts with one of these. */
#define RELEASING_DRIVER_CALL                                                                      \
    LOCKED;                                                                                        \
    const Status refusal = check_driver(__func__);                                                 \
    if (refusal)                                                                                   \
        return refusal;                                                                            \
    const Status failure = planted_failure(__func__)
#define DRIVER_CALL                                                                                \
    RELEASING_DRIVER_CALL;                                                                         \
    if (failure)                                                                                   \
    return failure

Status cuInit(unsigned flags) {
    LOCKED;
    REQUIRE(flags == 0, INVALID_VALUE);
    const Status failure = planted_failure(__func__);
    if (failure || forked || !numbers.cards)
        return failure ?: forked ? NOT_INITIALIZED : NO_DEVICE;
    initialized = true;
    return SUCCESS;
}

Status cuDriverGetVersion(int *version) {
    LOCKED;
    REQUIRE(version, INVALID_VALUE);
    const Status failure = planted_failure(__func__);
    if (!failure)
        *version = numbers.version;
    return failure;
}

Status cuGetErrorName(Status status, const char **name) {
    *name = status == SUCCESS ? "CUDA_SUCCESS" : NULL;
#define NAME(error, value)                                                                         \
    if (status == value)                                                                           \
        *name = "CUDA_ERROR_" #error;
    ERRORS(NAME)
    return *name ? SUCCESS : INVALID_VALUE;
}

/* ---- Cards. A handle differs from its ordinal, as nothing promises otherwise. ---- */

enum { FIRST_HANDLE = 100 };

static bool is_card(int device) {
    const unsigned ordinal = device - FIRST_HANDLE;
    return ordinal < numbers.cards && ordinal < MOST_CARDS;
}

Status cuDeviceGetCount(int *count) {
    DRIVER_CALL;
    *count = numbers.cards;
    return SUCCESS;
}

Status cuDeviceGet(int *device, int ordinal) {
    DRIVER_CALL;
    REQUIRE(ordinal >= 0 && ordinal < numbers.cards, INVALID_DEVICE);
    *device = FIRST_HANDLE + ordinal;
    return SUCCESS;
}

Status cuDeviceGetName(char *name, int length, int device) {
    DRIVER_CALL;
    REQUIRE(is_card(device), INVALID_DEVICE);
    REQUIRE(name && length > 0, INVALID_VALUE);
    snprintf(name, length, "Emulated card %d", device - FIRST_HANDLE);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int *value, Attribute attribute, int device) {
    DRIVER_CALL;
    REQUIRE(is_card(device), INVALID_DEVICE);
    switch (attribute) {
    case ATTRIBUTE_MAJOR:
        return *value = numbers.architecture / 10, SUCCESS;
    case ATTRIBUTE_MINOR:
        return *value = numbers.architecture % 10, SUCCESS;
    case ATTRIBUTE_FLOAT64_RATIO:
        return *value = numbers.float64_ratio, SUCCESS;
    }
    return violation(INVALID_VALUE, __func__, "this attribute is not emulated");
}

/* ---- Contexts ---- */

Status cuDevicePrimaryCtxRetain(Context *context, int device) {
    DRIVER_CALL;
    REQUIRE(is_card(device), INVALID_DEVICE);
    *context = &primaries[device - FIRST_HANDLE];
    (*context)->references++, numbers.contexts++;
    return SUCCESS;
}

/* The last release frees nothing, as other libraries in a real process may hold references. */
Status cuDevicePrimaryCtxRelease_v2(int device) {
    RELEASING_DRIVER_CALL;
    REQUIRE(device >= FIRST_HANDLE && device < FIRST_HANDLE + MOST_CARDS, INVALID_DEVICE);
    const Context context = &primaries[device - FIRST_HANDLE];
    REQUIRE(context->references, INVALID_CONTEXT);
    finish_destroyed_streams();
    context->references--, numbers.contexts--;
    return failure;
}

Status cuCtxPushCurrent_v2(Context context) {
    DRIVER_CALL;
    REQUIRE(context >= primaries && context < primaries + MOST_CARDS, INVALID_CONTEXT);
    REQUIRE(context->references && depth < DEEPEST, INVALID_CONTEXT);
    stack[depth++] = context, numbers.pushes++;
    return SUCCESS;
}

Status cuCtxPopCurrent_v2(Context *context) {
    RELEASING_DRIVER_CALL;
    REQUIRE(depth, INVALID_CONTEXT);
    REQUIRE(context, INVALID_VALUE);
    *context = stack[--depth], numbers.pushes--;
    return failure;
}

/* ---- Objects ---- */

void *create(Kind kind, size_t bytes) {
    Object *object = calloc(1, bytes);
    *object = (Object){objects, stack[depth - 1], kind};
    return objects = object;
}

void destroy(void *object) {
    Object **link = &objects;
    while (*link != object)
        link = &(*link)->next;
    *link = (*link)->next;
    free(object);
}

bool owned(const void *wanted, Kind kind) {
    for (const Object *object = objects; object; object = object->next)
        if (object == wanted)
            return object->kind == kind && object->context == stack[depth - 1];
    return false;
}
