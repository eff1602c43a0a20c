#include "backend/cuda/requests.h"

#include "backend/cuda/costs.h"
#include "backend/cuda/device/tasks.h"

enum {
    REQUEST_TASKS = 4, /* at most; likewise its arrays, with the tasks themselves */
    REQUEST_ARRAYS = 20,
    MOST_MEMBERS = 2 * MOST_FIBERS,
    MOST_TASKS = MOST_MEMBERS * REQUEST_TASKS,
    MOST_AREAS = 1 + MOST_MEMBERS * REQUEST_ARRAYS,
    AREA_BYTES = 1 << 20,      /* holds the arrays of many small requests */
    ALIGNMENT = 128,           /* of an array in it */
    TRANSFER_BYTES = 16 << 20, /* of one request of a long copy */
    FILLED_BYTES = 256 << 10,  /* of it, that a thread writes at a time */
};
static const double SPIN_SECONDS = 2e-3; /* after which a sleep's delay is a small share */

typedef enum { GOES_UP, COMES_DOWN, STAYS } Direction;

/* Arrays that lie end to end, on the card and in pinned memory. */
typedef struct {
    Direction direction;
    Buffer pinned, on_card;
    bool owns_pinned, owns_card; /* else that is the caller's memory, and this is one array */
    size_t used;
} Area;

typedef struct {
    Stage stage;
    Function kernel;
    Address task;
    int64_t blocks;
} Task;

typedef struct Batch {
    Pool *pool;
    atomic_int members;
    atomic_bool finished;
    int area_count, task_count;
    Stream stream;
    Status status;
    Address *list, list_on_card; /* of the tasks, in the order of their launches */
    Task tasks[MOST_TASKS];
    Area areas[MOST_AREAS];
} Batch;

struct Request {
    Batch *batch;
    Status failure;
    Place lacking;
};

/* ---- Building ---- */

static bool take_buffer(Request *request, Place place, size_t bytes, Buffer *buffer) {
    request->lacking = place;
    return !(request->failure = pool_take(request->batch->pool, place, bytes, buffer));
}

static void free_area(Pool *pool, const Area *area) {
    if (area->owns_pinned)
        pool_return(pool, area->pinned);
    if (area->owns_card)
        pool_return(pool, area->on_card);
}

/* It takes a buffer for either address that is 0. */
static Area *add_area(Request *request, Direction direction, size_t bytes, Address pinned,
                      Address on_card) {
    Batch *batch = request->batch;
    Area area = {direction, {pinned, bytes, PINNED}, {on_card, bytes, ON_CARD}, !pinned, !on_card,
                 0};
    if (request->failure)
        return NULL;
    if ((direction == STAYS || pinned || take_buffer(request, PINNED, bytes, &area.pinned)) &&
        (on_card || take_buffer(request, ON_CARD, bytes, &area.on_card))) {
        batch->areas[batch->area_count] = area;
        return &batch->areas[batch->area_count++];
    }
    if (!pinned)
        pool_return(batch->pool, area.pinned);
    return NULL;
}

/* Gives the array's address on the card, and in `*pinned` its twin. */
static Address append(Area *area, size_t bytes, void **pinned) {
    *pinned = NULL;
    if (!area)
        return 0;
    const size_t offset = (size_t)round_up((int64_t)area->used, ALIGNMENT);
    area->used = offset + bytes;
    if (area->direction != STAYS)
        *pinned = (char *)(uintptr_t)area->pinned.address + offset;
    return area->on_card.address + offset;
}

static Address take(Request *request, Direction direction, size_t bytes, void **pinned) {
    Batch *batch = request->batch;
    const bool shares = batch->pool->reuses && !request->failure;
    Area *area = NULL;
    for (Area *open = batch->areas; shares && open < batch->areas + batch->area_count; open++)
        if (open->direction == direction && open->owns_pinned && open->owns_card &&
            (size_t)round_up((int64_t)open->used, ALIGNMENT) + bytes <= open->on_card.bytes)
            area = open;
    if (!area)
        area =
            add_area(request, direction, shares && bytes < AREA_BYTES ? AREA_BYTES : bytes, 0, 0);
    return append(area, bytes, pinned);
}

void *request_input(Request *request, size_t bytes, Address *on_card) {
    void *pinned;
    *on_card = take(request, GOES_UP, bytes, &pinned);
    return pinned;
}

Address request_copy(Request *request, const void *from, size_t bytes) {
    Address on_card;
    void *pinned = request_input(request, bytes, &on_card);
    if (pinned && bytes)
        memcpy(pinned, from, bytes);
    return on_card;
}

Address request_output(Request *request, size_t bytes, const void **result) {
    void *pinned;
    const Address on_card = take(request, COMES_DOWN, bytes, &pinned);
    *result = pinned;
    return on_card;
}

Address request_output_to(Request *request, size_t bytes, void *pinned) {
    return append(add_area(request, COMES_DOWN, bytes, (uintptr_t)pinned, 0), bytes, &pinned);
}

Address request_work(Request *request, size_t bytes) {
    return take(request, STAYS, bytes, &(void *){NULL});
}

