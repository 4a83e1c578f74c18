// Launches, symbols, streams, events, host threads, printf, the device heap and a reset.
#include "common.h"

#include <cooperative_groups.h>
#include <thread>

constexpr int N = 4096;

__constant__ int weights[4];
__device__ unsigned calls = 100;

struct Affine {
    char unused;
    double scale;
    int offset;
};

template <class T> __global__ void transform(T *data, Affine f) {
    data[thread_index()] = T(data[thread_index()] * f.scale) + f.offset;
}

__global__ void weigh(int *data) {
    data[thread_index()] *= weights[threadIdx.x % 4];
    if (threadIdx.x == 0) atomicAdd(&calls, 1);
}

__global__ void reverse_blocks(int *data) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = data[thread_index()];
    __syncthreads();
    data[thread_index()] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void rotate_grid(int *data, int count) {
    int value = data[(thread_index() + 77) % count];
    cooperative_groups::this_grid().sync();
    data[thread_index()] = value;
}

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__global__ void greet(int side) {
    Shape *shape = new Square(side);
    printf("from the device: %d %.3f %s %llx\n", shape->area(), side / 8.0, "text", 1ull << 40);
    delete shape;
}

void CUDART_CB note(void *flag) { *(int *)flag = 7; }

int *launch_first(int *data) {
    transform<<<N / 64, 64>>>(data, Affine{0, 1, 1});
    return data;
}

void launches() {
    int *ints = upload(noise<int>(N, 1000));
    float *floats = upload(noise<float>(N, 1000));
    transform<<<N / 256, 256>>>(launch_first(ints), Affine{0, 2, 3});
    transform<<<N / 128, 128>>>(floats, Affine{0, 0.25, -1});
    show_device("templates, int", ints, N);
    show_device("templates, float", floats, N);

    CHECK(cudaFuncSetAttribute(reverse_blocks, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    reverse_blocks<<<N / 512, 512, 100000>>>(ints);
    show_device("large shared memory", ints, N);

    cudaLaunchConfig_t config = {dim3(N / 32), dim3(32), 32 * sizeof(int)};
    CHECK(cudaLaunchKernelEx(&config, reverse_blocks, ints));
    show_device("launch with a configuration", ints, N);

    int count = 256;
    void *arguments[] = {&ints, &count};
    CHECK(cudaLaunchCooperativeKernel((void *)rotate_grid, 2, 128, arguments));
    show_device("cooperative launch", ints, N);

    greet<<<1, 1>>>(5);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(ints));
    CHECK(cudaFree(floats));
}

void symbols() {
    int *data = upload(noise<int>(N, 1000)), host[] = {2, 3, 5, 7}, last = -1;
    CHECK(cudaMemcpyToSymbol(weights, host, sizeof host));
    CHECK(cudaMemcpyToSymbol(weights, &last, sizeof last, 3 * sizeof(int)));
    weigh<<<N / 256, 256>>>(data);
    show_device("constants", data, N);

    unsigned count, *address;
    size_t size;
    CHECK(cudaMemcpyFromSymbol(&count, calls, sizeof count));
    CHECK(cudaGetSymbolSize(&size, weights));
    CHECK(cudaGetSymbolAddress((void **)&address, calls));
    printf("calls %u, size of weights %zu\n", count, size);
    show_device("variable by address", address, 1);
    CHECK(cudaFree(data));
}

void streams() {
    int *pinned, *data = allocate<int>(N), flag = 0;
    CHECK(cudaMallocHost(&pinned, N * sizeof(int)));
    for (int i = 0; i < N; i++) pinned[i] = i;
    cudaStream_t first, second;
    cudaEvent_t start, ready;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&ready));
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaEventRecord(start, first));
    CHECK(cudaMemcpyAsync(data, pinned, N * sizeof(int), cudaMemcpyHostToDevice, first));
    transform<<<N / 256, 256, 0, first>>>(data, Affine{0, 3, 0});
    CHECK(cudaEventRecord(ready, first));
    CHECK(cudaStreamWaitEvent(second, ready));
    CHECK(cudaMemcpyAsync(pinned, data, N * sizeof(int), cudaMemcpyDefault, second));
    transform<<<N / 256, 256, 0, second>>>(pinned, Affine{0, 1, 9});
    CHECK(cudaLaunchHostFunc(second, note, &flag));
    CHECK(cudaStreamSynchronize(second));
    float elapsed;
    CHECK(cudaEventElapsedTime(&elapsed, start, ready));
    show("two streams", pinned, N);
    printf("host function wrote %d, time is %s\n", flag, elapsed >= 0 ? "forward" : "backward");

    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(ready));
    CHECK(cudaStreamDestroy(first));
    CHECK(cudaStreamDestroy(second));
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(data));
}

void threads() {
    int *data = upload(noise<int>(4 * N, 1000));
    CHECK(cudaDeviceSynchronize());
    std::vector<std::thread> workers;
    for (int part = 0; part < 4; part++) {
        workers.emplace_back([=] {
            for (int step = 0; step < 5; step++) transform<<<N / 256, 256>>>(data + part * N, Affine{0, 2, part});
            CHECK(cudaStreamSynchronize(0));
        });
    }
    for (auto &worker : workers) worker.join();
    show_device("four host threads", data, 4 * N);
    CHECK(cudaFree(data));
}

int main() {
    launches();
    symbols();
    streams();
    threads();
    CHECK(cudaDeviceReset());
    printf("after a reset:\n");
    symbols();
    return 0;
}
