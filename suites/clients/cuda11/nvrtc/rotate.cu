// A kernel as it was written before CUDA 12 removed texture references from the language.

texture<float, 2, cudaReadModeElementType> image;

extern "C" __global__ void rotate(float *out, int size, float cosine, float sine)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float u = (x + 0.5f) / size - 0.5f;
    float v = (y + 0.5f) / size - 0.5f;
    out[y * size + x] = tex2D(image, fmaf(u, cosine, fmaf(v, -sine, 0.5f)), fmaf(u, sine, fmaf(v, cosine, 0.5f)));
}
