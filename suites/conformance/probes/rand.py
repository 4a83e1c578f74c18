"""cuRAND's host API: the numbers of each generator, through calls that follow each other."""

import numpy as np
from libraries import Buffer, call, make, status
from registry import Observation, add, probe

GENERATORS = dict(xorwow=101, mrg32k3a=121, philox=161, sobol32=201, sobol64=203)
# Each with its type, and a tolerance, which pseudorandom singles do without.
CALLS = {"": ("u4", 0), "Uniform": ("f4", 0), "UniformDouble": ("f8", 0), "Normal": ("f4", 1e-5)}
CALLS |= {"NormalDouble": ("f8", 1e-12), "LogNormal": ("f4", 1e-5), "LogNormalDouble": ("f8", 1e-12)}


def generate(generator, name, count, kind):
    out = Buffer(np.zeros(count, kind))
    call(f"curandGenerate{name}", generator, out, count, 0.5, 1.5)
    return out.get()


def numbers(rng, kind, offset, ordering):
    generator = make("curandCreateGenerator", kind)
    if kind < 200:
        call("curandSetPseudoRandomGeneratorSeed", generator, 0x1234_5678_9ABC)
        call("curandSetGeneratorOrdering", generator, ordering)
    else:
        call("curandSetQuasiRandomGeneratorDimensions", generator, 3)
    call("curandSetGeneratorOffset", generator, offset)
    for count in (6, 300_006 if kind < 200 and offset == 0 else 18):
        for name, (numpy_type, tolerance) in CALLS.items():
            name, numpy_type = ("LongLong", "u8") if (name, kind) == ("", 203) else (name, numpy_type)
            values = generate(generator, name, count, numpy_type)
            tolerance = 0 if kind < 200 and numpy_type == "f4" else tolerance
            yield Observation(f"{name}, {count}", values[:: count // 12 + 1], tolerance, tolerance)


for name, kind in GENERATORS.items():
    for offset, ordering in [(0, 101), (5, 100), (2**33 + 4094 if kind != 201 else 99_999, 103)]:
        add(f"{name}.{offset}", numbers, kind, offset, ordering)


@probe
def settings_keep_the_position(rng):
    generator = make("curandCreateGenerator", 100)
    yield "by default", generate(generator, "", 3, "u4")
    for function, value in [
        ("GeneratorOffset", 2),
        ("PseudoRandomGeneratorSeed", 9),
        ("PseudoRandomGeneratorSeed", 9),
        ("GeneratorOrdering", 100),
    ]:
        call(f"curandSet{function}", generator, value)
        yield f"{function} {rng.randint(999)}", generate(generator, "", 3, "u4")
    generate(generator, "Normal", 6, "f4")
    generate(generator, "UniformDouble", 4100, "f8")
    call("curandSetPseudoRandomGeneratorSeed", generator, 11)
    yield "a seed after pairs", generate(generator, "", 3, "u4")
    generate(generator, "Normal", 8200, "f4")
    call("curandGenerateSeeds", generator)
    yield "GenerateSeeds", generate(generator, "", 3, "u4")


@probe
def distant_dimensions(rng):
    generator = make("curandCreateGenerator", 201)
    call("curandSetQuasiRandomGeneratorDimensions", generator, 20_000)
    call("curandSetGeneratorOffset", generator, 0x5A5A_5A5A)
    yield "one point", generate(generator, "", 20_000, "u4")[::97]


@probe
def mistakes(rng):
    pseudo, quasi, out = make("curandCreateGenerator", 100), make("curandCreateGenerator", 201), Buffer(np.zeros(64))
    yield "unknown generator", status("curandCreateGenerator", np.zeros(1, "i8"), 7)
    yield (
        "odd normals",
        str(
            [
                status("curandGenerateNormal", make("curandCreateGenerator", kind), out, 3, 0, 1)
                for kind in GENERATORS.values()
            ]
        ),
    )
    yield "no outputs", status("curandGenerate", pseudo, out, 0)
    yield "64 bits", str([status("curandGenerateLongLong", generator, out, 4) for generator in (pseudo, quasi)])
    yield "seed of Sobol", status("curandSetPseudoRandomGeneratorSeed", quasi, 1)
    yield (
        "dimensions",
        str(
            [
                status("curandSetQuasiRandomGeneratorDimensions", *pair)
                for pair in [(pseudo, 2), (quasi, 0), (quasi, 20_001), (quasi, 3)]
            ]
        ),
    )
    yield "part of a point", status("curandGenerate", quasi, out, 4)
    yield (
        "orderings",
        str([status("curandSetGeneratorOrdering", *pair) for pair in [(pseudo, 201), (quasi, 101), (pseudo, 7)]]),
    )
    yield "Poisson means", str([status("curandGeneratePoisson", pseudo, out, 4, mean) for mean in (0, -1, 3, 5e5)])
