/* words.ptx as a C string, and its machine code as a fat binary that has no PTX. */
    .section .rodata
    .globl word_kernels, word_machine_code
    .hidden word_kernels, word_machine_code
word_kernels:
    .incbin "words.ptx"
    .byte 0
    .balign 16
word_machine_code:
    .incbin "words.fatbin"

    .section .note.GNU-stack, "", %progbits
