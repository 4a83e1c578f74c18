// Races and barriers within one launch. Each kernel is correct when its last argument is true.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_pipeline.h>

#include "case.h"

namespace cg = cooperative_groups;

__global__ void multiply_tiles(float *c, const float *a, const float *b, int n, bool waits)
{
    __shared__ float left[8][8], right[8][8];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 8) {
        left[y][x] = a[row * n + tile + x];
        right[y][x] = b[(tile + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 8; k++) sum += left[y][k] * right[k][x];
        if (waits) __syncthreads();
    }
    c[row * n + column] = sum;
}
void multiply_matrices(float *in, bool waits) { multiply_tiles<<<dim3(2, 2), dim3(8, 8)>>>(unwritten<float>(256), in, in, 16, waits); }
BUG(tile_replaced_too_soon, "shared-race") { multiply_matrices(counting<float>(256), false); }
BUG(tile_of_zeros_replaced_too_soon, "shared-race") { multiply_matrices(zeros<float>(256), false); }
FINE(tiles_in_turn) { multiply_matrices(counting<float>(256), true); }

__global__ void patch_one(int *out, int slot, bool waits)
{
    __shared__ int values[64];
    values[threadIdx.x] = 0;
    __syncthreads();
    if (threadIdx.x == 0) values[slot] = 1;
    if (waits) __syncthreads();
    out[threadIdx.x] = values[threadIdx.x];
}
BUG(own_slot_patched_by_another_warp, "shared-race") { patch_one<<<1, 64>>>(unwritten(64), 40, false); }
BUG(own_slot_patched_by_another_lane, "shared-race") { patch_one<<<1, 64>>>(unwritten(64), 4, false); }
FINE(own_slot_patched_before_a_barrier) { patch_one<<<1, 64>>>(unwritten(64), 40, true); }

__global__ void histogram(int *total, const int *in, bool clears_first, bool waits)
{
    __shared__ int bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    if (clears_first) __syncthreads();
    atomicAdd(&bins[in[global_index()] % 16], 1);
    if (waits) __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&total[threadIdx.x], bins[threadIdx.x]);
}
BUG(bins_counted_while_cleared, "shared-race") { histogram<<<2, 64>>>(zeros(16), counting(128), false, true); }
BUG(bins_merged_while_counted, "shared-race") { histogram<<<2, 64>>>(zeros(16), counting(128), true, false); }
FINE(private_bins) { histogram<<<2, 64>>>(zeros(16), counting(128), true, true); }

__global__ void sum_in_a_warp(int *out, const int *in, bool waits)
{
    __shared__ volatile int part[64];
    int t = threadIdx.x, sum = part[t] = in[t];
    __syncthreads();
    if (t >= 32) return;
    for (int stride = 32; stride > 0; stride /= 2) {
        sum += part[t + stride];
        if (waits) __syncwarp();
        part[t] = sum;
        if (waits) __syncwarp();
    }
    if (t == 0) *out = sum;
}
BUG(warp_synchronous_sum, "shared-race") { sum_in_a_warp<<<1, 64>>>(unwritten(1), counting(64), false); }
FINE(sum_with_syncwarp) { sum_in_a_warp<<<1, 64>>>(unwritten(1), counting(64), true); }

// Every thread sets the flag to the same value, and one of them clears it for the next round.
__global__ void relax(int *rounds, bool waits)
{
    __shared__ int changed;
    changed = 1;
    if (waits) __syncthreads();
    if (threadIdx.x == 0) changed = 0;
    __syncthreads();
    rounds[threadIdx.x] = changed;
}
BUG(flag_cleared_while_set, "shared-race") { relax<<<1, 32>>>(unwritten(32), false); }
FINE(flag_cleared_after_a_barrier) { relax<<<1, 64>>>(unwritten(64), true); }

__global__ void swap_in_tiles(int *out, int partner)
{
    __shared__ int values[64];
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    values[threadIdx.x] = threadIdx.x;
    tile.sync();
    out[threadIdx.x] = values[threadIdx.x ^ partner];
}
BUG(partner_in_another_tile, "shared-race") { swap_in_tiles<<<1, 64>>>(unwritten(64), 8); }
FINE(partner_in_the_tile) { swap_in_tiles<<<1, 64>>>(unwritten(64), 7); }

