"""cuBLAS: every routine in every type, on arguments that are chosen by their names; statuses; compute types."""

import itertools
import re

import numpy as np
from libraries import (
    DATA_TYPES,
    TYPES,
    Buffer,
    call,
    changes,
    close,
    make,
    noise,
    parameters,
    pointers,
    signatures,
    status,
)
from registry import add, probe

ROUTINES = re.compile(
    r"cublas(I[sdcz]am..|(Sc|Dz|[SD])(nrm2|asum)|(Cs|Zd|[SDCZ])(scal|rot)|[SDCZ](axpy|copy|swap|dot.?|rotm|..[ms]v|ger.?"
    r"|(sy|he|sp|hp)r2?k?x?|(ge|sy|he|tr)mm|trsm|geam|dgmm|tpttr|trttp)|Hgemm|(HSH|HSS)gemv)(_v2|Batched|StridedBatched)?$"
)
SIZES = dict(m=3, n=4, k=2, kl=1, ku=2, lda=5, ldb=6, ldc=7, batchCount=2)
SIZES |= dict(strideA=25, strideB=30, strideC=28, stridex=9, stridey=13)
CHOICES = dict(trans=3, transa=3, transb=3, uplo=2, diag=2, side=2, mode=2)
SCALARS = ("alpha", "beta", "c", "s", "result", "param")


def arguments(rng, function, handle):
    """Arguments that suit any routine, and the buffers among them. A's diagonals are large, in every storage."""
    given, buffers = dict(SIZES, handle=handle, incx=rng.choice([1, 2, -1]), incy=rng.choice([1, 3, -2])), []
    for name, kind in parameters(function).items():
        if name in CHOICES:
            given[name] = rng.randint(CHOICES[name])
        elif name in SCALARS:
            given[name] = noise(rng, 5, TYPES[kind[1:]]) + 2 * (name == "alpha")
        elif kind.strip("*") in TYPES and kind[0] == "*":
            values = [noise(rng, 64, TYPES[kind.strip("*")]) for _ in range(1 + kind.startswith("**"))]
            members = [Buffer(value + 3 * name.startswith("A")) for value in values]
            given[name] = pointers(members) if len(members) > 1 else members[0]
            buffers += members
    if "param" in given:
        given["param"][0] = rng.randint(-2, 2)
    if re.search(r"^cublas[CZ](sy|he)r2?k", function) and given["trans"]:
        given["trans"] = 1 if "sy" in function else 2
    return given, buffers


def routine(rng, function):
    handle, statuses, results, buffers = make("cublasCreate_v2"), [], [], []
    for _ in range(6):
        given, used = arguments(rng, function, handle)
        statuses.append(status(function, **given))
        results += [given["result"][0]] if "result" in given else []
        buffers += used
    kind = buffers[-1].before.dtype
    yield "statuses", str(statuses)
    yield from [close("results", results, kind)] if results else changes(buffers, kind)


for function in filter(ROUTINES.match, signatures("cublas")):
    if "handle" in parameters(function):
        add(function.removeprefix("cublas").removesuffix("_v2"), routine, function)
for function in ("cublasSgemm_v2_64", "cublasIdamax_v2_64", "cublasZtrsmBatched_64"):
    add(function.removeprefix("cublas"), routine, function)


@probe
def bad_arguments(rng):
    handle = make("cublasCreate_v2")
    names = "Saxpy Sdot Snrm2 Sgemv Sgbmv Ssymv Stbsv Sger Sspr2 Sgemm Ssyrk Csyrk Cherk Ssymm Strsm Strmm"
    for function in [f"cublas{name}_v2" for name in names.split()] + [
        "cublasSgeam",
        "cublasSdgmm",
        "cublasSgemmStridedBatched",
    ]:
        given = arguments(rng, function, handle)[0] | dict(incx=1, incy=1, trans=0)
        for name in (name for name, kind in parameters(function).items() if kind in ("i32", "enum")):
            values = [1, 2, 7] if name == "trans" else [7] if name in CHOICES else [-1, 0]
            yield (
                f"{function}, {name} in {values}",
                str([status(function, **given | {name: value}) for value in values]),
            )
        yield f"{function}, no handle", status(function, **given | dict(handle=0))
    given = arguments(rng, "cublasSgemm_v2", handle)[0]
    yield "no alpha", status("cublasSgemm_v2", **given | dict(alpha=0))
    yield "math modes", str([status("cublasSetMathMode", handle, mode) for mode in (0, 1, 2, 3, 4, 5, 16, 19, 32)])
    yield "pointer mode 2", status("cublasSetPointerMode_v2", handle, 2)
    yield "unaligned workspace", status("cublasSetWorkspace_v2", handle, Buffer(np.zeros(999)).address + 16, 1024)


