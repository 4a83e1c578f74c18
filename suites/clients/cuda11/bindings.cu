// Each kind of texture<> and surface<> binding, read through each fetch function.
#include "../nvcc/common.h"

constexpr int COUNT = 256, WIDTH = 20, HEIGHT = 12, DEPTH = 6, SIDE = 16, LEVELS = 4;

texture<float> floats;
texture<int4> integers;
texture<uchar4, 1, cudaReadModeNormalizedFloat> colours;
texture<float, 1> halves(0, cudaFilterModePoint, cudaAddressModeClamp, cudaCreateChannelDescHalf());
texture<float2, 1> line(1, cudaFilterModeLinear, cudaAddressModeMirror);
texture<float, 2> rows;
texture<uchar4, 2, cudaReadModeNormalizedFloat> picture;
texture<short2, 2> raw_shorts;
texture<short, 3, cudaReadModeNormalizedFloat> volume;
texture<float, cudaTextureType1DLayered> lines;
texture<float4, cudaTextureType2DLayered> planes;
texture<float, cudaTextureTypeCubemap> cube;
texture<float, cudaTextureTypeCubemapLayered> cubes;
texture<float, 2> pyramid;
namespace scene {
static texture<unsigned char, 2> mask;
}

surface<void, 1> line_surface;
surface<void, 2> plane_surface;
surface<void, 3> volume_surface;
surface<void, cudaSurfaceType2DLayered> layered_surface;
surface<void, cudaSurfaceTypeCubemap> cube_surface;

__device__ float table[COUNT];

// A point from -0.25 to 1.25 along each axis, and the thread's number.
struct Point {
    float x, y, z;
    int index;
};

__device__ float4 wide(float x) { return {x, 0, 0, 0}; }
__device__ float4 wide(float2 v) { return {v.x, v.y, 0, 0}; }
__device__ float4 wide(short2 v) { return {float(v.x), float(v.y), 0, 0}; }
__device__ float4 wide(int4 v) { return {float(v.x), float(v.y), float(v.z), float(v.w)}; }
__device__ float4 wide(uchar4 v) { return {float(v.x), float(v.y), float(v.z), float(v.w)}; }
__device__ float4 wide(float4 v) { return v; }

#define KERNEL(name, expression)                                                                                       \
    __global__ void name(float4 *out, int offset) {                                                                    \
        int i = threadIdx.x;                                                                                           \
        Point p = {(i * 37 % 193 - 32) / 128.f, (i * 59 % 191 - 32) / 128.f, (i * 83 % 181 - 32) / 128.f, i + offset}; \
        out[i] = wide(expression);                                                                                     \
    }

// A reference can be passed to a function.
__device__ __noinline__ float through(texture<float, 2> texels, float x, float y) { return tex2D(texels, x, y); }

KERNEL(fetch_floats, tex1Dfetch(floats, p.index))
KERNEL(fetch_integers, tex1Dfetch(integers, p.index))
KERNEL(fetch_colours, tex1Dfetch(colours, p.index))
KERNEL(fetch_halves, tex1Dfetch(halves, p.index))
KERNEL(sample_line, tex1D(line, p.x))
KERNEL(sample_rows, tex2D(rows, p.x * WIDTH + offset, p.y * HEIGHT))
KERNEL(sample_passed, through(rows, p.x * WIDTH, p.y * HEIGHT))
KERNEL(sample_picture, tex2D(picture, p.x, p.y))
KERNEL(gather_picture, tex2Dgather(picture, p.x, p.y, 2))
KERNEL(sample_shorts, tex2D(raw_shorts, p.x * WIDTH, p.y * HEIGHT))
KERNEL(sample_mask, tex2D(scene::mask, p.x * WIDTH, p.y * HEIGHT))
KERNEL(sample_volume, tex3D(volume, p.x, p.y, p.z))
KERNEL(sample_lines, tex1DLayered(lines, p.x * WIDTH, p.index % DEPTH))
KERNEL(sample_planes, tex2DLayered(planes, p.x * WIDTH, p.y * HEIGHT, p.index % DEPTH))
KERNEL(sample_cube, texCubemap(cube, p.x - .5f, p.y - .5f, p.z - .51f))
KERNEL(sample_cubes, texCubemapLayered(cubes, p.x - .5f, p.y - .5f, p.z - .51f, p.index % 2))
KERNEL(sample_level, tex2DLod(pyramid, p.x, p.y, p.z * LEVELS))
KERNEL(sample_gradient, tex2DGrad(pyramid, p.x, p.y, float2{p.z / 2, p.x / 8}, float2{p.y / 16, p.z / 32}))

