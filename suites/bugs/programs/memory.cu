// Bounds, alignment, memory that was freed, and memory that nothing wrote.
#include "case.h"

BUG(grid_rounded_up, "out-of-bounds") { fill<<<4, 256>>>(unwritten(1000), 1); }
BUG(bytes_for_elements, "out-of-bounds") { add_one<<<1, 256>>>(unwritten(64), counting(256), 256); }
BUG(host_pointer, "out-of-bounds") { std::vector<int> host(64); fill<<<1, 64>>>(host.data(), 1); }
BUG(past_managed, "out-of-bounds") { int *p; cudaMallocManaged(&p, 252); fill<<<1, 64>>>(p, 1); }
BUG(past_pinned, "out-of-bounds") { int *p; cudaMallocHost(&p, 252); fill<<<1, 64>>>(p, 1); }
BUG(past_a_pool_block, "out-of-bounds")
{
    int *first, *second;
    cudaMallocAsync(&first, 512, 0);
    cudaMallocAsync(&second, 512, 0);
    fill<<<1, 129>>>(first, 1);
}

// A stride that jumps over any small gap.
__global__ void touch_row(int *matrix, int row, int width) { matrix[row * width + threadIdx.x] = 1; }
BUG(row_in_the_next_buffer, "out-of-bounds")
{
    int *matrix = unwritten(4 * 1024);
    unwritten(1 << 20);
    touch_row<<<1, 32>>>(matrix, 90, 1024);
}

__constant__ float weights[5];
__global__ void convolve(float *out, const float *in, int taps)
{
    float sum = 0;
    for (int k = 0; k < taps; k++) sum += weights[k] * in[threadIdx.x + k];
    out[threadIdx.x] = sum;
}
BUG(one_tap_too_many, "out-of-bounds") { convolve<<<1, 32>>>(unwritten<float>(32), counting<float>(64), 6); }
FINE(all_taps) { convolve<<<1, 32>>>(unwritten<float>(32), counting<float>(36), 5); }

