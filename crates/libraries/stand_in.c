/* A library with the soname and the symbols of one of NVIDIA's. Each function saves its arguments and hands them to
 * libcardless_libraries.so, which lies beside it and is not loaded before the first call.
 * The command's build script defines TABLE, and FUNCTIONS from that table. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* Entries for the functions of a redirected library that the table lacks. Those that come too late share the last. */
enum { SPARES = 1024 };
__attribute__((used)) static struct export spare_exports[SPARES];
__attribute__((visibility("hidden"))) extern const char spare_entries[SPARES][16];
__asm__(".pushsection .text\n.balign 16\nspare_entries:\n.set at, 0\n.rept 1024\n"
        "lea spare_exports + at(%rip), %rax\njmp enter\n.balign 16\n.set at, at + 16\n.endr\n.popsection");

const void *cardless_unlisted_function(const char *name) {
    static _Atomic unsigned used;
    unsigned spare = used++;
    if (spare >= SPARES - 1) spare = SPARES - 1, name = "a function that cardless does not know";
    spare_exports[spare].name = strdup(name);
    return spare_entries[spare];
}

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
