#include "runtime/team.h"

#include <stdatomic.h>

#include "runtime/costs.h"
#include "runtime/trace.h"

static const double POLL_SECONDS = 0.03; /* well inside the 0.2 s that Ctrl-C may take */
static const double SPIN_SECONDS = 2e-3; /* outlasts the serial part of a solver round */
static const double NAP_SECONDS = 0.01;
static const double PROGRESS_UNIT = 1e15;
enum { LARGE_SCRATCH = 1 << 20, SPARE_SCRATCH = 3 << 20 }; /* bytes */
/* A microsecond or two. A thread that is awaited for longer may have lost its turn on a core. */
enum { TRIES_PER_YIELD = 32 };

typedef struct Job {
    Piece piece;
    void *context;
    int64_t count;
    int depth;
    bool is_listed;          /* for other threads to help */
    bool sets_up;            /* its owner has entered the team */
    fsvm_trace *trace;       /* or NULL */
    const struct Job *outer; /* in a piece of which it began */
    struct Job *older;
    atomic_int helpers;
    _Alignas(64) atomic_llong next;
} Job;

typedef struct {
    const fsvm_call *call;
    Worker *workers;
    bool (*reclaim)(void *context);
    void *reclaim_context;
    Lock lock; /* for sleeping */
    Condition wake;
    atomic_int error;
    atomic_bool closing;
    _Atomic(Worker *) entrant;
    _Alignas(64) atomic_bool locked; /* guards the next three lines */
    int started, most;               /* threads, the caller's included */
    double cycles_asked;
    Job *newest;
    _Alignas(64) atomic_uint news; /* changes whenever a waiting thread should look again */
    atomic_int sleepers;
    atomic_int unclaimed; /* no fewer than the listed jobs that have pieces left */
    _Alignas(64) atomic_llong progress, stopped_nanoseconds;
} Team;

struct Worker {
    _Alignas(64) Team *team;
    Thread thread;
    Worker *base; /* the thread's own: itself, unless it is a fiber's */
    Fibers *fibers;
    const Job *job; /* the innermost of which it runs a piece */
    double next_poll;
    void *scratch[SCRATCH_USES];
    size_t scratch_bytes[SCRATCH_USES];
};

void team_fail(Worker *worker, fsvm_error error) {
    int none = FSVM_OK;
    atomic_compare_exchange_strong(&worker->team->error, &none, (int)error);
}

/* The caller's code may end its thread, as Python does to a daemon thread at exit. The helpers
 * still use that thread's stack, so it stops them and stays. */
static void linger(void *worker) {
    team_fail(worker, FSVM_INTERRUPTED);
    for (;;)
        sleep_seconds(1);
}

typedef struct {
    Worker *worker;
    void (*function)(void *argument);
    void *argument;
} CallBack;

static void call_with_guard(void *context) {
    const CallBack *call = context;
    thread_guard(call->function, call->argument, linger, call->worker);
}

void team_call_back(Worker *worker, void (*function)(void *argument), void *argument) {
    fibers_leave_for(worker->fibers, call_with_guard, &(CallBack){worker, function, argument});
}

static void poll_caller(void *argument) {
    Worker *worker = argument;
    const fsvm_call *call = worker->team->call;
    if (call->poll(call->context, (double)worker->team->progress / PROGRESS_UNIT))
        team_fail(worker, FSVM_INTERRUPTED);
    worker->next_poll = clock_seconds() + POLL_SECONDS;
}

bool team_stopped(Worker *worker) {
    Team *team = worker->team;
    if (team->error)
        return true;
    Worker *base = worker->base;
    if (base == team->workers && team->call->poll && clock_seconds() >= base->next_poll)
        team_call_back(worker, poll_caller, base);
    return team->error;
}

void team_advance(Worker *worker, double share_done) {
    worker->team->progress += (long long)(share_done * PROGRESS_UNIT);
}

Fibers *team_fibers(const Worker *worker) { return worker->fibers; }

double team_clock(const Worker *worker) {
    return clock_seconds() - 1e-9 * (double)worker->team->stopped_nanoseconds;
}

void team_stop_clock_for(Worker *worker, double seconds) {
    worker->team->stopped_nanoseconds += (long long)(1e9 * seconds);
}

int team_isa(const Worker *worker) { return worker->team->call->isa; }

int team_spare_threads(const Worker *worker) {
    const int threads = worker->team->call->threads;
    for (const Job *job = worker->job; job; job = job->outer)
        if (job->count - job->next >= threads)
            return 0;
    return threads - 1;
}

bool team_compare(Worker *worker, const fsvm_objects *a, const fsvm_objects *b, double *out) {
    const fsvm_call *call = worker->team->call;
    if (!worker->team->error && call->compare(call->context, a, b, out))
        team_fail(worker, FSVM_INTERRUPTED);
    return !worker->team->error;
}

