// Block-compressed arrays in the runtime's terms: extents of copies, read modes and views.
#include "common.h"

#define STATUS(call) printf("%s: %s\n", #call, cudaGetErrorName(call)), cudaGetLastError()

constexpr int WIDTH = 16, HEIGHT = 12;

__global__ void sample(cudaTextureObject_t texture, float4 *out) {
    out[thread_index()] = tex2D<float4>(texture, threadIdx.x + .7f, blockIdx.x + .6f);
}

void read_in_each_way(const char *label, cudaArray_t array, cudaResourceViewDesc *view) {
    static float4 *out = allocate<float4>(WIDTH * HEIGHT);
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    for (int way = 0; way < 8; way++) {
        cudaTextureDesc sampler = {};
        sampler.readMode = cudaTextureReadMode(way & 1), sampler.filterMode = cudaTextureFilterMode(way >> 1 & 1);
        sampler.sRGB = way >> 2;
        cudaTextureObject_t texture;
        cudaError_t status = cudaCreateTextureObject(&texture, &resource, &sampler, view);
        printf("%s, read mode %d, filter %d, sRGB %d, ", label, sampler.readMode, sampler.filterMode, sampler.sRGB);
        if (cudaGetLastError(), status) {
            puts(cudaGetErrorName(status));
            continue;
        }
        sample<<<HEIGHT, WIDTH>>>(texture, out);
        CHECK(cudaGetTextureObjectTextureDesc(&sampler, texture));
        show_device(sampler.readMode ? "normalized" : "as it is", out, WIDTH * HEIGHT);
        CHECK(cudaDestroyTextureObject(texture));
    }
}

void compressed(const char *label, cudaChannelFormatDesc format, size_t block, cudaResourceViewFormat view_format) {
    std::vector<unsigned char> blocks = noise<unsigned char>(4096, 256);
    size_t row = WIDTH / 4 * block;
    cudaArray_t array, words;
    CHECK(cudaMallocArray(&array, &format, WIDTH, HEIGHT));
    STATUS(cudaMemcpy2DToArray(array, 0, 0, blocks.data(), row, row, HEIGHT / 4 + 1, cudaMemcpyHostToDevice));
    STATUS(cudaMemcpy2DToArray(array, 0, 0, blocks.data(), row, row, HEIGHT / 4, cudaMemcpyHostToDevice));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {blocks.data() + 100, 256, 256, 8}, copy.dstArray = array, copy.kind = cudaMemcpyHostToDevice;
    copy.dstPos = {4, 4, 0}, copy.extent = {8, 4, 1};
    STATUS(cudaMemcpy3D(&copy));
    read_in_each_way(label, array, nullptr);
    if (!view_format) return;
    cudaChannelFormatDesc plain = block == 8 ? cudaCreateChannelDesc<uint2>() : cudaCreateChannelDesc<uint4>();
    CHECK(cudaMallocArray(&words, &plain, WIDTH / 4, HEIGHT / 4));
    CHECK(cudaMemcpy2DToArray(words, 0, 0, blocks.data(), row, row, HEIGHT / 4, cudaMemcpyHostToDevice));
    cudaResourceViewDesc view = {view_format, WIDTH, HEIGHT};
    read_in_each_way("its view", words, &view);
}

#define FORMAT(kind, block, view) compressed(#kind, cudaCreateChannelDesc<cudaChannelFormatKind##kind>(), block, view)

int main() {
    FORMAT(UnsignedBlockCompressed1, 8, cudaResViewFormatUnsignedBlockCompressed1);
    FORMAT(UnsignedBlockCompressed3SRGB, 16, cudaResViewFormatNone);
    FORMAT(SignedBlockCompressed4, 8, cudaResViewFormatSignedBlockCompressed4);
    FORMAT(UnsignedBlockCompressed6H, 16, cudaResViewFormatUnsignedBlockCompressed6H);
    FORMAT(UnsignedBlockCompressed7, 16, cudaResViewFormatUnsignedBlockCompressed7);
}
