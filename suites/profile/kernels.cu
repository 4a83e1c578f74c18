// Kernels whose memory counts Nsight Compute recorded in kernels.h100.json. Grids are small, since the card's count of shared
// wavefronts also rises when other traffic competes for the cache.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "harness.h"

// Global memory.
KERNEL copy(ARGUMENTS) { out[I] = in[I]; }
KERNEL copy_with_a_tail(ARGUMENTS) { if (I < 1000 - n) out[I] = in[I]; }
KERNEL copy_shifted(ARGUMENTS) { out[I + 3] = in[I + 1]; }
KERNEL copy_stride_2(ARGUMENTS) { out[I] = in[2 * I]; }
KERNEL copy_stride_32(ARGUMENTS) { out[32 * I] = in[32 * I]; }
KERNEL copy_reversed(ARGUMENTS) { out[I] = in[4095 - I]; }
KERNEL copy_bytes(ARGUMENTS) { ((char *)out)[I] = ((char *)in)[I]; }
KERNEL copy_halves(ARGUMENTS) { ((half *)out)[I] = ((half *)in)[I]; }
KERNEL copy_doubles(ARGUMENTS) { ((double *)out)[I] = ((double *)in)[I]; }
KERNEL copy_vectors(ARGUMENTS) { ((float4 *)out)[I] = ((float4 *)in)[I]; }
KERNEL copy_float3(ARGUMENTS) { ((float3 *)out)[I] = ((float3 *)in)[I]; }
KERNEL broadcast(ARGUMENTS) { out[I] = in[blockIdx.x]; }
KERNEL broadcast_vector(ARGUMENTS) { ((float4 *)out)[I] = ((float4 *)in)[blockIdx.x]; }
KERNEL gather(ARGUMENTS) { out[I] = in[index[I] % 4096]; }
KERNEL gather_doubles(ARGUMENTS) { ((double *)out)[I] = ((double *)in)[index[I] % 64]; }
KERNEL scatter(ARGUMENTS) { out[index[I] % 512] = 1; }
KERNEL one_member(ARGUMENTS) { out[6 * I] = in[6 * I] + in[6 * I + 3]; }
KERNEL chunk_for_each_thread(ARGUMENTS) { for (int k = 0; k < 8; k++) out[8 * I + k] = 2 * in[8 * I + k]; }
KERNEL grid_stride(ARGUMENTS) { for (int i = I; i < 100 * n + 7; i += gridDim.x * blockDim.x) out[i] += in[i]; }
KERNEL odd_and_even(ARGUMENTS) { if (T % 2) out[I] = sqrtf(in[I]); else out[I + 4096] = in[I + 4096] * in[I + 8192]; }
KERNEL ragged_rows(ARGUMENTS)
{
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < index[I] % 9; k++) sum += in[9 * I + k];
    out[I] = sum;
}
KERNEL ragged_rows_unrolled(ARGUMENTS)
{
    float sum = 0;
    for (int k = 0, count = index[I] % 23; k < count; k++) sum += in[23 * I + k] * in[index[k] % 999];
    out[I] = sum;
}
KERNEL read_only(float *__restrict__ out, const float *__restrict__ in, const int *, int) { out[I] = in[I] + __ldg(in + 3 * I); }
__constant__ float weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};
KERNEL constant_weights(ARGUMENTS) { out[I] = in[I] * weights[T % 8] + weights[n % 8]; }
__device__ float table[1024];
KERNEL device_variable(ARGUMENTS) { out[I] = table[4 * T] + table[4 * T + 1] + table[4 * T + 2] + table[4 * T + 3]; table[T] = 0; }
KERNEL volatile_copy(ARGUMENTS) { ((volatile float *)out)[I] = ((volatile float *)in)[I]; }
KERNEL global_histogram(ARGUMENTS) { atomicAdd(out + index[I] % 16, in[I]); }
KERNEL local_array(ARGUMENTS)
{
    float own[32];
    for (int k = 0; k < 32; k++) own[k] = in[k * 128 + T];
    out[I] = own[index[I] % 32];
}
KERNEL stencil(ARGUMENTS)
{
    int x = I, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] - 4 * in[i];
}
KERNEL multiply_naive(ARGUMENTS)
{
    int x = I, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += in[y * n + k] * in[4096 + k * n + x];
    out[y * n + x] = sum;
}
KERNEL transpose_naive(ARGUMENTS) { int y = blockIdx.y * blockDim.y + threadIdx.y; out[I * n + y] = in[y * n + I]; }