__global__ void change_surfaces(float4 *out, int) {
    int i = threadIdx.x, x = i % SIDE * 4, y = i / SIDE;
    float4 old;
    surf1Dread(&old.x, line_surface, i * 4, cudaBoundaryModeClamp);
    surf2Dread(&old.y, plane_surface, x, y, cudaBoundaryModeZero);
    surf3Dread(&old.z, volume_surface, x, y, i % DEPTH, cudaBoundaryModeClamp);
    surfCubemapread(&old.w, cube_surface, x, y, i % 6);
    __syncthreads();
    surf2Dwrite(old.x + old.z, plane_surface, x, y, cudaBoundaryModeZero);
    surf2DLayeredwrite(old.w, layered_surface, x, y, i % DEPTH, cudaBoundaryModeZero);
    out[i] = old;
}

void run(const char *label, void (*kernel)(float4 *, int), int offset = 0) {
    static float4 *out = allocate<float4>(COUNT);
    kernel<<<1, COUNT>>>(out, offset);
    show_device(label, out, COUNT);
}

cudaMemcpy3DParms copy_of(cudaArray_t array, void *host, size_t texel_bytes) {
    cudaMemcpy3DParms copy = {};
    CHECK(cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array));
    copy.extent.height += !copy.extent.height, copy.extent.depth += !copy.extent.depth;
    copy.srcPtr = {host, copy.extent.width * texel_bytes, copy.extent.width, copy.extent.height};
    copy.dstArray = array, copy.kind = cudaMemcpyHostToDevice;
    return copy;
}

// `Channel` is the type of each channel of a `Texel`.
template <class Texel, class Channel> cudaArray_t filled(cudaArray_t array, unsigned seed = 1) {
    std::vector<Channel> host = noise<Channel>(1 << 14, 60000, seed);
    cudaMemcpy3DParms copy = copy_of(array, host.data(), sizeof(Texel));
    CHECK(cudaMemcpy3D(&copy));
    return array;
}

template <class Texel, class Channel = Texel> cudaArray_t array_of(cudaExtent extent, unsigned flags = 0) {
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
    CHECK(cudaMalloc3DArray(&array, &format, extent, flags));
    return filled<Texel, Channel>(array);
}

void linear_memory() {
    float *data = upload(noise<float>(4 * COUNT, 1000));
    size_t offset;
    CHECK(cudaBindTexture(nullptr, floats, data));
    run("floats", fetch_floats);
    CHECK(cudaBindTexture(&offset, floats, data + 131, 100 * sizeof(float)));
    run("floats from an unaligned address", fetch_floats, offset / sizeof(float));
    CHECK(cudaMemcpyToSymbol(table, data + 7, sizeof table, 0, cudaMemcpyDeviceToDevice));
    void *variable;
    CHECK(cudaGetSymbolAddress(&variable, table));
    CHECK(cudaBindTexture(&offset, floats, variable, sizeof table));
    run("floats of a variable", fetch_floats, offset / sizeof(float));
    CHECK(cudaBindTexture(nullptr, integers, upload(noise<int>(4 * COUNT, 100000)), 200 * sizeof(int4)));
    run("integers", fetch_integers);
    CHECK(cudaBindTexture(nullptr, colours, upload(noise<unsigned char>(4 * COUNT, 256)), 4 * COUNT));
    run("normalized bytes", fetch_colours);
    CHECK(cudaBindTexture(nullptr, halves, upload(noise<unsigned short>(COUNT, 0x7c00)), 2 * COUNT));
    run("halves", fetch_halves);
}

void pitched_memory() {
    float *data = upload(noise<float>(64 * HEIGHT + 128, 1000));
    size_t offset;
    rows.filterMode = cudaFilterModeLinear, rows.addressMode[1] = cudaAddressModeBorder;
    CHECK(cudaBindTexture2D(nullptr, rows, data, WIDTH, HEIGHT, 64 * sizeof(float)));
    run("rows", sample_rows);
    run("rows, passed to a function", sample_passed);
    CHECK(cudaBindTexture2D(&offset, rows, data + 8, rows.channelDesc, WIDTH, HEIGHT, 64 * sizeof(float)));
    run("rows from an unaligned address", sample_rows, offset / sizeof(float));
}

