/* A libcudart.so: each function is a jump into libcardless_runtime.so, which lies beside it.
 * The command's build script defines RELEASES and FUNCTIONS from src/table. */

#include <dlfcn.h>
#include <stdio.h>

#define FORWARD(name)                                                                                                  \
    __attribute__((visibility("hidden"), used)) void *target_##name;                                                   \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n.balign 8\n" #name ":\n"                \
            "jmp *target_" #name "(%rip)\n.size " #name ", . - " #name "\n.popsection");
FUNCTIONS(FORWARD)

static int unavailable(void) { return 3; /* cudaErrorInitializationError */ }

__attribute__((constructor)) static void bind(void) {
    void *runtime = dlopen("libcardless_runtime.so", RTLD_NOW | RTLD_NODELETE);
    void *(*lookup)(unsigned, unsigned, const char *) = runtime ? dlsym(runtime, "cardless_runtime_lookup") : NULL;
    if (!lookup) fprintf(stderr, "cardless: %s\n", dlerror());
#define BIND(name) target_##name = lookup ? lookup(RELEASES, #name) : (void *)unavailable;
    FUNCTIONS(BIND)
}
