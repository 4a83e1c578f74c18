"""cuSPARSE: products in each format, conversions, triangular systems, and the older routines."""

import numpy as np
from libraries import DATA_TYPES, Buffer, call, close, make, noise, status
from registry import add, probe

INT32 = 2


def ints(*values):
    return Buffer(np.concatenate([np.ravel(value) for value in values]), "i4")


def thinned(rng, rows, cols, kind):
    return (noise(rng, (rows, cols), kind) + 2 * np.eye(rows, cols)).astype(kind) * (
        (rng.rand(rows, cols) < 0.4) | np.eye(rows, cols, dtype=bool)
    )


def compressed(dense, base=0):
    """The values, offsets and columns of CSR."""
    rows, cols = np.nonzero(dense)
    return Buffer(dense[rows, cols]), ints(np.searchsorted(rows, np.arange(len(dense) + 1)) + base), ints(cols + base)


def sparse(dense, form="Csr", base=0):
    values, offsets, inner = compressed(dense.T if form == "Csc" else dense, base)
    outer, types = (ints(np.nonzero(dense)[0] + base), [INT32]) if form == "Coo" else (offsets, [INT32] * 2)
    return make(
        f"cusparseCreate{form}", *dense.shape, values.before.size, outer, inner, values, *types, base, code(values)
    ), values


def code(buffer):
    return DATA_TYPES[buffer.before.dtype.str[1:]]


def dense(values, order=2):
    buffer = Buffer(values if order == 2 else values.T)
    if values.ndim == 1:
        return make("cusparseCreateDnVec", len(values), buffer, code(buffer)), buffer
    return make("cusparseCreateDnMat", *values.shape, buffer.before.shape[1], buffer, code(buffer), order), buffer


def usual(kind):
    room = Buffer(np.zeros(1 << 20, "u1"))
    given = {name: room for name in ("externalBuffer", "pBuffer", "buffer", "workspace")}
    sizes = {name: np.uint64([1 << 20]) for name in ("bufferSize", "bufferSize1", "bufferSize2", "pBufferSizeInBytes")}
    return (
        given
        | sizes
        | dict(
            handle=make("cusparseCreate"),
            alpha=np.array([1.5], kind),
            beta=np.array([-0.5], kind),
            computeType=DATA_TYPES[kind],
        )
    )


def steps(names, **given):
    for name in names.split():
        call(f"cusparse{name}", **given)


def products(rng, form, kind):
    given, most = usual(kind), 3 if kind[0] == "c" else 2
    for operation in range(most):
        a, _ = sparse(thinned(rng, *((5, 4) if operation else (4, 5)), kind), form, base=operation % 2)
        (x, _), (y, product) = dense(noise(rng, 5, kind)), dense(noise(rng, 4, kind))
        steps("SpMV_bufferSize SpMV", opA=operation, matA=a, vecX=x, vecY=y, **given)
        (b, _), (c, products) = (
            dense(noise(rng, (3, 5), kind), 1 + operation % 2),
            dense(noise(rng, (4, 3), kind), 1 + operation % 2),
        )
        steps("SpMM_bufferSize SpMM", opA=operation, opB=1, matA=a, matB=b, matC=c, **given)
        yield close(f"operation {operation}", [product.get(), products.get()], kind)
    matrix = thinned(rng, 4, 5, kind)
    (target, result), arrays = (
        dense(np.ones((4, 5), kind)),
        [ints(np.full(20, -1)), ints(np.full(20, -1)), Buffer(np.zeros(20, kind))],
    )
    steps("SparseToDense_bufferSize SparseToDense", matA=sparse(matrix, form)[0], matB=target, **given)
    back = make(
        f"cusparseCreate{form}",
        4,
        5,
        0,
        *([arrays[0], 0, 0, INT32, INT32] if form != "Coo" else [0, 0, 0, INT32]),
        0,
        DATA_TYPES[kind],
    )
    steps("DenseToSparse_bufferSize DenseToSparse_analysis", matA=target, matB=back, **given)
    call(f"cusparse{form}SetPointers", back, *arrays)
    steps("DenseToSparse_convert", matA=target, matB=back, **given)
    yield close("to dense and back", [result.get()] + [array.get() for array in arrays], kind)


