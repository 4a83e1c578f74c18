/* Two warps store words that lie as many words apart as the argument says, in global and in shared memory. */
#include <stdlib.h>

#include "driver.h"

static const char PTX[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".file 1 \"<script>\033[2J.cu\"\n"
    ".visible .entry spread(.param .u64 out) { .reg .b64 p; .reg .b32 t, s; .shared .b32 tile[2048];\n"
    "  ld.param.u64 p, [out];\n mov.u32 t, %tid.x;\n"
    "  .loc 1 7 0\n ld.global.u32 s, [p];\n mul.lo.u32 t, t, s;\n mad.wide.u32 p, t, 4, p;\n st.global.u32 [p+128], t;\n"
    "  .loc 1 8 0\n mov.u32 s, tile;\n mad.lo.u32 s, t, 4, s;\n st.shared.u32 [s], t;\n ret; }\n";

int main(int count, char **arguments) {
    word kernel, buffer;
    int stride = atoi(arguments[1]);
    EXPECT(!load(PTX) && !CALL(cuModuleGetFunction, AT(kernel), module, (word)"spread"));
    EXPECT(!CALL(cuMemAlloc_v2, AT(buffer), 16384) && !CALL(cuMemcpyHtoD_v2, buffer, AT(stride), 4));
    EXPECT(!launch(kernel, 1, 0, buffer));
    if (count > 2) return 0;
    return CALL(cuCtxSynchronize, 0);
}
