#include "../common.h"

__device__ int counter;
__constant__ int factor;
__managed__ int result;
static __device__ int own = 1000;

__device__ int collatz_steps(int value) {
    atomicAdd(&counter, 1);
    int steps = 0;
    for (; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
    return steps;
}

static __global__ void add_own(int *data) { data[thread_index()] += own++; }

void run_other_kernel(int *data) { add_own<<<1, 1>>>(data); }
