"""The little that the plugin asks of the driver. It never loads the driver, nor starts it."""

import ctypes
import os
from pathlib import Path


def is_on_cardless() -> bool:
    """Whether this process has the environment of `cardless run`."""
    return b"/libcardless_runtime.so" in Path("/proc/self/maps").read_bytes()


def finish_queued_work() -> None:
    """Waits for the current context and the primary ones. An error stays for the program to meet."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return
    context, devices, flags, active = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    driver.cuCtxGetCurrent(ctypes.byref(context))
    if context:
        driver.cuCtxSynchronize()
    driver.cuDeviceGetCount(ctypes.byref(devices))
    for device in range(devices.value):
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
        if active and not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            driver.cuCtxSynchronize_v2(context)
            driver.cuDevicePrimaryCtxRelease_v2(device)