@probe
def zero_scalars_hide_nans(rng):
    handle = make("cublasCreate_v2")
    for alpha, beta, k in [(1, 0, 2), (0, 1, 2), (0, 0, 2), (1, 2, 0)]:
        a, c = Buffer(np.full(4, 1 if alpha else np.nan), "f4"), Buffer(np.full(4, 1 if beta else np.nan), "f4")
        call("cublasSgemm_v2", handle, 0, 0, 2, 2, k, np.float32([alpha]), a, 2, a, 2, np.float32([beta]), c, 2)
        yield f"gemm, alpha {alpha}, beta {beta}, k {k}", str(c.get())
    x = Buffer([np.nan, 1], "f4")
    call("cublasSscal_v2", handle, 2, np.float32([0]), x, 1)
    yield "scal by 0", str(x.get())


@probe
def scalars_on_the_device(rng):
    handle, x, y, result = make("cublasCreate_v2"), *(Buffer(noise(rng, 4, "f8")) for _ in range(3))
    call("cublasSetPointerMode_v2", handle, 1)
    call("cublasDdot_v2", handle, 4, x, 1, y, 1, result)
    call("cublasDaxpy_v2", handle, 4, result, x, 1, y, 1)
    yield from changes([x, y, result], "f8")


@probe
def rotations(rng):
    handle = make("cublasCreate_v2")
    for a, b in [(3, 4), (-4, 3), (0, 2), (2, 0), (0, 0), (-1, -1)]:
        real, complex_ = (
            [np.float64([x]) for x in (a, b, 9, 9)],
            [np.complex128([x]) for x in (a * 1j + a, b - 2j * b, 9, 9)],
        )
        call("cublasDrotg_v2", handle, *real)
        call("cublasZrotg_v2", handle, *complex_)
        yield close(f"rotg of {a}, {b}", real + complex_, "c16")
    for four in [(1, 2, 3, 1), (1, 2, 1, 3), (1, 2, 3, 0), (-1, 1, 1, 1), (1e-9, 1, 1e9, 1), (1e9, 1e9, 1, 2)]:
        values = [np.float64([x]) for x in four] + [np.zeros(5)]
        call("cublasDrotmg_v2", handle, *values)
        yield close(f"rotmg of {four}", values, "f8", 1e6)


def gemm_ex(handle, a, b, kind, compute, scalar="f4", algo=-1):
    """The transpose of `a`, times `b`. Both hold their columns in rows."""
    (m, k), n, types = a.shape, len(b), DATA_TYPES[a.dtype.str[1:]]
    c, one, zero = Buffer(np.zeros((n, m), kind)), np.ones(1, scalar), np.zeros(1, scalar)
    call(
        "cublasGemmEx",
        handle,
        1,
        0,
        m,
        n,
        k,
        one,
        Buffer(a),
        types,
        k,
        Buffer(b),
        types,
        k,
        zero,
        c,
        DATA_TYPES[kind],
        m,
        compute,
        algo,
    )
    return c.get()


