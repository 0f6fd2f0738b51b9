/* Functions in the manner of hand-written numerical kernels. Each calls its argument. */
#ifdef __aarch64__
#include "native_bare_aarch64.S"
#else
        .text

/* No call frame information; the stack is aligned, and the old pointer kept in a register. */
        .globl bare_saves_in_register
        .type bare_saves_in_register, @function
bare_saves_in_register:
        sub $40, %rsp
        mov %rbx, (%rsp)
        mov %rbp, 8(%rsp)
        mov %rsp, %rbx
        sub $200, %rsp
        and $-512, %rsp
        mov $3, %ebp
1:      dec %ebp
        jnz 1b
        call *%rdi
        test %ebp, %ebp
        jz 2f
        jmp 1b
2:      mov %rbx, %rsp
        mov (%rsp), %rbx
        mov 8(%rsp), %rbp
        add $40, %rsp
        ret
        .size bare_saves_in_register, . - bare_saves_in_register

/* The same, with the old pointer kept on the new stack. */
        .globl bare_saves_on_stack
        .type bare_saves_on_stack, @function
bare_saves_on_stack:
        push %rbx
        push %rbp
        mov %rsp, %rax
        sub $64, %rsp
        and $-64, %rsp
        mov %rax, 16(%rsp)
        xor %ebx, %ebx
        xor %ebp, %ebp
        call *%rdi
        mov 16(%rsp), %rsp
        pop %rbp
        pop %rbx
        ret
        .size bare_saves_on_stack, . - bare_saves_on_stack

/* Call frame information that leaves out the push. */
        .globl misdescribed
        .type misdescribed, @function
misdescribed:
        .cfi_startproc
        push $0
        call *%rdi
        pop %rax
        ret
        .cfi_endproc
        .size misdescribed, . - misdescribed

        .section .note.GNU-stack, "", @progbits
#endif
