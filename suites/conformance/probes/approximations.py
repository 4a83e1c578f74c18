"""The `.approx` instructions and the maths library, by a digest of the results for each sign and exponent.

These probes take a sample of each exponent's inputs. `every_input.py` takes all of them.
"""

import functools

import numpy as np
from driver import compile_cuda, download, launch, load, make, upload
from probes.instructions import spellings
from registry import Observation, add

BUCKETS = 512  # a single's sign and exponent
THREADS = 128

# Each is the text of `x -> y` on words. `n` is noise that follows from x.
INSTRUCTIONS = {
    name: f"{name} y, x"
    for name in spellings("(ex2|lg2|sin|cos|rcp|rsqrt|sqrt).approx(|.ftz).f32")
    for name in [name, "tanh.approx.f32"]
}
INSTRUCTIONS |= {name: f"{name} y, n, x" for name in spellings("div.(approx|full)(|.ftz).f32")}
INSTRUCTIONS |= {
    name: f"{name} y, x"
    for name in spellings("(ex2.approx.f16|ex2.approx.ftz.bf16|tanh.approx.f16|tanh.approx.bf16)x2")
}
INSTRUCTIONS |= {
    name: f"mov.b64 z, {{n, x}}; {name} z, z; mov.b64 {{y, n}}, z; mad.lo.u32 y, n, 0x632be5ab, y"
    for name in ["rcp.approx.ftz.f64", "rsqrt.approx.ftz.f64", "rsqrt.approx.f64"]
}

OF_ONE = """exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin acos atan sinh cosh tanh asinh acosh
atanh erf erfc erfcx erfinv erfcinv normcdf normcdfinv lgamma tgamma rsqrt cbrt rcbrt j0 j1 y0 y1 cyl_bessel_i0""".split()
OF_TWO = "pow atan2 hypot rhypot fmod remainder".split()
FAST = "__expf __exp10f __logf __log2f __log10f __sinf __cosf __tanf __tanhf".split()
SINGLES = {f"{name}f": f"{name}f(x)" for name in OF_ONE} | {f"{name}f": f"{name}f(x, y)" for name in OF_TWO}
SINGLES |= {name: f"{name}(x)" for name in FAST} | {name: f"{name}(x, y)" for name in ["__powf", "__fdividef"]}
DOUBLES = {name: f"{name}(x)" for name in OF_ONE} | {name: f"{name}(x, y)" for name in OF_TWO}
FAST_MATHS = "expf logf sinf tanf powf tanhf erff rsqrtf atan2f sinhf log1pf cbrtf".split()

LIBRARY_PRELUDE = """
typedef unsigned u32;
__device__ u32 mix(u32 h) { h = (h ^ h >> 15) * 0x85ebca6b; return h ^ h >> 13; }
__device__ u32 word(float r) { return r == r ? __float_as_uint(r) : 0; }
__device__ u32 word(double r) { return r == r ? __double2hiint(r) * 0x632be5abu + __double2loint(r) : 0; }
#define PROBE(NAME, T, CALL) extern "C" __global__ void probe_##NAME(u32* digests, u32 count) {          \\
  u32 sum = 0;                                                                                           \\
  _Pragma("unroll 1") for (u32 i = threadIdx.x; i < count; i += blockDim.x) {                            \\
    u32 bits = blockIdx.x << 23 | (i * 0x4f1bbd & 0x7fffff), noise = mix(bits * 0x9e3779b1);             \\
    T x = __uint_as_float(bits), y = __uint_as_float((noise & 0x83ffffff) + 0x3d800000);                 \\
    if (sizeof(T) == 8) x = __hiloint2double(__double2hiint(x), __double2loint(x) | noise >> 3);         \\
    sum += mix(word(CALL) + noise);                                                                      \\
  }                                                                                                      \\
  atomicAdd(digests + blockIdx.x, sum);                                                                  \\
}
"""


def digests(kernel, count):
    out = upload(np.zeros(BUCKETS, np.uint32))
    launch(kernel, BUCKETS, THREADS, out, count)
    yield Observation("digests", download(out, BUCKETS, np.uint32))


def mixed(word):
    return f"shr.u32 t, {word}, 15; xor.b32 {word}, {word}, t; mul.lo.u32 {word}, {word}, 0x85ebca6b; shr.u32 t, {word}, 13; xor.b32 {word}, {word}, t;"


def instruction(rng, body, count):
    _, kernel = load(f""".visible .entry probe(.param .u64 digests, .param .u32 count) {{
  .reg .b32 i, end, bucket, sum, x, y, n, noise, t; .reg .b64 z; .reg .pred more;
  mov.u32 i, %tid.x; mov.u32 bucket, %ctaid.x; ld.param.u32 end, [count]; mov.u32 sum, 0;
LOOP:
  mul.lo.u32 x, i, 0x4f1bbd; and.b32 x, x, 0x7fffff; mad.lo.u32 x, bucket, 0x800000, x;
  mul.lo.u32 noise, x, 0x9e3779b1; {mixed("noise")} mov.b32 n, noise;
  {body};
  add.u32 y, y, noise; {mixed("y")} add.u32 sum, sum, y;
  add.u32 i, i, {THREADS}; setp.lt.u32 more, i, end; @more bra LOOP;
  ld.param.u64 z, [digests]; mad.wide.u32 z, bucket, 4, z; red.global.add.u32 [z], sum; ret;
}}""")
    yield from digests(kernel, count)


@functools.cache
def library(*flags):
    calls = [("float", SINGLES), ("double", {} if flags else DOUBLES)]
    kernels = [f"PROBE({name}, {kind}, {call})" for kind, some in calls for name, call in some.items()]
    return make("cuModuleLoadData", compile_cuda("\n".join([LIBRARY_PRELUDE, *kernels]), *flags))


def function(rng, name, count, *flags):
    yield from digests(make("cuModuleGetFunction", library(*flags), f"probe_{name}"), count)


for name, body in INSTRUCTIONS.items():
    add(name, instruction, body, 512)
for name in SINGLES | DOUBLES:
    add(name, function, name, THREADS)
for name in FAST_MATHS:
    add(f"{name}:fast_maths", function, name, THREADS, "--use_fast_math")
