// What the programs share. They print only what is the same on every run and on any number of devices.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        cudaError_t status = (call);                                                                                   \
        if (status != cudaSuccess) {                                                                                   \
            printf("%s: %s\n", #call, cudaGetErrorName(status));                                                       \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

// Prints a digest of the bits, so that one line pins every element.
template <class T> void show(const char *label, const T *data, size_t count) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < count * sizeof(T); i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    printf("%s: %zu elements, digest %016llx\n", label, count, (unsigned long long)hash);
}

template <class T> void show_device(const char *label, const T *data, size_t count) {
    std::vector<T> host(count);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    show(label, host.data(), count);
}

template <class T> T *allocate(size_t count) {
    T *data;
    CHECK(cudaMalloc(&data, count * sizeof(T)));
    CHECK(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

// Pseudo-random whole numbers below `limit`.
template <class T> std::vector<T> noise(size_t count, unsigned limit, unsigned seed = 1) {
    std::vector<T> values(count);
    for (T &value : values) value = T(((seed = seed * 1664525 + 1013904223) >> 8) % limit);
    return values;
}

template <class T> T *upload(const std::vector<T> &host) {
    T *data = allocate<T>(host.size());
    CHECK(cudaMemcpy(data, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return data;
}

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
