/* As much of Ruby 3.3 and PHP 8.2 as makes a file be taken for both. */
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm

    .text
function rb_during_gc
    .byte 0x48, 0x8b, 0x40, 0x50, 0x0f, 0xb6, 0x40, 0x10, 0xc0, 0xe8, 0x05, 0xc3
function ruby_thread_has_gvl_p
    .byte 0x48, 0x83, 0x78, 0x78, 0x00, 0xc3
function execute_ex
    .cfi_startproc
    .zero 8
    .cfi_adjust_cfa_offset 16
    .zero 56
    .cfi_endproc
    .size execute_ex, 64

    .data
    .globl ruby_api_version, zend_execute_ex, executor_globals
zend_execute_ex:
executor_globals:
    .long 168, 20220829, 0, 0
ruby_api_version:
    .long 3, 3, 0
    .section .note.GNU-stack, "", @progbits
