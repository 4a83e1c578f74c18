// Kernels as applications have them. They were written after the profiler's rules, to test those rules.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "harness.h"

KERNEL softmax_rows(ARGUMENTS)
{
    __shared__ float partial[128];
    const float *row = in + blockIdx.x * 5 * n;
    float largest = -1e30f;
    for (int k = T; k < 5 * n; k += blockDim.x) largest = fmaxf(largest, row[k]);
    partial[T] = largest;
    __syncthreads();
    for (int width = blockDim.x / 2; width; width /= 2) {
        if (T < width) partial[T] = fmaxf(partial[T], partial[T + width]);
        __syncthreads();
    }
    largest = partial[0];
    for (int k = T; k < 5 * n; k += blockDim.x) out[blockIdx.x * 5 * n + k] = __expf(row[k] - largest);
}
KERNEL rms_norm_halves(ARGUMENTS)
{
    __shared__ float sums[4];
    const half2 *row = (const half2 *)in + blockIdx.x * 4 * n;
    float sum = 0;
    for (int k = T; k < 4 * n; k += 128) sum += __low2float(row[k]) * __high2float(row[k]);
    sum = cooperative_groups::reduce(cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block()), sum,
                                     cooperative_groups::plus<float>());
    if (T % 32 == 0) sums[T / 32] = sum;
    __syncthreads();
    half2 scale = __float2half2_rn(rsqrtf(sums[0] + sums[1] + sums[2] + sums[3] + 1));
    for (int k = T; k < 4 * n; k += 128) ((half2 *)out)[blockIdx.x * 4 * n + k] = row[k] * scale;
}
KERNEL product_by_rows(ARGUMENTS)
{
    float sum = 0;
    for (int k = 0; k < n; k++) sum += in[I * n + k] * in[40000 + k];
    out[I] = sum;
}
KERNEL product_by_warps(ARGUMENTS)
{
    float sum = 0;
    for (int k = T % 32; k < 3 * n + 5; k += 32) sum += in[I / 32 * (3 * n + 5) + k] * in[40000 + k];
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (T % 32 == 0) out[I / 32] = sum;
}
KERNEL sparse_rows_by_warps(ARGUMENTS)
{
    int row = I / 32, start = row * 90 + index[row] % 7, end = start + index[row + 99] % 80;
    float sum = 0;
    for (int k = start + T % 32; k < end; k += 32) sum += in[k] * in[index[k] % 5000];
    atomicAdd(out + row, sum);
}
KERNEL embedding(ARGUMENTS)
{
    for (int k = T % 32; k < n + 8; k += 32) out[I / 32 * (n + 8) + k] = in[index[I / 32] % 500 * (n + 8) + k];
}
KERNEL grey_from_colour(ARGUMENTS)
{
    uchar3 pixel = ((const uchar3 *)in)[I];
    ((unsigned char *)out)[I] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}
