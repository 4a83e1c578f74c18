"""PTX from before version 2.0 and for the first cards, which leaves modifiers unsaid."""

import numpy as np
from driver import download, launch, load, upload
from registry import add

THREADS = 128
EDGES = [
    0,
    1,
    0x80000000,
    0x807FFFFF,
    0x00400000,
    0x00800000,
    0x00800001,
    0x3F000000,
    0x3F800000,
    0x7E800001,
    0x7F800000,
]


def run(rng, header, instruction):
    """Before version 1.4, a kernel declares its parameters in its body."""
    parameter = ".param .u64 data"
    entry = f".entry probe {{ {parameter};" if header < "1.4" else f".entry probe({parameter}) {{"
    _, kernel = load(f""".version {header}
.reg .u32 %spare<3>; {".tex .u32 image;" * (header < "1.5")}
{entry} .reg .u64 p, at; .reg .u16 t; .reg .f32 a, b, c, d; .reg .f64 x, y; .reg .pred q; .reg .u32 r;
  mov.u16 t, %tid.x; mul.wide.u16 %spare1, t, 16; cvt.u64.u32 at, %spare1; ld.param.u64 p, [data]; add.u64 p, p, at;
  ld.global.v4.f32 {{a, b, c, d}}, [p]; ld.global.v2.f64 {{x, y}}, [p];
  {instruction}; {"st.global.f64 [p], x" if instruction.split()[1] == "x," else "st.global.f32 [p], d"}; exit; }}""")
    words = (rng.randn(THREADS, 4) * 3).astype(np.float32).view(np.uint32)
    words[:96] = rng.choice(np.array(EDGES, np.uint32), (96, 4))
    data = upload(words)
    launch(kernel, 1, THREADS, data)
    yield "result", download(data, (THREADS, 4), np.uint32)[:, :2].copy()


ALWAYS = ["mad.f32 d, a, b, c", "mad.sat.f32 d, a, b, c", "add.f32 d, a, b", "mul.f32 d, a, b", "min.f32 d, a, b"]
ALWAYS += ["abs.f32 d, a", "neg.f32 d, a", "set.lt.f32.f32 d, a, b", "slct.f32.f32 d, a, b, c", "cvt.rpi.f32.f32 d, a"]
ALWAYS += ["cvt.f64.f32 x, a", "cvt.rn.f32.f64 d, x", "cvt.rpi.s32.f32 r, a; mov.b32 d, r", "cvt.sat.f32.f32 d, a"]
ALWAYS += ["setp.eq.f32 q, a, b; selp.f32 d, a, c, q"]
UNSAID = ["div.f32 d, a, b", "div.f64 x, x, y", "mad.f64 x, x, y, y", "sqrt.f64 x, y"]
UNSAID += [f"{name}.f32 d, a" for name in ("rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2")]
SAID = [
    "div.full.f32 d, a, b",
    "div.approx.f32 d, a, b",
    "rcp.approx.f32 d, a",
    "ex2.approx.f32 d, a",
    "lg2.approx.f32 d, a",
]
for version, target, instructions in [
    ("1.3", 13, ALWAYS + UNSAID),
    ("1.4", 13, ALWAYS + SAID),
    ("2.0", 20, ALWAYS[:3]),
]:
    for instruction in instructions:
        add(f"{version}.{instruction.split()[0]}", run, f"{version} .target sm_{target}", instruction)
