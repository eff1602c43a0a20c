/* Windows 10 and later. */
#include "runtime/system.h"

#include <malloc.h>
#include <math.h>
#include <process.h>
#include <stdio.h>
#include <windows.h>

_Static_assert(sizeof(Lock) == sizeof(SRWLOCK) && sizeof(Condition) == sizeof(CONDITION_VARIABLE),
               "each is one pointer, which starts as NULL");

double clock_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

static DWORD milliseconds(double seconds) { return (DWORD)ceil(1e3 * seconds); }

/* Sleep waits for the scheduler's next tick, which may be 16 ms away. */
void sleep_seconds(double seconds) {
    const LARGE_INTEGER from_now = {.QuadPart = -(LONGLONG)(1e7 * seconds)};
    HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(milliseconds(seconds));
    if (timer)
        CloseHandle(timer);
}

void *heap_allocate(size_t alignment, size_t bytes) { return _aligned_malloc(bytes, alignment); }
void heap_free(void *memory) { _aligned_free(memory); }

void *pages_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void pages_unmap(void *pages, size_t bytes) { (void)bytes, VirtualFree(pages, 0, MEM_RELEASE); }

/* Large pages take a privilege that users do not have. */
void pages_prefer_huge(void *pages, size_t bytes) { (void)pages, (void)bytes; }

static unsigned __stdcall run_thread(void *argument) {
    const Thread *thread = argument;
    thread->body(thread->argument);
    return 0;
}

bool thread_start(Thread *thread) {
    thread->handle = (HANDLE)_beginthreadex(NULL, STACK_BYTES, run_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle;
}

void thread_join(Thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void thread_yield(void) { SwitchToThread(); }

typedef struct {
    void (*last)(void *context);
    void *context;
} Guard;

NTSYSAPI BOOLEAN NTAPI RtlDllShutdownInProgress(void); /* documented, but in no header */

/* Windows also calls this on a thread that ends the whole process, which nothing may delay. */
static void WINAPI end_guarded_thread(void *value) {
    const Guard *guard = value;
    if (guard && !RtlDllShutdownInProgress())
        guard->last(guard->context);
}

static BOOL WINAPI allocate_slot(INIT_ONCE *once, void *slot, void **unused) {
    (void)once, (void)unused;
    return (*(DWORD *)slot = FlsAlloc(end_guarded_thread)) != FLS_OUT_OF_INDEXES;
}

/* A thread that ends does not unwind its stack, but it does destroy its fiber-local values. */
void thread_guard(void (*function)(void *argument), void *argument, void (*last)(void *context),
                  void *context) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    static DWORD slot;
    if (!InitOnceExecuteOnce(&once, allocate_slot, &slot, NULL)) {
        function(argument);
        return;
    }
    Guard guard = {last, context}, *outer = FlsGetValue(slot);
    FlsSetValue(slot, &guard);
    function(argument);
    FlsSetValue(slot, outer);
}

void lock_acquire(Lock *lock) { AcquireSRWLockExclusive((SRWLOCK *)lock); }
bool lock_try(Lock *lock) { return TryAcquireSRWLockExclusive((SRWLOCK *)lock); }
void lock_release(Lock *lock) { ReleaseSRWLockExclusive((SRWLOCK *)lock); }
void lock_destroy(Lock *lock) { (void)lock; }

void condition_wait(Condition *condition, Lock *lock, double seconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)lock,
                              milliseconds(seconds), 0);
}

void condition_wake_all(Condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void condition_destroy(Condition *condition) { (void)condition; }

struct Coroutine {
    void *own, *resumer;
    bool converted_thread; /* only a fiber can switch to another */
};

size_t coroutine_bytes(void) { return sizeof(Coroutine); }

bool coroutine_create(Coroutine *coroutine, void (*body)(void *argument), void *argument) {
    *coroutine = (Coroutine){.converted_thread = !IsThreadAFiber()};
    if (coroutine->converted_thread && !ConvertThreadToFiberEx(NULL, FIBER_FLAG_FLOAT_SWITCH))
        return false;
    coroutine->own = CreateFiberEx(0, STACK_BYTES, FIBER_FLAG_FLOAT_SWITCH, body, argument);
    if (!coroutine->own)
        coroutine_destroy(coroutine);
    return coroutine->own;
}

void coroutine_destroy(Coroutine *coroutine) {
    if (coroutine->own)
        DeleteFiber(coroutine->own);
    if (coroutine->converted_thread)
        ConvertFiberToThread();
}

void coroutine_resume(Coroutine *coroutine) {
    coroutine->resumer = GetCurrentFiber();
    SwitchToFiber(coroutine->own);
}

void coroutine_suspend(Coroutine *coroutine) { SwitchToFiber(coroutine->resumer); }

int64_t process_number(void) { return GetCurrentProcessId(); }

const char CUDA_DRIVER_LIBRARY[] = "nvcuda.dll";

/* Drivers stand in the system's folder. The usual search would also try the current one. */
void *library_open(const char *name, char *failure, size_t bytes) {
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!library)
        snprintf(failure, bytes, "%s: cannot be loaded: Windows error %lu", name, GetLastError());
    return library;
}

Symbol library_find(void *library, const char *name) {
    return (Symbol)GetProcAddress(library, name);
}
