/* What each operating system's file must give, and the fibers that stand on it. */
#include <stdatomic.h>
#ifdef _WIN32
#include <process.h>
#endif

#include "faults.h"
#include "runtime/team.h"

static void check_time(void) {
    describe("time");
    double began = clock_seconds();
    sleep_seconds(0.05);
    expect(clock_seconds() - began > 0.04 && clock_seconds() - began < 20, "a sleep is as long");
    Lock lock = LOCK_INITIALIZER;
    Condition never = CONDITION_INITIALIZER;
    int waits = 0;
    lock_acquire(&lock);
    for (began = clock_seconds(); clock_seconds() - began < 0.05; waits++)
        condition_wait(&never, &lock, 0.02);
    lock_release(&lock);
    expect(waits < 10, "a wait takes its time, and ends");
    condition_destroy(&never), lock_destroy(&lock);
}

static void check_allocations(void) {
    describe("memory");
    for (size_t bytes = 1; bytes <= 4 * HUGE_PAGE; bytes *= 8) {
        char *memory = memory_allocate(bytes, 1);
        const size_t alignment = bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE;
        expect(memory && (uintptr_t)memset(memory, 1, bytes) % alignment == 0, "it is aligned");
        memory_free(memory);
    }
    expect(!memory_allocate((size_t)1 << 60, 1), "too much is refused");
}

enum { THREADS = 4, ADDITIONS = 20000 };

typedef struct {
    Lock lock;
    Condition opened;
    bool is_open;
    int total;
    atomic_int refused, misaligned;
} Counter;

/* Vectors are spilled to the stack, and Windows aligns that only to 16 bytes. */
static bool has_aligned_stack(void) {
    _Alignas(CACHE_LINE) char deep[STACK_BYTES / 2];
    char *volatile address = deep;
    return (uintptr_t)memset(address, 1, sizeof deep) % CACHE_LINE == 0;
}

static void try_lock(void *argument) {
    Counter *counter = argument;
    counter->refused += !lock_try(&counter->lock);
}

static void add_when_open(void *argument) {
    Counter *counter = argument;
    counter->misaligned += !has_aligned_stack();
    for (int k = 0; k < ADDITIONS; k++) {
        lock_acquire(&counter->lock);
        while (!counter->is_open)
            condition_wait(&counter->opened, &counter->lock, 100);
        counter->total++;
        lock_release(&counter->lock);
    }
}

static void check_locks(void) {
    describe("threads");
    Counter counter = {LOCK_INITIALIZER, CONDITION_INITIALIZER, .total = 0};
    Thread threads[THREADS], trier = {try_lock, .argument = &counter};
    int started = 0;
    for (int k = 0; k < THREADS; k++) {
        threads[started] = (Thread){add_when_open, .argument = &counter};
        started += thread_start(&threads[started]);
    }
    sleep_seconds(0.05);
    const double began = clock_seconds();
    lock_acquire(&counter.lock);
    if (thread_start(&trier))
        thread_join(&trier);
    counter.is_open = true;
    condition_wake_all(&counter.opened);
    lock_release(&counter.lock);
    while (started)
        thread_join(&threads[--started]);
    expect(clock_seconds() - began < 50, "all are woken");
    expect(counter.total == THREADS * ADDITIONS, "a lock keeps them apart");
    expect(counter.refused == 1 && lock_try(&counter.lock), "only a free lock can be taken");
    expect(!counter.misaligned, "each has a deep stack, whose variables are aligned");
    lock_release(&counter.lock);
    condition_destroy(&counter.opened), lock_destroy(&counter.lock);
}

static void end_thread(void *argument) {
    (void)argument;
#ifdef _WIN32
    _endthreadex(0);
#else
    pthread_exit(NULL);
#endif
}

static void add_one(void *count) { ++*(int *)count; }

static void end_under_guard(void *counts) {
    thread_guard(add_one, counts, add_one, (int *)counts + 1);
    thread_guard(end_thread, NULL, add_one, (int *)counts + 2);
}

static void check_guard(void) {
    describe("a guard");
    int counts[3] = {0};
    Thread thread = {end_under_guard, .argument = counts};
    if (thread_start(&thread))
        thread_join(&thread);
    expect(counts[0] == 1 && counts[1] == 0, "it only calls a function that returns");
    expect(counts[2] == 1, "it hears of a function that ends its thread");
}

typedef struct {
    int begun, count;
    char log[32];
} Turns;

static void note_errand(void *argument) {
    Turns *turns = argument;
    turns->log[turns->count++] = '.';
}

static void take_turns(Fibers *fibers, void *context) {
    Turns *turns = context;
    const int number = turns->begun++;
    for (int turn = 0; turn <= number; turn++) {
        turns->log[turns->count++] = has_aligned_stack() ? (char)('a' + number) : '?';
        fibers_yield(fibers);
    }
    fibers_leave_for(fibers, note_errand, turns);
}

static void check_fibers(void) {
    static const char *const LOGS[] = {"a.", "a.", "ab.b.", "abc.bc.c."}; /* by their number */
    const int64_t held = resources_held();
    for (int granted = 0; granted < LENGTH(LOGS); granted++) {
        describe("memory for %d fibers", granted);
        Turns turns = {0};
        fault_begin((Fault){ALLOCATION, granted, true});
        fibers_run(LENGTH(LOGS), take_turns, &turns);
        fault_end();
        expect(!strcmp(turns.log, LOGS[coroutine_bytes() ? granted : 0]), "they take turns");
        expect(resources_held() == held, "nothing leaks");
    }
}

#if defined(_WIN32)
static const char MATHEMATICS[] = "ucrtbase.dll";
#elif defined(__APPLE__)
static const char MATHEMATICS[] = "libSystem.dylib";
#else
static const char MATHEMATICS[] = "libm.so.6";
#endif

static void check_libraries(void) {
    describe("libraries");
    char failure[FSVM_MESSAGE_BYTES] = "";
    void *library = library_open(MATHEMATICS, failure, sizeof failure);
    const Symbol found = library ? library_find(library, "floor") : NULL;
    expect(found && ((double (*)(double))found)(2.5) == 2, "a function is found");
    expect(library && !library_find(library, "no_such_function"), "a missing one is not");
    expect(!library_open("no-such-library", failure, sizeof failure) &&
               strstr(failure, "no-such-library"),
           "a missing library is named");
}

void check_runtime(void) {
    check_time();
    check_allocations();
    check_locks();
    check_guard();
    check_fibers();
    check_libraries();
}