void request_task(Request *request, Stage stage, Function kernel, const void *task, size_t bytes,
                  int64_t blocks) {
    Batch *batch = request->batch;
    const Address on_card = blocks ? request_copy(request, task, bytes) : 0;
    if (on_card)
        batch->tasks[batch->task_count++] = (Task){stage, kernel, on_card, blocks};
}

/* ---- The trip ---- */

/* Gives the tasks of each launch consecutive places. Few kernels meet in a batch. */
static void sort_tasks(Batch *batch) {
    Task *tasks = batch->tasks;
    for (int i = 1; i < batch->task_count; i++) {
        const Task task = tasks[i];
        int at = i;
        for (; at && (tasks[at - 1].stage == task.stage
                          ? (uintptr_t)tasks[at - 1].kernel > (uintptr_t)task.kernel
                          : tasks[at - 1].stage > task.stage);
             at--)
            tasks[at] = tasks[at - 1];
        tasks[at] = task;
    }
    for (int i = 0; i < batch->task_count; i++)
        batch->list[i] = tasks[i].task;
}

static Status launch_tasks(const Batch *batch) {
    Status status = STATUS_SUCCESS;
    const Task *tasks = batch->tasks;
    for (int first = 0, last = 0; first < batch->task_count && !status; first = last) {
        int64_t blocks = 0;
        for (; last < batch->task_count && tasks[last].stage == tasks[first].stage &&
               tasks[last].kernel == tasks[first].kernel;
             last++)
            blocks = max_int(blocks, tasks[last].blocks);
        Address list = batch->list_on_card + (size_t)first * sizeof(Address);
        do /* a kernel's first launch may take memory for its threads' stacks */
            status = CALL(batch->pool->card, launch, tasks[first].kernel, (unsigned)blocks,
                          (unsigned)(last - first), 1, BLOCK_THREADS, 1, 1, 0, batch->stream,
                          (void *[]){&list}, NULL);
        while (pool_made_way(batch->pool, status));
    }
    return status;
}

static Status copy_areas(const Batch *batch, Direction direction) {
    Card *card = batch->pool->card;
    Status status = STATUS_SUCCESS;
    for (const Area *area = batch->areas; area < batch->areas + batch->area_count && !status;
         area++) {
        void *pinned = (void *)(uintptr_t)area->pinned.address;
        if (area->direction != direction || !area->used)
            continue;
        status =
            direction == GOES_UP
                ? CALL(card, upload, area->on_card.address, pinned, area->used, batch->stream)
                : CALL(card, download, pinned, area->on_card.address, area->used, batch->stream);
    }
    return status;
}

static void launch(Batch *batch) {
    sort_tasks(batch);
    Stream stream;
    do
        batch->status = pool_take_stream(batch->pool, &stream);
    while (pool_made_way(batch->pool, batch->status));
    if (batch->status)
        return;
    batch->stream = stream;
    if (!(batch->status = copy_areas(batch, GOES_UP)) && !(batch->status = launch_tasks(batch)))
        batch->status = copy_areas(batch, COMES_DOWN);
}

/* Once this is true, its members may free it. */
static bool has_finished(Batch *batch) {
    if (batch->stream) {
        const Status status = CALL(batch->pool->card, query_stream, batch->stream);
        if (status == STATUS_NOT_READY)
            return false;
        batch->status = batch->status ? batch->status : status;
        pool_return_stream(batch->pool, batch->stream);
    }
    batch->finished = true;
    return true;
}

/* Any thread that waits does this, so that none depends on another. */
static void advance_shared(Pool *pool) {
    if (!lock_try(&pool->batches_lock))
        return;
    if (!pool->running || has_finished(pool->running)) {
        pool->running = pool->filling, pool->filling = NULL;
        if (pool->running)
            launch(pool->running);
    }
    lock_release(&pool->batches_lock);
}

/* Nothing can stop a launch, and its memory is in use until it ends. Requests are short. */
static void await(Worker *worker, Batch *batch, bool shared) {
    const double began = clock_seconds();
    while (!batch->finished) {
        if (shared)
            advance_shared(batch->pool);
        if (shared ? batch->finished : has_finished(batch))
            return;
        team_stopped(worker);
        if (clock_seconds() < began + SPIN_SECONDS)
            thread_yield();
        else
            sleep_briefly();
        if (!shared) /* a shared batch has the thread's other problems in it */
            fibers_yield(team_fibers(worker));
    }
}

static void free_batch(Batch *batch) {
    for (int k = 0; k < batch->area_count; k++)
        free_area(batch->pool, &batch->areas[k]);
    memory_free(batch);
}