@probe
def compute_types(rng):
    handle, zeros, types = make("cublasCreate_v2"), Buffer(np.zeros(4096)), (2, 14, 0, 1, 4, 5, 3, 10)
    given = dict(handle=handle, transa=1, m=16, n=16, k=16, lda=16, ldb=16, ldc=16, algo=-1, A=zeros, B=zeros)
    given |= dict(alpha=np.zeros(2), beta=np.zeros(2), C=Buffer(np.zeros(4096)))
    for compute in (64, 68, 69, 70, 72, 74, 75, 77, 0, 1, 2, 50):
        pairs = list(itertools.product(types, types))
        codes = [status("cublasGemmEx", **given, Atype=a, Btype=a, Ctype=c, computeType=compute) for a, c in pairs]
        yield (
            f"compute type {compute}",
            f"{[pair for pair, code in zip(pairs, codes) if not code]}, else {set(codes) - {0}}",
        )
    integers = given | dict(Atype=3, Btype=3, Ctype=10, computeType=72, alpha=np.int32([1]))
    for change in [dict(lda=17), dict(ldc=17), dict(transa=0), dict(transb=1), dict(m=5, n=3, k=7)]:
        yield f"int8 with {change}", status("cublasGemmEx", **integers | change)


@probe
def rounded_inputs(rng):
    """A product with the identity shows how the other factor was rounded."""
    handle, eye = make("cublasCreate_v2"), np.eye(256, dtype="f4")
    a = np.tile((1 + np.arange(256) / 2**13).astype("f4"), (256, 1))
    for label, mode, compute, algo in [("plain", 0, 68, -1), ("tf32", 0, 77, -1), ("half", 0, 74, -1), ("bfloat16", 0, 75, -1),
        ("tf32 mode", 3, 68, -1), ("tensor mode", 1, 68, -1), ("pedantic", 3, 69, -1), ("tensor algorithm", 0, 68, 99)]:  # fmt: skip
        call("cublasSetMathMode", handle, mode)
        yield label, gemm_ex(handle, a, eye, "f4", compute, algo=algo)[:128, 0]


@probe
def sums_in_half(rng):
    handle, a, ones = make("cublasCreate_v2"), np.zeros((256, 256), "f2"), np.ones((256, 256), "f2")
    a[:, 0], a[0, 16:], a[1, 16:], a[2, :32], a[2, 32:64] = 2048, 1 / 32, 1 / 8, 4096, -4096
    yield "in half", str(gemm_ex(handle, a, ones, "f2", 64, "f2")[0, :3])
    yield "in float", str(gemm_ex(handle, a, ones, "f2", 68)[0, :3])
    small = rng.randint(-128, 128, (2, 8, 64)).astype("i1")
    yield "int8", gemm_ex(handle, *small, "i4", 72, "i4")


def batched_factors(rng, letter, kind):
    handle, host_info = make("cublasCreate_v2"), np.int32([9])
    a, b, c, tall, sides, other, tau = ([Buffer(noise(rng, (4, 5), kind)) for _ in range(2)] for _ in range(7))
    pivots, info = Buffer(np.zeros(8, "i4")), Buffer(np.full(2, 9, "i4"))
    call(f"cublas{letter}matinvBatched", handle, 4, pointers(a), 5, pointers(other), 5, info, 2)
    call(f"cublas{letter}getrfBatched", handle, 4, pointers(a), 5, pivots, info, 2)
    call(f"cublas{letter}getrsBatched", handle, 2, 4, 2, pointers(a), 5, pivots, pointers(b), 5, host_info, 2)
    call(f"cublas{letter}getriBatched", handle, 4, pointers(a), 5, pivots, pointers(c), 5, info, 2)
    yield "pivots", str(pivots.get())
    yield close("LU", [buffer.get() for buffer in a + b + c + other], kind, 10)
    call(f"cublas{letter}gelsBatched", handle, 0, 5, 3, 2, pointers(tall), 5, pointers(sides), 5, host_info, info, 2)
    yield close("least squares", [buffer.get()[:2, :3] for buffer in sides], kind, 10)
    fresh = [Buffer(buffer.before) for buffer in tall]
    call(f"cublas{letter}geqrfBatched", handle, 5, 3, pointers(fresh), 5, pointers(tau), host_info, 2)
    yield close("QR", [buffer.get() for buffer in fresh + tau], kind)
    singular = Buffer([[1, 2, 3], [2, 4, 6], [0, 0, 1]], kind)
    call(f"cublas{letter}getrfBatched", handle, 3, pointers([singular]), 3, pivots, info, 1)
    yield "singular", f"{info.get()[0]}, {pivots.get()[:3]}"


add("batched_factors.D", batched_factors, "D", "f8")
add("batched_factors.C", batched_factors, "C", "c8")
