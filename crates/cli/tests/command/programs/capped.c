/* Runs out of memory: `capped WAY MEBIBYTES addresses|memory`. Prints the first error, and ends with 0 if it lived. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "driver.h"

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"
#define ENTRY(name) ".entry " #name "(.param .u64 a) { .reg .b64 p; .reg .b32 v; .reg .pred q; ld.param.u64 p, [a];"

static const char PTX[] = HEADER
    ENTRY(mark) "atom.exch.b32 v, [p], 1; ret; }"
    ENTRY(wait) "again: ld.volatile.u32 v, [p]; setp.eq.u32 q, v, 0; @q bra again; ret; }"
    ENTRY(deep) ".local .b32 frame[100000]; mov.u32 v, %tid.x; shl.b32 v, v, 2; st.local.u32 [v], v; bar.sync 0;"
        "ld.local.u32 v, [v]; st.local.u32 [frame], v; atom.exch.b32 v, [p], v; ret; }";

static word mark, wait, deep, buffer;
static volatile uint32_t *flag;

static int start(void) {
    int status = load(PTX);
    if (status) return status;
    TRY(cuModuleGetFunction, AT(mark), module, AT("mark"));
    TRY(cuModuleGetFunction, AT(wait), module, AT("wait"));
    TRY(cuModuleGetFunction, AT(deep), module, AT("deep"));
    TRY(cuMemAllocHost_v2, AT(flag), 4);
    return CALL(cuMemAlloc_v2, AT(buffer), 4);
}

static int finish(int status) { return status ? status : CALL(cuCtxSynchronize, 0); }

/* Takes memory of every kind until there is none, and works in it. */
static int exhaust(void) {
    word address, graph, instance;
    TRY(cuStreamBeginCapture_v2, 2, 0);
    TRY(cuMemAllocAsync, AT(address), 1 << 20, 2);
    TRY(cuStreamEndCapture, 2, AT(graph));
    TRY(cuGraphInstantiateWithFlags, AT(instance), graph, 0);
    TRY(cuGraphLaunch, instance, 0);
    for (word size = 1 << 20;; size += size / 2) {
        int status = finish(launch(mark, 64, 0, address));
        if (status) return status;
        TRY(cuMemAllocHost_v2, AT(address), size / 8);
        TRY(cuMemAllocAsync, AT(address), size, 0);
        TRY(cuMemAlloc_v2, AT(address), size);
    }
}

static void take_device_memory(void) {
    word address;
    for (word size = 1 << 28; size >= 64; size /= 4)
        while (!CALL(cuMemAlloc_v2, AT(address), size)) {}
}

static int mark_often(word stream) {
    int status = 0;
    for (int count = 0; count < 1000 && !status; count++) status = launch(mark, 1, stream, buffer);
    return finish(status);
}

/* The driver must still work afterwards, when not one more byte can be allocated. */
static int buffers(void) {
    word stream, address;
    TRY(cuMemAlloc_v2, AT(address), 4 << 20);
    EXPECT(exhaust() == OUT_OF_MEMORY);
    take_device_memory();
    EXPECT(!CALL(cuMemFree_v2, address) && !CALL(cuMemAlloc_v2, AT(address), 1 << 20));
    EXPECT(!CALL(cuStreamCreate, AT(stream), 0) && !mark_often(stream));
    return OUT_OF_MEMORY;
}

/* With not one more byte to allocate, keeps so many streams busy that the driver would like more threads. */
static int streams(void) {
    word stream;
    take_device_memory();
    for (int count = 0; count < 8; count++) {
        TRY(cuStreamCreate, AT(stream), 1);
        int status = launch(wait, 1, stream, (word)flag);
        for (int more = 0; more < 100 && !status; more++) status = launch(mark, 1, stream, buffer);
        if (status) return status;
        usleep(5000);
    }
    *flag = 1;
    return mark_often(stream);
}

/* Each thread has a frame of 400 kB, and all of a block's exist at once. */
static int frames(void) {
    word *arguments[] = {&buffer};
    return finish(CALL(cuLaunchKernel, deep, 1, 1, 1, 1024, 1, 1, 0, 0, AT(arguments), 0));
}

static int compiles(void) { return finish(launch(mark, 1, 2, buffer)); }

#define WAY(function) {#function, function}
static const struct {
    const char *name;
    int (*run)(void);
} WAYS[] = {WAY(buffers), WAY(streams), WAY(frames), WAY(compiles)};

int main(int count, char **arguments) {
    EXPECT(count == 4);
    alarm(120);
    setvbuf(stdout, NULL, _IONBF, 0);
    word bytes = (word)atoi(arguments[2]) << 20;
    EXPECT(!setrlimit(strcmp(arguments[3], "addresses") ? RLIMIT_DATA : RLIMIT_AS, &(struct rlimit){bytes, bytes}));
    for (size_t way = 0; way < sizeof WAYS / sizeof *WAYS; way++) {
        if (strcmp(WAYS[way].name, arguments[1])) continue;
        int status = start();
        printf("%d\n", status ? status : WAYS[way].run());
        if (flag) *flag = 1;
        return 0;
    }
    return 1;
}
