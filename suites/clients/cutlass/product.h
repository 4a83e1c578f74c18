// D = alpha A B + beta C, from CUTLASS's builders.
#pragma once
#include "common.h"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#include "cutlass/util/packed_stride.hpp"

using namespace cute;
using namespace cutlass::gemm;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using f16 = cutlass::half_t;
using bf16 = cutlass::bfloat16_t;
using e4m3 = cutlass::float_e4m3_t;
using Dimensions = Shape<int, int, int, int>;

template <class In, class Out, class LayoutA, class LayoutB, class LayoutC, class Tile, class Cluster, class Schedule,
          class EpilogueSchedule, class Scheduler = void, class Problem = Dimensions,
          class Cores = cutlass::arch::OpClassTensorOp>
struct Builders {
  using Sum = std::conditional_t<std::is_integral_v<In>, int32_t, float>;
  static constexpr int in_16_bytes = 16 / sizeof(In), out_16_bytes = 16 / sizeof(Out);
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
      Sum, Sum, Out, LayoutC, out_16_bytes, Out, LayoutC, out_16_bytes, EpilogueSchedule>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, Cores, In, LayoutA, in_16_bytes, In, LayoutB, in_16_bytes, Sum, Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<int(sizeof(typename Epilogue::SharedStorage))>, Schedule>::CollectiveOp;
  using Kernel = cutlass::gemm::kernel::GemmUniversal<Problem, Mainloop, Epilogue, Scheduler>;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;
};

template <class Stride> Stride packed(int rows, int columns) {
  return cutlass::make_cute_packed_stride(Stride{}, make_shape(rows, columns, 1));
}
