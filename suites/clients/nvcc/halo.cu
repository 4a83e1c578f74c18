// Smooths a volume that is cut into slabs, spread over all devices, with halos exchanged by 3D peer copies.
#include "common.h"

constexpr int W = 40, H = 16, SLICES = 6, SLABS = 4, STEPS = 5;

struct Slab {
    int device;
    // Each has a halo slice before and after its own.
    cudaPitchedPtr now, next;
    cudaStream_t stream;
    cudaEvent_t smoothed;
};

__device__ int &at(cudaPitchedPtr volume, int x, int y, int z) {
    return ((int *)((char *)volume.ptr + (z * volume.ysize + y) * volume.pitch))[x];
}

__global__ void smooth(cudaPitchedPtr from, cudaPitchedPtr to) {
    int x = threadIdx.x, y = blockIdx.x, z = blockIdx.y + 1;
    int around = at(from, (x + 1) % W, y, z) + at(from, (x + W - 1) % W, y, z) + at(from, x, (y + 1) % H, z) +
                 at(from, x, (y + H - 1) % H, z) + at(from, x, y, z - 1) + at(from, x, y, z + 1);
    at(to, x, y, z) = (2 * at(from, x, y, z) + around) / 8;
}

void pull_slice(const Slab &to, size_t to_z, const Slab &from, size_t from_z) {
    cudaMemcpy3DPeerParms copy = {};
    copy.srcPtr = from.now, copy.srcPos = {0, 0, from_z}, copy.srcDevice = from.device;
    copy.dstPtr = to.now, copy.dstPos = {0, 0, to_z}, copy.dstDevice = to.device;
    copy.extent = {W * sizeof(int), H, 1};
    CHECK(cudaStreamWaitEvent(to.stream, from.smoothed));
    CHECK(cudaMemcpy3DPeerAsync(&copy, to.stream));
}

void transfer(const Slab &slab, int *host, cudaMemcpyKind kind) {
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(host, W * sizeof(int), W, H);
    copy.dstPtr = slab.now, copy.dstPos = {0, 0, 1};
    if (kind == cudaMemcpyDeviceToHost) std::swap(copy.srcPtr, copy.dstPtr), std::swap(copy.srcPos, copy.dstPos);
    copy.extent = {W * sizeof(int), H, SLICES};
    copy.kind = kind;
    CHECK(cudaMemcpy3DAsync(&copy, slab.stream));
}

int main() {
    int devices;
    CHECK(cudaGetDeviceCount(&devices));
    for (int device = 0; device < devices; device++) {
        int peer = (device + 1) % devices, reachable = 0;
        if (peer != device) CHECK(cudaDeviceCanAccessPeer(&reachable, device, peer));
        CHECK(cudaSetDevice(device));
        if (reachable) CHECK(cudaDeviceEnablePeerAccess(peer, 0));
    }

    auto volume = noise<int>(W * H * SLICES * SLABS, 100000);
    Slab slabs[SLABS];
    for (int i = 0; i < SLABS; i++) {
        Slab &slab = slabs[i];
        CHECK(cudaSetDevice(slab.device = i % devices));
        CHECK(cudaStreamCreate(&slab.stream));
        CHECK(cudaEventCreateWithFlags(&slab.smoothed, cudaEventDisableTiming));
        cudaExtent extent = {W * sizeof(int), H, SLICES + 2};
        CHECK(cudaMalloc3D(&slab.now, extent));
        CHECK(cudaMalloc3D(&slab.next, extent));
        transfer(slab, &volume[i * W * H * SLICES], cudaMemcpyHostToDevice);
        CHECK(cudaMemset3DAsync(slab.now, 0, {12, 5, 4}, slab.stream));
        CHECK(cudaEventRecord(slab.smoothed, slab.stream));
    }

    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < SLABS; i++) {
            CHECK(cudaSetDevice(slabs[i].device));
            pull_slice(slabs[i], 0, slabs[(i + SLABS - 1) % SLABS], SLICES);
            pull_slice(slabs[i], SLICES + 1, slabs[(i + 1) % SLABS], 1);
        }
        for (Slab &slab : slabs) {
            CHECK(cudaSetDevice(slab.device));
            smooth<<<dim3(H, SLICES), W, 0, slab.stream>>>(slab.now, slab.next);
            CHECK(cudaGetLastError());
            CHECK(cudaEventRecord(slab.smoothed, slab.stream));
            std::swap(slab.now, slab.next);
        }
    }

    for (int i = 0; i < SLABS; i++) {
        CHECK(cudaSetDevice(slabs[i].device));
        transfer(slabs[i], &volume[i * W * H * SLICES], cudaMemcpyDeviceToHost);
        CHECK(cudaStreamSynchronize(slabs[i].stream));
    }
    show("volume", volume.data(), volume.size());

    CHECK(cudaMemcpyPeer(slabs[3].next.ptr, slabs[3].device, (char *)slabs[0].now.ptr + H * slabs[0].now.pitch, slabs[0].device, W * sizeof(int)));
    show_device("one row, by a linear peer copy", (int *)slabs[3].next.ptr, W);
    for (Slab &slab : slabs) {
        CHECK(cudaStreamDestroy(slab.stream));
        CHECK(cudaEventDestroy(slab.smoothed));
        CHECK(cudaFree(slab.now.ptr));
        CHECK(cudaFree(slab.next.ptr));
    }
    return 0;
}
