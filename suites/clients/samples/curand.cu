// cuRAND's device API, which is all in its headers, against the same code on the host.
#define QUALIFIERS static __forceinline__ __host__ __device__
#include <curand_kernel.h>

#include "expect.h"

constexpr int COUNT = 256;

template <class State> __host__ __device__ double sample(int i) {
    State state;
    curand_init(1234, i, 7 * i, &state);
    double sum = curand(&state) % 1000;
    for (int step = 0; step < 4; step++) {
        sum += curand_uniform(&state);
        sum += curand_normal(&state);
        sum += curand_log_normal_double(&state, 0, 1);
    }
    return sum;
}

template <class State> __global__ void draw(double *out) { out[thread_index()] = sample<State>(thread_index()); }

template <class State> void check(const char *name) {
    double *out = zeros<double>(COUNT);
    draw<State><<<COUNT / 64, 64>>>(out);
    // Normal samples use the fast sine and cosine on the device.
    expect(name, COUNT, out, sample<State>, 1e-4);
}

int main() {
    check<curandStateXORWOW>("XORWOW");
    check<curandStatePhilox4_32_10>("Philox");
    check<curandStateMRG32k3a>("MRG32k3a");
}
