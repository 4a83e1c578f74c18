"""What NVIDIA's assembler does to float code: which products it fuses with sums, and what it works out beforehand."""

import hashlib

import numpy as np
from driver import HEADER, compile_cuda, download, launch, make, upload
from probes import instructions
from registry import Observation, add

THREADS = 32
INPUTS = 32
RESULTS = 8
KERNELS = 25


def results_of(rng, ptx, count):
    """Kernel `probeN` has a row of inputs and a row of results for each thread."""
    module = make("cuModuleLoadData", ptx)
    inputs = upload((rng.uniform(0.5, 2, (THREADS, INPUTS)) * rng.choice([-1, 1], (THREADS, INPUTS))).astype("f4"))
    for number in range(count):
        out = upload(np.zeros((THREADS, RESULTS), np.float32))
        launch(make("cuModuleGetFunction", module, f"probe{number}"), 1, THREADS, inputs, out)
        yield download(out, (THREADS, RESULTS), np.uint32)


def digests(rng, ptx, count):
    for number, results in enumerate(results_of(rng, ptx, count)):
        yield f"kernel {number}", hashlib.sha256(results).hexdigest()[:12]


def assembly(name, body):
    loads = " ".join(f"ld.global.f32 x{at}, [in+{4 * at}];" for at in range(INPUTS))
    return f""".visible .entry {name}(.param .u64 inputs, .param .u64 results) {{
  .reg .f32 x<{INPUTS}>, v<64>; .reg .b32 t; .reg .b64 in, out; mov.u32 t, %tid.x;
  ld.param.u64 in, [inputs]; mad.wide.u32 in, t, {4 * INPUTS}, in; ld.param.u64 out, [results]; mad.wide.u32 out, t, {4 * RESULTS}, out;
  {loads} {body} ret;
}}"""


def straight_line(rng):
    """Products, sums and negations of each other, with few or many uses each."""
    values, unused, lines, inputs = [], [], [], iter(range(INPUTS))
    for number in range(rng.randint(6, 16)):
        opcode = rng.choice(["mul", "add", "sub", "neg"], p=[0.42, 0.27, 0.27, 0.04])
        reuse = 0.25 if opcode == "mul" else 0.85
        operands = [
            rng.choice(values[-5:]) if values and rng.rand() < reuse else f"x{next(inputs)}"
            for _ in range(1 if opcode == "neg" else 2)
        ]
        if len(set(operands)) == 2 or opcode in ("mul", "neg"):
            lines.append(f"{opcode}.f32 v{number}, {', '.join(operands)};")
            unused = [*(value for value in unused if value not in operands), f"v{number}"]
            values.append(f"v{number}")
    return " ".join(
        [*lines, *(f"st.global.f32 [out+{4 * at}], {value};" for at, value in enumerate(unused[-RESULTS:]))]
    )


def assembled(rng):
    ptx = HEADER + "\n".join(assembly(f"probe{number}", straight_line(rng)) for number in range(KERNELS))
    yield from digests(rng, ptx, KERNELS)


def expression(rng, depth):
    if depth == 0 or rng.rand() < 0.15:
        return rng.choice([*"abcdabcd", f"in[{rng.randint(INPUTS)}]", f"{rng.uniform(0.1, 1):.3f}f"])
    left, right = expression(rng, depth - 1), expression(rng, depth - 1)
    form = rng.choice(["{} * {}", "({} + {})", "({} - {})", "{} / (2 + fabsf({}))"], p=[0.45, 0.25, 0.25, 0.05])
    return form.format(left, right)


def statements(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 4)):
        test = f"{expression(rng, 1)} > {expression(rng, 1)}"
        kind = rng.choice(["set", "if", "else", "loop", "unrolled"], p=[0.5, 0.15, 0.1, 0.15, 0.1]) if depth else "set"
        if kind == "set":
            lines.append(f"{rng.choice(list('abcd'))} {rng.choice(['=', '+=', '-='])} 0.7f * {expression(rng, 2)};")
        elif kind in ("if", "else"):
            otherwise = f" else {{ {statements(rng, depth - 1)} }}" if kind == "else" else ""
            lines.append(f"if ({test}) {{ {statements(rng, depth - 1)} }}{otherwise}")
        else:
            count, leave = (
                "2 + threadIdx.x % 3" if kind == "loop" else 3,
                f"if ({test} + 1) break;" * (rng.rand() < 0.5),
            )
            lines.append(f"for (int i = 0; i < {count}; i++) {{ {statements(rng, depth - 1)} {leave} }}")
    return " ".join(lines)


def program(name, body):
    return f"""extern "C" __global__ void {name}(const float* in, float* out) {{
  in += {INPUTS} * threadIdx.x; out += {RESULTS} * threadIdx.x;
  float a = in[0], b = in[1], c = in[2], d = in[3];
  {body}
  out[0] = a; out[1] = b; out[2] = c; out[3] = d;
}}
"""


