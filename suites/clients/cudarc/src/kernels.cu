struct Line { float slope, offset; };
__constant__ int weights[4];

extern "C" __global__ void apply(Line line, float *values) {
    float &value = values[blockIdx.x * blockDim.x + threadIdx.x];
    value = line.slope * value + line.offset;
}

extern "C" __global__ void weighted_sum(const int *values, int *total) {
    extern __shared__ int partial[];
    partial[threadIdx.x] = values[blockIdx.x * blockDim.x + threadIdx.x] * weights[threadIdx.x % 4];
    for (int half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
