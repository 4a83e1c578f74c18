// The kernels of the examples, tests and benchmarks. tools/compile_kernels.sh turns this into kernels.ptx.

// CUDA 12 took texture and surface references out of C++, so the script copies these lines into the PTX.
// PTX: .global .texref image;
// PTX: .global .surfref canvas;

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define TEXEL(v) "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)

__device__ unsigned counter;

KERNEL count() { atomicAdd(&counter, 1); }

KERNEL scale(const float *input, float *output, float factor, unsigned n) {
    if (INDEX < n) output[INDEX] = factor * input[INDEX];
}

KERNEL reverse_shared(unsigned *values) {
    extern __shared__ unsigned staged[];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

// Each inner slice becomes the mean of its two neighbours. A block is a row, and the pitch counts bytes.
KERNEL diffuse(const char *from, char *to, size_t pitch) {
    size_t slice = gridDim.y * pitch;
    size_t at = (blockIdx.z + 1) * slice + blockIdx.y * pitch + threadIdx.x * sizeof(float);
    *(float *)(to + at) = 0.5f * (*(const float *)(from + at - slice) + *(const float *)(from + at + slice));
}

KERNEL fetch_index(float *output, unsigned offset) {
    float4 v;
    asm("tex.1d.v4.f32.s32 {%0, %1, %2, %3}, [image, {%4}];" : TEXEL(v) : "r"(INDEX + offset));
    output[INDEX] = v.x;
}

KERNEL sample(float *output, const float2 *points) {
    float4 v;
    asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [image, {%4, %5}];"
        : TEXEL(v) : "f"(points[INDEX].x), "f"(points[INDEX].y));
    output[INDEX] = v.x;
}

KERNEL sample_level(float *output, float level) {
    float4 v;
    asm("tex.level.2d.v4.f32.f32 {%0, %1, %2, %3}, [image, {%4, %4}], %5;" : TEXEL(v) : "f"(0.5f), "f"(level));
    *output = v.x;
}

KERNEL fetch_object(int *output, cudaTextureObject_t texture) { output[INDEX] = tex1Dfetch<int>(texture, INDEX); }

KERNEL sample_object(float *output, const float2 *points, cudaTextureObject_t texture, float level) {
    output[INDEX] = tex2DLod<float>(texture, points[INDEX].x, points[INDEX].y, level);
}

KERNEL paint_object(cudaSurfaceObject_t surface) {
    surf2Dwrite(10 * threadIdx.y + threadIdx.x, surface, 4 * threadIdx.x, threadIdx.y);
}

KERNEL paint() {
    asm volatile("sust.b.2d.b32.trap [canvas, {%0, %1}], {%2};"
                 :: "r"(4 * threadIdx.x), "r"(threadIdx.y), "r"(10 * threadIdx.y + threadIdx.x));
}