// Shared memory.
template <class Element, int PITCH> __device__ void transpose(Element *out, const Element *in, int n)
{
    __shared__ Element tile[32][PITCH];
    for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][T] = in[(blockIdx.y * 32 + threadIdx.y + j) * n + I];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) out[(blockIdx.x * 32 + threadIdx.y + j) * n + blockIdx.y * 32 + T] = tile[T][threadIdx.y + j];
}
KERNEL transpose_tiled(ARGUMENTS) { transpose<float, 32>(out, in, n); }
KERNEL transpose_padded(ARGUMENTS) { transpose<float, 33>(out, in, n); }
KERNEL transpose_doubles(ARGUMENTS) { transpose<double, 32>((double *)out, (double *)in, n); }
KERNEL transpose_doubles_padded(ARGUMENTS) { transpose<double, 33>((double *)out, (double *)in, n); }
KERNEL transpose_halves(ARGUMENTS) { transpose<short, 34>((short *)out, (short *)in, n); }
KERNEL transpose_bytes(ARGUMENTS) { transpose<char, 32>((char *)out, (char *)in, n); }

template <class Element> __device__ void exchange(float *out, const float *in, int stored, int loaded)
{
    __shared__ Element tile[1024];
    tile[stored] = ((Element *)in)[I];
    __syncthreads();
    ((Element *)out)[I] = tile[loaded];
}
KERNEL shared_stride_2(ARGUMENTS) { exchange<float>(out, in, 2 * T, 2 * (T ^ 1)); }
KERNEL shared_stride_3(ARGUMENTS) { exchange<float>(out, in, 3 * T, 3 * (T ^ 1)); }
KERNEL shared_broadcast(ARGUMENTS) { exchange<float>(out, in, T, n); }
KERNEL shared_random(ARGUMENTS) { exchange<float>(out, in, T, index[I] % 128); }
KERNEL shared_doubles(ARGUMENTS) { exchange<double>(out, in, T, 127 - T); }
KERNEL shared_doubles_in_pairs(ARGUMENTS) { exchange<double>(out, in, T, T / 2); }
KERNEL shared_doubles_broadcast(ARGUMENTS) { exchange<double>(out, in, 4 * T, 4 * n); }
KERNEL shared_doubles_random(ARGUMENTS) { exchange<double>(out, in, T, index[I] % 128); }
KERNEL shared_vectors(ARGUMENTS) { exchange<float4>(out, in, T, 127 - T); }
KERNEL shared_vectors_strided(ARGUMENTS) { exchange<float4>(out, in, 4 * T, 4 * (T % 8)); }
KERNEL shared_vectors_broadcast(ARGUMENTS) { exchange<float4>(out, in, T, n); }
KERNEL shared_vectors_random(ARGUMENTS) { exchange<float4>(out, in, T, index[I] % 128); }

#define REDUCTION(...)             \
    __shared__ float part[128];    \
    part[T] = in[I];               \
    __syncthreads();               \
    __VA_ARGS__                    \
    if (T == 0) out[blockIdx.x] = part[0];