__global__ void broadcast_in_wide_tiles(int *out)
{
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    out[threadIdx.x] = tile.shfl(threadIdx.x, 40);
}
FINE(tiles_wider_than_a_warp) { broadcast_in_wide_tiles<<<1, 128>>>(unwritten(128)); }

__global__ void produce_and_consume(int *out, bool hands_back)
{
    __shared__ int buffer[32];
    for (int round = 0; round < 3; round++) {
        if (threadIdx.x < 32) {
            buffer[threadIdx.x] = round + threadIdx.x;
            asm volatile("bar.arrive %0, 64;" ::"r"(1 + round) : "memory");
            if (hands_back) asm volatile("bar.sync 5, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync %0, 64;" ::"r"(1 + round) : "memory");
            out[threadIdx.x] = buffer[63 - threadIdx.x];
            if (hands_back) asm volatile("bar.arrive 5, 64;" ::: "memory");
        }
    }
}
BUG(producer_runs_ahead, "shared-race") { produce_and_consume<<<1, 64>>>(unwritten(64), false); }
FINE(producer_waits_for_its_buffer) { produce_and_consume<<<1, 64>>>(unwritten(64), true); }

__global__ void copy_ahead(int *out, const int *in, int expected)
{
    __shared__ int tile[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, expected);
    __syncthreads();
    for (int round = 0; round < 2; round++) {
        cuda::memcpy_async(cg::this_thread_block(), tile, in + 64 * round, sizeof tile, barrier);
        barrier.arrive_and_wait();
        out[threadIdx.x] = tile[63 - threadIdx.x];
        barrier.arrive_and_wait();
    }
}
BUG(split_barrier_for_too_many, "deadlock") { copy_ahead<<<1, 64>>>(unwritten(64), counting(128), 65); }
FINE(split_barrier) { copy_ahead<<<1, 64>>>(unwritten(64), counting(128), 64); }

__global__ void prefetch(int *out, const int *in, bool waits)
{
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (waits) __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x ^ 1];
}
BUG(prefetch_of_another_thread, "shared-race") { prefetch<<<1, 64>>>(unwritten(64), counting(64), false); }
FINE(prefetch_and_barrier) { prefetch<<<1, 64>>>(unwritten(64), counting(64), true); }

__global__ void keep_largest(int *largest, const int *in, bool is_atomic)
{
    int value = in[global_index()];
    if (is_atomic) atomicMax(largest, value);
    else if (value > *largest) *largest = value;
}
BUG(largest_by_test_and_store, "global-race") { keep_largest<<<4, 1>>>(zeros(1), counting(4), false); }
FINE(largest_by_atomic) { keep_largest<<<4, 64>>>(zeros(1), counting(256), true); }

__global__ void compact(int *out, int *count, bool is_atomic) { out[is_atomic ? atomicAdd(count, 1) : (*count)++] = 1; }
BUG(slot_by_increment, "global-race") { compact<<<1, 32>>>(unwritten(32), zeros(1), false); }
FINE(slot_by_atomic) { compact<<<8, 32>>>(unwritten(256), zeros(1), true); }
BUG(shifted_in_place, "global-race") { int *p = counting(130); add_one<<<2, 64>>>(p, p + 1, 128); }

// Each block stores the same scale, and reads it behind its own barrier.
__global__ void share_scale(int *out, int *scale, int step)
{
    for (int round = 0; round < 20; round++) {
        if (threadIdx.x == 0) *scale = 3 + step * blockIdx.x;
        __syncthreads();
        out[global_index()] += *scale;
        __syncthreads();
    }
}
BUG(scale_of_each_block, "global-race") { share_scale<<<2, 64>>>(zeros(128), zeros(1), 1); }
FINE(one_scale_for_all_blocks) { share_scale<<<400, 64>>>(zeros(400 * 64), zeros(1), 0); }

