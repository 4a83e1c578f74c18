/* Ignores every error and ends with 0. The arguments are a kernel's body, and a habit. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "driver.h"

static word buffer;
static void release(void) { CALL(cuMemFree_v2, buffer); }

int main(int count, char **arguments) {
    EXPECT(count == 3);
#define HAS(habit) !strcmp(arguments[2], habit)
    char ptx[1024];
    word kernel = 0, table, runtime[2] = {0x6cfbd56b};
    snprintf(ptx, sizeof ptx, ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out) {"
             ".reg .b64 p; ld.param.u64 p, [out]; %s }", arguments[1]);
    /* As a global's destructor is, it is registered before the driver starts. */
    atexit(release);
    if (HAS("chdir")) EXPECT(!chdir("/"));
    if (HAS("clearenv")) clearenv();
    load(ptx);
    if (HAS("own-runtime")) CALL(cuGetExportTable, AT(table), AT(runtime));
    CALL(cuModuleGetFunction, AT(kernel), module, AT("k"));
    CALL(cuMemAlloc_v2, AT(buffer), 4);
    if (HAS("descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        while (open("/dev/null", O_RDONLY) >= 0) {}
    }
    if (HAS("full-disk")) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    }
    launch(kernel, HAS("empty-grid") ? 0 : 1, 0, buffer);
    CALL(cuCtxSynchronize, 0);
    return 0;
}
