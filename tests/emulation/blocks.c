/* Runs a grid. Its blocks run one at a time, with a fiber for each thread. A thread runs as far as
 * it can before the next one starts, and so does a warp, so a missing barrier changes results. */
#include "fibers.h"
#include "parts.h"

/* The odd size spreads the stacks over the cache's sets. */
enum { STACK_BYTES = (256 << 10) + 448 };

static _Alignas(64) char stacks[BLOCK][STACK_BYTES];
static void *fibers[BLOCK], *scheduler;
static Meeting *meetings[BLOCK]; /* where each thread waits, or NULL once it has returned */
static Function running;
static void *argument;

static unsigned draw(void) {
    static uint64_t state;
    return (state = state * 6364136223846793005 + 1442695040888963407) >> 33;
}

static void meet(Meeting *meeting) {
    const unsigned thread = running->registers->thread.x;
    meetings[thread] = meeting;
    switch_fiber(&fibers[thread], scheduler);
}

static void run_thread(void) {
    for (;;) {
        running->kernel(argument);
        meet(NULL);
    }
}

/* Whether these threads all wait at the same place, or have all returned. */
static bool together(Meeting *const *threads, int count) {
    for (int k = 1; k < count; k++) {
        const Meeting *a = threads[0], *b = threads[k];
        if (a && b ? a->place != b->place || a->line != b->line : a != b) {
            char what[200];
            snprintf(what, sizeof what,
                     "threads %d and %d of block (%u, %u) wait at lines %d and %d (0: returned)",
                     (int)(threads - meetings), (int)(threads - meetings) + k,
                     running->registers->block.x, running->registers->block.y, a ? a->line : 0,
                     b ? b->line : 0);
            violation(LAUNCH_FAILED, running->name, what);
            return false;
        }
    }
    return true;
}

static Status shuffle(Meeting *const lanes[WARP]) {
    unsigned long long values[WARP];
    for (int lane = 0; lane < WARP; lane++) {
        REQUIRE(lanes[lane]->members == 0xffffffff && lanes[lane]->lane_mask < WARP, LAUNCH_FAILED);
        values[lane] = lanes[lane]->value;
    }
    for (int lane = 0; lane < WARP; lane++)
        lanes[lane]->value = values[lane ^ lanes[lane]->lane_mask];
    return SUCCESS;
}

/* Up to its next barrier, or its end. */
static Status run_warp(int warp) {
    Meeting *const *lanes = meetings + warp * WARP;
    for (;;) {
        const unsigned order = draw() % WARP;
        for (unsigned k = 0; k < WARP; k++) {
            const unsigned thread = running->registers->thread.x = warp * WARP + (k ^ order);
            switch_fiber(&scheduler, fibers[thread]);
        }
        if (!together(lanes, WARP))
            return LAUNCH_FAILED;
        if (!lanes[0] || lanes[0]->place == AT_BARRIER)
            return SUCCESS;
        if (lanes[0]->place == AT_MMA) {
            REQUIRE(numbers.architecture >= 80, LAUNCH_FAILED);
            multiply_fragments(lanes), numbers.mma_calls++;
        } else if (shuffle(lanes))
            return LAUNCH_FAILED;
    }
}

static Status run_block(void) {
    spoil_shared_memory(running->module);
    for (;;) {
        const unsigned order = draw() % (BLOCK / WARP);
        for (unsigned k = 0; k < BLOCK / WARP; k++)
            if (run_warp(k ^ order))
                return LAUNCH_FAILED;
        if (!together(meetings, BLOCK))
            return LAUNCH_FAILED;
        if (!meetings[0])
            return SUCCESS;
        bool all = true;
        for (int thread = 0; thread < BLOCK; thread++)
            all &= meetings[thread]->value;
        for (int thread = 0; thread < BLOCK; thread++)
            meetings[thread]->value = all;
    }
}

Status run_grid(Function function, Index grid, void *parameter) {
    running = function, argument = parameter;
    *function->registers = (Registers){.grid = grid, .meet = meet};
    for (int thread = 0; thread < BLOCK; thread++)
        fibers[thread] = fiber_on(stacks[thread] + STACK_BYTES, run_thread);
    /* A stride that is prime and larger than any grid visits each block once. */
    const uint64_t count = (uint64_t)grid.x * grid.y, stride = ((1ull << 61) - 1) % count;
    const bool backward = draw() % 2;
    for (uint64_t k = 0, block = draw() % count; k < count; k++) {
        block = (block + (backward ? count - stride : stride)) % count;
        function->registers->block = (Index){block % grid.x, block / grid.x, 0};
        if (run_block()) {
            if (numbers.sanitized) /* of the frames that will never return */
                __asan_unpoison_memory_region(stacks, sizeof stacks);
            return LAUNCH_FAILED;
        }
    }
    return SUCCESS;
}
