// Graphs with memory nodes, built by hand and by capture, then updated; and a memory pool.
#include "common.h"

constexpr int N = 2048;
constexpr size_t BYTES = N * sizeof(int);

__device__ int bias[2];

__global__ void fill(int *data, int step) { data[thread_index()] += thread_index() * step + bias[1]; }

__global__ void add(int *sum, const int *data) { sum[thread_index()] += data[N - 1 - thread_index()]; }

void CUDART_CB count(void *counter) { ++*(int *)counter; }

cudaGraphNode_t add_node(cudaGraph_t graph, cudaGraphNode_t *after, cudaGraphNodeParams &parameters) {
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, after, nullptr, after != nullptr, &parameters));
#else
    CHECK(cudaGraphAddNode(&node, graph, after, after != nullptr, &parameters));
#endif
    return node;
}

void launch(cudaGraphExec_t executable, int times) {
    while (times--) CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaStreamSynchronize(0));
}

void by_hand(int *sum) {
    cudaGraph_t graph;
    cudaGraphNode_t last, filling, copying;
    CHECK(cudaGraphCreate(&graph, 0));

    cudaMemAllocNodeParams allocation = {};
    allocation.poolProps.allocType = cudaMemAllocationTypePinned;
    allocation.poolProps.location = {cudaMemLocationTypeDevice, 0};
    allocation.bytesize = BYTES;
    CHECK(cudaGraphAddMemAllocNode(&last, graph, nullptr, 0, &allocation));
    void *scratch = allocation.dptr;

    cudaMemsetParams ones = {scratch, 0, 1, sizeof(int), N, 1};
    CHECK(cudaGraphAddMemsetNode(&last, graph, &last, 1, &ones));
    int step = 3, launches = 0, seven = 7;
    CHECK(cudaGraphAddMemcpyNodeToSymbol(&last, graph, &last, 1, bias, &seven, sizeof(int), sizeof(int), cudaMemcpyHostToDevice));
    void *fill_arguments[] = {&scratch, &step}, *add_arguments[] = {&sum, &scratch};
    cudaKernelNodeParams kernel = {(void *)fill, dim3(N / 256), dim3(256), 0, fill_arguments};
    CHECK(cudaGraphAddKernelNode(&filling, graph, &last, 1, &kernel));

    cudaGraphNodeParams adding = {cudaGraphNodeTypeKernel};
    adding.kernel.func = (void *)add, adding.kernel.gridDim = {N / 128, 1, 1}, adding.kernel.blockDim = {128, 1, 1};
    adding.kernel.kernelParams = add_arguments;
    last = add_node(graph, &filling, adding);
    CHECK(cudaGraphAddMemFreeNode(&last, graph, &last, 1, scratch));

    std::vector<int> host(N);
    CHECK(cudaGraphAddMemcpyNode1D(&copying, graph, &last, 1, host.data(), sum, BYTES, cudaMemcpyDeviceToHost));
    cudaHostNodeParams counting = {count, &launches};
    CHECK(cudaGraphAddHostNode(&last, graph, &copying, 1, &counting));

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    launch(executable, 3);
    show("memory nodes", host.data(), N);
    step = -5;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, filling, &kernel));
    launch(executable, 1);
    show("new arguments", host.data(), N);

    cudaMemcpy3DParms copy;
    CHECK(cudaGraphKernelNodeGetParams(filling, &kernel));
    CHECK(cudaGraphMemcpyNodeGetParams(copying, &copy));
    printf("%d launches; the node holds %s with step %d; the copy has kind %d and width %zu\n", launches,
           kernel.func == (void *)fill ? "fill" : "another kernel", *(int *)kernel.kernelParams[1], copy.kind, copy.extent.width);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

void allocation_that_outlives_its_graph() {
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    cudaGraphNodeParams allocation = {cudaGraphNodeTypeMemAlloc}, copying = {cudaGraphNodeTypeMemcpy};
    allocation.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
    allocation.alloc.poolProps.location = {cudaMemLocationTypeDevice, 0};
    allocation.alloc.bytesize = BYTES;
    cudaGraphNode_t node = add_node(graph, nullptr, allocation);
    auto host = noise<int>(N, 1000);
    cudaMemcpy3DParms &copy = copying.memcpy.copyParams;
    copy.srcPtr = {host.data(), BYTES, N, 1}, copy.dstPtr = {allocation.alloc.dptr, BYTES, N, 1};
    copy.extent = {BYTES, 1, 1}, copy.kind = cudaMemcpyHostToDevice;
    add_node(graph, &node, copying);

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    launch(executable, 2);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
    show_device("left allocated", (int *)allocation.alloc.dptr, N);
    CHECK(cudaFree(allocation.alloc.dptr));
}

void by_capture(int *sum) {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    int *scratch;
    CHECK(cudaMallocAsync(&scratch, BYTES, stream));
    CHECK(cudaMemsetAsync(scratch, 0, BYTES, stream));
    fill<<<N / 256, 256, 0, stream>>>(scratch, 11);
    add<<<N / 256, 256, 0, stream>>>(sum, scratch);
    CHECK(cudaFreeAsync(scratch, stream));
    cudaGraph_t graph;
    CHECK(cudaStreamEndCapture(stream, &graph));

    cudaGraphNode_t nodes[8];
    size_t size = 8;
    CHECK(cudaGraphGetNodes(graph, nodes, &size));
    for (size_t i = 0; i < size; i++) {
        cudaGraphNodeType type;
        cudaKernelNodeParams kernel = {};
        CHECK(cudaGraphNodeGetType(nodes[i], &type));
        if (type == cudaGraphNodeTypeKernel) CHECK(cudaGraphKernelNodeGetParams(nodes[i], &kernel));
        printf("captured node of type %d%s\n", type, kernel.func == (void *)add ? ": add" : "");
    }
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    launch(executable, 2);
    show_device("captured", sum, N);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
}

void pool() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pool;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    int *data;
    CHECK(cudaMallocFromPoolAsync(&data, BYTES, pool, 0));
    CHECK(cudaMemsetAsync(data, 0, BYTES));
    fill<<<N / 256, 256>>>(data, 2);
    show_device("from a pool", data, N);
    uint64_t used;
    CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    printf("the pool has %llu bytes in use\n", (unsigned long long)used);
    CHECK(cudaFreeAsync(data, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemPoolDestroy(pool));
}

int main() {
    int *sum = allocate<int>(N);
    by_hand(sum);
    allocation_that_outlives_its_graph();
    by_capture(sum);
    pool();
    CHECK(cudaFree(sum));
    CHECK(cudaDeviceGraphMemTrim(0));
    return 0;
}
