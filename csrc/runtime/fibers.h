/* Fibers: several stacks on one thread, which take turns only when they yield. */
#pragma once

enum { MOST_FIBERS = 32 };

typedef struct Fibers Fibers;

/* Runs `body` on each of `count` fibers until all have returned. Without memory for more there are
 * fewer. With none, or where the system has no fibers, it runs once, and is given NULL. */
void fibers_run(int count, void (*body)(Fibers *fibers, void *context), void *context);

/* The rest take NULL for a thread without fibers. */

/* Returns when each of the others has had a turn. */
void fibers_yield(Fibers *fibers);

/* Calls a function on the thread's own stack, as Python must be called. It must not yield. */
void fibers_leave_for(Fibers *fibers, void (*function)(void *argument), void *argument);
