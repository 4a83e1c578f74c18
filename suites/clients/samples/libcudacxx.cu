// libcu++: atomics, semaphores, latches, barriers and pipelines.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <new>

#include "expect.h"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using BlockBarrier = cuda::barrier<cuda::thread_scope_block>;
constexpr auto DEVICE = cuda::thread_scope_device;
constexpr int BLOCKS = 8, THREADS = 128, STEPS = 6, COUNT = BLOCKS * THREADS;

__device__ cuda::binary_semaphore<DEVICE> lock(1);

__global__ void tally(const int *in, int *guarded, unsigned char *bytes, double *largest) {
    int value = in[thread_index()];
    lock.acquire();
    *guarded += value;
    lock.release();
    cuda::atomic_ref<unsigned char, DEVICE>(bytes[value % 16]).fetch_add(1);
    cuda::atomic_ref<double, DEVICE>(*largest).fetch_max(value);
}

// Each thread of a block waits for the one before it, and the first for the host.
__global__ void relay(cuda::atomic<int> *turn, int *order) {
    for (int seen; (seen = turn->load()) != int(threadIdx.x) + 1;) turn->wait(seen);
    order[threadIdx.x] = threadIdx.x ? order[threadIdx.x - 1] + 3 : 0;
    ++*turn;
    turn->notify_all();
}

__global__ void rotate(const int *in, int *out) {
    __shared__ BlockBarrier barrier;
    __shared__ cuda::latch<cuda::thread_scope_block> *finished;
    __shared__ __align__(16) int values[THREADS];
    auto block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, THREADS), finished = new cuda::latch<cuda::thread_scope_block>(THREADS);
    block.sync();
    cuda::memcpy_async(block, values, in + blockIdx.x * THREADS, cuda::aligned_size_t<16>(sizeof values), barrier);
    for (int step = 0; step < STEPS; step++) {
        barrier.arrive_and_wait();
        int next = values[(threadIdx.x + 1) % THREADS];
        barrier.wait(barrier.arrive());
        values[threadIdx.x] = next;
    }
    finished->arrive_and_wait();
    out[thread_index()] = values[THREADS - 1 - threadIdx.x];
}

// Half of the threads fetch rows, and the others add them up.
__global__ void add_rows(const int *in, int *out) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ int staged[2][THREADS];
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state, THREADS);
    for (int row = 0, column = threadIdx.x % THREADS; row < BLOCKS; row++) {
        if (threadIdx.x < THREADS) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&staged[row % 2][column], &in[row * THREADS + column], sizeof(int), pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            out[column] += staged[row % 2][column];
            pipeline.consumer_release();
        }
    }
}

int main() {
    int *in = managed(noise<int>(COUNT, 1000)), *out = zeros<int>(COUNT);
    auto bytes = zeros<unsigned char>(16);
    auto largest = zeros<double>(1);
    tally<<<BLOCKS, THREADS>>>(in, out, bytes, largest);
    expect("a semaphore", 1, out, [&](int) { return std::accumulate(in, in + COUNT, 0); });
    expect("fetch_max", 1, largest, [&](int) { return *std::max_element(in, in + COUNT); });
    expect("an atomic byte", 16, bytes,
           [&](int bin) { return std::count_if(in, in + COUNT, [&](int value) { return value % 16 == bin; }); });

    auto turn = new (zeros<int>(1)) cuda::atomic<int>(0);
    relay<<<1, 64>>>(turn, out);
    turn->store(1);
    expect("wait and notify", 64, out, [](int i) { return 3 * i; });

    rotate<<<BLOCKS, THREADS>>>(in, out);
    expect("a barrier", COUNT, out, [&](int i) { return in[i / THREADS * THREADS + ((i ^ (THREADS - 1)) + STEPS) % THREADS]; });

    std::fill_n(out, THREADS, 0);
    add_rows<<<1, 2 * THREADS>>>(in, out);
    expect("a pipeline", THREADS, out, [&](int column) {
        int sum = 0;
        for (int row = 0; row < BLOCKS; row++) sum += in[row * THREADS + column];
        return sum;
    });
}
