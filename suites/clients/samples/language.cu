// C++ on the device: virtual calls, the heap, recursion, function pointers, wide integers, halves and tensor cores.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "expect.h"

#define BOTH __host__ __device__

constexpr int COUNT = 256;

struct Expression {
    BOTH virtual ~Expression() {}
    BOTH virtual int value() const = 0;
};

struct Number : Expression {
    int number;
    BOTH Number(int number) : number(number) {}
    BOTH int value() const override { return number; }
};

struct Difference : Expression {
    Expression *left, *right;
    BOTH Difference(Expression *left, Expression *right) : left(left), right(right) {}
    BOTH ~Difference() override { delete left, delete right; }
    BOTH int value() const override { return 2 * left->value() - right->value(); }
};

BOTH Expression *grow(int seed) {
    if (seed < 8) return new Number(seed);
    return new Difference(grow(seed / 3), grow(seed / 5 + 1));
}

BOTH double trees(int i) {
    Expression *tree = grow(i);
    int value = tree->value();
    delete tree;
    return value;
}

BOTH double wide_integers(int i) {
    unsigned __int128 power = 1;
    for (int step = 0; step < 20; step++) power *= i + 3;
    return uint32_t(power / (uint64_t(i + 1) << 40 | 1) % 1000003);
}

BOTH double special_functions(int i) {
    double x = (i + 1) / 64.;
    return erf(x) + lgamma(x) + sin(x * 1e12) + pow(x, x / 4) + cbrt(x) + j0(x) + fmod(1e9, x) + atan2(x, 1 - x) + asinh(x);
}

BOTH double halves(int i) {
    return __half2float(__float2half(i * .37f)) + double(__bfloat162float(__float2bfloat16(i * 1.1f)));
}

using Function = double (*)(int);
__device__ Function functions[] = {trees, wide_integers, special_functions, halves};

__global__ void tabulate(double *out) { out[thread_index()] = functions[thread_index() % 4](thread_index() / 4); }

__global__ void square(const int *in, float *out) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half matrix[COUNT];
    for (int i = threadIdx.x; i < COUNT; i += 32) matrix[i] = __int2half_rn(in[i]);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> product;
    load_matrix_sync(a, matrix, 16);
    load_matrix_sync(b, matrix, 16);
    fill_fragment(product, 0);
    mma_sync(product, a, b, product);
    store_matrix_sync(out, product, 16, mem_row_major);
}

int main() {
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
    double *table = zeros<double>(4 * COUNT);
    Function on_host[] = {trees, wide_integers, special_functions, halves};
    tabulate<<<4, COUNT>>>(table);
    expect("a table of functions", 4 * COUNT, table, [&](int i) { return on_host[i % 4](i / 4); }, 1e-9);

    int *in = managed(noise<int>(COUNT, 100));
    float *product = zeros<float>(COUNT);
    square<<<1, 32>>>(in, product);
    expect("wmma", COUNT, product,
           [&](int i) { return std::inner_product(in + i / 16 * 16, in + i / 16 * 16 + 16, in + i % 16 * 16, 0); });
}
