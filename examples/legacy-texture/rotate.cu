// Rotates an image through a texture reference, as programs did before CUDA 12 removed them from the language.
//
//     rotate OUT.pgm
//
// It prints a hash of the result's floats, which shows a difference in any bit.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int SIZE = 512, BLOCK = 16;

texture<float, 2, cudaReadModeElementType> image;

__global__ void rotate(float *out, int size, float cosine, float sine)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float u = (x + 0.5f) / size - 0.5f;
    float v = (y + 0.5f) / size - 0.5f;
    out[y * size + x] = tex2D(image, fmaf(u, cosine, fmaf(v, -sine, 0.5f)), fmaf(u, sine, fmaf(v, cosine, 0.5f)));
}

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "rotate: %s: %s\n", what, why);
    exit(1);
}

#define CHECK(call) if (cudaError_t status = (call)) fail(#call, cudaGetErrorString(status))

// Rings on a chequerboard.
static std::vector<float> draw()
{
    std::vector<float> pixels;
    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) {
            int dx = x - SIZE / 2, dy = y - SIZE / 2;
            int ring = abs((dx * dx + dy * dy) / 16 % 256 - 128), square = (x / 64 + y / 64) % 2;
            pixels.push_back((ring + 127 * square) / 255.0f);
        }
    }
    return pixels;
}

static void save(const char *path, const std::vector<float> &pixels)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        fail(path, "cannot be created");
    fprintf(file, "P5\n%d %d\n255\n", SIZE, SIZE);
    for (float pixel : pixels)
        fputc(int(pixel * 255.0f), file);
    if (ferror(file) | fclose(file))
        fail(path, "cannot be written");
}

// FNV-1a.
static unsigned long long hash(const void *bytes, size_t size)
{
    uint64_t state = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        state = (state ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return state;
}

int main(int count, char **arguments)
{
    if (count != 2)
        fail("usage", "rotate OUT.pgm");
    std::vector<float> pixels = draw();
    const size_t row = SIZE * sizeof(float), bytes = SIZE * row;

    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &image.channelDesc, SIZE, SIZE));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, pixels.data(), row, row, SIZE, cudaMemcpyHostToDevice));
    image.addressMode[0] = image.addressMode[1] = cudaAddressModeWrap;
    image.filterMode = cudaFilterModeLinear;
    image.normalized = true;
    CHECK(cudaBindTextureToArray(image, array));

    float *out;
    CHECK(cudaMalloc(&out, bytes));
    rotate<<<dim3(SIZE / BLOCK, SIZE / BLOCK), dim3(BLOCK, BLOCK)>>>(out, SIZE, 0.8775826f, 0.4794255f);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(pixels.data(), out, bytes, cudaMemcpyDeviceToHost));

    CHECK(cudaUnbindTexture(image));
    CHECK(cudaFreeArray(array));
    CHECK(cudaFree(out));
    save(arguments[1], pixels);
    printf("%016llx\n", hash(pixels.data(), bytes));
}
