// One texture<> in two files that share device code, and two static ones of the same name.
#include "../../nvcc/common.h"

texture<float> common;
static texture<float> own;

void bind_other(const float *data);
__device__ float fetch_other(int index);

__global__ void fetch(float *out) {
    int index = thread_index();
    out[index] = tex1Dfetch(common, index) + 10 * tex1Dfetch(own, index) + 100 * fetch_other(index);
}

int main() {
    float *out = allocate<float>(32);
    CHECK(cudaBindTexture(nullptr, common, upload(noise<float>(32, 10, 1))));
    CHECK(cudaBindTexture(nullptr, own, upload(noise<float>(32, 10, 2))));
    bind_other(upload(noise<float>(32, 10, 3)));
    fetch<<<1, 32>>>(out);
    show_device("sums", out, 32);
}
