#include "runtime/fibers.h"

#include "runtime/base.h"
#include "runtime/memory.h"

typedef struct {
    Coroutine *coroutine;
    bool ended;
} Fiber;

struct Fibers {
    void (*body)(Fibers *fibers, void *context);
    void *context;
    Fiber *current;
    int running;
    void (*errand)(void *argument); /* what the current one has left its stack for */
    void *argument;
};

static void begin(void *argument) {
    Fibers *fibers = argument;
    fibers->body(fibers, fibers->context);
    fibers->current->ended = true;
    fibers->running--;
    fibers_yield(fibers);
}

static bool prepare(Fibers *fibers, Fiber *fiber) {
    *fiber = (Fiber){.coroutine = coroutine_bytes() ? memory_allocate(1, coroutine_bytes()) : NULL};
    if (fiber->coroutine && coroutine_create(fiber->coroutine, begin, fibers))
        return true;
    memory_free(fiber->coroutine);
    return false;
}

static void give_turn(Fibers *fibers, Fiber *fiber) {
    for (fibers->current = fiber;; fibers->errand(fibers->argument)) {
        fibers->errand = NULL;
        coroutine_resume(fiber->coroutine);
        if (!fibers->errand)
            return;
    }
}

void fibers_run(int count, void (*body)(Fibers *fibers, void *context), void *context) {
    Fibers fibers = {body, .context = context};
    Fiber all[MOST_FIBERS];
    int made = 0;
    while (made < min_int(count, MOST_FIBERS) && prepare(&fibers, &all[made]))
        made++;
    if (!made)
        body(NULL, context);
    for (fibers.running = made; fibers.running;)
        for (int k = 0; k < made; k++)
            if (!all[k].ended)
                give_turn(&fibers, &all[k]);
    while (made--) {
        coroutine_destroy(all[made].coroutine);
        memory_free(all[made].coroutine);
    }
}

void fibers_yield(Fibers *fibers) {
    if (fibers)
        coroutine_suspend(fibers->current->coroutine);
}

void fibers_leave_for(Fibers *fibers, void (*function)(void *argument), void *argument) {
    if (!fibers) {
        function(argument);
        return;
    }
    fibers->errand = function, fibers->argument = argument;
    fibers_yield(fibers);
}
