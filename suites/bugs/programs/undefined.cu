// Undefined values from the stack, from lanes that are absent, and through tensor cores.
#include <cuda_fp16.h>
#include <mma.h>

#include "case.h"

__global__ void count_on_the_stack(int *out, const int *in, int cleared)
{
    int counts[16];
    for (int k = 0; k < cleared; k++) counts[k] = 0;
    for (int k = 0; k < 16; k++) counts[in[k] % 16]++;
    out[threadIdx.x] = counts[in[threadIdx.x] % 16];
}
BUG(local_array_partly_cleared, "uninitialised") { count_on_the_stack<<<1, 32>>>(unwritten(32), counting(32), 15); }
FINE(local_array_cleared) { count_on_the_stack<<<1, 32>>>(unwritten(32), counting(32), 16); }

__device__ __noinline__ int pick(int filled, int which)
{
    volatile int own[8];
    for (int k = 0; k < filled; k++) own[k] = k;
    return own[which];
}
__global__ void pick_twice(int *out, int filled) { out[0] = pick(8, 5); out[1] = pick(filled, 5); }
BUG(frame_left_by_an_earlier_call, "uninitialised") { pick_twice<<<1, 1>>>(unwritten(2), 5); }
FINE(frame_filled_by_each_call) { pick_twice<<<1, 1>>>(unwritten(2), 6); }

struct Tagged { char tag; int value; };
__global__ void sort_tagged(Tagged *out, const int *in)
{
    Tagged own[8];
    for (int k = 0; k < 8; k++) own[in[k] % 8].tag = k, own[in[k] % 8].value = in[k];
    out[threadIdx.x] = own[threadIdx.x];
}
FINE(padding_on_the_stack) { sort_tagged<<<1, 8>>>(unwritten<Tagged>(8), counting(8)); }

__global__ void least_of_a_short_warp(int *out, const int *in, bool skips_absent)
{
    int least = in[threadIdx.x];
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync((1u << blockDim.x) - 1, least, step);
        if (!skips_absent || threadIdx.x + step < blockDim.x) least = min(least, other);
    }
    if (threadIdx.x == 0) *out = least;
}
BUG(shuffle_from_an_absent_lane, "uninitialised") { least_of_a_short_warp<<<1, 13>>>(unwritten(1), counting(13), false); }
FINE(absent_lanes_skipped) { least_of_a_short_warp<<<1, 13>>>(unwritten(1), counting(13), true); }

// Only the first `rows` of A are written, and the first `kept` of the product are used.
__global__ void multiply_padded_tile(float *out, int rows, int kept)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile[256];
    __shared__ __align__(32) float product[256];
    for (int i = threadIdx.x; i < 16 * rows; i += 32) tile[i] = __float2half(1);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, tile, 16);
    fill_fragment(b, __float2half(1));
    fill_fragment(c, 0);
    mma_sync(c, a, b, c);
    store_matrix_sync(product, c, 16, mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < 16 * kept; i += 32) out[i] = product[i];
}
BUG(unwritten_row_through_tensor_cores, "uninitialised") { multiply_padded_tile<<<1, 32>>>(unwritten<float>(256), 11, 12); }
FINE(unwritten_rows_of_a_product_ignored) { multiply_padded_tile<<<1, 32>>>(unwritten<float>(256), 11, 11); }