for form in ("Csr", "Csc", "Coo"):
    for kind in ("f4", "c16"):
        add(f"products.{form}.{kind}", products, form, kind)


@probe
def sampled_and_sparse_products(rng):
    given = usual("f8")
    (a, _), (b, _), (c, values) = (
        dense(noise(rng, (3, 4), "f8")),
        dense(noise(rng, (3, 5), "f8")),
        sparse(thinned(rng, 4, 5, "f8")),
    )
    steps("SDDMM_bufferSize SDDMM_preprocess SDDMM", opA=1, matA=a, matB=b, matC=c, **given)
    yield close("SDDMM", [values.get()], "f8")
    arrays, sizes = [ints(np.full(20, -1)), ints(np.full(20, -1)), Buffer(np.zeros(20))], np.zeros((3, 1), "i8")
    given |= dict(
        matA=c,
        matB=sparse(thinned(rng, 5, 3, "f8"))[0],
        beta=np.zeros(1),
        spgemmDescr=make("cusparseSpGEMM_createDescr"),
    )
    given["matC"] = make("cusparseCreateCsr", 4, 3, 0, arrays[0], 0, 0, INT32, INT32, 0, 1)
    for step, name in [("workEstimation", "externalBuffer1"), ("compute", "externalBuffer2")]:
        steps(f"SpGEMM_{step}", **given)
        steps(f"SpGEMM_{step}", **given, **{name: Buffer(np.zeros(1 << 24, "u1"))})
    call("cusparseSpMatGetSize", given["matC"], *sizes)
    call("cusparseCsrSetPointers", given["matC"], *arrays)
    steps("SpGEMM_copy", **given)
    yield close("SpGEMM", [sizes] + [array.get() for array in arrays], "f8")


@probe
def triangular_systems(rng):
    given = usual("c16")
    for operation, fill, unit in [(0, 0, 0), (1, 1, 0), (2, 0, 1)]:
        a, _ = sparse(thinned(rng, 5, 5, "c16"))
        for attribute, value in enumerate([fill, unit]):
            call("cusparseSpMatSetAttribute", a, attribute, np.int32([value]), 4)
        (x, _), (y, one), (b, _), (c, many) = (dense(noise(rng, shape, "c16"), 1) for shape in (5, 5, (5, 2), (5, 2)))
        steps(
            "SpSV_bufferSize SpSV_analysis SpSV_solve",
            opA=operation,
            matA=a,
            vecX=x,
            vecY=y,
            spsvDescr=make("cusparseSpSV_createDescr"),
            **given,
        )
        steps(
            "SpSM_bufferSize SpSM_analysis SpSM_solve",
            opA=operation,
            matA=a,
            matB=b,
            matC=c,
            spsmDescr=make("cusparseSpSM_createDescr"),
            **given,
        )
        yield close(f"operation {operation}", [one.get(), many.get()], "c16")


@probe
def sparse_vectors(rng):
    given, values, result = usual("f8"), Buffer(noise(rng, 3, "f8")), np.zeros(1)
    x, (y, whole) = make("cusparseCreateSpVec", 6, 3, ints(0, 2, 5), values, INT32, 0, 1), dense(noise(rng, 6, "f8"))
    for name in ("SpVV", "Axpby", "Gather", "Axpby", "Scatter"):
        steps(name, vecX=x, vecY=y, result=result, **given)
        yield close(f"{name} {rng.randint(999)}", [values.get(), whole.get(), result], "f8")


