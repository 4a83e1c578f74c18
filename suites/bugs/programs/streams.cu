// Work of several streams, and of graphs.
#include <future>
#include <thread>

#include "case.h"

// The consumer follows the producer only as far as `order` makes it.
template <class Order> void produce_then_consume(Order order, unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t first = new_stream(flags), second = new_stream(flags);
    int *middle = zeros(64), *out = zeros(64);
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, first);
    fill<<<1, 64, 0, first>>>(middle, 7);
    order(first, second, event);
    add_one<<<1, 64, 0, second>>>(out, middle, 64);
}
#define ORDER [](cudaStream_t first, cudaStream_t second, cudaEvent_t event)
BUG(event_recorded_too_early, "stream-race") { produce_then_consume(ORDER { cudaStreamWaitEvent(second, event); }); }
BUG(wait_before_the_record, "stream-race") { produce_then_consume(ORDER { cudaStreamWaitEvent(second, event); cudaEventRecord(event, first); }); }
BUG(wrong_stream_awaited, "stream-race") { produce_then_consume(ORDER { cudaStreamSynchronize(second); }); }
BUG(sleep_for_a_wait, "stream-race") { produce_then_consume(ORDER { std::this_thread::sleep_for(std::chrono::milliseconds(100)); }); }
BUG(default_stream_between_nonblocking_ones, "stream-race") { produce_then_consume(ORDER { fill<<<1, 1>>>(unwritten(1), 0); }); }
FINE(default_stream_between_blocking_ones) { produce_then_consume(ORDER { fill<<<1, 1>>>(unwritten(1), 0); }, cudaStreamDefault); }
FINE(stream_polled) { produce_then_consume(ORDER { while (cudaStreamQuery(first) != cudaSuccess) {} }); }
FINE(event_polled) { produce_then_consume(ORDER { cudaEventRecord(event, first); while (cudaEventQuery(event) != cudaSuccess) {} }); }
FINE(awaited_by_another_thread) { produce_then_consume(ORDER { std::thread(cudaStreamSynchronize, first).join(); }); }
FINE(told_by_a_host_function)
{
    produce_then_consume(ORDER {
        std::promise<void> done;
        cudaLaunchHostFunc(first, [](void *done) { ((std::promise<void> *)done)->set_value(); }, &done);
        done.get_future().wait();
    });
}
BUG(host_function_not_awaited, "stream-race")
{
    produce_then_consume(ORDER { cudaLaunchHostFunc(first, [](void *) { std::this_thread::yield(); }, nullptr); });
}
FINE(ordered_through_a_third_stream)
{
    produce_then_consume(ORDER {
        cudaStream_t third = new_stream();
        cudaEventRecord(event, first);
        cudaStreamWaitEvent(third, event);
        cudaEventRecord(event, third);
        cudaStreamWaitEvent(second, event);
    });
}
BUG(result_copied_on_the_default_stream, "stream-race")
{
    int *data = zeros(64), host[64];
    fill<<<1, 64, 0, new_stream()>>>(data, 1);
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
}

BUG(large_pageable_upload_in_another_stream, "stream-race")
{
    std::vector<int> host(1 << 18, 1);
    int *data = zeros(host.size()), *out = zeros(64);
    cudaMemcpyAsync(data, host.data(), 4 * host.size(), cudaMemcpyHostToDevice, new_stream());
    add_one<<<1, 64, 0, new_stream()>>>(out, data, 64);
}

void pipeline(int buffers)
{
    cudaStream_t streams[] = {new_stream(), new_stream()};
    int *host, *device = zeros(128);
    cudaMallocHost(&host, 6 * 256);
    for (int i = 0; i < 6 * 64; i++) host[i] = i;
    for (int chunk = 0; chunk < 6; chunk++) {
        int *buffer = device + chunk % buffers * 64;
        cudaMemcpyAsync(buffer, host + chunk * 64, 256, cudaMemcpyHostToDevice, streams[chunk % 2]);
        add_one<<<1, 64, 0, streams[chunk % 2]>>>(buffer, buffer, 64);
        cudaMemcpyAsync(host + chunk * 64, buffer, 256, cudaMemcpyDeviceToHost, streams[chunk % 2]);
    }
}
BUG(one_buffer_for_two_streams, "stream-race") { pipeline(1); }
FINE(a_buffer_for_each_stream) { pipeline(2); }

