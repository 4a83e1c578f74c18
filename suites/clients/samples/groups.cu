// Cooperative groups: tiles, partitions, collectives, copies and a grid's barrier.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "expect.h"

namespace cg = cooperative_groups;

constexpr int BLOCKS = 24, THREADS = 256, COUNT = BLOCKS * THREADS;

template <int SIZE> __global__ void scan_and_reduce(const int *in, int *out) {
    __shared__ cg::block_tile_memory<THREADS> scratch;
    auto tile = cg::tiled_partition<SIZE>(cg::this_thread_block(scratch));
    int value = in[thread_index()];
    out[thread_index()] = cg::inclusive_scan(tile, value) + cg::reduce(tile, value, cg::greater<int>()) +
                          int(cg::reduce(tile, float(value), cg::plus<float>())) + tile.shfl(value, SIZE - 1);
}

__global__ void keep_odd(const int *in, int *out, int *count) {
    if (int value = in[thread_index()]; value % 2) {
        auto active = cg::coalesced_threads();
        int first = cg::invoke_one_broadcast(active, [&] { return atomicAdd(count, active.size()); });
        out[first + active.thread_rank()] = value;
    }
}

__global__ void sum_alike(const int *in, int *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int value = in[thread_index()];
    out[thread_index()] = cg::reduce(cg::labeled_partition(warp, value % 5), value, cg::plus<int>()) +
                          cg::exclusive_scan(cg::binary_partition(warp, value < 500), value);
}

__global__ void reverse(const int *in, int *out) {
    __shared__ __align__(16) int staged[THREADS];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, staged, in + blockIdx.x * THREADS, sizeof staged);
    cg::wait(block);
    out[thread_index()] = staged[THREADS - 1 - threadIdx.x];
}

__global__ void prefix_sum(int *values) {
    auto grid = cg::this_grid();
    for (int i = grid.thread_rank(), distance = 1; distance < COUNT; distance *= 2) {
        int earlier = i >= distance ? values[i - distance] : 0;
        grid.sync();
        values[i] += earlier;
        grid.barrier_wait(grid.barrier_arrive());
    }
}

template <int SIZE> void check_tiles(const int *in, int *out) {
    scan_and_reduce<SIZE><<<BLOCKS, THREADS>>>(in, out);
    expect("a tile's collectives", COUNT, out, [&](int i) {
        const int *first = in + i / SIZE * SIZE, *end = first + SIZE;
        return std::accumulate(first, in + i + 1, 0) + std::accumulate(first, end, *std::max_element(first, end)) + end[-1];
    });
}

int main() {
    int *in = managed(noise<int>(COUNT, 1000)), *out = zeros<int>(COUNT), *count = zeros<int>(1);
    check_tiles<4>(in, out);
    check_tiles<32>(in, out);
    check_tiles<128>(in, out);

    std::vector<int> odd;
    std::copy_if(in, in + COUNT, std::back_inserter(odd), [](int value) { return value % 2; });
    keep_odd<<<BLOCKS, THREADS>>>(in, out, count);
    expect("the count of odd values", 1, count, [&](int) { return odd.size(); });
    std::sort(odd.begin(), odd.end());
    std::sort(out, out + *count);
    expect("a coalesced group", *count, out, [&](int i) { return odd[i]; });

    sum_alike<<<BLOCKS, THREADS>>>(in, out);
    expect("a partition", COUNT, out, [&](int i) {
        int sum = 0;
        for (int j = i / 32 * 32; j < i / 32 * 32 + 32; j++)
            sum += in[j] * ((in[j] % 5 == in[i] % 5) + (j < i && (in[j] < 500) == (in[i] < 500)));
        return sum;
    });

    reverse<<<BLOCKS, THREADS>>>(in, out);
    expect("memcpy_async", COUNT, out, [&](int i) { return in[i ^ (THREADS - 1)]; });

    std::partial_sum(in, in + COUNT, out);
    void *arguments[] = {&in};
    CHECK(cudaLaunchCooperativeKernel((void *)prefix_sum, BLOCKS, THREADS, arguments));
    expect("a grid's barrier", COUNT, in, [&](int i) { return out[i]; });
}
