// For programs that check their own results against the host's.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "../nvcc/common.h"

// Ends the program unless `got(i)` is within `tolerance` of `expected(i)` for each `i` below `count`.
template <class Got, class Expected>
void expect(const char *label, int count, const Got *got, Expected expected, double tolerance = 0) {
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < count; i++) {
        double here = got[i], there = expected(i);
        if (!(std::abs(here - there) <= tolerance)) {
            printf("%s: element %d is %.17g, not %.17g\n", label, i, here, there);
            exit(1);
        }
    }
    printf("%s is right\n", label);
}

template <class T> T *managed(const std::vector<T> &values) {
    T *data;
    CHECK(cudaMallocManaged(&data, values.size() * sizeof(T)));
    std::copy(values.begin(), values.end(), data);
    return data;
}

template <class T> T *zeros(size_t count) { return managed(std::vector<T>(count)); }