void arrays() {
    CHECK(cudaBindTextureToArray(line, array_of<float2, float>({WIDTH})));
    run("line", sample_line);
    picture.normalized = true, picture.filterMode = cudaFilterModeLinear;
    picture.addressMode[0] = cudaAddressModeWrap, picture.addressMode[1] = cudaAddressModeBorder;
    cudaArray_t bytes = array_of<uchar4, unsigned char>({WIDTH, HEIGHT}, cudaArrayTextureGather);
    CHECK(cudaBindTextureToArray(picture, bytes));
    run("picture", sample_picture);
    run("gather", gather_picture);
    picture.sRGB = true;
    CHECK(cudaBindTextureToArray(&picture, bytes, &picture.channelDesc));
    run("sRGB", sample_picture);
    CHECK(cudaBindTextureToArray(raw_shorts, array_of<short2, short>({WIDTH, HEIGHT})));
    run("shorts", sample_shorts);
    CHECK(cudaBindTextureToArray(scene::mask, array_of<unsigned char>({WIDTH, HEIGHT})));
    run("bytes, in a namespace", sample_mask);
    volume.normalized = true, volume.filterMode = cudaFilterModeLinear, volume.addressMode[2] = cudaAddressModeMirror;
    CHECK(cudaBindTextureToArray(volume, array_of<short>({WIDTH, HEIGHT, DEPTH})));
    run("volume", sample_volume);
    lines.filterMode = planes.filterMode = cube.filterMode = cudaFilterModeLinear;
    CHECK(cudaBindTextureToArray(lines, array_of<float>({WIDTH, 0, DEPTH}, cudaArrayLayered)));
    run("layered lines", sample_lines);
    CHECK(cudaBindTextureToArray(planes, array_of<float4, float>({WIDTH, HEIGHT, DEPTH}, cudaArrayLayered)));
    run("layered planes", sample_planes);
    CHECK(cudaBindTextureToArray(cube, array_of<float>({SIDE, SIDE, 6}, cudaArrayCubemap)));
    run("cube", sample_cube);
    CHECK(cudaBindTextureToArray(cubes, array_of<float>({SIDE, SIDE, 12}, cudaArrayCubemap | cudaArrayLayered)));
    run("layered cubes", sample_cubes);
}

void mipmaps() {
    cudaMipmappedArray_t levels;
    CHECK(cudaMallocMipmappedArray(&levels, &pyramid.channelDesc, {2 * SIDE, SIDE}, LEVELS));
    for (int index = 0; index < LEVELS; index++) {
        cudaArray_t level;
        CHECK(cudaGetMipmappedArrayLevel(&level, levels, index));
        filled<float, float>(level, index + 1);
    }
    pyramid.normalized = true, pyramid.filterMode = pyramid.mipmapFilterMode = cudaFilterModeLinear;
    CHECK(cudaBindTextureToMipmappedArray(pyramid, levels));
    run("mipmap, with no clamp set", sample_level);
    pyramid.minMipmapLevelClamp = .25f, pyramid.maxMipmapLevelClamp = 2.5f, pyramid.mipmapLevelBias = -.3f;
    CHECK(cudaBindTextureToMipmappedArray(pyramid, levels));
    run("mipmap", sample_level);
    pyramid.maxAnisotropy = 8;
    CHECK(cudaBindTextureToMipmappedArray(pyramid, levels, pyramid.channelDesc));
    run("anisotropy", sample_gradient);
}

void surfaces() {
    constexpr unsigned STORES = cudaArraySurfaceLoadStore;
    cudaArray_t plane = array_of<float>({WIDTH, HEIGHT}, STORES);
    cudaArray_t layers = array_of<float>({WIDTH, HEIGHT, DEPTH}, STORES | cudaArrayLayered);
    CHECK(cudaBindSurfaceToArray(line_surface, array_of<float>({WIDTH}, STORES)));
    CHECK(cudaBindSurfaceToArray(plane_surface, plane));
    CHECK(cudaBindSurfaceToArray(volume_surface, array_of<float>({WIDTH, HEIGHT, DEPTH}, STORES)));
    CHECK(cudaBindSurfaceToArray(layered_surface, layers, cudaCreateChannelDesc<float>()));
    CHECK(cudaBindSurfaceToArray(cube_surface, array_of<float>({SIDE, SIDE, 6}, STORES | cudaArrayCubemap)));
    run("surfaces", change_surfaces);
    CHECK(cudaBindTextureToArray(rows, plane));
    run("a surface's array as a texture", sample_rows);
    std::vector<float> host(WIDTH * HEIGHT * DEPTH);
    cudaMemcpy3DParms copy = copy_of(layers, host.data(), sizeof(float));
    std::swap(copy.srcPtr, copy.dstPtr), std::swap(copy.srcArray, copy.dstArray), copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    show("layered surface", host.data(), host.size());
}

int main() { linear_memory(), pitched_memory(), arrays(), mipmaps(), surfaces(); }
