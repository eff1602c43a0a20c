/* Linux and macOS. */
#include "runtime/system.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static struct timespec later(struct timespec time, double seconds) {
    const int64_t nanoseconds = time.tv_nsec + (int64_t)(1e9 * seconds), billion = 1000000000;
    return (struct timespec){time.tv_sec + nanoseconds / billion, nanoseconds % billion};
}

void sleep_seconds(double seconds) {
    const struct timespec span = later((struct timespec){0}, seconds);
    nanosleep(&span, NULL);
}

void *heap_allocate(size_t alignment, size_t bytes) {
    void *memory;
    return posix_memalign(&memory, alignment, bytes) ? NULL : memory;
}

void heap_free(void *memory) { free(memory); }

void *pages_map(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_unmap(void *pages, size_t bytes) { munmap(pages, bytes); }

void pages_prefer_huge(void *pages, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(pages, bytes, MADV_HUGEPAGE);
#else
    (void)pages, (void)bytes;
#endif
}

static void *run_thread(void *argument) {
    const Thread *thread = argument;
    thread->body(thread->argument);
    return NULL;
}

bool thread_start(Thread *thread) {
    pthread_attr_t attributes;
    size_t usual;
    if (pthread_attr_init(&attributes))
        return false;
    if (!pthread_attr_getstacksize(&attributes, &usual) && usual < STACK_BYTES)
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const bool started = !pthread_create(&thread->handle, &attributes, run_thread, thread);
    pthread_attr_destroy(&attributes);
    return started;
}

void thread_join(Thread *thread) { pthread_join(thread->handle, NULL); }
void thread_yield(void) { sched_yield(); }

void thread_guard(void (*function)(void *argument), void *argument, void (*last)(void *context),
                  void *context) {
    pthread_cleanup_push(last, context);
    function(argument);
    pthread_cleanup_pop(0);
}

void lock_acquire(Lock *lock) { pthread_mutex_lock(lock); }
bool lock_try(Lock *lock) { return !pthread_mutex_trylock(lock); }
void lock_release(Lock *lock) { pthread_mutex_unlock(lock); }
void lock_destroy(Lock *lock) { pthread_mutex_destroy(lock); }

void condition_wait(Condition *condition, Lock *lock, double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec until = later(now, seconds);
    pthread_cond_timedwait(condition, lock, &until);
}

void condition_wake_all(Condition *condition) { pthread_cond_broadcast(condition); }
void condition_destroy(Condition *condition) { pthread_cond_destroy(condition); }

#ifdef __GLIBC__
#include <ucontext.h>

/* It stands above its stack, which grows away from it. */
struct Coroutine {
    char stack[STACK_BYTES];
    ucontext_t own, resumer;
    void (*body)(void *argument);
    void *argument;
};

size_t coroutine_bytes(void) { return sizeof(Coroutine); }

/* makecontext passes only ints. */
static void run_coroutine(unsigned high, unsigned low) {
    const Coroutine *coroutine = (Coroutine *)(uintptr_t)((uint64_t)high << 32 | low);
    coroutine->body(coroutine->argument);
}

bool coroutine_create(Coroutine *coroutine, void (*body)(void *argument), void *argument) {
    coroutine->body = body, coroutine->argument = argument;
    if (getcontext(&coroutine->own))
        return false;
    coroutine->own.uc_stack = (stack_t){.ss_sp = coroutine->stack, .ss_size = STACK_BYTES};
    coroutine->own.uc_link = NULL;
    const uint64_t address = (uintptr_t)coroutine;
    makecontext(&coroutine->own, (void (*)(void))run_coroutine, 2, (unsigned)(address >> 32),
                (unsigned)address);
    return true;
}

void coroutine_resume(Coroutine *coroutine) { swapcontext(&coroutine->resumer, &coroutine->own); }
void coroutine_suspend(Coroutine *coroutine) { swapcontext(&coroutine->own, &coroutine->resumer); }

#else
/* macOS has deprecated ucontext, and musl lacks it. Only a GPU's waits need coroutines. */
size_t coroutine_bytes(void) { return 0; }

bool coroutine_create(Coroutine *coroutine, void (*body)(void *argument), void *argument) {
    (void)coroutine, (void)body, (void)argument;
    return false;
}

void coroutine_resume(Coroutine *coroutine) { (void)coroutine; }
void coroutine_suspend(Coroutine *coroutine) { (void)coroutine; }
#endif

void coroutine_destroy(Coroutine *coroutine) { (void)coroutine; }

int64_t process_number(void) { return getpid(); }

const char CUDA_DRIVER_LIBRARY[] = "libcuda.so.1";

void *library_open(const char *name, char *failure, size_t bytes) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        snprintf(failure, bytes, "%s", dlerror());
    return library;
}

Symbol library_find(void *library, const char *name) { return (Symbol)dlsym(library, name); }