KERNEL reduce_modulo(ARGUMENTS) { REDUCTION(for (int s = 1; s < blockDim.x; s *= 2) { if (T % (2 * s) == 0) part[T] += part[T + s]; __syncthreads(); }) }
KERNEL reduce_strided(ARGUMENTS) { REDUCTION(for (int s = 1; s < blockDim.x; s *= 2) { int i = 2 * s * T; if (i < blockDim.x) part[i] += part[i + s]; __syncthreads(); }) }
KERNEL reduce_sequential(ARGUMENTS) { REDUCTION(for (int s = blockDim.x / 2; s; s /= 2) { if (T < s) part[T] += part[T + s]; __syncthreads(); }) }
KERNEL reduce_unrolled(ARGUMENTS) { REDUCTION(for (int s = 64; s; s /= 2) { if (T < s) part[T] += part[T + s]; __syncthreads(); }) }
KERNEL reduce_strided_unrolled(ARGUMENTS) { REDUCTION(for (int s = 1; s < 128; s *= 2) { int i = 2 * s * T; if (i < 128) part[i] += part[i + s]; __syncthreads(); }) }
KERNEL reduce_by_one_thread(ARGUMENTS) { REDUCTION(if (T == 0) for (int k = 1; k < 128; k++) part[0] += part[k];) }
KERNEL reduce_by_shuffles(ARGUMENTS)
{
    __shared__ float part[4];
    float sum = in[I];
    for (int s = 16; s; s /= 2) sum += __shfl_down_sync(~0u, sum, s);
    if (T % 32 == 0) part[T / 32] = sum;
    __syncthreads();
    if (T == 0) out[blockIdx.x] = part[0] + part[1] + part[2] + part[3];
}
KERNEL reduce_by_cub(ARGUMENTS)
{
    __shared__ cub::BlockReduce<float, 128>::TempStorage storage;
    float sum = cub::BlockReduce<float, 128>(storage).Sum(in[I]);
    if (T == 0) out[blockIdx.x] = sum;
}
KERNEL scan_by_cub(ARGUMENTS)
{
    __shared__ cub::BlockScan<float, 128>::TempStorage storage;
    cub::BlockScan<float, 128>(storage).InclusiveSum(in[I], out[I]);
}
KERNEL scan_in_steps(ARGUMENTS)
{
    extern __shared__ float sums[];
    sums[T] = in[I];
    for (int s = 1; s < blockDim.x; s *= 2) {
        __syncthreads();
        float left = T >= s ? sums[T - s] : 0;
        __syncthreads();
        sums[T] += left;
    }
    out[I] = sums[T];
}
KERNEL bitonic_sort(ARGUMENTS)
{
    __shared__ int keys[128];
    keys[T] = index[I];
    __syncthreads();
    for (int size = 2; size <= blockDim.x; size *= 2)
        for (int step = size / 2; step; step /= 2) {
            int other = T ^ step, a = keys[T], b = keys[other];
            __syncthreads();
            if (other > T && (a > b) == !(T & size)) keys[T] = b, keys[other] = a;
            __syncthreads();
        }
    out[I] = keys[T];
}
KERNEL shared_histogram(ARGUMENTS)
{
    __shared__ int bins[128];
    bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[index[I] % 128], 1);
    __syncthreads();
    atomicAdd((int *)out + T, bins[T]);
}
KERNEL shared_float_histogram(ARGUMENTS)
{
    __shared__ float bins[128];
    bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[T ^ 5], in[I]);
    __syncthreads();
    out[I] = bins[T];
}
KERNEL convolve(ARGUMENTS)
{
    __shared__ float tile[128 + 6];
    tile[T + 3] = in[I + 3];
    if (T < 3) tile[T] = in[I], tile[T + 131] = in[I + 131];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 7; k++) sum += tile[T + k] * weights[k];
    out[I] = sum;
}

