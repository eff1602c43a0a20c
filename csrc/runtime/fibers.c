#include "runtime/fibers.h"

#include "runtime/base.h"
#include "runtime/memory.h"

#ifdef __GLIBC__
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20 }; /* twice what a thread gets on macOS */

/* It stands above its stack, which grows away from it. */
typedef struct {
    _Alignas(CACHE_LINE) char stack[STACK_BYTES];
    ucontext_t context;
    bool ended;
} Fiber;

struct Fibers {
    void (*body)(Fibers *fibers, void *context);
    void *context;
    ucontext_t home;
    Fiber *current;
    int running;
    void (*errand)(void *argument); /* what the current one has left its stack for */
    void *argument;
};

/* makecontext passes only ints. */
static void begin(unsigned high, unsigned low) {
    Fibers *fibers = (Fibers *)(uintptr_t)((uint64_t)high << 32 | low);
    fibers->body(fibers, fibers->context);
    fibers->current->ended = true;
    fibers->running--;
}

static void prepare(Fibers *fibers, Fiber *fiber) {
    fiber->ended = false;
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    fiber->context.uc_link = &fibers->home;
    const uint64_t address = (uintptr_t)fibers;
    makecontext(&fiber->context, (void (*)(void))begin, 2, (unsigned)(address >> 32),
                (unsigned)address);
}

static void give_turn(Fibers *fibers, Fiber *fiber) {
    for (fibers->current = fiber;; fibers->errand(fibers->argument)) {
        fibers->errand = NULL;
        swapcontext(&fibers->home, &fiber->context);
        if (!fibers->errand)
            return;
    }
}

void fibers_run(int count, void (*body)(Fibers *fibers, void *context), void *context) {
    Fibers fibers = {body, .context = context};
    Fiber *all[MOST_FIBERS];
    int made = 0;
    for (; made < min_int(count, MOST_FIBERS) && (all[made] = memory_allocate(1, sizeof(Fiber)));)
        prepare(&fibers, all[made++]);
    if (!made)
        body(NULL, context);
    for (fibers.running = made; fibers.running;)
        for (int k = 0; k < made; k++)
            if (!all[k]->ended)
                give_turn(&fibers, all[k]);
    while (made)
        memory_free(all[--made]);
}

void fibers_yield(Fibers *fibers) {
    if (fibers)
        swapcontext(&fibers->current->context, &fibers->home);
}

void fibers_leave_for(Fibers *fibers, void (*function)(void *argument), void *argument) {
    if (!fibers) {
        function(argument);
        return;
    }
    fibers->errand = function, fibers->argument = argument;
    fibers_yield(fibers);
}

#else
void fibers_run(int count, void (*body)(Fibers *fibers, void *context), void *context) {
    (void)count, body(NULL, context);
}
void fibers_yield(Fibers *fibers) { (void)fibers; }
void fibers_leave_for(Fibers *fibers, void (*function)(void *argument), void *argument) {
    (void)fibers, function(argument);
}
#endif
