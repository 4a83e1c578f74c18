/* Stands in for NVIDIA's static runtime: hidden functions that open the driver and ask for a private interface. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

__attribute__((noinline, used)) static void start_driver(void) {
    const unsigned char identifier[16] = {0x6b, 0xd5, 0xfb, 0x6c};
    const void *table;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    pthread_rwlockattr_setpshared(&(pthread_rwlockattr_t){0}, PTHREAD_PROCESS_SHARED);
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
FUNCTION(cudaLaunchKernel, 10)
FUNCTION(cudaMemcpyFromSymbol, 300)
FUNCTION(cudaRuntimeGetVersion, 5)
FUNCTION(cudaVDPAUGetDevice, 100)
FUNCTION(cudaGetErrorName, 100)
FUNCTION(cudaGetExportTable, 74)
/* A name that came with the release, and one that the next major version lacks. */
#ifdef CUDA_12
FUNCTION(cudaFuncGetParamInfo, 100)
FUNCTION(cudaGetDeviceProperties_v2, 100)
#else
FUNCTION(cudaLogsCurrent, 100)
#endif
