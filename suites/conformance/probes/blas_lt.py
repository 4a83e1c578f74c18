"""cuBLASLt: epilogues, orders, batches, scales and eight-bit floats."""

import numpy as np
from libraries import Buffer, call, close, make, noise, status
from registry import add, probe

F32, F16, BF16, E4M3, E5M2, I8, I32 = 0, 2, 14, 28, 29, 3, 10
ATTRIBUTES = dict(
    pointer_mode=(2, "i4"), transa=(3, "i4"), transb=(4, "i4"), epilogue=(7, "i4"), bias=(8, "i8"), aux=(11, "i8"),
    aux_ld=(12, "i8"), a_scale=(17, "i8"), b_scale=(18, "i8"), d_scale=(20, "i8"), amax=(21, "i8"),
    a_mode=(31, "i4"), b_mode=(32, "i4"),
)  # fmt: skip


def set_attribute(kind, descriptor, number, value, numpy_type):
    value = np.array([getattr(value, "address", value)], numpy_type)
    return status(f"cublasLt{kind}SetAttribute", descriptor, number, value, value.nbytes)


def layout(kind, rows, cols, ld=None, by_rows=False, batch=1):
    made = make("cublasLtMatrixLayoutCreate", kind, rows, cols, ld or (cols if by_rows else rows))
    for number, value, numpy_type in [(1, by_rows, "i4"), (5, batch, "i4"), (6, rows * cols, "i8")]:
        set_attribute("MatrixLayout", made, number, value, numpy_type)
    return made


def matmul(buffers, layouts, compute=68, scale=F32, alpha=None, beta=0.5, **attributes):
    """The statuses of the choice of an algorithm, and of the product."""
    handle, descriptor = make("cublasLtCreate"), make("cublasLtMatmulDescCreate", compute, scale)
    for name, value in attributes.items():
        set_attribute("MatmulDesc", descriptor, ATTRIBUTES[name][0], value, ATTRIBUTES[name][1])
    preference, result, count = make("cublasLtMatmulPreferenceCreate"), np.zeros(96, "u1"), np.zeros(1, "i4")
    set_attribute("MatmulPreference", preference, 1, 1 << 22, "i8")
    chosen = status("cublasLtMatmulAlgoGetHeuristic", handle, descriptor, *layouts, preference, 1, result, count)
    scalar = {F32: "f4", I32: "i4", F16: "f2"}[scale]
    (a, b, c, d), alpha, beta = (
        zip(buffers, layouts),
        np.array([2], scalar) if alpha is None else alpha,
        np.array([beta], scalar),
    )
    room = Buffer(np.zeros(1 << 22, "u1"))
    return str(
        [
            chosen,
            status(
                "cublasLtMatmul",
                handle,
                descriptor,
                alpha,
                *a,
                *b,
                beta,
                *c,
                *d,
                result if count[0] else 0,
                room,
                1 << 22,
                0,
            ),
        ]
    )


def epilogue(rng, number):
    m, n, k = 16, 8, 8
    a, b, c, d, bias = (Buffer(noise(rng, size, "f2")) for size in (m * k, k * n, m * n, m * n, m))
    is_mask = number in (130, 134, 136, 152)
    aux = Buffer(rng.randint(0, 256, (n, 16)), "u1") if is_mask else Buffer(noise(rng, m * n, "f2"))
    layouts = [
        layout(F16, m, k),
        layout(F16, n, k) if number == 512 else layout(F16, k, n),
        layout(F16, m, n),
        layout(F16, m, n),
    ]
    given = dict(epilogue=number, bias=bias, aux=aux, aux_ld=128 if is_mask else m, transb=number == 512)
    yield "statuses", matmul([a, b, c, d], layouts, **given)
    yield close("D and the bias", [d.get(), bias.get()], "f2", 2)
    yield ("mask", aux.get()[:, :2]) if is_mask else close("aux", [aux.get()], "f2")


for number in (1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512):
    add(f"epilogue.{number}", epilogue, number)


