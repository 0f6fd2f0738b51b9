/* Never run. One function for each kind of frame that AArch64's unwinder has to know. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

        .arch armv8.3-a
        .text

FUNCTION(_start)
        .cfi_startproc
        .cfi_undefined x30
        bl outer
        brk #0
        .cfi_endproc
END(_start)

FUNCTION(outer)
        .cfi_startproc
        .cfi_b_key_frame
        paciasp
        .cfi_negate_ra_state
        stp x29, x30, [sp, #-32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        mov x29, sp
        bl leaf
        ldp x29, x30, [sp], #32
        .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30
        .inst 0xd65f0bff /* retaa */
        .cfi_endproc
END(outer)

FUNCTION(leaf)
        .cfi_startproc
1:      b 1b
        .cfi_endproc
END(leaf)

/* As clang before 15 describes a function: after its prologue, and never in its epilogue. */
FUNCTION(late)
        .cfi_startproc
        paciasp
        stp x29, x30, [sp, #-16]!
        mov x29, sp
        .cfi_def_cfa x29, 16
        .cfi_offset x29, -16
        .cfi_offset x30, -8
        bl leaf
        ldp x29, x30, [sp], #16
        autiasp
        ret
        .cfi_endproc
END(late)

FUNCTION(unsaved)
        .cfi_startproc
        bl late
        brk #0
        .cfi_endproc
END(unsaved)

/* As glibc describes _dl_runtime_resolve. */
FUNCTION(binder)
        .cfi_startproc
        .cfi_rel_offset x30, 8
        stp x8, x9, [sp, #-16]!
        .cfi_adjust_cfa_offset 16
        bl leaf
        br x1
        .cfi_endproc
END(binder)

        nop
FUNCTION(restorer)
        mov x8, #139
        svc #0
END(restorer)

FUNCTION(final)
        stp x30, x19, [sp, #-16]!
        sub sp, sp, #16
        blr x0
        bl leaf
        brk #0
END(final)

FUNCTION(bare)
        stp x29, x30, [sp, #-16]!
        sub sp, sp, #16
        bl leaf
        add sp, sp, #16
        ldp x29, x30, [sp], #16
        ret
END(bare)
