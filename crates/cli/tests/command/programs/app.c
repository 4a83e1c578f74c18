/* Does what nvcc's generated code does: registers a kernel and a variable in a constructor, and launches by stub. */
#include <stdio.h>

typedef struct { unsigned x, y, z; } dim3;
void **__cudaRegisterFatBinary(const void *);
void __cudaUnregisterFatBinary(void **);
void __cudaRegisterFunction(void **, const void *, const char *, const char *);
void __cudaRegisterVar(void **, void *, const char *, const char *);
int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
int cudaMemcpyFromSymbol(void *, const void *, size_t, size_t, int);
int cudaRuntimeGetVersion(int *);
int cudaVDPAUGetDevice(int *, unsigned, void *);
const char *cudaGetErrorName(int);

static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 sum;\n"
                          ".entry add(.param .u32 n) { .reg .u32 r; ld.param.u32 r, [n]; red.global.add.u32 [sum], r; }";
static const struct { unsigned magic, version; const char *image, *unused; } wrapper = {0x466243b1, 1, ptx, 0};
static void **image;
static unsigned sum;
static void add(void) {}

/* A function of the program's own, with a name like the runtime's. */
int cudaAnswer(void) { return 42; }

__attribute__((constructor)) static void start(void) {
    image = __cudaRegisterFatBinary(&wrapper);
    __cudaRegisterFunction(image, add, "add", "add");
    __cudaRegisterVar(image, &sum, "sum", "sum");
}

__attribute__((destructor)) static void end(void) { __cudaUnregisterFatBinary(image); }

int main(void) {
    unsigned n = 5, result = 0;
    int version = 0;
    void *arguments[] = {&n};
    cudaLaunchKernel(add, (dim3){3, 1, 1}, (dim3){40, 1, 1}, arguments, 0, 0);
    cudaMemcpyFromSymbol(&result, &sum, sizeof result, 0, 2);
    cudaRuntimeGetVersion(&version);
    int refusal = cudaVDPAUGetDevice(0, 0, 0);
    printf("runtime %d, sum %u, answer %d, %d %s\n", version, result, cudaAnswer(), refusal, cudaGetErrorName(refusal));
    return 0;
}
