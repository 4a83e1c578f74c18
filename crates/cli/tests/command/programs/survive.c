/* Treats the driver as rudely as real programs do. The first argument says how. Ends with 0 if all went as it should. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

static word spin, mark;

static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".visible .entry spin(.param .u64 flags) { .reg .b64 p; .reg .b32 v; .reg .pred q; ld.param.u64 p, [flags];"
    "  st.volatile.u32 [p+4], 1; again: ld.volatile.u32 v, [p]; setp.eq.u32 q, v, 0; @q bra again; ret; }"
    ".visible .entry mark(.param .u64 flags) { .reg .b64 p; ld.param.u64 p, [flags]; st.u32 [p], 1; ret; }";

static int start(void) {
    int status = load(PTX);
    if (status) return status;
    TRY(cuModuleGetFunction, AT(spin), module, AT("spin"));
    return CALL(cuModuleGetFunction, AT(mark), module, AT("mark"));
}

/* A kernel that runs until the first of the two flags is set. It sets the second when it starts. */
static volatile uint32_t *flags;
static int start_spinning(void) {
    word stream;
    TRY(cuMemAllocHost_v2, AT(flags), 8);
    TRY(cuStreamCreate, AT(stream), 1);
    return launch(spin, 256, stream, (word)flags);
}

static int finish_spinning(void) {
    flags[0] = 1;
    return CALL(cuCtxSynchronize, 0);
}

static void *keep_calling(void *unused) {
    for (word address; !CALL(cuCtxSetCurrent, context) && !CALL(cuMemAllocAsync, AT(address), 64, 2);) {
        launch(mark, 1, 2, address);
        CALL(cuMemFreeAsync, address, 2);
        CALL(cuStreamSynchronize, 2);
    }
    return unused;
}

static int start_everything(void) {
    pthread_t thread;
    EXPECT(!start() && !start_spinning() && !pthread_create(&thread, NULL, keep_calling, NULL));
    return 0;
}

/* A child has the parent's locks in any state, and none of its threads. */
static int forks(void) {
    EXPECT(!start_everything());
    for (int round = 0, status; round < 20; round++) {
        word address;
        if (!fork()) exit(CALL(cuMemAlloc_v2, AT(address), 4) != NOT_INITIALIZED || CALL(cuInit, 0) != NOT_INITIALIZED);
        EXPECT(wait(&status) > 0 && status == 0);
    }
    return finish_spinning();
}

static int exits(int microseconds) {
    EXPECT(!start_everything());
    usleep(microseconds);
    return 0;
}

static int closes(void) {
    for (int round = 0; round < 2; round++) {
        EXPECT(!start() && !start_spinning() && !dlclose(driver));
        while (!flags[1]) usleep(100);
        EXPECT((driver = dlopen("libcuda.so.1", RTLD_NOW)) && !finish_spinning() && !dlclose(driver));
    }
    return 0;
}

static int waits_for_ever(void) {
    EXPECT(!start() && !start_spinning());
    puts("waiting");
    fflush(stdout);
    CALL(cuCtxSynchronize, 0);
    return 1;
}

int main(int count, char **arguments) {
    const char *way = arguments[1];
    int number = count > 2 ? atoi(arguments[2]) : 0;
    alarm(120);
    if (!strcmp(way, "fork")) return forks();
    if (!strcmp(way, "exit")) return exits(number);
    if (!strcmp(way, "dlclose")) return closes();
    return waits_for_ever();
}