void team_set_reclaim(Worker *worker, bool (*reclaim)(void *context), void *context) {
    worker->team->reclaim = reclaim;
    worker->team->reclaim_context = context;
}

void *team_allocate(Worker *worker, int64_t count, size_t size) {
    const Team *team = worker->team;
    void *memory = memory_allocate((size_t)count, size);
    while (!memory && team->reclaim && team->reclaim(team->reclaim_context))
        memory = memory_allocate((size_t)count, size);
    if (!memory)
        team_fail(worker, FSVM_NO_MEMORY);
    return memory;
}

void *team_temporary(Worker *worker, int64_t count, size_t size) {
    return memory_attach(worker->team->workers, team_allocate(worker, count, size));
}

int32_t *team_numbers(Worker *worker, int64_t count) {
    int32_t *numbers = team_temporary(worker, count, sizeof *numbers);
    for (int32_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    return numbers;
}

void *team_scratch(Worker *worker, Scratch use, size_t bytes) {
    if (!worker->scratch[use] || bytes > worker->scratch_bytes[use]) {
        /* New pages are dear, and those that are never touched cost nothing. */
        bytes += bytes / 4 + (bytes >= LARGE_SCRATCH ? SPARE_SCRATCH : 0);
        memory_free(worker->scratch[use]);
        worker->scratch[use] = team_allocate(worker, 1, bytes);
        worker->scratch_bytes[use] = bytes;
        if (worker->scratch[use] && (use == SCRATCH_SLOTS || use == SCRATCH_WEIGHTS))
            memset(worker->scratch[use], 0, bytes);
    }
    return worker->scratch[use];
}

static void free_scratch(Worker *worker) {
    for (int use = 0; use < SCRATCH_USES; use++)
        memory_free(worker->scratch[use]);
}

/* One turn of a wait. It leaves the core to a hyperthread, and now and then to another thread. */
static void give_way(unsigned tries) {
    if (tries % TRIES_PER_YIELD == 0)
        thread_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Every thread looks at a new job. A mutex would put most of them to sleep for far longer than the
 * look takes. */
static void lock_jobs(Team *team) {
    for (unsigned tries = 1; team->locked || atomic_exchange(&team->locked, true); tries++)
        give_way(tries);
}

static void unlock_jobs(Team *team) { team->locked = false; }

static void announce(Team *team) {
    team->news++;
    if (team->sleepers) {
        lock_acquire(&team->lock);
        condition_wake_all(&team->wake);
        lock_release(&team->lock);
    }
}

/* Spins, then naps. The naps are short so that the calling thread keeps polling. */
static void await_news(Worker *worker, unsigned seen) {
    Team *team = worker->team;
    double spin_until = clock_seconds() + SPIN_SECONDS;
    for (unsigned tries = 1;
         team->news == seen && (tries % TRIES_PER_YIELD || clock_seconds() < spin_until); tries++)
        give_way(tries);
    while (team->news == seen) {
        lock_acquire(&team->lock);
        team->sleepers++;
        if (team->news == seen)
            condition_wait(&team->wake, &team->lock, NAP_SECONDS);
        team->sleepers--;
        lock_release(&team->lock);
        team_stopped(worker);
    }
}

static void drain(Worker *worker, Job *job) {
    const Job *held = worker->job;
    worker->job = job;
    for (int64_t index; !team_stopped(worker) && (index = job->next++) < job->count;) {
        if (job->is_listed && index == job->count - 1)
            worker->team->unclaimed--;
        job->piece(worker, job->context, index);
        trace_piece_end(job->trace);
    }
    worker->job = held;
}

/* Helps the oldest open job that is at least `depth` deep; false if there is none. A thread that
 * waits for its own job takes only deeper ones, so it never re-enters a scratch buffer that it
 * holds. */
static bool help(Worker *worker, int depth, bool only_set_up) {
    Team *team = worker->team;
    Job *chosen = NULL;
    if (!team->unclaimed)
        return false;
    lock_jobs(team);
    for (Job *job = team->newest; job && !team->error; job = job->older)
        if (job->depth >= depth && job->next < job->count && (job->sets_up || !only_set_up))
            chosen = job;
    if (chosen)
        chosen->helpers++;
    unlock_jobs(team);
    if (!chosen)
        return false;
    drain(worker, chosen);
    if (--chosen->helpers == 0)
        announce(team);
    return true;
}

static void help_or_wait(Worker *worker, int depth, unsigned seen) {
    if (!help(worker, depth, false))
        await_news(worker, seen);
}

bool team_enter(Worker *worker) {
    while (!team_stopped(worker)) {
        Worker *none = NULL;
        if (atomic_compare_exchange_strong(&worker->team->entrant, &none, worker))
            return true;
        fibers_yield(worker->fibers);
        if (!help(worker, 0, true))
            thread_yield();
    }
    return false;
}

void team_leave(Worker *worker) { worker->team->entrant = NULL; }

static void serve(void *argument) {
    Worker *worker = argument;
    for (;;) {
        unsigned seen = worker->team->news;
        if (worker->team->closing)
            return;
        help_or_wait(worker, 0, seen);
    }
}

/* Threads start once the work asked so far would have paid for them. */
static void open_job(Team *team, Job *job, double cycles) {
    job->is_listed = true, team->unclaimed++;
    lock_jobs(team);
    job->older = team->newest;
    team->newest = job;
    team->cycles_asked += cycles;
    while (team->started < min_int(team->most, job->count) &&
           team->cycles_asked >= CYCLES_TO_START * team->started) {
        Worker *recruit = &team->workers[team->started];
        recruit->thread = (Thread){serve, .argument = recruit};
        if (!thread_start(&recruit->thread))
            team->most = team->started; /* fewer threads give the same result */
        else
            team->started++;
    }
    unlock_jobs(team);
    announce(team);
}

static void close_job(Worker *worker, Job *job) {
    Team *team = worker->team;
    lock_jobs(team);
    Job **link = &team->newest;
    while (*link != job)
        link = &(*link)->older;
    *link = job->older;
    unlock_jobs(team);
    for (;;) {
        unsigned seen = team->news;
        if (!job->helpers)
            return;
        help_or_wait(worker, job->depth + 1, seen);
    }
}

static int next_depth(const Worker *worker) { return worker->job ? worker->job->depth + 1 : 0; }

bool team_await(Worker *worker, bool (*is_ready)(void *context), void *context) {
    for (;;) {
        unsigned seen = worker->team->news;
        if (team_stopped(worker))
            return false;
        if (is_ready(context))
            return true;
        help_or_wait(worker, next_depth(worker), seen);
    }
}

void team_announce(Worker *worker) { announce(worker->team); }

bool team_run(Worker *worker, int64_t count, double cycles, Piece piece, void *context) {
    Team *team = worker->team;
    Job job = {.piece = piece,
               .context = context,
               .count = count,
               .depth = next_depth(worker),
               .outer = worker->job};
    bool shared = team->call->threads > 1 && count > 1 && cycles >= CYCLES_TO_SHARE;
    if (shared) {
        job.sets_up = team->entrant == worker;
        job.trace = team->call->trace;
        trace_event(job.trace, (double)count, cycles);
        open_job(team, &job, cycles);
    }
    drain(worker, &job);
    if (shared)
        close_job(worker, &job);
    return !team->error;
}

typedef struct {
    Job *job;
    int at_once;
    Worker *base;
} Interleaving;

static void drain_on_fiber(Fibers *fibers, void *context) {
    const Interleaving *thread = context;
    Worker worker = {.team = thread->base->team, .base = thread->base, .fibers = fibers};
    drain(&worker, thread->job);
    free_scratch(&worker);
}

static void interleave_on_thread(Worker *worker, void *context, int64_t index) {
    (void)index;
    Interleaving thread = *(const Interleaving *)context;
    thread.base = worker;
    if (thread.job->next < thread.job->count)
        fibers_run(thread.at_once, drain_on_fiber, &thread);
}

bool team_interleave(Worker *worker, int64_t count, int at_once, double cycles, Piece piece,
                     void *context) {
    const int threads = worker->team->call->threads;
    at_once = (int)min_int(at_once, divide_up(count, threads));
    if (at_once <= 1)
        return team_run(worker, count, cycles, piece, context);
    Job job = {.piece = piece,
               .context = context,
               .count = count,
               .depth = next_depth(worker),
               .outer = worker->job};
    return team_run(worker, threads, cycles, interleave_on_thread,
                    &(Interleaving){&job, at_once, NULL});
}

fsvm_error team_call(const fsvm_call *call, void (*body)(Worker *worker, void *context),
                     void *context) {
    Team team = {.call = call,
                 .started = 1,
                 .most = call->trace ? 1 : call->threads,
                 .lock = LOCK_INITIALIZER,
                 .wake = CONDITION_INITIALIZER};
    team.workers = memory_allocate((size_t)call->threads, sizeof(Worker));
    if (!team.workers)
        return FSVM_NO_MEMORY;
    for (int i = 0; i < call->threads; i++)
        team.workers[i] = (Worker){.team = &team, .base = &team.workers[i]};
    team.workers->next_poll = clock_seconds() + POLL_SECONDS;

    trace_call(call->trace);
    body(team.workers, context);

    team.closing = true;
    announce(&team);
    for (int i = 0; i < team.started; i++) {
        if (i > 0)
            thread_join(&team.workers[i].thread);
        free_scratch(&team.workers[i]);
    }
    if (call->compiling)
        *call->compiling += 1e-9 * (double)team.stopped_nanoseconds;
    memory_free(team.workers);
    lock_destroy(&team.lock);
    condition_destroy(&team.wake);
    return (fsvm_error)team.error;
}
