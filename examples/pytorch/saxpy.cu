// y = a * x + y, as an operator of PyTorch.

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void saxpy(float a, const float *x, float *y, int64_t count) {
    int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
    if (i <= count)  // The planted bug: it should be `<`.
        y[i] += a * x[i];
}

void saxpy_(at::Tensor y, double a, at::Tensor x) {
    TORCH_CHECK(x.is_contiguous() && y.is_contiguous() && x.sizes() == y.sizes() && x.device() == y.device());
    c10::cuda::CUDAGuard guard(y.device());
    saxpy<<<y.numel() / 256 + 1, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        a, x.const_data_ptr<float>(), y.mutable_data_ptr<float>(), y.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
}

TORCH_LIBRARY(example, library) {
    library.def("saxpy_(Tensor(a!) y, float a, Tensor x) -> ()");
    library.impl("saxpy_", c10::kCUDA, saxpy_);
}
