/* Calls the driver with no toolkit. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

enum { OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, OPERATING_SYSTEM = 304 };
typedef uint64_t word;

static void *driver;
static word context, module;

/* Every argument of these functions fits a register or a stack slot of 64 bits. */
static int call(const char *name, const word *a) {
    int (*function)(word, word, word, word, word, word, word, word, word, word, word) = dlsym(driver, name);
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}
#define CALL(name, ...) call(#name, (word[11]){__VA_ARGS__})
#define AT(object) ((word)&(object))
#define TRY(...) do { int status = CALL(__VA_ARGS__); if (status) return status; } while (0)
#define EXPECT(condition) do { if (!(condition)) { fprintf(stderr, "not so: %s\n", #condition); return 1; } } while (0)

static int load(const char *ptx) {
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) return OPERATING_SYSTEM;
    TRY(cuInit, 0);
    TRY(cuCtxCreate_v2, AT(context), 0, 0);
    return CALL(cuModuleLoadData, AT(module), (word)ptx);
}

static int launch(word kernel, word blocks, word stream, word argument) {
    word *arguments[] = {&argument};
    return CALL(cuLaunchKernel, kernel, blocks, 1, 1, 64, 1, 1, 0, stream, AT(arguments), 0);
}
