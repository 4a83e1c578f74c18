/* A library with the soname and the symbols of one of NVIDIA's. Each function saves its arguments and hands them to
 * libcardless_libraries.so, which lies beside it and is not loaded before the first call.
 * The command's build script defines TABLE, and FUNCTIONS from that table. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* `Export` in src/lib.rs. */
struct export {
    void *function;
    const char *name;
};

#define EXPORT(name)                                                                                                   \
    __asm__(".pushsection .rodata\n1: .asciz \"" #name "\"\n.data\n.balign 8\n2: .quad 0, 1b\n.text\n"                 \
            ".globl " #name "\n.type " #name ", @function\n" #name ": lea 2b(%rip), %rax\njmp enter\n"                 \
            ".size " #name ", . - " #name "\n.popsection");
FUNCTIONS(EXPORT)
/* Stands in for any function of a redirected library that is newer than the table. */
EXPORT(cardless_unlisted_function)

/* Lays the registers out as `Registers` in base/src/call.rs. */
__asm__(".pushsection .text\nenter:\n.cfi_startproc\nsub $120, %rsp\n.cfi_adjust_cfa_offset 120\n"
        ".set at, 0\n.irp r, rdi, rsi, rdx, rcx, r8, r9\nmov %\\r, at(%rsp)\n.set at, at + 8\n.endr\n"
        ".irp r, 0, 1, 2, 3, 4, 5, 6, 7\nmovq %xmm\\r, at(%rsp)\n.set at, at + 8\n.endr\n"
        "lea 128(%rsp), %rdi\nmov %rdi, at(%rsp)\n"
        "mov %rax, %rdi\nmov %rsp, %rsi\ncall forward\n"
        "add $120, %rsp\n.cfi_adjust_cfa_offset -120\nret\n.cfi_endproc\n.popsection");

__attribute__((used)) static size_t forward(struct export *export, const void *registers) {
    static size_t (*_Atomic call)(const char *, struct export *, const void *);
    if (!call) {
        void *libraries = dlopen("libcardless_libraries.so", RTLD_NOW);
        if (!libraries || !(call = dlsym(libraries, "cardless_library_call"))) {
            fprintf(stderr, "cardless: %s: %s\n", export->name, dlerror());
            abort();
        }
    }
    return call(TABLE, export, registers);
}
