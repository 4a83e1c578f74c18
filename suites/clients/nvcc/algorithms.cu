// Thrust's and CUB's device algorithms.
#include "common.h"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

constexpr int N = 30000;

using Vector = thrust::device_vector<int>;

struct IsOdd {
    __device__ bool operator()(int x) const { return x & 1; }
};

struct ByLastDigit {
    __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

struct Mix {
    __device__ int operator()(int a, int b) const { return 3 * a - b; }
};

int *raw(Vector &vector) { return thrust::raw_pointer_cast(vector.data()); }

void show(const char *label, Vector &vector, size_t count = N) { show_device(label, raw(vector), count); }

// Calls a CUB algorithm twice: for the size of its scratch memory, and to do the work.
template <class Algorithm> void with_scratch(Algorithm algorithm) {
    size_t bytes = 0;
    CHECK(algorithm(nullptr, bytes));
    char *scratch = allocate<char>(bytes);
    CHECK(algorithm(scratch, bytes));
    CHECK(cudaFree(scratch));
}

void with_thrust(const Vector &input) {
    Vector a = input, b(N), c(N);
    thrust::sequence(b.begin(), b.end());
    thrust::transform(a.begin(), a.end(), b.begin(), c.begin(), Mix());
    show("transform", c);
    printf("reduce: %d\n", thrust::reduce(a.begin(), a.end()));
    printf("max_element: %d\n", int(thrust::max_element(a.begin(), a.end()) - a.begin()));
    thrust::inclusive_scan(a.begin(), a.end(), c.begin());
    show("inclusive_scan", c);
    show("copy_if", c, thrust::copy_if(a.begin(), a.end(), c.begin(), IsOdd()) - c.begin());
    thrust::stable_sort(a.begin(), a.end(), ByLastDigit());
    show("stable_sort", a);
    thrust::sort(a.begin(), a.end());
    show("sort", a);
    thrust::lower_bound(a.begin(), a.end(), b.begin(), b.end(), c.begin());
    show("lower_bound", c);
    Vector keys(N);
    show("reduce_by_key", c, thrust::reduce_by_key(a.begin(), a.end(), b.begin(), keys.begin(), c.begin()).second - c.begin());
    show("unique", a, thrust::unique(a.begin(), a.end()) - a.begin());
}

void with_cub(Vector input) {
    Vector indices(N), keys(N), values(N), out(N), count(1), offsets(31);
    thrust::sequence(indices.begin(), indices.end());
    thrust::sequence(offsets.begin(), offsets.end(), 0, N / 30);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, raw(input), raw(keys), raw(indices), raw(values), N);
    });
    show("DeviceRadixSort", values);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, raw(keys), raw(values), raw(out), raw(count), N);
    });
    show("DeviceRunLengthEncode", out, count[0]);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, raw(input), raw(out), 51, 0, 5000, N);
    });
    show("DeviceHistogram", out, 50);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceSegmentedReduce::Sum(scratch, bytes, raw(input), raw(out), 30, raw(offsets), raw(offsets) + 1);
    });
    show("DeviceSegmentedReduce", out, 30);
}

int main() {
    Vector input = noise<int>(N, 5000);
    with_thrust(input);
    with_cub(input);
    return 0;
}
