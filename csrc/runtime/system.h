/* All that the core asks of the operating system. Each has one file in system/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* <windows.h> defines words such as `near` and `small`, so these stand in for its types. */
#ifdef _WIN32
typedef void *Lock, *Condition, *ThreadHandle;
#define LOCK_INITIALIZER NULL
#define CONDITION_INITIALIZER NULL
#else
#include <pthread.h>
typedef pthread_mutex_t Lock;
typedef pthread_cond_t Condition;
typedef pthread_t ThreadHandle;
#define LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#endif

/* ---- Time ---- */

double clock_seconds(void); /* which never goes back */
void sleep_seconds(double seconds);

/* ---- Memory, for memory.c. Each gives NULL if there is none. ---- */

void *heap_allocate(size_t alignment, size_t bytes);
void heap_free(void *memory);

void *pages_map(size_t bytes);
void pages_unmap(void *pages, size_t bytes);
void pages_prefer_huge(void *pages, size_t bytes);

/* ---- Threads ---- */

/* No thread or coroutine of ours has less. macOS would give a thread half of it. */
enum { STACK_BYTES = 1 << 20 };

typedef struct {
    void (*body)(void *argument);
    void *argument;
    ThreadHandle handle;
} Thread;

/* It must have its body and argument, and stay in place until it is joined. */
bool thread_start(Thread *thread);
void thread_join(Thread *thread);
void thread_yield(void);

/* Calls `function`. If that ends the thread, `last` is called while the stack is still there. */
void thread_guard(void (*function)(void *argument), void *argument, void (*last)(void *context),
                  void *context);

void lock_acquire(Lock *lock);
bool lock_try(Lock *lock);
void lock_release(Lock *lock);
void lock_destroy(Lock *lock);

/* Lets go of the lock meanwhile, and may return early. */
void condition_wait(Condition *condition, Lock *lock, double seconds);
void condition_wake_all(Condition *condition);
void condition_destroy(Condition *condition);

/* ---- Coroutines, for fibers.c ---- */

typedef struct Coroutine Coroutine;

size_t coroutine_bytes(void); /* 0 where the system has none */

/* In so many bytes. `body` begins at the first resumption, and must never return. A thread destroys
 * its coroutines in the reverse order. */
bool coroutine_create(Coroutine *coroutine, void (*body)(void *argument), void *argument);
void coroutine_destroy(Coroutine *coroutine);

void coroutine_resume(Coroutine *coroutine); /* until it suspends itself */
void coroutine_suspend(Coroutine *coroutine);

/* ---- The process ---- */

int64_t process_number(void);

typedef void (*Symbol)(void); /* any function */

extern const char CUDA_DRIVER_LIBRARY[];

/* NULL on failure, with the cause in so many bytes of `failure`. A library stays loaded. */
void *library_open(const char *name, char *failure, size_t bytes);
Symbol library_find(void *library, const char *name);