// The assembler joins neighbouring shared accesses whose alignment it can prove.
template <int SIDE, int PITCH, class Element> __device__ void multiply(Element *out, const Element *in, int n)
{
    __shared__ Element left[SIDE][PITCH], right[SIDE][PITCH];
    int x = I, y = blockIdx.y * SIDE + threadIdx.y;
    Element sum = 0;
    for (int t = 0; t < n; t += SIDE) {
        left[threadIdx.y][T] = in[y * n + t + T];
        right[threadIdx.y][T] = in[4096 + (t + threadIdx.y) * n + x];
        __syncthreads();
        for (int k = 0; k < SIDE; k++) sum += left[threadIdx.y][k] * right[k][T];
        __syncthreads();
    }
    out[y * n + x] = sum;
}
KERNEL multiply_16(ARGUMENTS) { multiply<16, 16>(out, in, n); }
KERNEL multiply_16_pitch_17(ARGUMENTS) { multiply<16, 17>(out, in, n); }
KERNEL multiply_16_pitch_18(ARGUMENTS) { multiply<16, 18>(out, in, n); }
KERNEL multiply_32(ARGUMENTS) { multiply<32, 32>(out, in, n); }
KERNEL multiply_doubles(ARGUMENTS) { multiply<16, 16>((double *)out, (double *)in, n); }
KERNEL multiply_in_registers(ARGUMENTS)
{
    __shared__ float left[8][64], right[8][64];
    float sum[4][4] = {};
    int x = T % 16, y = T / 16;
    for (int t = 0; t < n; t += 8) {
        for (int i = T; i < 512; i += 256) left[i % 8][i / 8] = in[i / 8 * n + t + i % 8], right[i / 64][i % 64] = in[(t + i / 64) * n + i % 64];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sum[i][j] += left[k][4 * y + i] * right[k][4 * x + j];
        __syncthreads();
    }
    for (int i = 0; i < 16; i++) out[(4 * y + i / 4) * n + 4 * x + i % 4] = sum[i / 4][i % 4];
}
KERNEL bodies(ARGUMENTS)
{
    __shared__ float4 others[128];
    float4 own = others[T] = ((float4 *)in)[I];
    __syncthreads();
    float pull = 0;
    for (int k = 0; k < n; k++) pull += rsqrtf(1 + (others[k].x - own.x) * (others[k].y - own.y) + others[k].z);
    out[I] = pull;
}
KERNEL dot_in_a_loop(ARGUMENTS)
{
    __shared__ float row[128];
    row[T] = in[I];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < n; k++) sum += row[k] * in[k * 128 + T];
    out[I] = sum;
}
template <class Element, int EACH, int FIRST, int COUNT, int STEP = 1> __device__ void neighbours(float *out, const float *in, Element *tile)
{
    for (int k = FIRST; k < FIRST + COUNT; k += STEP) tile[EACH * T + k] = in[128 * k + T];
    __syncthreads();
    float sum = 0;
    for (int k = FIRST; k < FIRST + COUNT; k += STEP) sum += tile[EACH * (T ^ 1) + k];
    out[I] = sum;
}
#define NEIGHBOURS(Element, ...) __shared__ Element tile[2048]; neighbours<Element, __VA_ARGS__>(out, in, tile);
KERNEL two_neighbours(ARGUMENTS) { NEIGHBOURS(float, 2, 0, 2) }
KERNEL three_neighbours(ARGUMENTS) { NEIGHBOURS(float, 3, 0, 3) }
KERNEL three_neighbours_of_four(ARGUMENTS) { NEIGHBOURS(float, 4, 0, 3) }
KERNEL last_three_neighbours_of_four(ARGUMENTS) { NEIGHBOURS(float, 4, 1, 3) }
KERNEL middle_neighbours_of_four(ARGUMENTS) { NEIGHBOURS(float, 4, 1, 2) }
KERNEL alternate_neighbours(ARGUMENTS) { NEIGHBOURS(float, 4, 0, 4, 2) }
KERNEL eight_neighbours(ARGUMENTS) { NEIGHBOURS(float, 8, 0, 8) }
KERNEL six_neighbours(ARGUMENTS) { NEIGHBOURS(float, 6, 0, 6) }
KERNEL neighbouring_shorts(ARGUMENTS) { NEIGHBOURS(short, 8, 0, 8) }
KERNEL neighbouring_bytes(ARGUMENTS) { NEIGHBOURS(char, 4, 0, 4) }
KERNEL neighbouring_doubles(ARGUMENTS) { NEIGHBOURS(double, 2, 0, 2) }
KERNEL dynamic_neighbours(ARGUMENTS) { extern __shared__ float sums[]; neighbours<float, 4, 0, 4>(out, in, sums); }
KERNEL neighbours_after_an_odd_array(ARGUMENTS)
{
    __shared__ volatile float odd[5];
    odd[T % 5] = 1;
    NEIGHBOURS(float, 4, 0, 4)
    out[I + 4096] = odd[n % 5];
}

