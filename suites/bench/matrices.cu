// C = A × B in each way that kernels use tensor cores. A is by rows, B by columns, and T is half or __nv_bfloat16.
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
#define KERNEL(name) extern "C" __global__ void name(const T* a, const T* b, float* c, int n)

// The first kernel of every tutorial: one warp for each 16 × 16 tile, straight from global memory.
KERNEL(by_wmma) {
  fragment<matrix_a, 16, 16, 16, T, row_major> x;
  fragment<matrix_b, 16, 16, 16, T, col_major> y;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.f);
  int row = blockIdx.y * 64 + threadIdx.x / 32 * 16, column = blockIdx.x * 16;
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(x, a + row * n + k, n);
    load_matrix_sync(y, b + column * n + k, n);
    mma_sync(sum, x, y, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}

// Copies 64 elements of each line to shared memory, with the 128-byte swizzle.
template <int LINES> __device__ unsigned stage(uint4* tile, const T* first, int n) {
  for (int at = threadIdx.x; at < LINES * 8; at += 128)
    tile[at ^ (at / 8 % 8)] = *reinterpret_cast<const uint4*>(first + at / 8 * n + at % 8 * 8);
  return __cvta_generic_to_shared(tile);
}

__device__ void store(float* c, int n, const float* sums) {
  c += threadIdx.x % 32 / 4 * n + threadIdx.x % 4 * 2;
  *reinterpret_cast<float2*>(c) = {sums[0], sums[1]};
  *reinterpret_cast<float2*>(c + 8 * n) = {sums[2], sums[3]};
}

__device__ void load_tiles(unsigned* r, unsigned tile, int line, int piece) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(tile + line * 128 + (piece ^ line % 8) * 16));
}

#define FOUR(s, at) "+f"(s[at]), "+f"(s[at + 1]), "+f"(s[at + 2]), "+f"(s[at + 3])

// A block has 64 × 64 sums, and a warp 32 × 32.
KERNEL(by_mma) {
  __shared__ uint4 rows[64 * 8], columns[64 * 8];
  int lane = threadIdx.x % 32, row = threadIdx.x / 64 * 32, column = threadIdx.x / 32 % 2 * 32;
  float sums[2][4][4] = {};
  for (int k = 0; k < n; k += 64) {
    unsigned from_a = stage<64>(rows, a + blockIdx.y * 64 * n + k, n), from_b = stage<64>(columns, b + blockIdx.x * 64 * n + k, n);
    __syncthreads();
#pragma unroll 1
    for (int piece = 0; piece < 8; piece += 2) {
      unsigned x[2][4], y[8];
      for (int i = 0; i < 2; i++) {
        load_tiles(x[i], from_a, row + 16 * i + lane % 16, piece + lane / 16);
        load_tiles(y + 4 * i, from_b, column + 16 * i + lane / 16 * 8 + lane % 8, piece + lane / 8 % 2);
      }
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
          asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
              : FOUR(sums[i][j], 0) : "r"(x[i][0]), "r"(x[i][1]), "r"(x[i][2]), "r"(x[i][3]), "r"(y[2 * j]), "r"(y[2 * j + 1]));
    }
    __syncthreads();
  }
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 4; j++) store(c + (blockIdx.y * 64 + row + 16 * i) * n + blockIdx.x * 64 + column + 8 * j, n, sums[i][j]);
}

__device__ unsigned long long descriptor(unsigned address) { return address >> 4 | 64ull << 32 | 1ull << 62; }

// A block, which is one warpgroup, has 64 × 64 sums.
KERNEL(by_wgmma) {
  __shared__ __align__(1024) uint4 rows[64 * 8], columns[64 * 8];
  float s[32] = {};
  for (int k = 0; k < n; k += 64) {
    unsigned from_a = stage<64>(rows, a + blockIdx.y * 64 * n + k, n), from_b = stage<64>(columns, b + blockIdx.x * 64 * n + k, n);
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    for (int step = 0; step < 128; step += 32)
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." TYPE "." TYPE " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, "
                   "%14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, %32, %33, 1, 1, 1, 0, 0;"
                   : FOUR(s, 0), FOUR(s, 4), FOUR(s, 8), FOUR(s, 12), FOUR(s, 16), FOUR(s, 20), FOUR(s, 24), FOUR(s, 28)
                   : "l"(descriptor(from_a + step)), "l"(descriptor(from_b + step)));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    __syncthreads();
  }
  for (int j = 0; j < 8; j++) store(c + (blockIdx.y * 64 + threadIdx.x / 32 * 16) * n + blockIdx.x * 64 + 8 * j, n, s + 4 * j);
}
