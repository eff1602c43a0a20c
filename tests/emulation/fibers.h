/* Fibers, which switch without the system call of swapcontext. A fiber is its stack pointer. */
#pragma once

/* Its body must not return. */
void *fiber_on(char *stack_top, void (*body)(void));
void switch_fiber(void **from, void *to);