@probe
def conversions(rng):
    given, matrix = usual("f8"), thinned(rng, 5, 6, "f8")
    (handle, room), description, total = (
        (given["handle"], given["pBuffer"]),
        make("cusparseCreateMatDescr"),
        np.zeros(1, "i4"),
    )
    a, b, count = compressed(matrix), compressed(thinned(rng, 5, 6, "f8")), np.count_nonzero(matrix)

    def blank():
        return Buffer(np.zeros(40)), ints(np.full(8, -1)), ints(np.full(40, -1))

    def seen(label, *buffers):
        return close(label, [total] + [buffer.get() for buffer in buffers], "f8")

    call("cusparseCsr2cscEx2", handle, 5, 6, count, *a, *(c := blank()), 1, 1, 0, 1, room)
    yield seen("to CSC", *c)
    call("cusparseXcsr2coo", handle, a[1], count, 5, (c := blank())[2], 0)
    call("cusparseXcoo2csr", handle, c[2], count, 6, c[1], 0)
    yield seen("to COO and back", *c)
    first, second = [description, count, *a], [description, b[0].before.size, *b]
    call(
        "cusparseXcsrgeam2Nnz",
        handle,
        5,
        6,
        *first[:2],
        *a[1:],
        *second[:2],
        *b[1:],
        description,
        (c := blank())[1],
        total,
        room,
    )
    call("cusparseDcsrgeam2", handle, 5, 6, given["alpha"], *first, given["beta"], *second, description, *c, room)
    yield seen("sum", *c)
    call("cusparseDnnz_compress", handle, 5, description, a[0], a[1], lengths := blank()[1], total, 0.5)
    call(
        "cusparseDcsr2csr_compress",
        handle,
        5,
        6,
        description,
        a[0],
        a[2],
        a[1],
        count,
        lengths,
        (c := blank())[0],
        c[2],
        c[1],
        0.5,
    )
    yield seen("compressed", lengths, *c)
    call("cusparseDnnz", handle, 1, 6, 5, description, Buffer(matrix), 6, lengths, total)
    yield seen("counted", lengths)
    for direction in (0, 1):
        call(
            "cusparseXcsr2bsrNnz",
            handle,
            direction,
            5,
            6,
            description,
            *a[1:],
            2,
            description,
            (c := blank())[1],
            total,
        )
        call("cusparseDcsr2bsr", handle, direction, 5, 6, description, *a, 2, description, *c)
        call("cusparseDbsr2csr", handle, direction, 3, 3, description, *c, 2, description, *(back := blank()))
        x, y, z = (Buffer(noise(rng, 12, "f8")) for _ in range(3))
        call(
            "cusparseDbsrmv",
            handle,
            direction,
            0,
            3,
            3,
            total[0],
            given["alpha"],
            description,
            *c,
            2,
            x,
            given["beta"],
            y,
        )
        call(
            "cusparseDbsrmm",
            handle,
            direction,
            0,
            1,
            3,
            2,
            3,
            total[0],
            given["alpha"],
            description,
            *c,
            2,
            x,
            2,
            given["beta"],
            z,
            6,
        )
        yield seen(f"blocks {direction}", *c, *back, y, z)
    for name in ("XcoosortByRow", "XcoosortByColumn"):
        rows, cols, order = ints(2, 0, 2, 1, 0, 1), ints(2, 1, 0, 2, 0, 1), blank()[1]
        call("cusparseCreateIdentityPermutation", handle, 6, order)
        call(f"cusparse{name}", handle, 3, 3, 6, rows, cols, order, room)
        yield name, str([array.get().tolist() for array in (rows, cols, order)])
    call("cusparseXcsrsort", handle, 2, 3, 5, description, ints(0, 3, 5), cols := ints(2, 0, 1, 1, 0), order, room)
    yield "Xcsrsort", str([cols.get().tolist(), order.get().tolist()])


