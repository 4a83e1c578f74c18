"""cuSOLVER: factors, pivots and `info`. The sign of an eigenvector or a singular vector is the algorithm's own choice."""

import numpy as np
from libraries import DATA_TYPES, LETTERS, Buffer, close, make, noise, parameters, pointers, signatures, status
from registry import add, probe

LOWER, UPPER = 0, 1


class Solver:
    """Calls routines with a handle, a workspace and an `info`. A matrix is an array of its columns."""

    def __init__(self, letter):
        self.letter, self.kind, self.handle = letter, LETTERS[letter], make("cusolverDnCreate")
        self.real = np.zeros(1, self.kind).real.dtype
        self.room, self.info = Buffer(np.zeros(1 << 22, "u1")), Buffer(np.full(2, 99, "i4"))

    def __call__(self, name, **given):
        if self.letter in "CZ" and f"cusolverDn{self.letter}{name}" not in signatures("cusolver") and name[0] != "X":
            name = name.replace("sy", "he").replace("or", "un")
        function = f"cusolverDn{name if name[0] == 'X' else self.letter + name}"
        usual = {name: self.room for name in ("work", "Workspace", "d_work", "bufferOnDevice")}
        usual |= {name: self.info for name in ("info", "devInfo", "d_info", "infoArray")}
        usual |= dict(handle=self.handle, lwork=1 << 18, Lwork=1 << 18, workspaceInBytesOnDevice=1 << 22)
        usual |= dict(
            bufferOnHost=np.zeros(1 << 22, "u1"), workspaceInBytesOnHost=1 << 22, computeType=DATA_TYPES[self.kind]
        )
        usual |= {
            f"dataType{name}": DATA_TYPES[value.before.dtype.str[1:]]
            for name, value in given.items()
            if isinstance(value, Buffer) and name.isupper() and value.before.dtype != "u8"
        }
        if "params" in parameters(function):
            usual["params"] = make(
                "cusolverDnCreate" + ("Params" if name[0] == "X" else "GesvdjInfo" if "svd" in name else "SyevjInfo")
            )
        return f"status {status(function, **usual | given)}, info {self.info.get()[0]}"

    def noise(self, rng, *shape):
        return Buffer(noise(rng, shape, self.kind))

    def positive(self, rng, n):
        a = noise(rng, (n, n), self.kind)
        return Buffer(a @ a.conj().T + np.eye(n), self.kind)

    def reals(self, *shape):
        return Buffer(np.zeros(shape, self.real))