// Tensor cores and asynchronous copies.
template <int PITCH, int SWIZZLE> __device__ void load_matrices(float *out, const float *in)
{
    __shared__ uint4 rows[16 * PITCH];
    for (int i = T; i < 16 * PITCH; i += 128) rows[i] = ((uint4 *)in)[i];
    __syncthreads();
    unsigned a, b, c, d, row = T % 16, address = __cvta_generic_to_shared(&rows[row * PITCH + ((T / 16) ^ (row & SWIZZLE))]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(address));
    out[I] = a ^ b ^ c ^ d;
}
KERNEL ldmatrix_plain(ARGUMENTS) { load_matrices<8, 0>(out, in); }
KERNEL ldmatrix_padded(ARGUMENTS) { load_matrices<9, 0>(out, in); }
KERNEL ldmatrix_swizzled(ARGUMENTS) { load_matrices<8, 7>(out, in); }
KERNEL stmatrix_plain(ARGUMENTS)
{
    __shared__ uint4 rows[128];
    unsigned address = __cvta_generic_to_shared(&rows[T / 32 * 32 + T % 16 * 2]);
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %1};" ::"r"(address), "r"(index[I]) : "memory");
    __syncthreads();
    out[I] = rows[T / 2 * 2].x;
}
template <class Layout> __device__ void multiply_fragments(float *out, const half *in, int pitch)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, Layout> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    load_matrix_sync(a, in, pitch);
    load_matrix_sync(b, in + 16, pitch);
    mma_sync(c, a, b, c);
    store_matrix_sync(out + I / 32 * 256, c, 16, mem_row_major);
}
KERNEL wmma_from_global(ARGUMENTS) { multiply_fragments<nvcuda::wmma::col_major>(out, (half *)in, n); }
KERNEL wmma_from_global_by_rows(ARGUMENTS) { multiply_fragments<nvcuda::wmma::row_major>(out, (half *)in, n); }
KERNEL wmma_from_shared(ARGUMENTS)
{
    __shared__ uint4 rows[128];
    rows[T] = ((uint4 *)in)[I];
    __syncthreads();
    multiply_fragments<nvcuda::wmma::row_major>(out, (half *)rows, 64);
}
template <class Element> __device__ void prefetch(float *out, const float *in)
{
    __shared__ Element tile[128];
    __pipeline_memcpy_async(&tile[T], (Element *)in + I, sizeof(Element));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    ((Element *)out)[I] = tile[T ^ 1];
}
KERNEL prefetch_words(ARGUMENTS) { prefetch<float>(out, in); }
KERNEL prefetch_vectors(ARGUMENTS) { prefetch<float4>(out, in); }

int main()
{
    return run(1, 2048, [](auto launch) {
        launch(8, 128, {copy, copy_with_a_tail, copy_shifted, copy_stride_2, copy_stride_32, copy_reversed, copy_bytes, copy_halves,
                        copy_doubles, copy_vectors, copy_float3, broadcast, broadcast_vector, gather, gather_doubles, scatter, one_member,
                        chunk_for_each_thread, grid_stride, odd_and_even, ragged_rows, ragged_rows_unrolled, read_only, constant_weights,
                        device_variable, volatile_copy, global_histogram, local_array});
        launch({4, 4}, {16, 16}, {stencil, multiply_naive, transpose_naive, multiply_16, multiply_16_pitch_17, multiply_16_pitch_18, multiply_doubles});
        launch({2, 2}, {32, 32}, {multiply_32});
        launch(1, 256, {multiply_in_registers});
        launch({2, 2}, {32, 8}, {transpose_tiled, transpose_padded, transpose_doubles, transpose_doubles_padded, transpose_halves, transpose_bytes});
        launch(4, 128, {shared_stride_2, shared_stride_3, shared_broadcast, shared_random, shared_doubles, shared_doubles_in_pairs,
                        shared_doubles_broadcast, shared_doubles_random, shared_vectors, shared_vectors_strided, shared_vectors_broadcast,
                        shared_vectors_random, reduce_modulo, reduce_strided, reduce_sequential, reduce_unrolled, reduce_strided_unrolled,
                        reduce_by_one_thread, reduce_by_shuffles, reduce_by_cub, scan_by_cub, scan_in_steps, bitonic_sort, shared_histogram,
                        shared_float_histogram, convolve, bodies, dot_in_a_loop, two_neighbours, three_neighbours, three_neighbours_of_four,
                        last_three_neighbours_of_four, middle_neighbours_of_four, alternate_neighbours, eight_neighbours, six_neighbours,
                        neighbouring_shorts, neighbouring_bytes, neighbouring_doubles, dynamic_neighbours, neighbours_after_an_odd_array,
                        ldmatrix_plain, ldmatrix_padded, ldmatrix_swizzled, stmatrix_plain, wmma_from_global, wmma_from_global_by_rows,
                        wmma_from_shared, prefetch_words, prefetch_vectors});
    });
}
