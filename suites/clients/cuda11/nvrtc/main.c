/* Rotates an image through a texture reference. NVRTC 11 compiles the kernel, and the driver API runs it.
 *
 *     rotate KERNEL.cu OUT.pgm
 *
 * It prints a hash of the result's floats, which shows a difference in any bit. */

#define CUDA_ENABLE_DEPRECATED

#include <cuda.h>
#include <nvrtc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 512, PIXELS = SIZE * SIZE, BLOCK = 16 };

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "rotate: %s: %s\n", what, why);
    exit(1);
}

static void check(CUresult status, const char *call)
{
    const char *name = "an unknown error";
    if (status != CUDA_SUCCESS) {
        cuGetErrorName(status, &name);
        fail(call, name);
    }
}

#define CHECK(call) check(call, #call)

static void *allocate(size_t size)
{
    void *memory = calloc(size, 1);
    if (!memory)
        fail("calloc", "out of memory");
    return memory;
}

static char *compile(const char *path)
{
    static char source[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file || !fread(source, 1, sizeof source - 1, file) || !feof(file))
        fail(path, "cannot be read");
    fclose(file);

    nvrtcProgram program;
    size_t size;
    if (nvrtcCreateProgram(&program, source, path, 0, NULL, NULL) != NVRTC_SUCCESS)
        fail(path, "NVRTC cannot start");
    if (nvrtcCompileProgram(program, 0, NULL) != NVRTC_SUCCESS) {
        nvrtcGetProgramLogSize(program, &size);
        char *log = allocate(size);
        nvrtcGetProgramLog(program, log);
        fail(path, log);
    }
    nvrtcGetPTXSize(program, &size);
    char *ptx = allocate(size);
    nvrtcGetPTX(program, ptx);
    nvrtcDestroyProgram(&program);
    return ptx;
}

/* Rings on a chequerboard. */
static void draw(float *pixels)
{
    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) {
            int dx = x - SIZE / 2, dy = y - SIZE / 2;
            int ring = abs((dx * dx + dy * dy) / 16 % 256 - 128), square = (x / 64 + y / 64) % 2;
            pixels[y * SIZE + x] = (float)(ring + 127 * square) / 255.0f;
        }
    }
}

static void bind(CUmodule module, const float *pixels)
{
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR shape = {.Width = SIZE, .Height = SIZE, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1};
    CHECK(cuArrayCreate(&array, &shape));
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = pixels, .srcPitch = SIZE * sizeof(float),
        .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array,
        .WidthInBytes = SIZE * sizeof(float), .Height = SIZE,
    };
    CHECK(cuMemcpy2D(&copy));

    CUtexref image;
    CHECK(cuModuleGetTexRef(&image, module, "image"));
    CHECK(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
    CHECK(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_WRAP));
    CHECK(cuTexRefSetAddressMode(image, 1, CU_TR_ADDRESS_MODE_WRAP));
    CHECK(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
    CHECK(cuTexRefSetFlags(image, CU_TRSF_NORMALIZED_COORDINATES));
}

/* With the launch calls of the same era. */
static void rotate(CUmodule module, float *pixels)
{
    CUfunction kernel;
    CUdeviceptr out;
    CHECK(cuModuleGetFunction(&kernel, module, "rotate"));
    CHECK(cuMemAlloc(&out, PIXELS * sizeof(float)));
    CHECK(cuParamSetv(kernel, 0, &out, sizeof out));
    CHECK(cuParamSeti(kernel, 8, SIZE));
    CHECK(cuParamSetf(kernel, 12, 0.8775826f));
    CHECK(cuParamSetf(kernel, 16, 0.4794255f));
    CHECK(cuParamSetSize(kernel, 20));
    CHECK(cuFuncSetBlockShape(kernel, BLOCK, BLOCK, 1));
    CHECK(cuLaunchGrid(kernel, SIZE / BLOCK, SIZE / BLOCK));
    CHECK(cuMemcpyDtoH(pixels, out, PIXELS * sizeof(float)));
}

static void save(const char *path, const float *pixels)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        fail(path, "cannot be created");
    fprintf(file, "P5\n%d %d\n255\n", SIZE, SIZE);
    for (int i = 0; i < PIXELS; i++)
        fputc((int)(pixels[i] * 255.0f), file);
    if (ferror(file) | fclose(file))
        fail(path, "cannot be written");
}

/* FNV-1a. */
static unsigned long long hash(const void *bytes, size_t size)
{
    uint64_t state = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        state = (state ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return state;
}

int main(int count, char **arguments)
{
    if (count != 3)
        fail("usage", "rotate KERNEL.cu OUT.pgm");
    char *ptx = compile(arguments[1]);
    float *pixels = allocate(PIXELS * sizeof(float));
    draw(pixels);

    CUdevice device;
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuCtxCreate(&context, 0, device));
    CHECK(cuModuleLoadData(&module, ptx));
    bind(module, pixels);
    rotate(module, pixels);
    CHECK(cuCtxDestroy(context));

    save(arguments[2], pixels);
    printf("%016llx\n", hash(pixels, PIXELS * sizeof(float)));
    free(pixels);
    free(ptx);
    return 0;
}
