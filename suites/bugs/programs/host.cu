// The host's part: its memory under pending copies, and calls that wait for less than they seem to.
#include "case.h"

void refill_staging(bool waits)
{
    int *staging, *device = zeros(4);
    cudaMallocHost(&staging, 4);
    cudaStream_t stream = new_stream();
    for (int step = 0; step < 4; step++) {
        if (waits) cudaStreamSynchronize(stream);
        *staging = step;
        cudaMemcpyAsync(device + step, staging, 4, cudaMemcpyHostToDevice, stream);
    }
}
BUG(pinned_source_refilled_too_soon, "stream-race") { refill_staging(false); }
FINE(pinned_source_refilled_after_a_wait) { refill_staging(true); }

FINE(pinned_source_filled_by_the_stream)
{
    int *staging, *device = counting(64);
    cudaMallocHost(&staging, 256);
    cudaStream_t stream = new_stream();
    for (int step = 0; step < 4; step++) {
        cudaLaunchHostFunc(stream, [](void *staging) { ++*(int *)staging; }, staging);
        cudaMemcpyAsync(device, staging, 256, cudaMemcpyHostToDevice, stream);
        add_one<<<1, 64, 0, stream>>>(staging, device, 64);
        cudaMemcpyAsync(device, staging, 256, cudaMemcpyHostToDevice, stream);
        cudaMemcpyAsync(staging, device + 1, 128, cudaMemcpyDeviceToHost, stream);
    }
}

void replay_upload(bool is_pinned, bool frees_first)
{
    const size_t bytes = 40 << 20;  // so large that free() unmaps it
    void *source = is_pinned ? nullptr : calloc(bytes, 1);
    int *device = unwritten(bytes / 4);
    if (is_pinned) cudaMallocHost(&source, bytes);
    auto release = [&] { if (is_pinned) cudaFreeHost(source); else free(source); };
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(device, source, bytes, cudaMemcpyHostToDevice, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    if (frees_first) release();
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
    if (!frees_first) release();
}
BUG(graph_copies_from_freed_pinned_memory, "use-after-free") { replay_upload(true, true); }
BUG(graph_copies_from_freed_pageable_memory, "use-after-free") { replay_upload(false, true); }
FINE(graph_copies_from_live_pinned_memory) { replay_upload(true, false); }
FINE(graph_copies_from_live_pageable_memory) { replay_upload(false, false); }

void upload_then_launch(unsigned flags, bool waits)
{
    std::vector<int> host(1 << 18, 1);
    int *data = zeros(host.size()), *out = zeros(64);
    cudaStream_t stream = new_stream(flags);
    cudaMemcpy(data, host.data(), 4 * host.size(), cudaMemcpyHostToDevice);
    if (waits) cudaStreamSynchronize(0);
    add_one<<<1, 64, 0, stream>>>(out, data + host.size() - 64, 64);
}
BUG(pageable_upload_before_a_nonblocking_stream, "stream-race") { upload_then_launch(cudaStreamNonBlocking, false); }
FINE(pageable_upload_awaited) { upload_then_launch(cudaStreamNonBlocking, true); }
FINE(pageable_upload_before_a_blocking_stream) { upload_then_launch(cudaStreamDefault, false); }

void free_pool_memory(bool waits)
{
    int *scratch;
    cudaStream_t stream = new_stream();
    cudaMallocAsync(&scratch, 256, stream);
    fill<<<1, 64, 0, stream>>>(scratch, 1);
    if (waits) cudaStreamSynchronize(stream);
    cudaFree(scratch);
}
BUG(pool_memory_freed_under_a_kernel, "stream-race") { free_pool_memory(false); }
FINE(pool_memory_freed_after_a_wait) { free_pool_memory(true); }
