#include "fibers.h"

#include <stdint.h>

/* A switch keeps the registers that a callee must preserve on the stack, in a frame of this many
 * words, with the address to go on from among them. */
#if defined(__x86_64__)
enum { FRAME = 8, ADDRESS = 6 };
__asm__(".text; .globl switch_fiber; .hidden switch_fiber; switch_fiber:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "pop %rax; jmp *%rax\n");
#elif defined(__aarch64__)
enum { FRAME = 20, ADDRESS = 1 };
__asm__(".macro preserved move\n"
        "\\move x29, x30, [sp]; \\move x19, x20, [sp, 16]; \\move x21, x22, [sp, 32]\n"
        "\\move x23, x24, [sp, 48]; \\move x25, x26, [sp, 64]; \\move x27, x28, [sp, 80]\n"
        "\\move d8, d9, [sp, 96]; \\move d10, d11, [sp, 112]\n"
        "\\move d12, d13, [sp, 128]; \\move d14, d15, [sp, 144]\n"
        ".endm\n"
        ".text; .balign 4; .globl switch_fiber; .hidden switch_fiber; switch_fiber:\n"
        "sub sp, sp, 160; preserved stp\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "preserved ldp; add sp, sp, 160; ret\n");
#endif

void *fiber_on(char *stack_top, void (*body)(void)) {
    uintptr_t *frame = (uintptr_t *)stack_top - FRAME;
    for (int word = 0; word < FRAME; word++)
        frame[word] = word == ADDRESS ? (uintptr_t)body : 0;
    return frame;
}
