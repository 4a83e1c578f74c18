/* Runs one kernel of 64 threads on a buffer of 252 bytes. The arguments are the kernel's name, and how to end. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".file 1 \"\033[2J[x](y){0}.cu\"\n"
    ".visible .entry overrun(.param .u64 out) { .reg .b64 p; .reg .b32 t; ld.param.u64 p, [out]; mov.u32 t, %tid.x;\n"
    "  .loc 1 7 0\n mad.wide.u32 p, t, 4, p; st.global.u32 [p], t; ret; }\n"
    ".visible .entry stuck(.param .u64 out) { bar.sync 1, 96; ret; }\n"
    ".visible .entry endless(.param .u64 out) { again: bra again; }\n"
    ".visible .entry idle(.param .u64 out) { ret; }\n";

int main(int count, char **arguments) {
    word kernel, buffer;
    EXPECT(count == 3 && !load(PTX));
    EXPECT(!CALL(cuModuleGetFunction, AT(kernel), module, (word)arguments[1]));
    EXPECT(!CALL(cuMemAlloc_v2, AT(buffer), 252) && !launch(kernel, 1, 0, buffer));
    if (!strcmp(arguments[2], "leave")) return 0;
    int status = CALL(cuCtxSynchronize, 0);
    if (!strcmp(arguments[2], "crash")) abort();
    printf("%d\n", status);
    return status ? 3 : 0;
}
