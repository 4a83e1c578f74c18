// Managed memory: allocations, variables, a linked list, advice, and what pointers say of themselves.
#include "common.h"

__managed__ int total = 5;
__managed__ float table[8] = {1, 2, 3};

struct Node {
    int value;
    Node *next;
};

__global__ void accumulate(int *data) {
    atomicAdd(&total, data[thread_index()]);
    data[thread_index()] += int(table[threadIdx.x % 8]);
}

__global__ void double_list(Node *node) {
    for (; node; node = node->next) node->value *= 2;
}

void describe(const char *label, const void *pointer) {
    cudaPointerAttributes found;
    CHECK(cudaPointerGetAttributes(&found, pointer));
    auto relation = [&](void *other) { return other == pointer ? "same" : other ? "other" : "null"; };
    printf("%s: type %d, device %d, device pointer %s, host pointer %s\n", label, found.type, found.device,
           relation(found.devicePointer), relation(found.hostPointer));
}

int main() {
    printf("before any call: %d %g\n", total, table[2]);
    table[7] = 70;
    constexpr int N = 2048;
    int *data;
    CHECK(cudaMallocManaged(&data, N * sizeof(int)));
    for (int i = 0; i < N; i++) data[i] = i % 13;
#if CUDART_VERSION >= 13000
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    CHECK(cudaMemPrefetchAsync(data, N * sizeof(int), device, 0));
#else
    int device = 0;
    CHECK(cudaMemPrefetchAsync(data, N * sizeof(int), device));
#endif
    CHECK(cudaMemAdvise(data, N * sizeof(int), cudaMemAdviseSetPreferredLocation, device));
    accumulate<<<N / 256, 256>>>(data);
    CHECK(cudaDeviceSynchronize());
    int preferred, copy;
    CHECK(cudaMemRangeGetAttribute(&preferred, sizeof(int), cudaMemRangeAttributePreferredLocation, data, N * sizeof(int)));
    CHECK(cudaMemcpyFromSymbol(&copy, total, sizeof copy));
    printf("total %d, as a symbol %d, preferred location %d\n", total, copy, preferred);
    show("data", data, N);

    Node *list = nullptr;
    for (int value = 1; value <= 5; value++) {
        Node *node;
        CHECK(cudaMallocManaged(&node, sizeof(Node)));
        *node = {value, list};
        list = node;
    }
    double_list<<<1, 1>>>(list);
    CHECK(cudaDeviceSynchronize());
    while (Node *node = list) {
        printf("node %d\n", node->value);
        list = node->next;
        CHECK(cudaFree(node));
    }

    int *plain = allocate<int>(4), *pinned;
    CHECK(cudaMallocHost(&pinned, 16));
    describe("managed", data + 1);
    describe("managed variable", &total);
    describe("device", plain + 1);
    describe("pinned", pinned);
    describe("stack", &copy);
    describe("null", nullptr);
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(plain));
    CHECK(cudaFree(data));
    return 0;
}
