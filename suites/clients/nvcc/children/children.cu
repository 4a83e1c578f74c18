// Launches from kernels: their streams, events, copies, errors and limits.
#include "../common.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

__global__ void append_twice(int *number, int digit) {
    append<<<1, 1>>>(number, digit);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, digit + 1);
}

// A grid ends when all that it launched has, and its tail launches follow the rest, one at a time.
__global__ void in_order(int *number) {
    append_twice<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 5);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 7);
    append_twice<<<1, 1>>>(number, 1);
    append_twice<<<1, 1>>>(number, 3);
}

__global__ void with_events(int *number) {
    cudaStream_t one, other;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    for (int digit = 1; digit < 7; digit++) {
        cudaStream_t stream = digit % 2 ? other : one;
        if (digit > 1) cudaStreamWaitEvent(stream, event, 0);
        append<<<1, 1, 0, stream>>>(number, digit);
        cudaEventRecord(event, stream);
    }
    cudaEventDestroy(event);
    cudaStreamDestroy(one);
    cudaStreamDestroy(other);
}

struct Affine { char scale; double shift; };

__global__ void transform(char tag, Affine by, int *row) {
    extern __shared__ int staged[];
    int index = threadIdx.y * blockDim.x + threadIdx.x;
    staged[index] = index * by.scale + by.shift + tag;
    __syncthreads();
    row[blockIdx.z * 8 + index] = staged[7 - index];
}

__global__ void from_every_thread(int *rows) {
    Affine by = {char(threadIdx.x), blockIdx.x * 100.0};
    cudaStream_t stream = threadIdx.x % 3 == 0 ? 0 : threadIdx.x % 3 == 1 ? cudaStreamPerThread : cudaStreamFireAndForget;
    transform<<<dim3(1, 1, 2), dim3(4, 2), 32, stream>>>('a', by, rows + 16 * thread_index());
}

__global__ void count_down(int *count, int left, cudaStream_t stream) {
    ++*count;
    if (left > 1) count_down<<<1, 1, 0, stream>>>(count, left - 1, stream);
}

__global__ void release(int *buffer) { cudaFree(buffer); }

__global__ void with_copies(int *to, const int *from) {
    int *buffer;
    cudaMalloc(&buffer, 32);
    cudaMemsetAsync(to, 1, 256, 0);
    cudaMemcpyAsync(to, from, 16, cudaMemcpyDeviceToDevice, 0);
    cudaMemcpy2DAsync(to + 16, 32, from, 16, 8, 3, cudaMemcpyDeviceToDevice, 0);
    cudaMemset2DAsync(to + 48, 16, 2, 4, 2, 0);
    release<<<1, 1, 0, cudaStreamTailLaunch>>>(buffer);
}

__global__ void nothing() {}

__global__ void ask(int *answers) {
    cudaStream_t stream;
    cudaEvent_t event;
    size_t limit = 0;
    nothing<<<1, 2000>>>();
    *answers++ = cudaPeekAtLastError();
    *answers++ = cudaGetLastError();
    *answers++ = cudaGetLastError();
    nothing<<<0, 1>>>();
    *answers++ = cudaGetLastError();
    nothing<<<1, 1, 1 << 20>>>();
    *answers++ = cudaGetLastError();
    *answers++ = cudaStreamCreateWithFlags(&stream, 0);
    *answers++ = cudaEventCreateWithFlags(&event, 0);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    *answers++ = cudaEventRecord(event, cudaStreamTailLaunch);
    *answers++ = cudaEventRecord(event, cudaStreamFireAndForget);
    cudaGetDevice(answers++);
    cudaDeviceGetAttribute(answers++, cudaDevAttrMaxThreadsPerBlock, 0);
    cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount);
    *answers++ = limit;
    printf("%s: %s\n", cudaGetErrorName(cudaErrorInvalidValue), cudaGetErrorString(cudaSuccess));
}

__global__ void flood(int *answers, int count) {
    for (int launch = 0; launch < count && !answers[1]; launch++) {
        nothing<<<1, 1, 0, cudaStreamTailLaunch>>>();
        answers[1] = cudaGetLastError();
        answers[0] += !answers[1];
    }
}

void print(const char *label, int *numbers, int count) {
    std::vector<int> host(count);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(host.data(), numbers, count * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(cudaMemset(numbers, 0, count * sizeof(int)));
    printf("%s:", label);
    for (int number : host) printf(" %d", number);
    printf("\n");
}

int main() {
    int *numbers = allocate<int>(16), *rows = allocate<int>(16 * 3 * 40), *source = upload(noise<int>(64, 1000));
    in_order<<<1, 1>>>(numbers);
    print("in order", numbers, 1);
    with_events<<<1, 1>>>(numbers);
    print("with events", numbers, 1);
    from_every_thread<<<3, 40>>>(rows);
    show_device("from every thread", rows, 16 * 3 * 40);
    with_copies<<<1, 1>>>(rows, source);
    show_device("with copies", rows, 64);
    count_down<<<1, 1>>>(numbers, 100, 0);
    print("nested", numbers, 1);
    count_down<<<1, 1>>>(numbers, 1000, cudaStreamTailLaunch);
    print("chain of tail launches", numbers, 1);
    ask<<<1, 1>>>(numbers);
    print("answers", numbers, 12);
    flood<<<1, 1>>>(numbers, 3000);
    print("launches until the limit", numbers, 2);
    CHECK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 4096));
    flood<<<1, 1>>>(numbers, 3000);
    print("with a higher limit", numbers, 2);
    for (int *buffer : {numbers, rows, source}) CHECK(cudaFree(buffer));
}
