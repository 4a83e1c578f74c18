/* Runs a kernel as often as the argument says, checks its result, and prints what the process then holds. */
#include <stdlib.h>

#include "driver.h"

enum { BLOCKS = 16, THREADS = 64, TURNS = 500 };

static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".visible .entry work(.param .u64 sum) { .reg .b64 p; .reg .b32 v, n; .reg .pred q; ld.param.u64 p, [sum];"
    "  mov.u32 v, %tid.x; mov.u32 n, 0; again: mad.lo.u32 v, v, v, n; add.u32 n, n, 1; setp.lt.u32 q, n, 500;"
    "  @q bra again; red.global.add.u32 [p], v; ret; }";

int main(int count, char **arguments) {
    word work, address;
    uint32_t launches = count > 1 ? atoi(arguments[1]) : 1, sum, expected = 0;
    EXPECT(!load(PTX));
    TRY(cuModuleGetFunction, AT(work), module, AT("work"));
    TRY(cuMemAlloc_v2, AT(address), sizeof sum);
    TRY(cuMemsetD32_v2, address, 0, 1);
    for (uint32_t done = 0; done < launches; done++) EXPECT(!launch(work, BLOCKS, 0, address));
    TRY(cuMemcpyDtoH_v2, AT(sum), address, sizeof sum);
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        uint32_t value = thread;
        for (uint32_t turn = 0; turn < TURNS; turn++) value = value * value + turn;
        expected += value * BLOCKS * launches;
    }
    EXPECT(sum == expected);
    /* A compiler's thread may end while they are read. */
    return system("cat /proc/$PPID/task/*/comm 2>/dev/null; cat /proc/$PPID/maps") != 0;
}
