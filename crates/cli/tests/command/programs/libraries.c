/* Uses the CUDA libraries with no toolkit. The first argument says how. Each function returns an int. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) do { if (!(condition)) { fprintf(stderr, "not so: %s\n", #condition); exit(1); } } while (0)
#define OK(call) EXPECT((call) == 0)

typedef struct { char bytes[128]; } Id;
enum { ANY_DIRECTION = 4, NON_BLOCKING = 1, FLOAT = 7, SUM = 0 };

int cudaMalloc(void *, size_t), cudaMemcpy(void *, const void *, size_t, int), cudaSetDevice(int);
int cudaStreamCreateWithFlags(void *, int), cudaStreamSynchronize(void *), cudaDeviceSynchronize(void);
int cudaStreamBeginCapture(void *, int), cudaStreamEndCapture(void *, void *);
int cudaGraphInstantiate(void *, void *, long), cudaGraphLaunch(void *, void *);
int cublasCreate_v2(void *), cublasSetStream_v2(void *, void *), cublasXtCreate(void *);
int cublasSgemm_v2(void *, int, int, int, int, int, float *, float *, int, float *, int, float *, float *, int);
int nvmlInit_v2(void), nvmlDeviceGetCount_v2(int *), nvmlDeviceGetHandleByIndex_v2(int, void *);
int nvmlDeviceGetMemoryInfo(void *, size_t *), nvmlDeviceGetTemperature(void *, int, int *);
int ncclGetUniqueId(Id *), ncclCommInitRank(void *, int, Id, int), ncclCommInitAll(void *, int, int *);
int ncclCommSplit(void *, int, int, void *, void *), ncclCommDestroy(void *), ncclCommAbort(void *);
int ncclGroupStart(void), ncclGroupEnd(void), ncclAllReduce(void *, void *, size_t, int, int, void *, void *);
int ncclAllGather(void *, void *, size_t, int, void *, void *), ncclReduceScatter(void *, void *, size_t, int, int, void *, void *);
int ncclSend(void *, size_t, int, int, void *, void *), ncclRecv(void *, size_t, int, int, void *, void *);

static const char *mode;
static int is(const char *name) { return !strcmp(mode, name); }

static float *unwritten(void) {
    float *device;
    OK(cudaMalloc(&device, 4 * sizeof(float)));
    return device;
}

static float *four(float a, float b, float c, float d) {
    float *device = unwritten();
    OK(cudaMemcpy(device, (float[]){a, b, c, d}, 4 * sizeof(float), ANY_DIRECTION));
    return device;
}

static int holds(float *device, float a, float b, float c, float d) {
    float found[4];
    OK(cudaMemcpy(found, device, sizeof found, ANY_DIRECTION));
    return !memcmp(found, (float[]){a, b, c, d}, sizeof found);
}

static void products(void) {
    void *blas, *stream, *graph, *executable;
    float one = 1, *a = is("unwritten") ? unwritten() : four(1, 2, 3, 4), *c = four(0, 0, 0, 0);
    OK(cudaDeviceSynchronize());
    OK(cublasCreate_v2(&blas));
    OK(cudaStreamCreateWithFlags(&stream, NON_BLOCKING));
    OK(cublasSetStream_v2(blas, stream));
    OK(cudaStreamBeginCapture(stream, 0));
    OK(cublasSgemm_v2(blas, 0, 0, 2, 2, 2, &one, a, is("overrun") ? 3 : 2, a, 2, &one, c, 2));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int launch = 0; launch < 2; launch++) OK(cudaGraphLaunch(executable, stream));
    if (is("race")) holds(c, 0, 0, 0, 0);
    OK(cudaStreamSynchronize(stream));
    if (is("products")) EXPECT(holds(c, 14, 20, 30, 44));
}

static void mistakes(void) {
    void *blas;
    float one = 1, *a = four(1, 2, 3, 4);
    OK(cublasCreate_v2(&blas));
    EXPECT(cublasSgemm_v2(blas, 0, 0, 2, 2, 2, &one, a, 2, a, 1, &one, a, 2) == 7);
    EXPECT(cublasSgemm_v2(blas, 0, 0, 2, 2, 2, a, a, 2, a, 2, &one, a, 2) == 7);
    EXPECT(cublasXtCreate(&blas) == 15 && holds(a, 1, 2, 3, 4));
}

static void management(void) {
    void *device;
    size_t memory[3];
    int count;
    EXPECT(nvmlDeviceGetCount_v2(&count) == 1);
    OK(nvmlInit_v2());
    EXPECT(nvmlDeviceGetCount_v2(&count) == 0 && count == 2);
    OK(nvmlDeviceGetHandleByIndex_v2(1, &device));
    EXPECT(nvmlDeviceGetMemoryInfo(device, memory) == 0 && memory[2] == 0);
    EXPECT(nvmlDeviceGetTemperature(device, 0, &count) == 3);
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    unwritten();
    EXPECT(nvmlDeviceGetMemoryInfo(device, memory) == 0 && memory[2] > 0 && memory[0] == memory[1] + memory[2]);
}

/* One thread drives two ranks, and then aborts a collective that only one has begun. */
static void threads(void) {
    void *comms[2];
    float *data[2];
    OK(ncclCommInitAll(comms, 2, NULL));
    for (int rank = 0; rank < 2; rank++) OK(cudaSetDevice(rank) || !(data[rank] = four(rank, 1, 2, 3)));
    OK(ncclGroupStart());
    for (int rank = 0; rank < 2; rank++) OK(ncclAllReduce(data[rank], data[rank], 4, FLOAT, SUM, comms[rank], NULL));
    OK(ncclGroupEnd());
    for (int rank = 0; rank < 2; rank++) EXPECT(cudaSetDevice(rank) == 0 && holds(data[rank], 1, 2, 4, 6));
    OK(ncclAllReduce(data[1], data[1], 4, FLOAT, SUM, comms[1], NULL));
    OK(ncclCommAbort(comms[1]));
    OK(cudaDeviceSynchronize());
}