__global__ void count_and_store(int *count, int *out, int value) { atomicAdd(count, 1); out[threadIdx.x] = value; }
void count_in_two_streams(int apart)
{
    int *count = zeros(1), *out = zeros(128);
    count_and_store<<<1, 64, 0, new_stream()>>>(count, out, 1);
    count_and_store<<<1, 64, 0, new_stream()>>>(count, out + apart, 2);
}
BUG(outputs_overlap_beside_a_counter, "stream-race") { count_in_two_streams(63); }
FINE(one_counter_for_two_streams) { count_in_two_streams(64); }

__global__ void raise_flag(int *flag, int value) { if (threadIdx.x % 3) *flag = value; }
void flag_in_two_streams(int second_value)
{
    int *flag = zeros(1);
    raise_flag<<<2, 64, 0, new_stream()>>>(flag, 1);
    raise_flag<<<1, 64, 0, new_stream()>>>(flag, second_value);
}
BUG(two_values_for_one_flag, "stream-race") { flag_in_two_streams(2); }
FINE(one_value_from_two_streams) { flag_in_two_streams(1); }

__global__ void send(int *data, int *flag) { *data = 7; __threadfence(); atomicExch(flag, 1); }
__global__ void receive(int *data, int *flag) { while (!atomicAdd(flag, 0)) {} __threadfence(); data[1] = *data; }
FINE(handed_over_between_kernels)
{
    int *data = zeros(2), *flag = zeros(1);
    send<<<1, 1, 0, new_stream()>>>(data, flag);
    receive<<<1, 1, 0, new_stream()>>>(data, flag);
}

void free_in_another_stream(bool waits)
{
    cudaStream_t user = new_stream(), owner = new_stream();
    int *data;
    cudaMallocAsync(&data, 256, user);
    fill<<<1, 64, 0, user>>>(data, 1);
    if (waits) cudaStreamSynchronize(user);
    cudaFreeAsync(data, owner);
}
BUG(freed_by_an_idle_stream, "stream-race") { free_in_another_stream(false); }
FINE(freed_after_a_wait) { free_in_another_stream(true); }
BUG(used_before_its_allocation, "stream-race")
{
    int *data;
    cudaMallocAsync(&data, 256, new_stream());
    fill<<<1, 64, 0, new_stream()>>>(data, 1);
}

void capture_fork(bool joins_first)
{
    cudaStream_t trunk = new_stream(), branch = new_stream();
    int *side = zeros(64), *out = zeros(64), *scratch;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEventCreate(&event);
    cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&scratch, 256, trunk);
    cudaEventRecord(event, trunk);
    cudaStreamWaitEvent(branch, event);
    fill<<<1, 64, 0, branch>>>(side, 5);
    cudaEventRecord(event, branch);
    if (joins_first) cudaStreamWaitEvent(trunk, event);
    add_one<<<1, 64, 0, trunk>>>(scratch, side, 64);
    add_one<<<1, 64, 0, trunk>>>(out, scratch, 64);
    cudaStreamWaitEvent(trunk, event);
    cudaFreeAsync(scratch, trunk);
    cudaStreamEndCapture(trunk, &graph);
    cudaGraphInstantiate(&executable, graph);
    for (int launch = 0; launch < 3; launch++) cudaGraphLaunch(executable, launch == 1 ? branch : trunk);
}
BUG(branch_joined_too_late, "stream-race") { capture_fork(false); }
FINE(branch_joined_in_time) { capture_fork(true); }
