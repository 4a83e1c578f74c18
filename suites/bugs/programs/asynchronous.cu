// Asynchronous copies, mbarriers, proxy fences, clusters and warpgroup products.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include "case.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
inline __device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }
inline __device__ void fence_proxy() { PTX("fence.proxy.async.shared::cta;"); }

struct Mbarrier {
    unsigned long long state;
    __device__ void init(int count) { PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared_address(this)), "r"(count)); }
    __device__ void arrive() { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared_address(this))); }
    __device__ void expect(int bytes) { PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared_address(this)), "r"(bytes)); }
    __device__ void wait(int parity)
    {
        PTX("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; @!over bra again; }", "r"(shared_address(this)), "r"(parity));
    }
    __device__ void load(void *to, const void *from, int bytes)
    {
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", "r"(shared_address(to)), "l"(from), "r"(bytes),
            "r"(shared_address(this)));
    }
};

// Two groups are committed, and the one that is read is awaited unless `pending` is too large.
template <int PENDING> __global__ void read_a_stage(int *out, const int *in, int stage)
{
    __shared__ int tile[2][64];
    for (int k = 0; k < 2; k++) {
        __pipeline_memcpy_async(&tile[k][threadIdx.x], &in[64 * k + threadIdx.x], 4);
        __pipeline_commit();
    }
    __pipeline_wait_prior(PENDING);
    __syncthreads();
    out[threadIdx.x] = tile[stage][63 - threadIdx.x];
    __pipeline_wait_prior(0);
}
BUG(barrier_for_a_wait, "async-hazard") { read_a_stage<2><<<1, 64>>>(unwritten(64), counting(128), 0); }
BUG(later_group_still_in_flight, "async-hazard") { read_a_stage<1><<<1, 64>>>(unwritten(64), counting(128), 1); }
FINE(earlier_group_awaited) { read_a_stage<1><<<1, 64>>>(unwritten(64), counting(128), 0); }

__global__ void read_own_copy(int *out, const int *in, bool waits)
{
    __shared__ int tile[32];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
    __pipeline_commit();
    if (waits) __pipeline_wait_prior(0);
    out[threadIdx.x] = ((volatile int *)tile)[threadIdx.x];
    __pipeline_wait_prior(0);
}
BUG(own_copy_not_awaited, "async-hazard") { read_own_copy<<<1, 32>>>(unwritten(32), counting(32), false); }
FINE(own_copy_awaited) { read_own_copy<<<1, 32>>>(unwritten(32), counting(32), true); }
BUG(copy_of_unwritten_memory, "uninitialised") { read_own_copy<<<1, 32>>>(unwritten(32), unwritten(32), true); }
BUG(copy_past_the_end, "out-of-bounds") { read_own_copy<<<1, 32>>>(unwritten(32), counting(31), true); }

enum Pipeline { RIGHT, STALE_PHASE, NO_HAND_BACK, TOO_FEW_BYTES, TOO_MANY_BYTES };

// Warp 0 loads each tile in two halves, and warps 1 and 2 read it.
__global__ void stream_tiles(int *out, const int *in, Pipeline fault)
{
    __shared__ __align__(128) int tile[64];
    __shared__ Mbarrier full, empty;
    if (threadIdx.x == 0) full.init(1), empty.init(64), fence_proxy();
    __syncthreads();
    for (int round = 0; round < 2; round++) {
        if (threadIdx.x == 0) {
            if (round && fault == NO_HAND_BACK) full.wait(0);
            else if (round) empty.wait(0);
            full.expect(fault == TOO_FEW_BYTES ? 128 : fault == TOO_MANY_BYTES ? 512 : 256);
            for (int half = 0; half < 64; half += 32) full.load(tile + half, in + 64 * round + half, 128);
            if (round && fault != TOO_FEW_BYTES && fault != NO_HAND_BACK) full.wait(1);
        } else if (threadIdx.x >= 32 && (round == 0 || fault != NO_HAND_BACK)) {
            full.wait(fault == STALE_PHASE ? 0 : round);
            out[64 * round + threadIdx.x - 32] = tile[95 - threadIdx.x];
            empty.arrive();
        }
    }
}
void run_pipeline(Pipeline fault) { stream_tiles<<<1, 96>>>(unwritten(128), counting(128), fault); }
FINE(bulk_copies_through_two_mbarriers) { run_pipeline(RIGHT); }
BUG(phase_never_flipped, "deadlock") { run_pipeline(STALE_PHASE); }
BUG_THAT_MAY_HANG(tile_reloaded_under_its_readers, "async-hazard") { run_pipeline(NO_HAND_BACK); }
BUG_THAT_MAY_HANG(too_few_bytes_expected, "async-hazard") { run_pipeline(TOO_FEW_BYTES); }
BUG(too_many_bytes_expected, "deadlock") { run_pipeline(TOO_MANY_BYTES); }

