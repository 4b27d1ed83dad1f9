/* strings.S: the library's own copies of the routines that the compiler calls. Libc's use vector
 * registers, which hold the program's values. */

.macro routine name
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

    .text
routine memmove
    mov %rdi, %rax
    sub %rsi, %rax
    cmp %rdx, %rax
    jae memcpy
1:  movzbl -1(%rsi,%rdx), %eax
    mov %al, -1(%rdi,%rdx)
    dec %rdx
    jnz 1b
    mov %rdi, %rax
    ret

routine memcpy
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

routine memset
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

routine bcmp
routine memcmp
    xor %eax, %eax
    xor %ecx, %ecx
1:  cmp %rdx, %rcx
    je 2f
    movzbl (%rdi,%rcx), %eax
    movzbl (%rsi,%rcx), %r8d
    inc %rcx
    sub %r8d, %eax
    jz 1b
2:  ret

routine strlen
    mov $-1, %rax
1:  inc %rax
    cmpb $0, (%rdi,%rax)
    jne 1b
    ret

    .section .note.GNU-stack, "", @progbits
