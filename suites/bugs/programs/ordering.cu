// The memory model: acquires, scopes, volatile, and what shuffles do not order.
#include <cuda/atomic>

#include "case.h"

enum Acquire { NONE, BLOCK_FENCE, DEVICE_FENCE };

template <class Data> __global__ void take_over(Data *data, int *flag, Acquire acquire, bool overwrites)
{
    if (blockIdx.x == 0) {
        data[0] = 7;
        __threadfence();
        atomicExch(flag, 1);
        return;
    }
    while (!atomicAdd(flag, 0)) {}
    if (acquire == BLOCK_FENCE) __threadfence_block();
    if (acquire == DEVICE_FENCE) __threadfence();
    if (overwrites) data[0] = 8;
    else flag[1] = data[0];
}
BUG(reader_without_a_fence, "global-race") { take_over<int><<<2, 1>>>(zeros(1), zeros(2), NONE, false); }
BUG(reader_with_a_fence_for_its_block, "global-race") { take_over<int><<<2, 1>>>(zeros(1), zeros(2), BLOCK_FENCE, false); }
BUG(writer_without_a_fence, "formal-race") { take_over<int><<<2, 1>>>(zeros(1), zeros(2), NONE, true); }
FINE(reader_with_a_fence) { take_over<int><<<2, 1>>>(zeros(1), zeros(2), DEVICE_FENCE, false); }
FINE(volatile_data_behind_a_fence) { take_over<volatile int><<<2, 1>>>(zeros(1), zeros(2), NONE, false); }

__global__ void take_over_by_order(int *data, cuda::memory_order order)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(data[0]);
    if (blockIdx.x == 0) {
        data[1] = 7;
        return flag.store(1, cuda::memory_order_release);
    }
    while (!flag.load(order)) {}
    data[2] = data[1];
}
BUG(relaxed_load_of_a_flag, "global-race") { take_over_by_order<<<2, 1>>>(zeros(3), cuda::memory_order_relaxed); }
FINE(acquiring_load_of_a_flag) { take_over_by_order<<<2, 1>>>(zeros(3), cuda::memory_order_acquire); }

// The reader is warp 1 of the writer's block, or of the next.
__global__ void mix_scopes(int *data, bool wide_writer, bool wide_reader)
{
    if (global_index() == 0) {
        data[1] = 7;
        if (wide_writer) __threadfence(), atomicExch(data, 1);
        else __threadfence_block(), atomicExch(data, 1);
    } else if (threadIdx.x == 32 && blockIdx.x == gridDim.x - 1) {
        if (wide_reader) { while (!atomicAdd(data, 0)) {} __threadfence(); }
        else { while (!atomicAdd_block(data, 0)) {} __threadfence_block(); }
        data[2] = data[1];
    }
}
FINE(wide_writer_and_narrow_reader_in_a_block) { mix_scopes<<<1, 64>>>(zeros(3), true, false); }
FINE(narrow_writer_and_wide_reader_in_a_block) { mix_scopes<<<1, 64>>>(zeros(3), false, true); }
BUG(narrow_writer_for_another_block, "global-race") { mix_scopes<<<2, 64>>>(zeros(3), false, true); }

__global__ void store_volatile(volatile int *word, int step) { *word = 1 + step * blockIdx.x; }
BUG(volatile_stores_of_two_values, "global-race") { store_volatile<<<2, 1>>>(zeros(1), 1); }
FINE(volatile_stores_of_one_value) { store_volatile<<<2, 1>>>(zeros(1), 0); }

__global__ void count_volatile(int *lock, volatile int *count, int unlocked_block)
{
    bool locks = blockIdx.x != unlocked_block;
    if (locks) { while (atomicCAS(lock, 0, 1)) {} __threadfence(); }
    *count = *count + 1;
    if (locks) { __threadfence(); *(volatile int *)lock = 0; }
}
BUG(volatile_count_outside_its_lock, "global-race") { count_volatile<<<8, 1>>>(zeros(1), zeros(1), 5); }
FINE(volatile_count_under_its_lock) { count_volatile<<<300, 1>>>(zeros(1), zeros(1), -1); }

__global__ void exchange_or_store(int *word, bool is_atomic)
{
    if (blockIdx.x == 0 || is_atomic) atomicExch(word, 1 + blockIdx.x);
    else *(volatile int *)word = 2;
}
BUG(volatile_store_beside_an_atomic, "global-race") { exchange_or_store<<<2, 1>>>(zeros(1), false); }
FINE(two_atomic_exchanges) { exchange_or_store<<<2, 1>>>(zeros(1), true); }

__global__ void take_turns(volatile int *turn)
{
    for (int round = 0; round < 3; round++) {
        while (*turn != blockIdx.x) {}
        *turn = 1 - blockIdx.x;
    }
}
FINE(volatile_flag_passed_back_and_forth) { take_turns<<<2, 1>>>(zeros(1)); }

__global__ void search(volatile int *found, const int *in)
{
    __shared__ int stop;
    if (threadIdx.x == 0) stop = *found;
    __syncthreads();
    if (!stop && in[global_index()] == 70) *found = 1;
}
FINE(volatile_flag_that_ends_a_search) { search<<<4, 64>>>(zeros(1), counting(256)); }

__global__ void swap_after_a_vote(int *out, bool waits)
{
    __shared__ int values[32];
    values[threadIdx.x] = threadIdx.x;
    unsigned odd = __ballot_sync(~0u, threadIdx.x % 2);
    if (waits) __syncwarp();
    out[threadIdx.x] = values[threadIdx.x ^ 1] + odd;
}
BUG(vote_for_a_syncwarp, "formal-race") { swap_after_a_vote<<<1, 32>>>(unwritten(32), false); }
FINE(vote_and_a_syncwarp) { swap_after_a_vote<<<1, 32>>>(unwritten(32), true); }
