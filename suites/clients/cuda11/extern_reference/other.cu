#include "../../nvcc/common.h"

extern texture<float> common;
static texture<float> own;

void bind_other(const float *data) { CHECK(cudaBindTexture(nullptr, own, data)); }

__device__ float fetch_other(int index) { return tex1Dfetch(own, index) + 10 * tex1Dfetch(common, 31 - index); }
