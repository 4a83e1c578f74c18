// Texture objects on a volume, pitched and linear memory and mipmaps; a surface; copies to and from arrays.
#include "common.h"

constexpr int W = 24, H = 10, D = 6, SAMPLES = 1024;

// Exact in binary, so that fused and unfused arithmetic agree.
__device__ float coordinate(int step) { return (thread_index() * step % 384 - 64) / 256.0f; }

__global__ void sample_volume(cudaTextureObject_t texture, float *out) {
    out[thread_index()] = tex3D<float>(texture, coordinate(7), coordinate(11), coordinate(13));
}

__global__ void sample_rows(cudaTextureObject_t texture, float4 *out) {
    out[thread_index()] = tex2D<float4>(texture, coordinate(7) * W, coordinate(11) * H);
}

__global__ void sample_levels(cudaTextureObject_t texture, float *out) {
    out[thread_index()] = tex2DLod<float>(texture, coordinate(7), coordinate(11), threadIdx.x % 9 / 4.0f);
}

__global__ void fetch(cudaTextureObject_t texture, int *out) { out[thread_index()] = tex1Dfetch<int>(texture, thread_index() / 3); }

__global__ void paint(cudaSurfaceObject_t surface) {
    int old = surf2Dread<int>(surface, threadIdx.x * sizeof(int), threadIdx.y);
    surf2Dwrite(old + int(threadIdx.x * threadIdx.y), surface, threadIdx.x * sizeof(int), threadIdx.y);
}

cudaTextureDesc filtered(cudaTextureReadMode read, bool normalised) {
    cudaTextureDesc sampler = {};
    sampler.filterMode = sampler.mipmapFilterMode = cudaFilterModeLinear;
    sampler.readMode = read;
    sampler.normalizedCoords = normalised;
    sampler.maxMipmapLevelClamp = 2;
    return sampler;
}

template <class T>
void run(const char *label, void (*kernel)(cudaTextureObject_t, T *), cudaResourceDesc resource, cudaTextureDesc sampler) {
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    T *out = allocate<T>(SAMPLES);
    kernel<<<SAMPLES / 128, 128>>>(texture, out);
    show_device(label, out, SAMPLES);
    CHECK(cudaGetTextureObjectTextureDesc(&sampler, texture));
    CHECK(cudaGetTextureObjectResourceDesc(&resource, texture));
    printf("  resource %d, filter %d, read mode %d, normalised %d\n", resource.resType, sampler.filterMode, sampler.readMode,
           sampler.normalizedCoords);
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFree(out));
}

void volume() {
    auto texels = noise<float>(W * H * D, 256);
    auto format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaArray_t &array = resource.res.array.array;
    CHECK(cudaMalloc3DArray(&array, &format, {W, H, D}));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(texels.data(), W * sizeof(float), W, H);
    copy.dstArray = array;
    copy.extent = {W, H, D};
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    // With an array taking part, both positions count elements.
    copy.srcPos = {8, 1, 2};
    copy.dstPos = {5, 3, 1};
    copy.extent = {7, 4, 3};
    CHECK(cudaMemcpy3D(&copy));

    auto sampler = filtered(cudaReadModeElementType, true);
    sampler.addressMode[1] = cudaAddressModeMirror;
    sampler.addressMode[2] = cudaAddressModeBorder;
    sampler.borderColor[0] = 300;
    run("trilinear volume", sample_volume, resource, sampler);

    cudaExtent extent;
    CHECK(cudaArrayGetInfo(&format, &extent, nullptr, array));
    printf("array of %zu x %zu x %zu, bits %d %d, kind %d\n", extent.width, extent.height, extent.depth, format.x, format.y, format.f);
    CHECK(cudaFreeArray(array));
}

void memory() {
    auto bytes = noise<unsigned char>(4 * W * H, 256);
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    auto &rows = resource.res.pitch2D;
    rows = {nullptr, cudaCreateChannelDesc<uchar4>(), W, H, 0};
    CHECK(cudaMallocPitch(&rows.devPtr, &rows.pitchInBytes, 4 * W, H));
    CHECK(cudaMemcpy2D(rows.devPtr, rows.pitchInBytes, bytes.data(), 4 * W, 4 * W, H, cudaMemcpyHostToDevice));
    CHECK(cudaMemset2D(rows.devPtr, rows.pitchInBytes, 200, 12, 3));
    run("pitched rows", sample_rows, resource, filtered(cudaReadModeNormalizedFloat, false));
    CHECK(cudaFree(rows.devPtr));

    resource = {cudaResourceTypeLinear};
    resource.res.linear = {upload(noise<short>(300, 60000)), cudaCreateChannelDesc<short>(), 300 * sizeof(short)};
    run("linear memory", fetch, resource, {});
    CHECK(cudaFree(resource.res.linear.devPtr));
}

void mipmaps() {
    auto format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {16, 16, 0}, 3));
    for (int level = 0, side = 16; level < 3; level++, side /= 2) {
        cudaArray_t array;
        CHECK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        auto texels = noise<float>(side * side, 256, level);
        CHECK(cudaMemcpy2DToArray(array, 0, 0, texels.data(), 4 * side, 4 * side, side, cudaMemcpyHostToDevice));
    }
    run("mipmaps", sample_levels, resource, filtered(cudaReadModeElementType, true));
    CHECK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

void surfaces() {
    auto texels = noise<int>(W * H, 1000);
    auto format = cudaCreateChannelDesc<int>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaArray_t &array = resource.res.array.array, narrow;
    CHECK(cudaMallocArray(&array, &format, W, H, cudaArraySurfaceLoadStore));
    CHECK(cudaMallocArray(&narrow, &format, 7, 20));
    // These three run on from one row into the next.
    CHECK(cudaMemcpyToArray(array, 0, 0, texels.data(), 4 * W * H, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToArray(array, 20, 2, texels.data(), 4 * 70, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyArrayToArray(narrow, 0, 0, array, 8, 1, 4 * 7 * 20));
    CHECK(cudaMemcpy2DArrayToArray(array, 16, 6, narrow, 4, 2, 20, 3));

    cudaSurfaceObject_t surface;
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, dim3(W, H)>>>(surface);
    CHECK(cudaMemcpy2DFromArray(texels.data(), 4 * W, array, 0, 0, 4 * W, H, cudaMemcpyDeviceToHost));
    show("surface", texels.data(), W * H);
    CHECK(cudaMemcpyFromArray(texels.data(), narrow, 12, 1, 4 * 100, cudaMemcpyDeviceToHost));
    show("across rows", texels.data(), 100);
    CHECK(cudaDestroySurfaceObject(surface));
    CHECK(cudaFreeArray(narrow));
    CHECK(cudaFreeArray(array));
}

int main() {
    volume();
    memory();
    mipmaps();
    surfaces();
    return 0;
}
