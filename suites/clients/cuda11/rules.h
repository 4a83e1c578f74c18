// Prints the statuses of calls.
#pragma once

#include "../nvcc/common.h"

#define STATUS(...) report(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, report(#__VA_ARGS__, cudaPeekAtLastError()))
#define VALUE(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#define GROUP(function) (puts("== " #function), function())

inline void report(const char *call, cudaError_t status) {
    printf("%s: %s\n", call, cudaGetErrorName(status));
    cudaGetLastError();
}
