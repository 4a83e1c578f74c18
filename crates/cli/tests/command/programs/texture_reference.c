/* Does what nvcc 11 makes of a texture<float, 1>, and changes its filter after binding it. */
#include <stdio.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { int bits[4], kind; } format;
void **__cudaRegisterFatBinary(const void *);
void __cudaRegisterFunction(void **, const void *, const char *, const char *);
void __cudaRegisterTexture(void **, const void *, const char *, const char *, int, int, int);
int cudaMallocArray(void **, const format *, size_t, size_t, unsigned);
int cudaMemcpyToArray(void *, size_t, size_t, const void *, size_t, int);
int cudaMallocHost(float **, size_t);
int cudaBindTextureToArray(const void *, void *, const format *);
int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
int cudaDeviceSynchronize(void);

static const char ptx[] = ".version 7.8\n.target sm_52\n.address_size 64\n.global .texref ramp;\n"
                          ".entry sample(.param .u64 out) { .reg .f32 v<4>; .reg .u64 p; ld.param.u64 p, [out];"
                          "tex.1d.v4.f32.f32 {v0, v1, v2, v3}, [ramp, {1.25}]; st.f32 [p], v0; }";
static const struct { unsigned magic, version; const char *image, *unused; } wrapper = {0x466243b1, 1, ptx, 0};
static struct { int normalized, filter, modes[3]; format texel; int rest[21]; } ramp = {0, 0, {1, 1, 1}, {{32}, 2}};
static void sample(void) {}

int main(void) {
    void **image = __cudaRegisterFatBinary(&wrapper), *array;
    __cudaRegisterFunction(image, sample, "sample", "sample");
    __cudaRegisterTexture(image, &ramp, "ramp", "::ramp", 1, 0, 0);
    float texels[] = {10, 20}, *out;
    void *arguments[] = {&out};
    cudaMallocHost(&out, sizeof *out);
    cudaMallocArray(&array, &ramp.texel, 2, 0, 0);
    cudaMemcpyToArray(array, 0, 0, texels, sizeof texels, 1);
    cudaBindTextureToArray(&ramp, array, &ramp.texel);
    for (; ramp.filter < 2; ramp.filter++) {
        cudaLaunchKernel(sample, (dim3){1, 1, 1}, (dim3){1, 1, 1}, arguments, 0, 0);
        cudaDeviceSynchronize();
        printf("%g\n", *out);
    }
    return 0;
}