@probe
def orders_and_batches(rng):
    a, b, c, d = (Buffer(noise(rng, 24, "f4")) for _ in range(4))
    for orders in [(0, 0, 0, 0), (1, 1, 1, 1), (1, 0, 0, 0), (0, 1, 1, 1)]:
        layouts = [
            layout(F32, *shape, by_rows=order, batch=2)
            for shape, order in zip([(2, 3), (2, 4), (3, 4), (3, 4)], orders)
        ]
        yield f"statuses {orders}", matmul([a, b, c, d], layouts, transa=1)
        yield close(f"D {orders}", [d.get()], "f4")
    layouts = [layout(F32, 4, 4) for _ in range(4)]
    yield "alpha for each row", matmul([a, b, c, d], layouts, alpha=Buffer([1, 2, 3, 4], "f4"), pointer_mode=4)
    yield close("D by rows", [d.get()], "f4")
    transform = make("cublasLtMatrixTransformDescCreate", F32)
    set_attribute("MatrixTransformDesc", transform, 2, 1, "i4")
    two = np.float32([2])
    call(
        "cublasLtMatrixTransform",
        make("cublasLtCreate"),
        transform,
        two,
        a,
        layout(F32, 3, 4),
        two,
        b,
        layout(F32, 4, 3),
        d,
        layout(F32, 4, 3, by_rows=True),
        0,
    )
    yield close("transform", [d.get()], "f4")


@probe
def eight_bit_floats(rng):
    a, b = (Buffer(rng.randint(0x28, 0x40, 256) | rng.randint(0, 2, 256) << 7, "u1") for _ in range(2))
    c, d, amax = Buffer(np.zeros(256, "f4")), Buffer(np.zeros(256, "f4")), Buffer([0], "f4")
    scales = dict(transa=1, beta=0, a_scale=Buffer([2], "f4"), b_scale=Buffer([0.25], "f4"))

    def square(*kinds):
        return [layout(kind, 16, 16) for kind in kinds]

    yield "into float", matmul([a, b, c, d], square(E4M3, E5M2, F32, F32), **scales)
    yield close("floats", [d.get()], "f2")
    yield (
        "into fp8",
        matmul([a, b, c, d], square(E4M3, E4M3, BF16, E4M3), d_scale=Buffer([64], "f4"), amax=amax, **scales),
    )
    yield "fp8", d.get().view("u1")[:256]
    yield close("amax", [amax.get()], "f2")
    vectors = scales | dict(
        a_mode=3, b_mode=3, a_scale=Buffer(noise(rng, 16, "f4")), b_scale=Buffer(noise(rng, 16, "f4"))
    )
    yield "scaled by vectors", matmul([a, b, c, d], square(E4M3, E4M3, F16, F16), **vectors)
    yield close("scaled", [d.get().view("f2")[:256]], "f2")
    for kinds in [(E5M2, E5M2, F32, F32), (E4M3, E4M3, E4M3, E4M3), (E4M3, E4M3, F16, E5M2), (E4M3, F16, F16, F16)]:
        yield f"types {kinds}", matmul([a, b, c, d], square(*kinds), transa=1, beta=0)
    yield "not transposed", matmul([a, b, c, d], square(E4M3, E4M3, F32, F32), beta=0)
    for m, n, k in [(16, 16, 8), (4, 16, 16), (2, 16, 16), (16, 3, 16)]:
        layouts = [layout(E4M3, k, m), layout(E4M3, k, n), layout(F32, m, n), layout(F32, m, n)]
        yield f"{m} by {n} by {k}", matmul([a, b, c, d], layouts, transa=1, beta=0)


@probe
def refusals(rng):
    buffers, square = [Buffer(np.zeros(256, "f4")) for _ in range(4)], layout(F32, 8, 8)
    yield "shapes", matmul(buffers, [layout(F32, 8, 4), square, square, square])
    yield "leading dimension", matmul(buffers, [layout(F32, 8, 8, 4), square, square, square])
    yield "batch counts", matmul(buffers, [layout(F32, 8, 8, batch=2), square, square, square])
    yield "one A for a batch", matmul(buffers, [square] + [layout(F32, 8, 8, batch=2)] * 3)
    yield "mixed inputs", matmul(buffers, [layout(F16, 8, 8), square, square, square])
    yield "scale type", matmul(buffers, [square] * 4, scale=F16)
    yield "epilogue by rows", matmul(buffers, [layout(F32, 8, 8, by_rows=True)] * 4, epilogue=4, bias=buffers[0])
    yield "no bias", matmul(buffers, [square] * 4, epilogue=4)
    yield "scale of a float", matmul(buffers, [square] * 4, a_scale=buffers[0])
    yield "int8", matmul(buffers, [layout(kind, 8, 8) for kind in (I8, I8, I32, I32)], 72, I32, np.int32([1]), transa=1)
    yield "size of an attribute", set_attribute("MatrixLayout", square, 2, 8, "i4")
    yield "unknown attribute", set_attribute("MatrixLayout", square, 99, 8, "i4")
