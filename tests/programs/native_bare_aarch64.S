/* native_bare.S for AArch64. Each function calls its argument. */
        .text

/* No call frame information; the stack is aligned, and the old pointer kept in a register. */
        .globl bare_saves_in_register
        .type bare_saves_in_register, @function
bare_saves_in_register:
        paciasp
        sub sp, sp, #64
        stp d8, d9, [sp]
        stp x19, x29, [sp, #16]
        str x30, [sp, #32]
        mov x19, sp
        sub x9, sp, #200
        and sp, x9, #-512
        mov x29, #3
1:      subs x29, x29, #1
        b.ne 1b
        blr x0
        cbz x29, 2f
        b 1b
2:      mov sp, x19
        ldp d8, d9, [sp], #16
        ldp x19, x29, [sp]
        ldr x30, [sp, #16]
        add sp, sp, #48
        autiasp
        ret
        .size bare_saves_in_register, . - bare_saves_in_register

/* The same, with the old pointer kept on the new stack, and a frame too large for one sub. */
        .globl bare_saves_on_stack
        .type bare_saves_on_stack, @function
bare_saves_on_stack:
        stp x29, x30, [sp, #-16]!
        mov x12, #4112
        sub sp, sp, x12
        mov x10, sp
        sub x9, sp, #64
        and sp, x9, #-64
        str x10, [sp, #16]
        mov x29, xzr
        blr x0
        ldr x10, [sp, #16]
        mov sp, x10
        mov x12, #4112
        add sp, sp, x12
        ldp x29, x30, [sp], #16
        ret
        .size bare_saves_on_stack, . - bare_saves_on_stack

/* Call frame information that leaves out the saving of the link register. */
        .globl misdescribed
        .type misdescribed, @function
misdescribed:
        .cfi_startproc
        str x30, [sp, #-16]!
        blr x0
        ldr x30, [sp], #16
        ret
        .cfi_endproc
        .size misdescribed, . - misdescribed

        .section .note.GNU-stack, "", @progbits