__global__ void reverse(int *data)
{
    extern __shared__ int staged[];
    staged[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
BUG(dynamic_shared_in_elements, "out-of-bounds") { reverse<<<1, 64, 64>>>(counting(64)); }
FINE(dynamic_shared_in_bytes) { reverse<<<1, 63, 252>>>(counting(64)); }
FINE(all_the_shared_memory) { reverse<<<1, 64, 48 << 10>>>(counting(64)); }

__global__ void copy_vectors(float4 *out, const float *in) { out[threadIdx.x] = ((const float4 *)in)[threadIdx.x]; }
BUG(vector_at_an_odd_element, "misaligned") { copy_vectors<<<1, 8>>>((float4 *)unwritten(32), counting<float>(64) + 1); }
BUG(last_vector_half_outside, "out-of-bounds") { copy_vectors<<<1, 8>>>((float4 *)unwritten(32), counting<float>(30)); }

__global__ void carve_shared(double *out, int flags)
{
    extern __shared__ char arena[];
    double *sums = (double *)(arena + flags * sizeof(int));
    sums[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = sums[threadIdx.x ^ 1];
}
BUG(doubles_after_three_ints, "misaligned") { carve_shared<<<1, 8, 128>>>(unwritten<double>(8), 3); }
FINE(doubles_after_four_ints) { carve_shared<<<1, 8, 128>>>(unwritten<double>(8), 4); }

// The card would hand the old address out again, and the stale pointer would seem to work.
template <class Allocate> void use_stale(Allocate allocate, cudaError_t (*release)(void *))
{
    int *stale, *fresh;
    allocate(&stale);
    release(stale);
    allocate(&fresh);
    fill<<<1, 64>>>(stale, 1);
}
BUG(stale_buffer, "use-after-free") { use_stale([](int **p) { cudaMalloc(p, 4096); }, cudaFree); }
BUG(stale_managed, "use-after-free") { use_stale([](int **p) { cudaMallocManaged(p, 4096); }, cudaFree); }
BUG(stale_large_managed, "use-after-free") { use_stale([](int **p) { cudaMallocManaged(p, 4 << 20); }, cudaFree); }
BUG(stale_pinned, "use-after-free") { use_stale([](int **p) { cudaMallocHost(p, 4096); }, cudaFreeHost); }
BUG(stale_pool_block, "use-after-free")
{
    use_stale([](int **p) { cudaMallocAsync(p, 4096, 0); }, [](void *p) { return cudaFreeAsync(p, 0); });
}
BUG(graph_replayed_after_a_free, "use-after-free")
{
    cudaStream_t stream = new_stream();
    int *data = unwritten(64);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    fill<<<1, 64, 0, stream>>>(data, 1);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaFree(data);
    cudaGraphLaunch(executable, stream);
}
FINE(freed_behind_its_kernel) { int *p = unwritten(64); fill<<<1, 64, 0, new_stream()>>>(p, 1); cudaFree(p); }
FINE(pool_blocks_in_a_loop)
{
    cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int round = 0; round < 40; round++) {
        int *p;
        cudaMallocAsync(&p, 32 << 20, streams[round % 2]);
        fill<<<1, 64, 0, streams[round % 2]>>>(p, round);
        add_one<<<1, 64, 0, streams[round % 2]>>>(p, p, 64);
        cudaFreeAsync(p, streams[round % 2]);
    }
}

__global__ void make_nodes(int **nodes) { *(nodes[threadIdx.x] = new int) = threadIdx.x; }
__global__ void drop_nodes(int **nodes) { delete nodes[threadIdx.x]; }
__global__ void read_nodes(int *out, int **nodes) { out[threadIdx.x] = *nodes[threadIdx.x]; }
void use_nodes(bool drop_first)
{
    int **nodes = unwritten<int *>(8);
    make_nodes<<<1, 8>>>(nodes);
    if (drop_first) drop_nodes<<<1, 8>>>(nodes), make_nodes<<<1, 8>>>(unwritten<int *>(8));
    read_nodes<<<1, 8>>>(unwritten(8), nodes);
}
BUG(nodes_deleted_by_an_earlier_kernel, "use-after-free") { use_nodes(true); }
FINE(nodes_made_by_an_earlier_kernel) { use_nodes(false); }

__global__ void multiply(int *out, const int *a, const int *b) { out[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x]; }
__global__ void print_first(const int *in) { printf("%d\n", in[0]); }
BUG(accumulated_in_place, "uninitialised") { int *sums = unwritten(64); add_one<<<1, 64>>>(sums, sums, 64); }
BUG(unwritten_times_zeros, "uninitialised") { multiply<<<1, 64>>>(unwritten(64), unwritten(64), zeros(64)); }
BUG(unwritten_printed, "uninitialised") { print_first<<<1, 1>>>(unwritten(1)); }
FINE(written_printed) { print_first<<<1, 1>>>(zeros(1)); }
BUG(memset_in_elements, "uninitialised")
{
    int *in = unwritten(64);
    cudaMemset(in, 0, 64);
    add_one<<<1, 64>>>(unwritten(64), in, 64);
}
BUG(pool_block_used_again, "uninitialised")
{
    int *p;
    cudaMallocAsync(&p, 256, 0);
    fill<<<1, 64>>>(p, 1);
    cudaFreeAsync(p, 0);
    cudaMallocAsync(&p, 256, 0);
    add_one<<<1, 64>>>(p, p, 64);
}
void read_pitched_row(int columns)
{
    int *rows;
    size_t pitch;
    cudaMallocPitch(&rows, &pitch, 40, 4);
    cudaMemcpy2D(rows, pitch, counting(40), 40, 40, 4, cudaMemcpyDeviceToDevice);
    add_one<<<1, 64>>>(unwritten(64), rows + 3 * pitch / 4, columns);
}
BUG(padding_of_a_pitched_row, "uninitialised") { read_pitched_row(11); }
FINE(pitched_row) { read_pitched_row(10); }
FINE(unwritten_tail_copied_back)
{
    int *out = unwritten(64), host[64];
    fill<<<1, 32>>>(out, 1);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
}

struct alignas(16) Sample {
    char label;
    long long count;
};
__global__ void make_samples(Sample *samples) { samples[threadIdx.x].label = 1, samples[threadIdx.x].count = 2; }
__global__ void move_samples(uint4 *out, const uint4 *in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void weigh_samples(int *out, const long long *words, long long mask) { out[threadIdx.x] = (words[2 * threadIdx.x] & mask) > 0; }
void weigh_moved_samples(long long mask)
{
    Sample *made = unwritten<Sample>(8), *moved = unwritten<Sample>(8);
    make_samples<<<1, 8>>>(made);
    move_samples<<<1, 8>>>((uint4 *)moved, (uint4 *)made);
    weigh_samples<<<1, 8>>>(unwritten(8), (long long *)moved, mask);
}
BUG(padding_moved_and_used, "uninitialised") { weigh_moved_samples(0xffff); }
FINE(padding_moved_and_ignored) { weigh_moved_samples(0xff); }

__global__ void sum_block(int *out, const int *in, int count, bool pads)
{
    __shared__ int part[128];
    int t = threadIdx.x;
    if (global_index() < count) part[t] = in[global_index()];
    else if (pads) part[t] = 0;
    for (int stride = 64; stride > 0; stride /= 2) {
        __syncthreads();
        if (t < stride) part[t] += part[t + stride];
    }
    if (t == 0) out[blockIdx.x] = part[0];
}
BUG(last_block_not_padded, "uninitialised") { sum_block<<<3, 128>>>(unwritten(3), counting(300), 300, false); }
FINE(last_block_padded) { sum_block<<<3, 128>>>(unwritten(3), counting(300), 300, true); }