KERNEL swap_channels(ARGUMENTS)
{
    uchar4 pixel = ((const uchar4 *)in)[I];
    ((uchar4 *)out)[I] = {pixel.z, pixel.y, pixel.x, pixel.w};
}
struct Particle { float x, y, z, vx, vy, vz, mass; };
KERNEL move_particles(ARGUMENTS)
{
    Particle &particle = ((Particle *)out)[I];
    particle.x += particle.vx, particle.y += particle.vy, particle.z += particle.vz;
}
KERNEL multiply_complex(ARGUMENTS)
{
    double2 a = ((const double2 *)in)[I], b = ((const double2 *)in)[2048 + I % 48];
    ((double2 *)out)[I] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
KERNEL binary_search(ARGUMENTS)
{
    int low = 0, high = 20 * n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (index[middle] < index[5000 + I]) low = middle + 1; else high = middle;
    }
    out[I] = low;
}
KERNEL compact(ARGUMENTS)
{
    bool keep = index[I] % 3 == 0;
    unsigned kept = __ballot_sync(~0u, keep);
    if (keep) out[I / 32 * 37 + __popc(kept & ((1u << T % 32) - 1))] = in[I];
}
KERNEL rotary_pairs(ARGUMENTS)
{
    const __nv_bfloat16 *from = (const __nv_bfloat16 *)in + I / 16 * n;
    __nv_bfloat16 *to = (__nv_bfloat16 *)out + I / 16 * n, first = from[T % 16], second = from[T % 16 + n / 2];
    to[T % 16] = first - second, to[T % 16 + n / 2] = first + second;
}
KERNEL scan_in_a_tree(ARGUMENTS)
{
    __shared__ float tree[256];
    tree[2 * T] = in[2 * I], tree[2 * T + 1] = in[2 * I + 1];
    int offset = 1;
    for (int count = 2 * n; count; count /= 2, offset *= 2) {
        __syncthreads();
        if (T < count) tree[offset * (2 * T + 2) - 1] += tree[offset * (2 * T + 1) - 1];
    }
    for (int count = 1; count < 4 * n; count *= 2) {
        offset /= 2;
        __syncthreads();
        if (T < count) {
            int left = offset * (2 * T + 1) - 1, right = left + offset;
            float kept = tree[left];
            tree[left] = tree[right], tree[right] += kept;
        }
    }
    __syncthreads();
    out[2 * I] = tree[2 * T], out[2 * I + 1] = tree[2 * T + 1];
}
KERNEL butterflies(ARGUMENTS)
{
    __shared__ float2 points[256];
    for (int k = T; k < 256; k += 128) points[__brev(k) >> 24] = ((const float2 *)in)[256 * blockIdx.x + k];
    for (int span = 1; span < 4 * n; span *= 2) {
        __syncthreads();
        int low = T / span * 2 * span + T % span;
        float2 a = points[low], b = points[low + span];
        points[low] = {a.x + b.y, a.y + b.x}, points[low + span] = {a.x - b.y, a.y - b.x};
    }
    __syncthreads();
    for (int k = T; k < 256; k += 128) ((float2 *)out)[256 * blockIdx.x + k] = points[k];
}
KERNEL reverse_block(ARGUMENTS)
{
    extern __shared__ int staged[];
    staged[T] = index[I];
    __syncthreads();
    out[I] = staged[blockDim.x - 1 - T];
}
KERNEL table_of_bytes(ARGUMENTS)
{
    __shared__ unsigned char table[256];
    table[T] = index[T], table[T + 128] = index[T + 128];
    __syncthreads();
    int word = index[1000 + I];
    ((int *)out)[I] = table[word & 255] | table[word >> 8 & 255] << 8;
}
KERNEL nearest_centre(ARGUMENTS)
{
    __shared__ float centres[16][3];
    if (T < 48) centres[T / 3][T % 3] = in[9000 + T];
    __syncthreads();
    float x = in[3 * I], y = in[3 * I + 1], z = in[3 * I + 2], least = 1e30f;
    for (int k = 0; k < 16; k++) least = fminf(least, fabsf(x - centres[k][0]) + fabsf(y - centres[k][1]) + fabsf(z - centres[k][2]));
    out[I] = least;
}
KERNEL private_columns(ARGUMENTS)
{
    __shared__ int counts[128][8];
    for (int k = 0; k < 8; k++) counts[T][k] = 0;
    for (int k = 0; k < n / 8; k++) counts[T][index[k * 512 + I] % 8]++;
    out[I] = counts[T][index[I] % 8];
}
KERNEL odd_even_sort(ARGUMENTS)
{
    __shared__ int keys[128];
    keys[T] = index[I];
    for (int round = 0; round < n / 4; round++) {
        __syncthreads();
        if (T % 2 == round % 2 && T < 127 && keys[T] > keys[T + 1]) {
            int kept = keys[T];
            keys[T] = keys[T + 1], keys[T + 1] = kept;
        }
    }
    __syncthreads();
    out[I] = keys[T];
}
KERNEL sort_by_cub(ARGUMENTS)
{
    using Sort = cub::BlockRadixSort<int, 128, 4>;
    __shared__ Sort::TempStorage storage;
    int keys[4];
    cub::LoadDirectBlocked(T, index + 512 * blockIdx.x, keys);
    Sort(storage).Sort(keys, 0, 8);
    cub::StoreDirectStriped<128>(T, (int *)out + 512 * blockIdx.x, keys);
}
KERNEL exchange_by_cub(ARGUMENTS)
{
    using Load = cub::BlockLoad<float, 128, 6, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    __shared__ Load::TempStorage storage;
    float items[6];
    Load(storage).Load(in + 768 * blockIdx.x, items);
    cub::StoreDirectBlocked(T, out + 768 * blockIdx.x, items);
}
KERNEL attend(ARGUMENTS)
{
    __shared__ float keys[16][32], queries[128][33];
    for (int k = T; k < 16 * 32; k += 128) keys[k / 32][k % 32] = in[k];
    for (int k = T; k < 128 * 32; k += 128) queries[k / 32][k % 32] = in[4096 * blockIdx.x + k];
    __syncthreads();
    float total = 0;
    for (int key = 0; key < n / 4; key++) {
        float score = 0;
        for (int k = 0; k < 32; k++) score += queries[T][k] * keys[key][k];
        total += __expf(score);
    }
    out[I] = total;
}

