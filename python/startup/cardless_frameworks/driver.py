"""The driver's host tasks: work of the CPU that takes its turn on a stream, and that the checker sees.

This runs twice for each of PyTorch's operators, so C structures are written as arrays of 64-bit words.
"""

import ctypes
import functools
import itertools
from array import array
from collections.abc import Callable, Sequence
from typing import Any

READ, WRITE, MAY_BE_UNWRITTEN = 1, 2, 4
_ON_CALLING_THREAD = 1
_STREAM_CAPTURE_STATUS_NONE = 0
_ERROR_LAUNCH_FAILED = 719
_RECORDINGS_BETWEEN_SWEEPS = 4096

# Six words for each range: its name, its device address, the contiguous bytes there, the address and the number of its
# further axes, and how it is accessed. An axis is a count and a stride in bytes.
Ranges = list[int]
_RANGE_WORDS = 6
# A task's `run`, `destroy`, `data` and `flags`.
_Work = tuple[int, int, int, int]

_cuda = ctypes.CDLL("libcuda.so.1")
_cuda.cuCtxGetCurrent.argtypes = _cuda.cuCtxSetCurrent.argtypes = [ctypes.c_void_p]
_libc = ctypes.CDLL(None)
_Run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


class DriverError(RuntimeError):
    pass


class _Call(ctypes.Structure):
    _fields_ = [
        ("pointers", ctypes.POINTER(ctypes.c_uint64)),
        ("map", ctypes.c_void_p),
        ("fail", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)),
    ]


def _check(status: int) -> None:
    if status:
        message = ctypes.c_char_p()
        _cuda.cuGetErrorString(status, ctypes.byref(message))
        raise DriverError(f"CUDA error: {(message.value or b'unknown error').decode()}")


@functools.cache
def _extension(name: str, *parameters: Any) -> Any:
    """One of the functions that only cardless's driver has."""
    address = ctypes.c_void_p()
    _check(_cuda.cuGetProcAddress_v2(name.encode(), ctypes.byref(address), 12000, ctypes.c_uint64(0), None))
    return ctypes.CFUNCTYPE(ctypes.c_int, *parameters)(address.value or 0)


@functools.cache
def _primary_context(device: int) -> int:
    context = ctypes.c_void_p()
    _check(_cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    return context.value or 0


_texts: list[Any] = []


@functools.cache
def text(name: str) -> int:
    """The address of a C string that is never freed."""
    buffer = ctypes.create_string_buffer(name.encode())
    _texts.append(buffer)
    return ctypes.addressof(buffer)


def _launch(device: int, stream: int, name: str, ranges: Ranges, work: _Work) -> None:
    # The task, room for the current context, and the ranges.
    words = array("Q", [text(name), 0, len(ranges) // _RANGE_WORDS, *work, 0, *ranges])
    task = words.buffer_info()[0]
    words[1] = task + 64
    # The null stream is that of the current context. A thread with none keeps this one, as after any runtime call.
    _cuda.cuCtxGetCurrent(task + 56)
    current, wanted = words[7], _primary_context(device)
    if current != wanted:
        _cuda.cuCtxSetCurrent(wanted)
    status = _extension("cardlessLaunchTask", ctypes.c_void_p, ctypes.c_void_p)(stream, task)
    if current and current != wanted:
        _cuda.cuCtxSetCurrent(current)
    if status:
        _check(status)


def borrow(device: int, stream: int, name: str, ranges: Ranges) -> Sequence[int]:
    """Waits for the stream's earlier work, and returns the host address of each range.

    The checker counts the accesses as the stream's, and does not take the wait for the program's own.
    """
    pointers = array("Q", ranges[::_RANGE_WORDS])
    _launch(device, stream, name, ranges, (0, 0, pointers.buffer_info()[0], _ON_CALLING_THREAD))
    return pointers


def sleep(device: int, stream: int, microseconds: int) -> None:
    """Keeps a stream busy, and returns at once."""
    _launch(device, stream, "sleep", [], (_address(_libc.usleep), 0, microseconds, 0))


def is_capturing(stream: int) -> bool:
    """For any stream but the null one, which cannot capture."""
    status = ctypes.c_int(_STREAM_CAPTURE_STATUS_NONE)
    _check(_cuda.cuStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status)))
    return status.value != _STREAM_CAPTURE_STATUS_NONE


class _Node:
    """A captured task. The driver posts its semaphore once no graph holds it. A Python callback could deadlock."""

    def __init__(self, run: Callable[[Sequence[int]], None], range_count: int) -> None:
        self.run, self.range_count = run, range_count
        self.semaphore = (ctypes.c_uint64 * 4)()
        _libc.sem_init(self.semaphore, 0, 0)


# By the address of the semaphore.
_nodes: dict[int, _Node] = {}
_recordings = itertools.count()


def record(device: int, stream: int, name: str, ranges: Ranges, run: Callable[[Sequence[int]], None]) -> None:
    """Adds a node to the graph that the stream captures. Each launch calls `run` with the ranges' host addresses."""
    if next(_recordings) % _RECORDINGS_BETWEEN_SWEEPS == 0:
        for key, node in list(_nodes.items()):
            if _libc.sem_trywait(node.semaphore) == 0:
                del _nodes[key]
    node = _Node(run, len(ranges) // _RANGE_WORDS)
    key = ctypes.addressof(node.semaphore)
    _nodes[key] = node
    _launch(device, stream, name, ranges, (_address(_RUN_NODE), _address(_libc.sem_post), key, _ON_CALLING_THREAD))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _run_node(key: int, address: int) -> int:
    call = _Call.from_address(address)
    node = _nodes[key]
    try:
        node.run(call.pointers[: node.range_count])
    except BaseException as error:
        call.fail(address, f"{type(error).__name__}: {error}".encode())
        return _ERROR_LAUNCH_FAILED
    return 0


_RUN_NODE = _Run(_run_node)


def set_caller(place: str | None) -> None:
    """Tells the checker which line of the program this thread's calls come from."""
    _extension("cardlessSetCaller", ctypes.c_char_p)(place.encode(errors="replace") if place else None)