@probe
def factorisations(rng):
    given, position = usual("f8") | dict(descrA=make("cusparseCreateMatDescr"), policy=1), np.zeros(1, "i4")
    half = thinned(rng, 6, 6, "f8")
    for name, info in [("csrilu02", "Csrilu02"), ("csric02", "Csric02")]:
        for label, matrix in [
            ("sound", half + half.T),
            ("with a hole", (half + half.T) * (1 - np.diag(np.arange(6) == 2))),
        ]:
            values, offsets, columns = compressed(matrix)
            these = dict(
                m=6,
                nnz=values.before.size,
                csrSortedValA=values,
                csrSortedValA_valM=values,
                csrSortedRowPtrA=offsets,
                csrSortedColIndA=columns,
            )
            these |= given | dict(info=make(f"cusparseCreate{info}Info"), position=position)
            steps(f"D{name}_bufferSize D{name}_analysis", **these)
            yield f"{name} {label}", f"{status(f'cusparseX{name}_zeroPivot', **these)}, {position[0]}"
            if label == "sound":
                steps(f"D{name}", **these)
                yield close(name, [values.get()], "f8")
    blocks = dict(
        mb=2,
        nnzb=3,
        blockDim=2,
        bsrSortedValA=Buffer(noise(rng, 12, "f8") + 2),
        bsrSortedRowPtrA=ints(0, 1, 3),
        bsrSortedColIndA=ints(0, 0, 1),
    )
    steps(
        "Dbsrsv2_bufferSize Dbsrsv2_analysis Dbsrsv2_solve",
        info=make("cusparseCreateBsrsv2Info"),
        f=Buffer(noise(rng, 4, "f8")),
        x=(x := Buffer(np.zeros(4))),
        **blocks,
        **given,
    )
    yield close("bsrsv2", [x.get()], "f8")
    for name in ("gtsv2", "gtsv2StridedBatch", "gtsvInterleavedBatch", "gpsvInterleavedBatch"):
        bands = {band: noise(rng, (2, 5), "f8") + 4 * (band == "d") for band in ("ds", "dl", "d", "du", "dw", "x")}
        bands["ds"][:, :2] = bands["dl"][:, 0] = bands["du"][:, -1] = bands["dw"][:, -2:] = 0
        bands = {band: Buffer(values.T if "Inter" in name else values) for band, values in bands.items()}
        steps(f"D{name}", m=5, n=2, ldb=5, batchCount=2, batchStride=5, B=bands["x"], **bands, **given)
        yield close(name, [bands["x"].get()], "f8")


@probe
def mistakes(rng):
    given, out, some = usual("f8"), np.zeros(1, "i8"), Buffer(np.zeros(64))
    a, x, y = sparse(thinned(rng, 4, 5, "f8"))[0], dense(np.zeros(5))[0], dense(np.zeros(4))[0]
    for label, change in [("sizes", dict(vecX=y)), ("no handle", dict(handle=0)), ("no matrix", dict(matA=0)), ("operation", dict(opA=7)),
        ("adjoint of a real", dict(opA=2, vecX=y, vecY=x)), ("types", dict(vecX=dense(np.zeros(5, "f4"))[0])), ("compute type", dict(computeType=0))]:  # fmt: skip
        yield label, status("cusparseSpMV", **given | dict(matA=a, vecX=x, vecY=y) | change)
    yield "negative rows", status("cusparseCreateCsr", out, -1, 2, 0, some, some, some, INT32, INT32, 0, 1)
    yield "too many entries", status("cusparseCreateCsr", out, 2, 2, 5, some, some, some, INT32, INT32, 0, 1)
    yield "no values", status("cusparseCreateCsr", out, 2, 2, 1, some, some, 0, INT32, INT32, 0, 1)
    yield "leading dimension", status("cusparseCreateDnMat", out, 4, 4, 3, some, 1, 1)
    yield "null descriptor", str([status(f"cusparseDestroy{kind}", 0) for kind in ("SpMat", "DnVec", "MatDescr")])
