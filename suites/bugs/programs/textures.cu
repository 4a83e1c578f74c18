// Texture and surface objects.
#include "case.h"

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureReadMode mode = cudaReadModeElementType)
{
    cudaTextureDesc sampler = {};
    sampler.readMode = mode;
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    return texture;
}

template <class T> cudaResourceDesc buffer(T *memory, size_t count)
{
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {memory, cudaCreateChannelDesc<T>(), count * sizeof(T)};
    return resource;
}

cudaResourceDesc pitched(float *memory)
{
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {memory, cudaCreateChannelDesc<float>(), 8, 8, 32};
    return resource;
}

cudaResourceDesc new_array()
{
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaMallocArray(&resource.res.array.array, &format, 8, 8, cudaArraySurfaceLoadStore);
    return resource;
}

void upload(cudaResourceDesc array, cudaStream_t stream = 0, int first_row = 0, int rows = 8)
{
    static float *texels = counting<float>(64);
    cudaMemcpy2DToArrayAsync(array.res.array.array, 0, first_row, texels, 32, 32, rows, cudaMemcpyDeviceToDevice, stream);
}

template <class T> __global__ void fetch(T *out, cudaTextureObject_t in) { out[threadIdx.x] = tex1Dfetch<T>(in, threadIdx.x); }
__global__ void sample(float *out, cudaTextureObject_t in) { out[threadIdx.x] = tex2D<float>(in, threadIdx.x % 8, threadIdx.x / 8); }
__global__ void paint(cudaSurfaceObject_t out, int first_row) { surf2Dwrite(1.0f + first_row, out, threadIdx.x % 8 * 4, first_row + threadIdx.x / 8); }

BUG(floats_from_integers, "texture") { fetch<<<1, 64>>>(unwritten<float>(64), texture_of(buffer(counting(64), 64))); }
BUG(integers_from_floats, "texture") { fetch<<<1, 64>>>(unwritten(64), texture_of(buffer(counting<float>(64), 64))); }
void fetch_bytes_as_floats(cudaTextureReadMode mode) { fetch<<<1, 64>>>(unwritten<float>(64), texture_of(buffer(counting<unsigned char>(64), 64), mode)); }
BUG(floats_from_raw_bytes, "texture") { fetch_bytes_as_floats(cudaReadModeElementType); }
FINE(floats_from_normalized_bytes) { fetch_bytes_as_floats(cudaReadModeNormalizedFloat); }
BUG(null_texture_object, "texture") { fetch<<<1, 64>>>(unwritten(64), 0); }
BUG(buffer_sampled_as_an_image, "texture") { sample<<<1, 64>>>(unwritten<float>(64), texture_of(buffer(counting<float>(64), 64))); }
FINE(fetch_past_the_binding) { fetch<<<1, 64>>>(unwritten(64), texture_of(buffer(counting(32), 32))); }

BUG(buffer_freed_behind_an_object, "use-after-free")
{
    int *memory = counting(64);
    cudaTextureObject_t texture = texture_of(buffer(memory, 64));
    cudaFree(memory);
    fetch<<<1, 64>>>(unwritten(64), texture);
}
BUG(array_freed_behind_an_object, "use-after-free")
{
    cudaResourceDesc array = new_array();
    upload(array);
    cudaTextureObject_t texture = texture_of(array);
    cudaFreeArray(array.res.array.array);
    sample<<<1, 64>>>(unwritten<float>(64), texture);
}

BUG(unwritten_buffer_fetched, "uninitialised") { fetch<<<1, 64>>>(unwritten(64), texture_of(buffer(unwritten(64), 64))); }
BUG(unwritten_rows_sampled, "uninitialised") { sample<<<1, 64>>>(unwritten<float>(64), texture_of(pitched(unwritten<float>(64)))); }
BUG(unwritten_array_sampled, "uninitialised") { sample<<<1, 64>>>(unwritten<float>(64), texture_of(new_array())); }
FINE(written_half_fetched)
{
    int *memory = unwritten(64);
    fill<<<1, 32>>>(memory, 1);
    fetch<<<1, 32>>>(unwritten(64), texture_of(buffer(memory, 64)));
}

BUG(texels_replaced_by_their_reader, "global-race") { int *memory = counting(65); fetch<<<1, 64>>>(memory + 1, texture_of(buffer(memory, 65))); }
FINE(own_texel_replaced) { int *memory = counting(64); fetch<<<1, 64>>>(memory, texture_of(buffer(memory, 64))); }

void fetch_beside_a_writer(int first_written)
{
    int *memory = counting(64), *out = zeros(32);
    cudaTextureObject_t texture = texture_of(buffer(memory, 64));
    fill<<<1, 32, 0, new_stream()>>>(memory + first_written, 0);
    fetch<<<1, 32, 0, new_stream()>>>(out, texture);
}
BUG(texels_written_by_another_stream, "stream-race") { fetch_beside_a_writer(31); }
FINE(other_texels_written_by_another_stream) { fetch_beside_a_writer(32); }

void sample_after_an_upload(bool shares_the_stream)
{
    cudaResourceDesc array = new_array();
    cudaStream_t stream = new_stream();
    float *out = zeros<float>(64);
    upload(array, stream);
    sample<<<1, 64, 0, shares_the_stream ? stream : new_stream()>>>(out, texture_of(array));
}
BUG(array_uploaded_by_another_stream, "stream-race") { sample_after_an_upload(false); }
FINE(array_uploaded_first) { sample_after_an_upload(true); }

void paint_beside_an_upload(int first_row)
{
    cudaResourceDesc array = new_array();
    cudaSurfaceObject_t surface;
    cudaCreateSurfaceObject(&surface, &array);
    upload(array, new_stream(), 0, 4);
    paint<<<1, 32, 0, new_stream()>>>(surface, first_row);
    cudaDeviceSynchronize();
    sample<<<1, 64>>>(unwritten<float>(64), texture_of(array));
}
BUG(surface_painted_over_an_upload, "stream-race") { paint_beside_an_upload(3); }
BUG(surface_painted_past_its_edge, "out-of-bounds") { paint_beside_an_upload(5); }
FINE(surface_painted_below_an_upload) { paint_beside_an_upload(4); }
