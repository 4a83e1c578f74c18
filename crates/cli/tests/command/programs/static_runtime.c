/* Stands in for NVIDIA's static runtime: hidden functions that open the driver and ask for a private interface. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((noinline, used)) static void start_driver(void) {
    const unsigned char identifier[16] = {0x6b, 0xd5, 0xfb, 0x6c};
    const void *table;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    dlvsym(driver, "memfd_create", "GLIBC_2.27");
    ((int (*)(const void **, const void *))dlsym(driver, "cuGetExportTable"))(&table, identifier);
    exit(3);
}

#define FUNCTION(name, bytes)                                                                                          \
    __asm__(".text\n.globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name ":\n"                     \
            ".byte 0xe9\n.long start_driver - . - 4\n.fill " #bytes " - 5, 1, 0xcc\n.size " #name ", " #bytes);

FUNCTION(__cudaRegisterFatBinary, 43)
FUNCTION(__cudaUnregisterFatBinary, 55)
FUNCTION(__cudaRegisterFunction, 12)
FUNCTION(__cudaRegisterVar, 12)
FUNCTION(__cudaLaunchKernel, 10)
FUNCTION(cudaMemcpyFromSymbol, 300)
FUNCTION(cudaRuntimeGetVersion, 5)
FUNCTION(cudaGLSetGLDevice, 100)
FUNCTION(cudaGetErrorName, 100)
FUNCTION(cudaGetExportTable, 74)
#ifdef CUDA_12
FUNCTION(cudaGetDeviceProperties_v2, 100)
#endif
