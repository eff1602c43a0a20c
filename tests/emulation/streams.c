/* Streams, whose copies and launches run as late as they may: when a query comes after one that
 * found the stream busy. The default stream is refused, as it would wait for other libraries. */
#include <time.h>

#include "parts.h"

typedef struct Work {
    struct Work *next;
    const void *uses[2];
    long long due;     /* in microseconds */
    Function function; /* NULL for a copy */
    Index grid;
    void *parameter, *to;
    const void *from;
    size_t bytes;
    bool download;
} Work;

struct CUstream_st {
    Object object;
    Work *first, *last;
    bool found_busy, destroyed;
};

static long long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static bool is_stream(Stream stream) { return owned(stream, STREAM) && !stream->destroyed; }

static Status enqueue(Stream stream, Work work) {
    const long long start = stream->first ? stream->last->due : microseconds();
    work.due = start + (work.function ? numbers.delay : 0);
    Work *copy = memcpy(malloc(sizeof work), &work, sizeof work);
    *(stream->first ? &stream->last->next : &stream->first) = copy;
    stream->last = copy, stream->found_busy = false;
    return SUCCESS;
}

static void perform(const Work *work) {
    allow_device_memory(true);
    if (work->function) {
        const bool corrupted = corrupts(work->function->name);
        if (corrupted)
            snapshot_device_memory();
        sticky_error = run_grid(work->function, work->grid, work->parameter);
        if (corrupted)
            corrupt_changes();
    } else {
        memcpy(work->to, work->from, work->bytes);
        if (work->download && corrupts("download"))
            corrupt(work->to, NULL, work->bytes);
    }
    allow_device_memory(false);
}

static void advance(Stream stream, long long until, bool dropping) {
    while (stream->first && stream->first->due <= until) {
        Work *work = stream->first;
        if (!dropping && !sticky_error)
            perform(work);
        stream->first = work->next;
        free(work);
    }
}

bool in_use(const void *used) {
    for (Object *object = objects; object && !sticky_error; object = object->next)
        if (object->kind == STREAM)
            for (const Work *work = ((Stream)object)->first; work; work = work->next)
                if (work->uses[0] == used || work->uses[1] == used)
                    return true;
    return false;
}

/* After a sticky error, the work of all streams is dropped. */
void finish_destroyed_streams(void) {
    for (Object *object = objects, *next; object; object = next) {
        next = object->next;
        if (object->kind != STREAM)
            continue;
        const Stream stream = (Stream)object;
        if (stream->destroyed || sticky_error)
            advance(stream, INT64_MAX, false);
        if (stream->destroyed)
            destroy(stream);
    }
}

Status cuStreamCreate(Stream *stream, unsigned flags) {
    CALL;
    REQUIRE(flags <= STREAM_NON_BLOCKING, INVALID_VALUE);
    *stream = create(STREAM, sizeof **stream), numbers.streams++;
    return SUCCESS;
}

/* Its work goes on. */
Status cuStreamDestroy_v2(Stream stream) {
    RELEASING_CALL;
    REQUIRE(is_stream(stream), INVALID_HANDLE);
    stream->destroyed = true, numbers.streams--;
    if (!stream->first)
        destroy(stream);
    return failure;
}

/* A query fails only where the work has. */
Status cuStreamQuery(Stream stream) {
    RELEASING_CALL;
    REQUIRE(is_stream(stream), INVALID_HANDLE);
    if (failure || stream->found_busy)
        advance(stream, failure ? INT64_MAX : microseconds(), failure);
    stream->found_busy = true;
    return failure ?: sticky_error ?: stream->first ? NOT_READY : SUCCESS;
}

/* A copy from or to other host memory would work on a card, but might wait for the stream. */
static Status copy(Stream stream, void *to, const void *from, size_t bytes, bool download) {
    const Allocation *within_device_memory =
        allocation_of(download ? from : to, bytes, DEVICE_MEMORY);
    const Allocation *within_pinned_memory =
        allocation_of(download ? to : from, bytes, PINNED_MEMORY);
    REQUIRE(is_stream(stream), INVALID_HANDLE);
    REQUIRE(within_device_memory, INVALID_VALUE);
    REQUIRE(within_pinned_memory, INVALID_VALUE);
    *(download ? &numbers.bytes_down : &numbers.bytes_up) += bytes;
    return enqueue(stream, (Work){.uses = {within_device_memory, within_pinned_memory},
                                  .to = to,
                                  .from = from,
                                  .bytes = bytes,
                                  .download = download});
}

Status cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes, Stream stream) {
    CALL;
    return copy(stream, (void *)to, from, bytes, false);
}

Status cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes, Stream stream) {
    CALL;
    return copy(stream, to, (void *)from, bytes, true);
}

static char launched[4096] = " ";

const char *emulation_kernels(void) { return launched; }

static void note_launch(Function function, unsigned tasks) {
    char word[sizeof function->name + 2];
    snprintf(word, sizeof word, " %s ", function->name);
    if (!strstr(launched, word))
        strncat(launched, word + 1, sizeof launched - strlen(launched) - 1);
    numbers.launches++, numbers.tasks += tasks;
    if (numbers.most_tasks < tasks)
        numbers.most_tasks = tasks;
}

/* A kernel has one parameter, which points to device memory. */
Status cuLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Stream stream, void **parameters, void **extra) {
    CALL;
    REQUIRE(owned(function, FUNCTION) && is_stream(stream), INVALID_HANDLE);
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX, INVALID_VALUE);
    REQUIRE(grid_y >= 1 && grid_y <= 65535 && grid_z == 1, INVALID_VALUE);
    REQUIRE(block_x == BLOCK && block_y == 1 && block_z == 1 && !shared_bytes, INVALID_VALUE);
    REQUIRE(parameters && !extra, INVALID_VALUE);
    void *parameter = *(void **)parameters[0];
    const Allocation *pointer_to_device_memory = allocation_of(parameter, 1, DEVICE_MEMORY);
    REQUIRE(pointer_to_device_memory, INVALID_VALUE);
    note_launch(function, grid_y);
    return enqueue(stream, (Work){.uses = {pointer_to_device_memory, function->module},
                                  .function = function,
                                  .grid = {grid_x, grid_y, 1},
                                  .parameter = parameter});
}