#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)

KERNEL blur(ARGUMENTS)
{
    float sum = 0;
    for (int dy = -1; dy < 2; dy++)
        for (int dx = -1; dx < 2; dx++) sum += in[min(max(int(Y) + dy, 0), n - 1) * n + min(max(int(X) + dx, 0), n - 1)];
    out[Y * n + X] = sum / 9;
}
KERNEL heat_with_a_halo(ARGUMENTS)
{
    __shared__ float tile[18][18];
    int x = T + 1, y = threadIdx.y + 1, at = (Y + 1) * (n + 2) + X + 1;
    tile[y][x] = in[at];
    if (x == 1) tile[y][0] = in[at - 1], tile[y][17] = in[at + 16];
    if (y == 1) tile[0][x] = in[at - n - 2], tile[17][x] = in[at + 16 * (n + 2)];
    __syncthreads();
    out[at] = tile[y - 1][x] + tile[y + 1][x] + tile[y][x - 1] + tile[y][x + 1] - 4 * tile[y][x];
}
KERNEL pool(ARGUMENTS)
{
    const float *corner = in + 4 * Y * n + 2 * X;
    out[Y * n + X] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[2 * n], corner[2 * n + 1]));
}
KERNEL rotate_a_quarter(ARGUMENTS) { ((short *)out)[X * n + n - 1 - Y] = ((const short *)in)[Y * n + X]; }
KERNEL add_by_columns(ARGUMENTS) { out[X * n + Y] = in[X * n + Y] + in[8192 + Y]; }
KERNEL shortest_paths(ARGUMENTS)
{
    __shared__ int distance[16][16];
    distance[threadIdx.y][T] = index[Y * n + X];
    for (int k = 0; k < 16; k++) {
        __syncthreads();
        int through = distance[threadIdx.y][k] + distance[k][T];
        __syncthreads();
        distance[threadIdx.y][T] = min(distance[threadIdx.y][T], through);
    }
    out[Y * n + X] = distance[threadIdx.y][T];
}
KERNEL multiply_by_a_transpose(ARGUMENTS)
{
    __shared__ float a[16][16], b[16][16];
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a[threadIdx.y][T] = in[Y * n + start + T];
        b[threadIdx.y][T] = in[(blockIdx.x * 16 + threadIdx.y) * n + start + T];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += a[threadIdx.y][k] * b[T][k];
        __syncthreads();
    }
    out[Y * n + X] = sum;
}

int main()
{
    return run(7, 512, [](auto launch) {
        launch(4, 128, {softmax_rows, rms_norm_halves, product_by_rows, product_by_warps, sparse_rows_by_warps, embedding, grey_from_colour,
                        swap_channels, move_particles, multiply_complex, binary_search, compact, rotary_pairs, scan_in_a_tree, butterflies,
                        reverse_block, table_of_bytes, nearest_centre, private_columns, odd_even_sort, sort_by_cub, exchange_by_cub, attend});
        launch({4, 4}, {16, 16}, {blur, heat_with_a_halo, pool, rotate_a_quarter, add_by_columns, shortest_paths, multiply_by_a_transpose});
    });
}