__global__ void sum_in_one_pass(int *parts, unsigned *done, int *total, bool waits)
{
    __shared__ bool is_last;
    parts[global_index()] = threadIdx.x + 1;
    if (waits) __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    for (int block = 0; block < gridDim.x; block++) atomicAdd(total, parts[block * blockDim.x + threadIdx.x]);
    if (threadIdx.x == 0) *done = 0;
}
BUG(ticket_taken_before_the_block_is_done, "global-race") { sum_in_one_pass<<<6, 64>>>(unwritten(384), zeros<unsigned>(1), zeros(1), false); }
FINE(last_block_adds_up) { sum_in_one_pass<<<60, 64>>>(unwritten(3840), zeros<unsigned>(1), zeros(1), true); }

__global__ void add_under_locks(int *locks, int *sums, int lock_count)
{
    int *lock = &locks[global_index() % lock_count];
    for (bool done = false; !done;) {
        if (atomicCAS(lock, 0, 1) != 0) continue;
        __threadfence();
        sums[global_index() % 4] += threadIdx.x + 1;
        __threadfence();
        atomicExch(lock, 0);
        done = true;
    }
}
BUG(two_locks_for_one_sum, "global-race") { add_under_locks<<<2, 64>>>(zeros(8), zeros(4), 8); }
FINE(a_lock_for_each_sum) { add_under_locks<<<8, 64>>>(zeros(8), zeros(4), 4); }

// The first `skipping` blocks leave before the grid's barrier.
__global__ void rotate_grid(int *data, int skipping, bool waits)
{
    if (blockIdx.x < skipping) return;
    cg::grid_group grid = cg::this_grid();
    for (int round = 0; round < 3; round++) {
        int value = data[(global_index() + 70) % grid.size()];
        grid.sync();
        data[global_index()] = value;
        if (waits) grid.sync();
    }
}
void rotate_cooperatively(int skipping, bool waits)
{
    int *data = counting(256);
    void *arguments[] = {&data, &skipping, &waits};
    cudaLaunchCooperativeKernel(rotate_grid, 4, 64, arguments);
}
BUG(one_grid_barrier_a_round, "global-race") { rotate_cooperatively(0, false); }
BUG(grid_barrier_skipped, "deadlock") { rotate_cooperatively(1, true); }
FINE(two_grid_barriers_a_round) { rotate_cooperatively(0, true); }

__device__ unsigned arrivals;
__device__ void meet_by_hand(unsigned goal)
{
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&arrivals, 1);
        while (*(volatile unsigned *)&arrivals < goal) {}
        __threadfence();
    }
    __syncthreads();
}
__global__ void rotate_by_hand(int *data, int blocks, bool waits)
{
    for (int round = 0, goal = 0; round < 3; round++) {
        int value = data[(global_index() + 70) % 256];
        meet_by_hand(goal += blocks);
        data[global_index()] = value;
        if (waits) meet_by_hand(goal += blocks);
    }
}
BUG(one_counter_barrier_a_round, "global-race") { rotate_by_hand<<<4, 64>>>(counting(256), 4, false); }
BUG(counter_barrier_for_too_many, "deadlock") { rotate_by_hand<<<4, 64>>>(counting(256), 5, true); }
FINE(two_counter_barriers_a_round) { rotate_by_hand<<<4, 64>>>(counting(256), 4, true); }

__global__ void vote_in_a_branch(unsigned *out, int voters, int named)
{
    unsigned mask = __ballot_sync(~0u, threadIdx.x < named);
    if (threadIdx.x < voters) out[threadIdx.x] = __ballot_sync(mask, threadIdx.x & 1);
    __syncthreads();
}
BUG(mask_one_lane_short, "barrier") { vote_in_a_branch<<<1, 32>>>(unwritten<unsigned>(32), 20, 19); }
BUG(mask_one_lane_long, "deadlock") { vote_in_a_branch<<<1, 32>>>(unwritten<unsigned>(32), 20, 21); }
FINE(mask_from_a_ballot) { vote_in_a_branch<<<1, 32>>>(unwritten<unsigned>(32), 20, 20); }
