// Products of several sizes in one launch, whose kernel rewrites its tensor maps for each.
#include "product.h"
#include "cutlass/gemm/group_array_problem_shape.hpp"

using Size = Shape<int, int, int>;
using Chosen = Builders<f16, f16, Rows *, Columns *, Rows *, Shape<_128, _128, _64>, Shape<_2, _1, _1>,
                       KernelPtrArrayTmaWarpSpecializedCooperative, cutlass::epilogue::PtrArrayTmaWarpSpecializedCooperative,
                       void, GroupProblemShape<Size>>;
using Kernel = Chosen::Kernel;

int main() {
  std::vector<Size> sizes = {{136, 200, 264}, {300, 64, 72}, {8, 8, 8}, {256, 256, 520}};
  std::vector<const f16 *> a, b, c;
  std::vector<f16 *> d;
  std::vector<Kernel::InternalStrideA> strides_a;
  std::vector<Kernel::InternalStrideB> strides_b;
  std::vector<Kernel::InternalStrideC> strides_c;
  for (Size size : sizes) {
    int m = get<0>(size), n = get<1>(size), k = get<2>(size);
    a.push_back(random_matrix<f16>(m * k));
    b.push_back(random_matrix<f16>(n * k));
    c.push_back(random_matrix<f16>(m * n));
    d.push_back(zeros<f16>(m * n));
    strides_a.push_back(packed<Kernel::InternalStrideA>(m, k));
    strides_b.push_back(packed<Kernel::InternalStrideB>(n, k));
    strides_c.push_back(packed<Kernel::InternalStrideC>(m, n));
  }
  Chosen::Gemm::Arguments arguments{GemmUniversalMode::kGrouped,
                                    {int(sizes.size()), on_device(sizes), sizes.data()},
                                    {on_device(a), on_device(strides_a), on_device(b), on_device(strides_b)},
                                    {{}, on_device(c), on_device(strides_c), on_device(d), on_device(strides_c)},
                                    small_device()};
  arguments.epilogue.thread.alpha = 3;
  arguments.epilogue.thread.beta = -2;
  run<Chosen::Gemm>(arguments);
  for (size_t group = 0; group < sizes.size(); group++) show("D", d[group], get<0>(sizes[group]) * get<1>(sizes[group]));
}