def systems(rng, letter):
    solver = Solver(letter)
    for m, n in [(5, 3), (3, 5), (4, 4)]:
        a, q, tau, pivots = (
            solver.noise(rng, n, 5),
            solver.noise(rng, n, 5),
            solver.noise(rng, 4),
            Buffer(np.zeros(4, "i4")),
        )
        yield f"getrf {m} {n}", f"{solver('getrf', m=m, n=n, A=a, lda=5, devIpiv=pivots)}, {pivots.get()}"
        yield f"geqrf {m} {n}", solver("geqrf", m=m, n=n, A=q, lda=5, TAU=tau)
        yield close(f"factors {m} {n}", [a.get(), q.get(), tau.get()], solver.kind)
    for choice in range(3):
        b, c, trans = solver.noise(rng, 2, 4), solver.noise(rng, 4, 4), choice and (2 if letter in "CZ" else 1)
        solver("getrs", trans=choice, n=4, nrhs=2, A=a, lda=5, devIpiv=pivots, B=b, ldb=4)
        solver("ormqr", side=choice // 2, trans=trans, m=4, n=4, k=3, A=q, lda=5, tau=tau, C=c, ldc=4)
        yield close(f"getrs and ormqr {choice}", [b.get(), c.get()], solver.kind, 10)
    solver("orgqr", m=4, n=3, k=2, A=q, lda=5, tau=tau)
    yield close("orgqr", [q.get()], solver.kind)
    for uplo in (LOWER, UPPER):
        a, b = solver.positive(rng, 4), solver.noise(rng, 2, 4)
        for name in ("potrf", "potrs", "Xtrtri", "lauum", "potri"):
            yield f"{name} {uplo}", solver(name, uplo=uplo, n=4, nrhs=2, A=a, lda=4, B=b, ldb=4)
            yield close(f"after {name} {uplo}", [(np.triu, np.tril)[uplo](a.get()), b.get()], solver.kind, 10)
        a, pivots = (
            Buffer(noise(rng, (6, 6), solver.kind) * (1 - np.eye(6) * 7 / 8), solver.kind),
            Buffer(np.zeros(6, "i4")),
        )
        yield f"sytrf {uplo}", f"{solver('sytrf', uplo=uplo, n=6, A=a, lda=6, ipiv=pivots)}, {pivots.get()}"
        b = solver.noise(rng, 2, 6)
        solver("Xsytrs", uplo=uplo, n=6, nrhs=2, A=a, lda=6, ipiv=Buffer(pivots.get(), "i8"), B=b, ldb=6)
        yield close(f"after sytrs {uplo}", [a.get(), b.get()], solver.kind, 50)


def spectra(rng, letter):
    solver = Solver(letter)
    for name, given in [("syevd", {}), ("syevj", {}), ("Xsyevd", {}), ("syevjBatched", {}), ("XsyevBatched", {}), ("sygvd", dict(itype=1)),
        ("sygvd", dict(itype=2)), ("sygvj", dict(itype=3)), ("syevdx", dict(range=1002, il=2, iu=3)), ("syevdx", dict(range=1003, vl=0, vu=9))]:  # fmt: skip
        a, w, found, batch = solver.noise(rng, 2, 4, 4), solver.reals(2, 4), np.int32([4]), 1 + ("Batched" in name)
        a = Buffer(a.before + a.before.conj().swapaxes(1, 2))
        outcome = solver(
            name,
            jobz=1,
            uplo=rng.randint(2),
            n=4,
            A=a,
            lda=4,
            W=w,
            B=solver.positive(rng, 4),
            ldb=4,
            meig=found,
            batchSize=2,
            **given,
        )
        yield f"{name} {given}", f"{outcome}, {found[0]} values"
        yield close(
            f"{name} {given} values", [w.get()[:batch, : found[0]], abs(a.get()[:batch, : found[0]])], solver.real, 20
        )
    if letter == "S":
        yield from other_spectra(rng, solver)


def other_spectra(rng, solver):
    """In wider types the card's `gesvd` faults on these arguments. references.py covers those."""
    for name, m, n in [
        ("gesvd", 5, 3),
        ("Xgesvd", 4, 4),
        ("gesvdj", 3, 5),
        ("gesvdjBatched", 4, 3),
        ("Xgesvdp", 5, 3),
        ("gesvdaStridedBatched", 5, 3),
    ]:
        a, s, u, v, k = (
            solver.noise(rng, n, m),
            solver.reals(min(m, n)),
            solver.noise(rng, m, m),
            solver.noise(rng, n, n),
            min(m, n),
        )
        given = dict(
            A=a, S=s, U=u, V=v, VT=v, d_A=a, d_S=s, d_U=u, d_V=v, lda=m, ldu=m, ldv=n, ldvt=n, h_err_sigma=np.zeros(1)
        )
        given |= dict(strideA=m * n, strideS=k, strideU=m * m, strideV=n * n, rank=k, batchSize=1, h_R_nrmF=np.zeros(1))
        yield name, solver(name, jobu=ord("A"), jobvt=ord("A"), jobz=1, m=m, n=n, **given)
        right = v.get().T if name.endswith("gesvd") else v.get().conj()
        yield close(f"{name} put together", [s.get(), (u.get()[:k].T * s.get()) @ right[:k]], solver.kind, 100)
    a, w, vectors = (
        solver.noise(rng, 5, 5),
        Buffer(np.zeros(5, np.result_type(solver.kind, "c8"))),
        solver.noise(rng, 5, 5),
    )
    yield "geev", solver("Xgeev", jobvr=1, n=5, A=a, lda=5, W=w, VL=vectors, ldvl=5, VR=vectors, ldvr=5)
    order = np.lexsort([w.get().imag, w.get().real.round(3)])
    yield close("geev values", [w.get()[order], abs(vectors.get()[order])], w.before.dtype, 50)


for letter in LETTERS:
    add(f"systems.{letter}", systems, letter)
    add(f"spectra.{letter}", spectra, letter)


@probe
def failures(rng):
    solver, pivots = Solver("D"), Buffer(np.zeros(3, "i4"))
    for name in ("getrf", "potrf", "sytrf", "potri", "Xtrtri"):
        for uplo in (LOWER, UPPER):
            a = Buffer([[1, 0, 2], [0, 0, 0], [2, 0, 1]], "f8")
            yield f"singular {name} {uplo}", solver(name, uplo=uplo, m=3, n=3, A=a, lda=3, devIpiv=pivots, ipiv=pivots)
    pair = [Buffer(np.eye(2)), Buffer(np.diag([1.0, -1]))]
    yield "a batch", f"{solver('potrfBatched', n=2, Aarray=pointers(pair), lda=2, batchSize=2)}, {solver.info.get()}"
    yield (
        "indefinite B",
        solver(
            "sygvd", itype=1, n=2, A=Buffer(np.eye(2)), lda=2, B=Buffer(np.diag([1.0, -1])), ldb=2, W=solver.reals(2)
        ),
    )
    a = Buffer([[1, 2], [3, 4]], "f8")
    yield "no pivoting", f"{solver('getrf', m=2, n=2, A=a, lda=2)}, {a.get().ravel()}"
    for uplo in (LOWER, UPPER):
        a = Buffer([[4, 2], [2, 5]], "f8")
        yield f"the other triangle {uplo}", f"{solver('potrf', uplo=uplo, n=2, A=a, lda=2)}, {a.get().ravel()}"


@probe
def mistakes(rng):
    changes = [("getrf", dict(m=-1)), ("getrf", dict(lda=1)), ("getrf", dict(m=0)), ("getrs", dict(ldb=1))]
    for name, change in [*changes, ("potrf", dict(uplo=7))]:
        solver = Solver("D")
        given = {name: solver.noise(rng, 2048) for name in ("A", "B", "S", "U", "V", "VT", "W", "tau", "TAU")}
        given |= dict(
            m=3, n=3, k=3, nrhs=1, lda=3, ldb=3, ldu=3, ldv=3, ldvt=3, jobu=ord("N"), jobvt=ord("N"), batchSize=1
        )
        yield f"{name} {change}", solver(name, **given | change)
