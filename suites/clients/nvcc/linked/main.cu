// Device code in two files, which needs -rdc=true.
#include "../common.h"

extern __device__ int counter;
extern __constant__ int factor;
extern __managed__ int result;
static __device__ int own = 1;
__device__ int collatz_steps(int start);
void run_other_kernel(int *data);

__global__ void count_steps(int *data) {
    data[thread_index()] = collatz_steps(thread_index() + 1) * factor + own;
    atomicMax(&result, data[thread_index()]);
}

int main() {
    int *data = allocate<int>(256), value = 3;
    CHECK(cudaMemcpyToSymbol(factor, &value, sizeof value));
    CHECK(cudaMemcpyToSymbol(own, &value, sizeof value));
    count_steps<<<2, 128>>>(data);
    run_other_kernel(data);
    show_device("steps", data, 256);
    CHECK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    printf("counter %d, result %d\n", value, result);
    CHECK(cudaFree(data));
    return 0;
}
