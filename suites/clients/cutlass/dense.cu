// One schedule in one type. The sizes are no multiples of the tiles.
#include "product.h"

#define WARP_SPECIALISED Shape<_128, _128, Depth>, Shape<_2, _1, _1>, KernelTmaWarpSpecialized, cutlass::epilogue::TmaWarpSpecialized
#define PING_PONG Shape<_64, _128, Depth>, Shape<_1, _2, _1>, KernelTmaWarpSpecializedPingpong, cutlass::epilogue::TmaWarpSpecialized
#define COOPERATIVE \
  Shape<_128, _128, Depth>, Shape<_2, _2, _1>, KernelTmaWarpSpecializedCooperative, cutlass::epilogue::TmaWarpSpecializedCooperative
#define STREAM_K                                                                           \
  Shape<_128, _128, Depth>, Shape<_1, _1, _1>, KernelTmaWarpSpecializedCooperative, \
      cutlass::epilogue::TmaWarpSpecializedCooperative, StreamKScheduler

using In = INPUT;
using Out = std::conditional_t<std::is_integral_v<In>, int32_t, std::conditional_t<sizeof(In) == 2, In, float>>;
using Depth = Int<128 / sizeof(In)>;
// Only 16-bit operands can be transposed on their way to the tensor cores.
using LayoutB = std::conditional_t<std::is_same_v<In, bf16>, Rows, Columns>;
using Chosen = Builders<In, Out, Rows, LayoutB, Rows, SCHEDULE>;
using Kernel = Chosen::Kernel;

template <class Scheduler> auto ask_for_stream_k(Scheduler &scheduler, int) -> decltype(void(scheduler.decomposition_mode)) {
  scheduler.decomposition_mode = decltype(scheduler.decomposition_mode)::StreamK;
}
template <class Scheduler> void ask_for_stream_k(Scheduler &, ...) {}

int main() {
  int m = 328, n = 272, k = 1200;
  Out *d = zeros<Out>(m * n);
  Chosen::Gemm::Arguments arguments{
      GemmUniversalMode::kGemm,
      {m, n, k, 1},
      {random_matrix<In>(m * k), packed<Kernel::StrideA>(m, k), random_matrix<In>(n * k), packed<Kernel::StrideB>(n, k)},
      {{Chosen::Sum(3), Chosen::Sum(-2)}, random_matrix<Out>(m * n), packed<Kernel::StrideC>(m, n), d, packed<Kernel::StrideD>(m, n)},
      small_device()};
  ask_for_stream_k(arguments.scheduler, 0);
  run<Chosen::Gemm>(arguments);
  show("D", d, m * n);
}
