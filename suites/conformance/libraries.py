"""The CUDA libraries through ctypes. A call names its arguments, and the libraries' tables put them in order."""

import ctypes as C
import functools
import os
from pathlib import Path

import driver
import numpy as np
from registry import Observation

TABLES = Path(__file__).resolve().parents[2] / "crates/libraries/tables"
SONAMES = {"cublas": 13, "cublasLt": 13, "cufft": 12, "curand": 10, "cusolver": 12, "cusparse": 12}
TYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "c32": "c8", "c64": "c16", "i32": "i4", "i64": "i8", "u32": "u4"}
DATA_TYPES = {"f2": 2, "f4": 0, "f8": 1, "c8": 4, "c16": 5, "i1": 3, "i4": 10}
LETTERS = {"S": "f4", "D": "f8", "C": "c8", "Z": "c16"}


@functools.cache
def signatures(table):
    rows = (line.split() for line in (TABLES / f"{table}.txt").read_text().splitlines()[1:])
    return {name.partition(":")[0]: dict(word.split(":") for word in words) for name, *words in rows}


@functools.cache
def library(table):
    """The one beside the driver under test, or else the one on the loader's path."""
    name = f"lib{table}.so.{SONAMES[table]}"
    return C.CDLL(str(Path(os.environ["LIBCUDA"]).with_name(name)) if "LIBCUDA" in os.environ else name)


def table_of(function):
    return max((table for table in SONAMES if function.startswith(table)), key=len)


def parameters(function):
    return signatures(table_of(function))[function]


class Buffer:
    """An array in device memory, which remembers how it began."""

    def __init__(self, values, kind=None):
        self.before = np.array(values, kind, order="C")
        self.address = driver.upload(self.before) if self.before.size else 0

    def get(self):
        return driver.download(self.address, self.before.shape, self.before.dtype)


def pointers(buffers):
    return Buffer([buffer.address for buffer in buffers], "u8")


def _argument(value, kind):
    if kind in ("f32", "f64"):
        return (C.c_float if kind == "f32" else C.c_double)(value)
    if isinstance(value, np.ndarray):
        return C.c_void_p(value.ctypes.data)
    return C.c_int64(value.address if isinstance(value, Buffer) else int(value or 0))


def status(function, *ordered, **named):
    """Calls a function. Arguments that it does not have are left out, and those that are not given are zero."""
    kinds = parameters(function)
    given = named | dict(zip(kinds, ordered))
    return getattr(library(table_of(function)), function)(*(_argument(given.get(n, 0), k) for n, k in kinds.items()))


def call(function, *ordered, **named):
    if code := status(function, *ordered, **named):
        raise RuntimeError(f"{function}: status {code}")


def make(function, *rest):
    """Calls a function whose first parameter receives a handle."""
    handle = np.zeros(1, "i8")
    call(function, handle, *rest)
    return int(handle[0])


def noise(rng, shape, kind):
    """Multiples of 1/64 from -1 to 1, which every floating-point type holds exactly."""
    real, imaginary = (rng.randint(-64, 65, shape) / 64 for _ in range(2))
    return (real + 1j * imaginary if np.dtype(kind).kind == "c" else real).astype(kind)


def close(label, arrays, kind, slack=1):
    """Numbers that may differ by the rounding of `kind`."""
    flat = np.concatenate([np.ravel(array).astype(np.result_type(kind, "f4")) for array in arrays] or [np.zeros(0)])
    tolerance = 200 * slack * float(np.finfo(kind).eps) if np.dtype(kind).itemsize > 2 else 4e-3 * slack
    return Observation(label, flat.view(flat.real.dtype), tolerance, tolerance)


def changes(buffers, kind, slack=1):
    """Which elements of the buffers have changed, and what they are now."""
    after = [buffer.get().ravel() for buffer in buffers]
    changed = [now != buffer.before.ravel() for buffer, now in zip(buffers, after)]
    yield "written", np.packbits(np.concatenate(changed))
    yield close("values", [now[where] for now, where in zip(after, changed)], kind, slack)
