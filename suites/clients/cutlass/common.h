// Seeded inputs, and a digest of each result's bits.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cute/tensor.hpp"
#include "cutlass/cutlass.h"
#include "cutlass/kernel_hardware_info.h"
#include "cutlass/numeric_types.h"

inline void check(bool is_fine, const char *what) {
  if (is_fine) return;
  fprintf(stderr, "%s failed: %s\n", what, cudaGetErrorString(cudaGetLastError()));
  exit(1);
}

template <class T> T *on_device(const std::vector<T> &values) {
  T *memory = nullptr;
  check(cudaMalloc(&memory, sizeof(T) * values.size() + 1) == cudaSuccess, "cudaMalloc");
  check(cudaMemcpy(memory, values.data(), sizeof(T) * values.size(), cudaMemcpyHostToDevice) == cudaSuccess, "cudaMemcpy");
  return memory;
}

// Floats from -2 to 2 with every bit of their fraction in use, so that each rounding shows.
template <class T> std::vector<T> random_values(size_t count) {
  static uint64_t state = 1;
  std::vector<T> values(count);
  for (T &value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    int bits = int(state >> 40) - (1 << 23);
    value = std::is_integral_v<T> ? T(bits >> 16) : T(float(bits) / (1 << 22));
  }
  return values;
}

template <class T> T *random_matrix(size_t count) { return on_device(random_values<T>(count)); }
template <class T> T *zeros(size_t count) { return on_device(std::vector<T>(count, T(0))); }

template <class T> void show(const char *name, const T *result, size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), result, sizeof(T) * count, cudaMemcpyDeviceToHost) == cudaSuccess, "the kernel");
  uint64_t digest = 0xcbf29ce484222325;
  for (size_t at = 0; at < sizeof(T) * count; at++) digest = (digest ^ ((uint8_t *)values.data())[at]) * 0x100000001b3;
  printf("%s: %.9g ... %.9g, digest %016llx\n", name, float(values[0]), float(values[count - 1]), (unsigned long long)digest);
}

// So few multiprocessors that each persistent block has several tiles to do.
inline cutlass::KernelHardwareInfo small_device() {
  cutlass::KernelHardwareInfo device;
  device.sm_count = 4;
  return device;
}

template <class Operation> void run(const typename Operation::Arguments &arguments) {
  Operation operation;
  check(operation.can_implement(arguments) == cutlass::Status::kSuccess, "can_implement");
  uint8_t *workspace = zeros<uint8_t>(Operation::get_workspace_size(arguments));
  check(operation.initialize(arguments, workspace) == cutlass::Status::kSuccess, "initialize");
  check(operation.run() == cutlass::Status::kSuccess, "run");
}
