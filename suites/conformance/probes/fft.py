"""cuFFT: each kind of plan in each layout, and the statuses of mistakes."""

import numpy as np
from libraries import Buffer, call, close, make, noise, status
from registry import add, probe

KINDS = dict(C2C=(0x29, "c8", "c8"), R2C=(0x2A, "f4", "c8"), C2R=(0x2C, "c8", "f4"))
KINDS |= dict(Z2Z=(0x69, "c16", "c16"), D2Z=(0x6A, "f8", "c16"), Z2D=(0x6C, "c16", "f8"))


def transform(rng, name, sizes, layout):
    code, source, target = KINDS[name]
    half = sizes if source[0] == target[0] else [*sizes[:-1], sizes[-1] // 2 + 1]
    shapes = [half if kind[0] == "c" else sizes for kind in (source, target)]
    axes = range(1, len(sizes) + 1)
    values = (
        np.fft.rfftn(noise(rng, (2, *sizes), "f8"), axes=axes) / 8
        if target[0] == "f"
        else noise(rng, (2, *sizes), source)
    )
    embeddings, strides = [np.int32(shape) for shape in shapes], (1, 1)
    if layout == "advanced":
        embeddings, strides = [embedding + 1 for embedding in embeddings], (2, 3)
    elif layout == "in_place" and half != sizes:
        embeddings[source[0] == "c"][-1] = 2 * half[-1]
    stored = [
        np.zeros((2, *embedding, stride), kind)
        for embedding, stride, kind in zip(embeddings, strides, (source, target))
    ]
    stored[0][(slice(None), *map(slice, shapes[0]), 0)] = values
    given = [
        (embedding if layout == "advanced" else 0, stride, array[0].size)
        for embedding, stride, array in zip(embeddings, strides, stored)
    ]
    plan = make("cufftPlanMany", len(sizes), np.int32(sizes), *given[0], *given[1], code, 2)
    first = Buffer(stored[0])
    second = first if layout == "in_place" else Buffer(stored[1])
    call(f"cufftExec{name}", plan, first, second, 1 if len(sizes) == 2 else -1)
    result = second.get().ravel().view(target).reshape(stored[1].shape)
    yield close("output", [result[(slice(None), *map(slice, shapes[1]), 0)]], target, 10)


for name in KINDS:
    for sizes in [[12], [7], [4, 6], [3, 2, 5]] if "Z" not in name else [[3, 5]]:
        for layout in ("basic", "in_place", "advanced"):
            add(f"{name}.{'x'.join(map(str, sizes))}.{layout}", transform, name, sizes, layout)


def make_extended(sizes, types):
    plan = make("cufftCreate")
    return plan, status(
        "cufftXtMakePlanMany",
        plan,
        len(sizes),
        np.int64(sizes),
        0,
        1,
        1,
        types[0],
        0,
        1,
        1,
        types[1],
        1,
        np.zeros(1, "u8"),
        types[2],
    )


@probe
def half_precision(rng):
    source, target = Buffer(noise(rng, 32, "f2")), Buffer(np.zeros(32, "f2"))
    call("cufftXtExec", make_extended([16], (6, 6, 6))[0], source, target, -1)
    yield close("16 points", [target.get()], "f2", 4)
    yield "12 points", make_extended([12], (6, 6, 6))[1]
    yield "mixed types", str([make_extended([8], types)[1] for types in [(0, 0, 4), (4, 5, 4), (0, 4, 5), (0, 4, 0)]])


@probe
def mistakes(rng):
    out, data, size = np.zeros(1, "i4"), Buffer(np.zeros(64, "c16")), np.zeros(1, "u8")
    for nx, code, batch in [(0, 0x29, 1), (-1, 0x29, 1), (1, 0x29, 1), (8, 5, 1), (8, 0x29, 0), (8, 0x29, -1)]:
        yield f"{nx} points of type {code}, {batch} times", status("cufftPlan1d", out, nx, code, batch)
    for rank in (0, 4):
        yield f"rank {rank}", status("cufftPlanMany", out, rank, np.int32([2] * 4), 0, 1, 1, 0, 1, 1, 0x29, 1)
    plan, real = make("cufftPlan1d", 8, 0x29, 1), make("cufftPlan1d", 8, 0x2A, 1)
    yield "made twice", status("cufftMakePlan1d", plan, 8, 0x29, 1, size)
    plan = make("cufftPlan1d", 8, 0x29, 1)
    yield "not made", status("cufftExecC2C", make("cufftCreate"), data, data, -1)
    yield "no input", status("cufftExecC2C", plan, 0, data, -1)
    yield "direction 0", status("cufftExecC2C", plan, data, data, 0)
    yield "another precision", status("cufftExecZ2Z", plan, data, data, -1)
    yield "another kind", status("cufftExecR2C", plan, data, data)
    yield "unaligned reals", status("cufftExecR2C", real, data.address + 4, data.address + 512)
    yield "destroyed twice", str([status("cufftDestroy", plan) for _ in range(2)])


@probe
def input_of_a_transform_to_real(rng):
    for sizes in ([16], [30], [4096], [8, 8], [6, 10], [4, 4, 4]):
        source = Buffer(np.fft.rfftn(noise(rng, sizes, "f8")), "c8")
        call(
            "cufftExecC2R",
            make("cufftPlanMany", len(sizes), np.int32(sizes), 0, 1, 1, 0, 1, 1, 0x2C, 1),
            source,
            Buffer(np.zeros(sizes, "f4")),
        )
        yield f"{sizes} is kept", bool((source.get() == source.before).all())
