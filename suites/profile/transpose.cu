// A transpose in three steps, for docs/profiler.md. It prints each kernel's best time.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

__global__ void naive(float *out, const float *in, int n)
{
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        out[x * n + y + j] = in[(y + j) * n + x];
}

template <int PITCH> __global__ void tiled(float *out, const float *in, int n)
{
    __shared__ float tile[32][PITCH];
    int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int j = 0; j < 32; j += 8)
        tile[y + j][x] = in[(top + y + j) * n + left + x];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        out[(left + y + j) * n + top + x] = tile[x][y + j];
}

int main(int count, char **arguments)
{
    int n = count > 1 ? atoi(arguments[1]) : 1024, repeats = count > 2 ? atoi(arguments[2]) : 1;
    float *in, *out;
    cudaMalloc(&in, sizeof(float) * n * n);
    cudaMalloc(&out, sizeof(float) * n * n);
    cudaMemset(in, 0, sizeof(float) * n * n);
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    struct {
        const char *name;
        void (*kernel)(float *, const float *, int);
    } steps[] = {{"naive", naive}, {"tiled<32>", tiled<32>}, {"tiled<33>", tiled<33>}};
    for (auto step : steps) {
        float best = 1e9, milliseconds;
        for (int repeat = 0; repeat < repeats; repeat++) {
            cudaEventRecord(start);
            step.kernel<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(out, in, n);
            cudaEventRecord(end);
            cudaEventSynchronize(end);
            cudaEventElapsedTime(&milliseconds, start, end);
            best = std::min(best, milliseconds);
        }
        printf("%-10s %.3f ms\n", step.name, best);
    }
    cudaFree(in);
    cudaFree(out);
    return cudaGetLastError() != cudaSuccess;
}
