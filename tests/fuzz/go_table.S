/* A seed: two functions with the table that Go's linker would write. -DOLD makes Go 1.18's. */
    .text
text:
systemstack:
    mov %fs:-8, %rax
    cmp 192(%rbx), %rax
    ret
caller:
    push %rbp
    call systemstack
    pop %rbp
    ret
end:

#ifdef OLD
    .section .go.buildinfo, "aw"
    .byte 0
    .section .data.rel.ro, "aw"
    .balign 8
table:
    .long 0xfffffff0
#else
    .section .gopclntab, "a"
table:
    .long 0xfffffff1
#endif
    .byte 0, 0, 1, 8
    .quad 2, 1, 0
    .quad names - table, units - table, files - table, values - table, functions - table
names:
    .asciz "runtime.systemstack"
caller_name:
    .asciz "main.caller"
inlined_name:
    .asciz "main.inlined"
units:
    .long 0
files:
    .asciz "main.go"
values:
    .byte 0
zero:
    .byte 2, 100, 0
sizes:
    .byte 2, 1, 16, 6, 15, 1, 0
inlining:
    .byte 0, 1, 2, 5, 1, 2, 0

.macro function start, name, sizes, flags
    .long \start - text, \name - names, 0, 0, \sizes - values, zero - values, sizes - values, 3, 0
#ifndef OLD
    .long 7
#endif
    .byte 0, \flags, 0, 4
    .long 0, 0, inlining - values, -1, -1, -1, 0
.endm

functions:
    .long 0, first - functions, caller - text, second - functions, end - text
first:
    function systemstack, names, zero, 2
second:
    function caller, caller_name, sizes, 0
tree:
#ifdef OLD
    .long 0, 0, 3, inlined_name - names, 0
#else
    .long 0, inlined_name - names, 0, 3
#endif

    .data
    .balign 8
    .quad table, names
    .skip 11 * 8
    .quad functions, tree - functions
    .skip 7 * 8
    .quad text
    .skip 15 * 8
    .quad tree, 0, tree
    .skip 8 * 8
