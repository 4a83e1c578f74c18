"""OpenGL through ctypes, in a context that EGL makes on a device, with no display."""

import ctypes as C
import functools

import numpy as np
from driver import _argument, i32, u32, u64

ARRAY_BUFFER, DYNAMIC_DRAW = 0x8892, 0x88E8
PLATFORM_DEVICE, OPENGL_API, NONE = 0x313F, 0x30A2, 0x3038


@functools.cache
def function(name):
    find = C.CDLL("libEGL.so.1").eglGetProcAddress
    find.restype = C.c_void_p
    return C.CFUNCTYPE(u64)(find(name.encode()))


def gl(name, *args):
    """Call a function of OpenGL or EGL. ctypes objects go by reference."""
    return function(name)(*map(_argument, args))


def new(name):
    """Call a function such as glGenBuffers for one name."""
    gl(name, 1, out := u32())
    return out.value


def start():
    """Make a context current, and return its display and itself."""
    gl("eglQueryDevicesEXT", 1, device := u64(), i32())
    display = gl("eglGetPlatformDisplayEXT", PLATFORM_DEVICE, device.value, None)
    gl("eglInitialize", display, None, None)
    gl("eglBindAPI", OPENGL_API)
    context = gl("eglCreateContext", display, None, None, np.int32([NONE]))
    if not context or not gl("eglMakeCurrent", display, None, None, context) & 1:
        raise RuntimeError("EGL made no OpenGL context")
    return display, context


def buffer(data):
    gl("glBindBuffer", ARRAY_BUFFER, name := new("glGenBuffers"))
    gl("glBufferData", ARRAY_BUFFER, data.nbytes, data, DYNAMIC_DRAW)
    return name


def read_buffer(name, count):
    gl("glGetNamedBufferSubData", name, 0, 4 * count, words := np.zeros(count, np.uint32))
    return words.tolist()