def compiled_source(rng):
    return "".join(program(f"probe{number}", statements(rng, 2) + statements(rng, 1)) for number in range(KERNELS))


def compiled(rng, *flags):
    yield from digests(rng, compile_cuda(compiled_source(rng), *flags), KERNELS)


ESCAPES = [
    "float xx = a * a, yy = b * b; if (xx + yy > 4) break; b = 2 * a * b + d; a = xx - yy + c;",
    "b = a * b * 2 + d; a = xx - yy + c; xx = a * a; yy = b * b; if (xx + yy > 4) break;",
    "float t = a * a - b * b + c; b = 2 * a * b + d; a = t; if (a * a + b * b >= 4) break;",
]


def escape_time(rng):
    """Mandelbrot's iteration, as people spell it, with each way of unrolling it."""
    start = "a = b = 0; c *= 0.3f; d *= 0.3f; float xx = 0, yy = 0;"
    loops = [(1, "20 + threadIdx.x"), (4, "20 + threadIdx.x"), (20, "20")]
    bodies = [
        f'{start} _Pragma("unroll {unroll}") for (int i = 0; i < {count}; i++) {{ {step} }}'
        for step in ESCAPES
        for unroll, count in loops
    ]
    source = "".join(program(f"probe{number}", body) for number, body in enumerate(bodies))
    yield from digests(rng, compile_cuda(source), len(bodies))


def of_constants(rng, name):
    """The same instruction on constants, which the assembler may work out by other means."""
    constants = rng.uniform(0.1, 6, (4, RESULTS)).astype(np.float32).view(np.uint32)
    dividend = "x0, " if name.startswith("div") else ""
    step = "{name} v0, {dividend}0f{bits:08x}; st.global.f32 [out+{at}], v0;".format
    bodies = [
        [step(name=name, dividend=dividend, bits=bits, at=4 * at) for at, bits in enumerate(row)] for row in constants
    ]
    ptx = HEADER + "\n".join(assembly(f"probe{number}", " ".join(body)) for number, body in enumerate(bodies))
    yield Observation("results", np.stack(list(results_of(rng, ptx, len(bodies))))[:, : 4 if dividend else 1])


def sequence(rng, *arguments):
    yield from instructions.instruction(rng, *arguments)


def op(pattern, operands, case):
    instructions.op(pattern, "T = T T T", operands, probe=sequence, suffix=f":{case}")


for number in range(8):
    add(f"assembled{number}", assembled)
for number in range(3):
    add(f"compiled{number}", compiled)
add("compiled_with_fast_maths", compiled, "--use_fast_math")
add("escape_time", escape_time)
for name in instructions.spellings(
    "(ex2.approx|lg2.approx|sin.approx|rcp.approx|rsqrt.approx|sqrt.approx|div.approx|div.full)(|.ftz).f32"
):
    add(f"{name}:of_constants", of_constants, name)
for name in ["cos.approx.f32", "tanh.approx.f32"]:
    add(f"{name}:of_constants", of_constants, name)
for flush in ["", ".ftz"]:
    for case, total in {"added": f"add{flush}.f32", "added_with_rounding": f"add.rn{flush}.f32"}.items():
        op(f"div.(approx|full){flush}.f32", f"OP a, a, b; {total} d, a, c", case)
    op(f"div.(approx|full){flush}.f32", f"OP a, a, 0f40E66666; add{flush}.f32 d, a, c", "by_a_constant_added")
    op(f"div.(approx|full){flush}.f32", "OP d, 1.0, b", "of_one")
    op(f"div.(approx|full){flush}.f32", f"sqrt.approx{flush}.f32 b, b; OP d, a, b", "by_a_root")
    op(f"rcp.approx{flush}.f32", f"sqrt.approx{flush}.f32 b, b; OP d, b", "of_a_root")
    op(f"sin.approx{flush}.f32", f"mul{flush}.f32 a, a, 0f40C90FDB; OP d, a", "of_turns")
op("div.approx.ftz.f32", "OP a, a, b; add.f32 d, a, c", "added_without_flushing")
op("mul.f32", "OP a, a, b; OP a, a, 1.0; add.f32 d, a, c", "times_one")
op("mul.f32", "OP a, a, b; OP a, a, -1.0; add.f32 d, a, c", "times_minus_one")
op("mul.f32", "OP a, a, b; OP a, a, 2.0; add.f32 d, a, c", "times_two")
op("mul.f32", "OP a, a, b; OP a, a, 0.5; add.f32 d, a, c", "halved")
op("mul.f32", "OP a, a, 0f3E99999A; OP d, a, 0f40E66666", "two_constant_factors")
op("mul.f32", "OP w, a, b; st.global.f32 [mem+24], w; OP a, a, b; add.f32 d, a, c", "computed_twice")
op("mul.f32", "OP a, a, b; abs.f32 w, a; add.f32 d, a, c", "also_used_in_dead_code")
op("mul.f32", "mov.f32 a, 0f3E99999A; OP a, a, 0f40E66666; add.f32 d, a, c", "of_two_constants")
