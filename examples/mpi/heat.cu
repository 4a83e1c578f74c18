// The heat equation on a plate, cut into one strip of rows for each MPI rank, each on a device of its own.
//
//     nvcc heat.cu $(mpicxx --showme:compile) $(mpicxx --showme:link) -o heat
//     mpirun -n 4 cardless run --devices 4 -- ./heat [--ipc]
//
// Ranks swap their edge rows through MPI. With --ipc, which needs them all on one host, each reads its neighbours'
// device memory instead. Rank 0 compares the result, bit for bit, with the whole plate solved on the host.

#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        if (cudaError_t status = (call)) {                                                                             \
            fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status));                                            \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                                              \
        }                                                                                                              \
    } while (0)

constexpr int WIDTH = 128, HEIGHT = 96, STEPS = 40;
constexpr size_t ROW_BYTES = WIDTH * sizeof(float);

// The plate wraps round in both directions.
__host__ __device__ float relax(const float *above, const float *row, const float *below, int x) {
    float around = (above[x] + below[x]) + (row[(x + 1) % WIDTH] + row[(x + WIDTH - 1) % WIDTH]);
    return fmaf(0.2f, fmaf(-4.0f, row[x], around), row[x]);
}

__global__ void step(const float *from, float *to) {
    const float *row = from + (blockIdx.x + 1) * WIDTH;
    to[(blockIdx.x + 1) * WIDTH + threadIdx.x] = relax(row - WIDTH, row, row + WIDTH, threadIdx.x);
}

std::vector<float> hot_spots() {
    std::vector<float> plate(WIDTH * HEIGHT);
    for (size_t i = 0; i < plate.size(); i += 97) plate[i] = 100 + i % 50;
    return plate;
}

std::vector<float> solve_on_host() {
    std::vector<float> now = hot_spots(), next = now;
    auto row = [&](int y) { return &now[(y + HEIGHT) % HEIGHT * WIDTH]; };
    for (int t = 0; t < STEPS; t++, now.swap(next)) {
        for (int i = 0; i < WIDTH * HEIGHT; i++) next[i] = relax(row(i / WIDTH - 1), row(i / WIDTH), row(i / WIDTH + 1), i % WIDTH);
    }
    return now;
}

// A rank's rows at even and odd steps, each with a halo row above and below.
struct Strip {
    int rows;
    float *memory;
    cudaEvent_t written;

    float *row(int t, int y) const { return memory + (t % 2 * (rows + 2) + y + 1) * WIDTH; }
};

void swap_through_mpi(const Strip &own, int t, int above, int below) {
    auto pass = [&](int from_y, int to_rank, int from_rank, int to_y) {
        float row[WIDTH];
        CHECK(cudaMemcpy(row, own.row(t, from_y), ROW_BYTES, cudaMemcpyDeviceToHost));
        MPI_Sendrecv_replace(row, WIDTH, MPI_FLOAT, to_rank, 0, from_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(cudaMemcpy(own.row(t, to_y), row, ROW_BYTES, cudaMemcpyHostToDevice));
    };
    pass(0, above, below, own.rows);
    pass(own.rows - 1, below, above, -1);
}

// Every rank's strip, with those of `above` and `below` mapped into this process.
std::vector<Strip> open_strips(const Strip &own, int rank, int ranks, int above, int below) {
    struct Handles {
        cudaIpcMemHandle_t memory;
        cudaIpcEventHandle_t written;
    } mine;
    CHECK(cudaIpcGetMemHandle(&mine.memory, own.memory));
    CHECK(cudaIpcGetEventHandle(&mine.written, own.written));
    std::vector<Handles> all(ranks);
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, MPI_COMM_WORLD);

    std::vector<Strip> strips(ranks, own);
    for (int other = 0; other < ranks; other++) {
        if (other == rank || (other != above && other != below)) continue;
        CHECK(cudaIpcOpenMemHandle((void **)&strips[other].memory, all[other].memory, cudaIpcMemLazyEnablePeerAccess));
        CHECK(cudaIpcOpenEventHandle(&strips[other].written, all[other].written));
    }
    return strips;
}

void swap_through_ipc(const Strip &own, int t, const Strip &above, const Strip &below) {
    // A wait is for the event's latest record, so every rank records before any waits, and waits before any goes on.
    CHECK(cudaEventRecord(own.written));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(cudaStreamWaitEvent(0, above.written));
    CHECK(cudaStreamWaitEvent(0, below.written));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(cudaMemcpyAsync(own.row(t, -1), above.row(t, own.rows - 1), ROW_BYTES, cudaMemcpyDefault));
    CHECK(cudaMemcpyAsync(own.row(t, own.rows), below.row(t, 0), ROW_BYTES, cudaMemcpyDefault));
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    bool ipc = count > 1 && !strcmp(arguments[1], "--ipc");
    int rank, ranks, devices;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (HEIGHT % ranks) {
        fprintf(stderr, "the number of ranks must divide %d\n", HEIGHT);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));

    Strip own = {HEIGHT / ranks};
    std::vector<float> plate = hot_spots();
    float *part = &plate[rank * own.rows * WIDTH];
    CHECK(cudaMalloc(&own.memory, 2 * (own.rows + 2) * ROW_BYTES));
    CHECK(cudaEventCreateWithFlags(&own.written, cudaEventInterprocess | cudaEventDisableTiming));
    CHECK(cudaMemcpy(own.row(0, 0), part, own.rows * ROW_BYTES, cudaMemcpyHostToDevice));
    std::vector<Strip> strips = ipc ? open_strips(own, rank, ranks, above, below) : std::vector<Strip>();

    for (int t = 0; t < STEPS; t++) {
        ipc ? swap_through_ipc(own, t, strips[above], strips[below]) : swap_through_mpi(own, t, above, below);
        step<<<own.rows, WIDTH>>>(own.row(t, -1), own.row(t + 1, -1));
        CHECK(cudaGetLastError());
    }

    CHECK(cudaMemcpy(part, own.row(STEPS, 0), own.rows * ROW_BYTES, cudaMemcpyDeviceToHost));
    for (const Strip &strip : strips) {
        if (strip.memory != own.memory) CHECK(cudaIpcCloseMemHandle(strip.memory));
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, plate.data(), own.rows * WIDTH, MPI_FLOAT, MPI_COMM_WORLD);
    CHECK(cudaFree(own.memory));
    bool right = rank != 0 || plate == solve_on_host();
    if (rank == 0) printf("%d ranks: centre %.9g, %s the host\n", ranks, plate[(HEIGHT + 1) * WIDTH / 2], right ? "same as" : "NOT the same as");
    MPI_Finalize();
    return !right;
}