static void rank_of_four(Id id, int rank) {
    void *comm, *pair;
    OK(cudaSetDevice(is("shared") ? 0 : rank));
    OK(ncclCommInitRank(&comm, 4, id, rank));
    float *mine = four(rank, 1, 2, 3), *result = unwritten();
    if (is("died") && rank == 2) raise(SIGKILL);
    if (is("deadlock")) OK(ncclRecv(result, 4, FLOAT, (rank + 1) % 4, comm, NULL));
    OK(ncclAllReduce(mine, result, is("mismatch") && rank == 3 ? 2 : 4, FLOAT, SUM, comm, NULL));
    EXPECT(holds(result, 6, 4, 8, 12));
    OK(ncclReduceScatter(mine, result + rank, 1, FLOAT, SUM, comm, NULL));
    OK(ncclAllGather(mine, mine, 1, FLOAT, comm, NULL));
    EXPECT(holds(result, 6, 4, 8, 12) && holds(mine, 0, 1, 2, 3));
    OK(ncclCommSplit(comm, rank % 2, -rank, &pair, NULL));
    OK(ncclGroupStart());
    OK(ncclRecv(result, 4, FLOAT, rank / 2, pair, NULL));
    OK(ncclSend(four(rank, 0, 0, 0), 4, FLOAT, rank / 2, pair, NULL));
    OK(ncclGroupEnd());
    EXPECT(holds(result, rank ^ 2, 0, 0, 0));
    OK(ncclCommDestroy(pair) || ncclCommDestroy(comm));
}

static void processes(void) {
    Id id;
    int status, failures = 0;
    OK(ncclGetUniqueId(&id));
    for (int rank = 0; rank < 4; rank++)
        if (!fork()) {
            alarm(60);
            rank_of_four(id, rank);
            exit(0);
        }
    while (wait(&status) > 0) failures += status != 0;
    printf("%d failed\n", failures);
}

int main(int count, char **words) {
    mode = words[1];
    if (is("open")) {
        void *blas;
        int (*create)(void *) = dlsym(dlopen(words[2], RTLD_NOW), "cublasCreate_v2");
        OK(create(&blas));
    } else if (is("mistakes")) mistakes();
    else if (is("management")) management();
    else if (is("threads")) threads();
    else if (count > 2) processes();
    else products();
}
