"""A client of the driver, for the suites that the plugin's tests run."""

import ctypes
from functools import cache

PTX = b"""
.version 8.0
.target sm_90
.address_size 64
.entry fill(.param .u64 out) {
    .reg .u32 index, turn; .reg .u64 address; .reg .pred is_early;
    mov.u32 turn, 0;
dawdle:
    add.u32 turn, turn, 1;
    setp.lt.u32 is_early, turn, 20000;
    @is_early bra dawdle;
    mov.u32 index, %tid.x;
    ld.param.u64 address, [out];
    mad.wide.u32 address, index, 4, address;
    st.global.u32 [address], index;
}
"""
ELEMENTS = 8


@cache
def driver() -> ctypes.CDLL:
    library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


@cache
def kernel() -> ctypes.c_void_p:
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver().cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert driver().cuModuleGetFunction(ctypes.byref(function), module, b"fill") == 0
    return function


def launch(threads: int) -> ctypes.c_uint64:
    """Each thread writes one element. Nothing waits for the kernel, and the buffer is never freed."""
    buffer = ctypes.c_uint64()
    assert driver().cuMemAlloc_v2(ctypes.byref(buffer), 4 * ELEMENTS) == 0
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
    assert driver().cuLaunchKernel(kernel(), 1, 1, 1, threads, 1, 1, 0, None, arguments, None) == 0
    return buffer


def fill() -> None:
    host = (ctypes.c_uint32 * ELEMENTS)()
    assert driver().cuMemcpyDtoH_v2(host, launch(ELEMENTS), ctypes.sizeof(host)) == 0
    assert list(host) == list(range(ELEMENTS))


def run_ignoring_errors(body: bytes) -> None:
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    driver().cuModuleLoadData(ctypes.byref(module), b".version 8.0\n.target sm_90\n.entry k() { %s }" % body)
    driver().cuModuleGetFunction(ctypes.byref(function), module, b"k")
    driver().cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)


def overrun() -> None:
    launch(ELEMENTS + 1)
