// Each case is a small host program. The executable runs the one that its argument names.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

struct Case {
    void (*run)();
    bool is_correct;
};
static std::map<std::string, Case> cases;

#define CASE(name, is_correct)                                                         \
    static void name();                                                                \
    static bool has_##name = cases.emplace(#name, Case{name, is_correct}).second;      \
    static void name()
#define BUG(name, kind) CASE(name, false)
#define BUG_THAT_MAY_HANG BUG
#define FINE(name) CASE(name, true)

template <class T = int> T *unwritten(size_t count)
{
    T *memory;
    cudaMalloc(&memory, count * sizeof(T));
    return memory;
}

// 1, 2, 3 and so on, or zeros.
template <class T = int> T *counting(size_t count, int step = 1)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++) values[i] = T((i + 1) * step);
    T *memory = unwritten<T>(count);
    cudaMemcpy(memory, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
    return memory;
}

template <class T = int> T *zeros(size_t count) { return counting<T>(count, 0); }

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, flags);
    return stream;
}

inline __device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void add_one(int *out, const int *in, int count)
{
    int i = global_index();
    if (i < count) out[i] = in[i] + 1;
}

__global__ void fill(int *out, int value) { out[global_index()] = value; }

int main(int, char **arguments)
{
    Case chosen = cases.at(arguments[1]);
    chosen.run();
    cudaDeviceSynchronize();
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess || !chosen.is_correct) return 0;
    fprintf(stderr, "a correct program failed with %s\n", cudaGetErrorName(status));
    return 2;
}