/* To the batch, or if that is NULL to a new one. On failure, the other members keep their part. */
static Request join(Pool *pool, Batch **joined, Errand errand) {
    Batch *batch = *joined;
    if (!batch) {
        if (!(batch = memory_allocate(1, sizeof *batch)))
            return (Request){NULL, STATUS_OUT_OF_MEMORY, PINNED};
        memset(batch, 0, offsetof(Batch, tasks));
        batch->pool = pool;
    }
    Request request = {.batch = batch};
    const int task_count = batch->task_count, area_count = batch->area_count;
    errand.build(&request, errand.context);
    if (batch->task_count && !batch->list)
        batch->list = request_input(&request, MOST_TASKS * sizeof(Address), &batch->list_on_card);
    if (!request.failure) {
        *joined = batch;
        batch->members++;
        pool->requests++;
        return request;
    }
    batch->task_count = task_count;
    while (batch->area_count > area_count)
        free_area(pool, &batch->areas[--batch->area_count]);
    if (!*joined)
        free_batch(batch);
    if (errand.collect)
        errand.collect(errand.context, false);
    return request;
}

/* It is not `shared` after all if the shared batch is full. */
static Request submit(Pool *pool, Errand errand, bool *shared) {
    Request request;
    if ((*shared = errand.is_small)) {
        lock_acquire(&pool->batches_lock);
        if ((*shared = !pool->filling || pool->filling->members < MOST_MEMBERS))
            request = join(pool, &pool->filling, errand);
        lock_release(&pool->batches_lock);
    }
    if (!*shared && !(request = join(pool, &(Batch *){NULL}, errand)).failure)
        launch(request.batch);
    return request;
}

bool request_run(Worker *worker, Pool *pool, Errand errand) {
    if (team_stopped(worker) || !succeeded(worker, card_is_inherited(pool->card) ? NO_CONTEXT : 0))
        return false;
    Request request;
    bool shared;
    for (Retries retries = {0}; (request = submit(pool, errand, &shared)).failure;)
        if (!pool_make_room(worker, pool, request.failure, request.lacking, &retries))
            return false;
    Batch *batch = request.batch;
    fibers_yield(team_fibers(worker)); /* so that the thread's other problems join too */
    await(worker, batch, shared);
    const bool done = succeeded(worker, batch->status);
    if (errand.collect)
        errand.collect(errand.context, done);
    if (!--batch->members)
        free_batch(batch);
    pool->ended++;
    pool->requests--;
    return !team_stopped(worker);
}

/* ---- Long copies ---- */

typedef struct {
    Worker *worker;
    Address on_card;
    int64_t first, count;
    size_t unit_bytes;
    Fill fill; /* or NULL, on the way down */
    const void *context;
    char *to;
    void *pinned;
} Transfer;

static size_t bytes_of(const Transfer *job) { return (size_t)job->count * job->unit_bytes; }

static int64_t units_in(const Transfer *job, int64_t bytes) {
    return max_int(bytes / max_int((int64_t)job->unit_bytes, 1), 1);
}

static void fill_piece(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Transfer *job = context;
    const int64_t most = units_in(job, FILLED_BYTES), first = index * most;
    job->fill(job->context, job->first + first, min_int(most, job->count - first),
              (char *)job->pinned + (size_t)first * job->unit_bytes);
}

/* One thread copies far more slowly than the bus. A small request is built under a lock. */
static void build_transfer(Request *request, void *context) {
    Transfer *job = context;
    const size_t bytes = bytes_of(job);
    append(add_area(request, job->fill ? GOES_UP : COMES_DOWN, bytes, 0,
                    job->on_card + (size_t)job->first * job->unit_bytes),
           bytes, &job->pinned);
    if (job->fill && job->pinned && bytes <= SMALL_BYTES)
        job->fill(job->context, job->first, job->count, job->pinned);
    else if (job->fill && job->pinned)
        team_run(job->worker, divide_up(job->count, units_in(job, FILLED_BYTES)),
                 COPIED_BYTE_CYCLES * (double)bytes, fill_piece, job);
}

static void collect_transfer(void *context, bool done) {
    const Transfer *job = context;
    if (done && !job->fill)
        memcpy(job->to + job->first, job->pinned, (size_t)job->count);
}

static bool transfer(Pool *pool, Transfer job, int64_t units) {
    Worker *worker = job.worker;
    for (; job.first < units; job.first += job.count) {
        job.count = min_int(units_in(&job, TRANSFER_BYTES), units - job.first);
        const bool is_small = bytes_of(&job) <= SMALL_BYTES;
        if (!request_run(worker, pool, (Errand){build_transfer, collect_transfer, &job, is_small}))
            return false;
    }
    return !team_stopped(worker);
}

bool upload_by(Worker *worker, Pool *pool, Address to, int64_t units, size_t unit_bytes, Fill fill,
               const void *context) {
    const Transfer job = {worker, to, .unit_bytes = unit_bytes, .fill = fill, .context = context};
    return transfer(pool, job, units);
}

static void copy_bytes(const void *from, int64_t first, int64_t count, void *out) {
    memcpy(out, (const char *)from + first, (size_t)count);
}

bool upload(Worker *worker, Pool *pool, Address to, const void *from, size_t bytes) {
    return upload_by(worker, pool, to, (int64_t)bytes, 1, copy_bytes, from);
}

bool download(Worker *worker, Pool *pool, void *to, Address from, size_t bytes) {
    return transfer(pool, (Transfer){worker, from, .unit_bytes = 1, .to = to}, (int64_t)bytes);
}