__global__ void read_bulk_copy(int *out, const int *in, int parity)
{
    __shared__ __align__(128) int tile[64];
    __shared__ Mbarrier full;
    if (threadIdx.x == 0) full.init(1), fence_proxy(), full.expect(256), full.load(tile, in, 256);
    __syncthreads();
    full.wait(parity);
    out[threadIdx.x] = tile[threadIdx.x];
    full.wait(0);
}
BUG_THAT_MAY_HANG(wait_for_the_wrong_parity, "async-hazard") { read_bulk_copy<<<1, 64>>>(unwritten(64), counting(64), 1); }
FINE(wait_for_the_right_parity) { read_bulk_copy<<<1, 64>>>(unwritten(64), counting(64), 0); }

enum Fence { NO_FENCE, BEFORE_BARRIER, AFTER_BARRIER, BY_THE_ISSUER };

__global__ void store_tiles(int *out, Fence fence, bool waits)
{
    __shared__ __align__(128) int tile[64];
    for (int round = 0; round < 2; round++) {
        tile[threadIdx.x] = round + threadIdx.x;
        if (fence == BEFORE_BARRIER) fence_proxy();
        __syncthreads();
        if (fence == AFTER_BARRIER || (fence == BY_THE_ISSUER && threadIdx.x == 0)) fence_proxy();
        if (threadIdx.x == 0) {
            PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;", "l"(out + 64 * round), "r"(shared_address(tile)));
            PTX("cp.async.bulk.commit_group;");
            if (waits || round) PTX("cp.async.bulk.wait_group.read 0;");
        }
        __syncthreads();
    }
}
FINE(bulk_store_behind_proxy_fences) { store_tiles<<<1, 64>>>(unwritten(128), BEFORE_BARRIER, true); }
FINE(bulk_store_behind_the_issuers_fence) { store_tiles<<<1, 64>>>(unwritten(128), BY_THE_ISSUER, true); }
BUG(proxy_fence_missing, "async-hazard") { store_tiles<<<1, 64>>>(unwritten(128), NO_FENCE, true); }
BUG(proxy_fences_after_the_barrier, "formal-race") { store_tiles<<<1, 64>>>(unwritten(128), AFTER_BARRIER, true); }
BUG(source_of_a_bulk_store_overwritten, "async-hazard") { store_tiles<<<1, 64>>>(unwritten(128), BEFORE_BARRIER, false); }

// Each block reads its neighbour's shared memory.
__global__ void __cluster_dims__(2) read_neighbour(int *out, bool waits_before, bool waits_after)
{
    __shared__ int values[64];
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    values[threadIdx.x] = global_index();
    if (waits_before) cluster.sync();
    else __syncthreads();
    out[global_index()] = cluster.map_shared_rank(values, cluster.block_rank() ^ 1)[63 - threadIdx.x];
    if (waits_after) cluster.sync();
}
FINE(neighbour_read_between_cluster_barriers) { read_neighbour<<<4, 64>>>(unwritten(256), true, true); }
BUG(neighbour_read_after_a_block_barrier, "shared-race") { read_neighbour<<<4, 64>>>(unwritten(256), false, true); }
BUG(neighbour_may_have_exited, "use-after-free") { read_neighbour<<<4, 64>>>(unwritten(256), true, false); }

__global__ void __cluster_dims__(2) count_in_a_cluster(int *out)
{
    __shared__ int bins[32];
    auto cluster = cooperative_groups::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(bins, threadIdx.x % 2) + threadIdx.x / 4, 1);
    cluster.sync();
    out[global_index()] = bins[threadIdx.x];
}
FINE(histogram_across_a_cluster) { count_in_a_cluster<<<4, 32>>>(unwritten(128)); }

enum Product { AWAITED, RESULT_READ_EARLY, TILE_OVERWRITTEN, TILE_NOT_FENCED };

// One m64n8k16 product of halves, both from the same unswizzled tile.
template <Product FAULT> __global__ void multiply_in_a_warpgroup(float *out)
{
    __shared__ __align__(128) uint4 tile[128];
    tile[threadIdx.x] = {0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00};
    if (FAULT != TILE_NOT_FENCED) fence_proxy();
    __syncthreads();
    unsigned long long descriptor = shared_address(tile) >> 4 | 8ull << 16 | 16ull << 32;
    float d[4] = {};
    PTX("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor) : "memory");
    PTX("wgmma.commit_group.sync.aligned;");
    if (FAULT == RESULT_READ_EARLY) out[128 + threadIdx.x] = d[1];
    if (FAULT == TILE_OVERWRITTEN) __syncthreads(), tile[threadIdx.x] = {};
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
    out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}
FINE(warpgroup_product_awaited) { multiply_in_a_warpgroup<AWAITED><<<1, 128>>>(unwritten<float>(256)); }
BUG(accumulator_read_in_flight, "async-hazard") { multiply_in_a_warpgroup<RESULT_READ_EARLY><<<1, 128>>>(unwritten<float>(256)); }
BUG(operand_overwritten_in_flight, "async-hazard") { multiply_in_a_warpgroup<TILE_OVERWRITTEN><<<1, 128>>>(unwritten<float>(256)); }
BUG(operand_without_a_proxy_fence, "async-hazard") { multiply_in_a_warpgroup<TILE_NOT_FENCED><<<1, 128>>>(unwritten<float>(256)); }
