// Graphs that kernels launch: fire and forget, as siblings, and in the tail.
#include "../common.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

__global__ void launch(cudaGraphExec_t graph, cudaStream_t stream, int *status) { *status = cudaGraphLaunch(graph, stream); }

__global__ void repeat(int *count, int times) {
    if (++*count < times) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
}

__global__ void is_in_device_graph(int *answer) { *answer = cudaGetCurrentGraphExec() != nullptr; }

cudaStream_t stream;
int *numbers;

template <class Work> cudaGraphExec_t record(bool for_device, Work work) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, for_device ? cudaGraphInstantiateFlagDeviceLaunch : 0));
    CHECK(cudaGraphUpload(executable, stream));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

cudaGraphExec_t appending(int digit) {
    return record(true, [&] { append<<<1, 1, 0, stream>>>(numbers, digit); });
}

void run(const char *label, cudaGraphExec_t graph) {
    int host[3];
    CHECK(cudaMemsetAsync(numbers, 0, sizeof host, stream));
    CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaMemcpyAsync(host, numbers, sizeof host, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaDeviceSynchronize());
    printf("%s: %d %d %d\n", label, host[0], host[1], host[2]);
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    numbers = allocate<int>(4);
    cudaGraphExec_t one = appending(1), two = appending(2), three = appending(3);
    cudaGraphExec_t nested = record(true, [&] { launch<<<1, 1, 0, stream>>>(two, cudaStreamGraphTailLaunch, numbers + 3); });
    for (bool for_device : {true, false}) {
        run("tails follow the rest", record(for_device, [&] {
            launch<<<1, 1, 0, stream>>>(nested, cudaStreamGraphTailLaunch, numbers + 1);
            launch<<<1, 1, 0, stream>>>(three, cudaStreamGraphTailLaunch, numbers + 1);
            launch<<<1, 1, 0, stream>>>(one, cudaStreamGraphFireAndForget, numbers + 2);
        }));
        run("has a current graph", record(for_device, [&] { is_in_device_graph<<<1, 1, 0, stream>>>(numbers); }));
    }
    cudaGraphExec_t parent =
        record(true, [&] { launch<<<1, 1, 0, stream>>>(one, cudaStreamGraphFireAndForgetAsSibling, numbers + 2); });
    run("sibling", record(true, [&] { launch<<<1, 1, 0, stream>>>(parent, cudaStreamGraphFireAndForget, numbers + 1); }));
    run("launches itself", record(true, [&] { repeat<<<1, 1, 0, stream>>>(numbers, 1000); }));
    run("ordinary stream", record(true, [&] { launch<<<1, 1, 0, stream>>>(one, 0, numbers + 1); }));
    run("null graph", record(true, [&] { launch<<<1, 1, 0, stream>>>(nullptr, cudaStreamGraphTailLaunch, numbers + 1); }));
    launch<<<1, 1, 0, stream>>>(one, cudaStreamGraphFireAndForget, numbers + 1);
    printf("outside a graph: %s\n", cudaGetErrorName(cudaGetLastError()));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(numbers));
}
