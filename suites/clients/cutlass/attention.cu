// The forward pass of CUTLASS's Hopper attention, with a causal mask.
#include "common.h"
#include "collective/fmha_fusion.hpp"
#include "device/device_universal.hpp"
#include "kernel/fmha_kernel_builder.hpp"

using namespace cute;
using f16 = cutlass::half_t;
// Positions, features, and then batches and heads.
using Strides = tuple<int, _1, tuple<int, int>>;
using Attention = cutlass::device::Universal<cutlass::fmha::kernel::FmhaBuilder<
    f16, float, float, Shape<_128, _64, _64>, Strides, Strides, Strides, cutlass::fmha::collective::CausalFusion,
    cutlass::gemm::SCHEDULE>::Kernel>;

int main() {
  int batches = 1, heads = 2, length = 384, features = 64, rows = batches * heads * length;
  Strides strides{features, _1{}, {heads * length * features, length * features}};
  f16 *q = random_matrix<f16>(rows * features), *k = random_matrix<f16>(rows * features);
  f16 *v = random_matrix<f16>(rows * features), *out = zeros<f16>(rows * features);
  float *log_sums = zeros<float>(rows);
  run<Attention>({{batches, heads, length, length, features},
                  {q, strides, k, strides, v, strides},
                  {out, strides, log_sums, {_1{}, {heads * length, length}}},
                  small_device()});
  show("O", out, rows * features);
  show("LSE", log_sums, rows);
}
