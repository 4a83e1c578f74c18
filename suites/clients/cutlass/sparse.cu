// Compresses a matrix in which two of every four elements are zero, and multiplies by it.
#include "product.h"
#include "cutlass/transform/device/transform_universal_adapter.hpp"
#include "cutlass/transform/kernel/sparse_gemm_compressor.hpp"

using Chosen = Builders<f16, float, Rows, Columns, Columns, Shape<_128, _128, _128>, Shape<_1, _2, _1>,
                       KernelTmaWarpSpecializedCooperative, cutlass::epilogue::TmaWarpSpecializedCooperative, void,
                       Dimensions, cutlass::arch::OpClassSparseTensorOp>;
using Kernel = Chosen::Kernel;
using Sparsity = Chosen::Mainloop::SparseConfig;
using Sizes = cutlass::transform::kernel::StructuredSparseCompressorUtility<Dimensions, f16, Rows, Sparsity>;
using Compressor = cutlass::transform::device::TransformUniversalAdapter<
    cutlass::transform::kernel::StructuredSparseCompressor<Dimensions, f16, Rows, Sparsity, cutlass::arch::Sm90>>;

int main() {
  int m = 256, n = 272, k = 768;
  Dimensions problem{m, n, k, 1};
  std::vector<f16> a = random_values<f16>(m * k);
  for (int four = 0; four < m * k / 4; four++) {
    a[4 * four + four % 7 % 4] = a[4 * four + (four % 7 + 1 + four % 3) % 4] = f16(0);
  }
  auto stride = packed<TagToStrideA_t<Rows>>(m, k);
  Sizes sizes(problem, stride);
  f16 *compressed = zeros<f16>(m * sizes.get_tensorA_k_physical());
  auto *metadata = (Chosen::Mainloop::ElementE *)zeros<uint8_t>(sizes.get_metadata_m_physical() * sizes.get_metadata_k_physical());
  run<Compressor>({problem, {on_device(a), stride, compressed, metadata}, {small_device()}});
  show("compressed", compressed, m * k / 2);

  float *d = zeros<float>(m * n);
  run<Chosen::Gemm>({GemmUniversalMode::kGemm,
                     problem,
                     {compressed, Sparsity::fill_layoutA(problem), random_matrix<f16>(n * k), packed<Kernel::StrideB>(n, k),
                      metadata, Sparsity::fill_layoutE(problem)},
                     {{3.f, -2.f}, random_matrix<float>(m * n), packed<Kernel::StrideC>(m, n), d, packed<Kernel::StrideD>(m, n)},
                     small_device()});
  show("D", d, m * n);
}
