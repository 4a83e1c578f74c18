"""`wgmma`: how it rounds, where a descriptor's matrix lies, when its results appear, and what faults."""

import hashlib

import numpy as np
from driver import call, download, launch, make, status, try_launch, upload
from probes.instructions import spellings
from probes.matrices import fragment, sizes, types, vector, width
from registry import Observation, add

THREADS = 128
BLOCKS = 8  # one for each range of values in `fragment`
SHARED_BYTES = 48 * 1024
B_START = 8192
SWIZZLES = {"plain": 0, "swizzle128": 1, "swizzle64": 2, "swizzle32": 3}
FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
WAIT = "wgmma.wait_group.sync.aligned {};".format


def descriptor(start, leading, stride, swizzle=0, base=0):
    """`start` counts from the beginning of the block's dynamic shared memory."""
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | swizzle << 62


def kernel_for(body, sums):
    """Each thread has a0 to a3, the metadata e and `sums` registers d. Each block has da, db and its shared memory."""
    names = ["a0", "a1", "a2", "a3", "e", *(f"d{index}" for index in range(sums))]
    loads = " ".join(f"ld.global.b32 {name}, [own+{4 * at}];" for at, name in enumerate(names))
    stores = " ".join(f"st.global.b32 [own+{4 * at}], {name};" for at, name in enumerate(names) if name[0] == "d")
    ptx = f""".version 8.8\n.target sm_90a\n.address_size 64\n.extern .shared .align 1024 .b8 tile[];
.visible .entry probe(.param .u64 registers, .param .u64 images, .param .u64 descriptors) {{
  .reg .b32 t, block, at, w, v<4>, a<4>, e, d<{sums}>; .reg .b64 own, from, start, da, db; .reg .pred p, yes, no;
  mov.u32 t, %tid.x; mov.u32 block, %ctaid.x; setp.lt.u32 yes, block, 1000; not.pred no, yes;
  mov.u32 w, %ntid.x; mad.lo.u32 w, w, block, t; ld.param.u64 own, [registers]; mad.wide.u32 own, w, {4 * len(names)}, own;
  mov.u32 w, tile; shr.u32 w, w, 4; cvt.u64.u32 start, w; ld.param.u64 from, [descriptors];
  mad.wide.u32 from, block, 16, from; ld.global.v2.u64 {{da, db}}, [from]; add.u64 da, da, start; add.u64 db, db, start;
  shl.b32 at, t, 4;
FILL:
  mad.lo.u32 w, block, {SHARED_BYTES}, at; ld.param.u64 from, [images]; mad.wide.u32 from, w, 1, from;
  ld.global.v4.b32 {vector("v", 4)}, [from]; mov.u32 w, tile; add.u32 w, w, at; st.shared.v4.b32 [w], {vector("v", 4)};
  mov.u32 w, %ntid.x; mad.lo.u32 at, w, 16, at; setp.lt.u32 p, at, {SHARED_BYTES}; @p bra FILL;
  fence.proxy.async; bar.sync 0;
  {loads}
  {FENCE} {body}
  {stores} ret;
}}"""
    module = make("cuModuleLoadData", ptx)
    return module, make("cuModuleGetFunction", module, "probe")


def run(body, registers, images, descriptors):
    """`registers` is by block, thread and register. Returns the sums in the same form."""
    blocks, threads, count = registers.shape
    module, kernel = kernel_for(body, count - 5)
    state = upload(registers.astype(np.uint32))
    launch(kernel, blocks, threads, state, upload(images), upload(np.uint64(descriptors)), shared=SHARED_BYTES)
    call("cuModuleUnload", module)
    return download(state, registers.shape, np.uint32)[:, :, 5:]


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()[:32]


def sum_count(name):
    _, n, _ = sizes(name)
    return n * width(types(name)[0]) // 64


def product(name, a="da", b="db", first=0, scale="yes", signs=(1, 1), transposed=(0, 0), selector=0):
    """One instruction, which adds to the registers from d`first` on. `a` is a descriptor, or "registers"."""
    kind = types(name)[1]
    sums = "{" + ", ".join(f"d{first + index}" for index in range(sum_count(name))) + "}"
    operands = [sums, vector("a", 4) if a == "registers" else a, b, *(["e", selector] if "sp." in name else []), scale]
    operands += signs if kind[0] not in "su" and kind != "b1" else []
    operands += transposed[a == "registers" :] if width(kind) == 16 else []
    form = f"sp.sync.aligned.{name[3:]}" if name.startswith("sp.") else f"sync.aligned.{name}"
    return f"wgmma.mma_async.{form} {', '.join(map(str, operands))};"


def by_block(rng, kind, words):
    return fragment(rng, kind, -(-words // 32)).reshape(BLOCKS, -1)[:, :words].astype(np.uint32)


def metadata(rng, kind, shape):
    choices = [0x4, 0xE] if kind == "tf32" else [0x4, 0x8, 0xC, 0x9, 0xD, 0xE]
    return (rng.choice(np.uint32(choices), (*shape, 1, 8)) << np.arange(0, 32, 4, dtype=np.uint32)).sum(axis=-1)


def random_inputs(rng, name, sums=None, threads=THREADS):
    """Registers, and shared memory with A before B_START and B after it."""
    (d, a, b), sums = types(name), sums or sum_count(name)
    parts = [by_block(rng, kind, threads * count).reshape(BLOCKS, threads, -1) for kind, count in [(a, 4), (d, sums)]]
    registers = np.concatenate([parts[0], metadata(rng, a, (BLOCKS, threads)), parts[1]], axis=2)
    return registers, np.hstack([by_block(rng, a, B_START // 4), by_block(rng, b, (SHARED_BYTES - B_START) // 4)])


PACKED = [[descriptor(0, 128, 256), descriptor(B_START, 128, 512)]] * BLOCKS


def values(rng, name, **options):
    yield Observation("d", run(product(name, **options) + COMMIT + WAIT(0), *random_inputs(rng, name), PACKED))


def digested(rng, name, **options):
    for observation in values(rng, name, **options):
        yield "digest", digest(observation.value)


def every_width(rng, pattern):
    for n in [8, 16, 24, *range(32, 257, 16 if ".s32" in pattern else 8)]:
        for _, found in digested(rng, pattern.format(n), a="registers" if n % 32 else "da"):
            yield f"n{n}", found


def layout(rng, name, operand, swizzle, transposed, odd):
    """The other factor picks single elements, each of which is its own place in shared memory.

    An `odd` descriptor has any start and strides, a base offset, and bits set outside its fields.
    """
    blocks, unit = 6, 16 if odd else 1024
    places = np.tile(np.arange(0x400, 0x400 + SHARED_BYTES // 2, dtype=np.uint16), (blocks, 1))
    registers = np.zeros((blocks, THREADS, 5 + sum_count(name)), np.uint32)
    registers[:, :, 4] = metadata(rng, "f16", (blocks, THREADS))[..., 0]
    lane = np.arange(THREADS) % 32
    diagonal = np.where(lane // 8 == lane % 4, 0x3C00 << lane // 4 % 2 * 16, 0)
    registers[:, :, 0] = registers[:, :, 3] = diagonal
    identity = SHARED_BYTES - 512
    places[:, identity // 2 :] = (
        (np.eye(16, dtype=np.uint16) * 0x3C00).reshape(2, 8, 2, 8).transpose(0, 2, 1, 3).ravel()
    )
    descriptors = []
    for block in range(blocks):
        start = int(rng.randint(4096 // unit)) * unit + (0 if odd else 32 * (block % 2))
        leading, stride = (int(each) * unit for each in rng.randint(1, 2560 // unit + 1, 2))
        chosen = descriptor(start, leading, stride, swizzle, int(rng.randint(8)) if odd and block >= 2 else 0)
        chosen |= 0x3FF1_C000_C000_C000 if odd and block == 5 else 0
        descriptors.append([chosen, descriptor(identity, 128, 256) if operand == "a" else chosen])
    body = product(
        name, "da" if operand == "a" else "registers", transposed=(transposed, transposed * (operand == "b"))
    )
    sums = run(body + COMMIT + WAIT(0), registers, places, descriptors).view(np.float32)
    yield Observation("places", sums.astype(np.float16).view(np.uint16)[:, : THREADS if operand == "a" else 32] - 0x400)


def swizzled(rng, name, swizzle):
    descriptors = [[descriptor(32, 2048, 512, swizzle), descriptor(B_START + 64, 4096, 1024, swizzle)]] * BLOCKS
    yield "digest", digest(run(product(name) + COMMIT + WAIT(0), *random_inputs(rng, name), descriptors))


SMALL = "m64n8k16.f32.f16.f16"
FIRST, SECOND, AGAIN = product(SMALL), product(SMALL, "registers", first=4), product(SMALL, "registers")
STEP = "add.u64 db, db, 32;"
SEQUENCES = {
    "chain": f"{FIRST} {STEP} {AGAIN} {STEP} {FIRST} {COMMIT} {WAIT(0)}",
    "two_groups": f"{FIRST} {COMMIT} {SECOND} {COMMIT} {WAIT(1)} xor.b32 d0, d0, d1; {WAIT(0)} xor.b32 d4, d4, d2;",
    "empty_group": f"{FIRST} {COMMIT} {COMMIT} {WAIT(1)}",
    "pipelined_loop": f"mov.u32 at, 0; LOOP: {FENCE} {FIRST} {SECOND} {COMMIT} {WAIT(1)} {STEP} add.u32 at, at, 1;"
    f" setp.le.u32 p, at, block; @p bra LOOP; {WAIT(0)}",
    "loop_without_wait": f"mov.u32 at, 0; LOOP: {FIRST} {STEP} add.u32 at, at, 1; setp.le.u32 p, at, block;"
    f" @p bra LOOP; {COMMIT} {WAIT(0)}",
    "moved_in_flight": f"{FIRST} {COMMIT} mov.b32 d4, d0; mov.b32 d5, d1; {WAIT(0)}",
    "sums_as_factor": f"{FIRST} {COMMIT} {WAIT(0)} mov.b32 a0, d0; mov.b32 a2, d3; {FENCE} {SECOND} {COMMIT} {WAIT(0)}",
    "overlapping_sums": f"{FIRST} {FENCE} {product('m64n16k16.f32.f16.f16')} {FENCE} {SECOND} {COMMIT} {WAIT(0)}",
    "guarded": f"setp.lt.u32 p, block, 3; @p {FIRST} @!p {SECOND} {COMMIT} {WAIT(0)}",
    # The assembler adds the wait that these lack.
    "no_wait": f"{FIRST} {COMMIT}",
    "no_commit": f"{FIRST} {WAIT(0)}",
    "too_short_a_wait": f"{FIRST} {COMMIT} {SECOND} {COMMIT} {WAIT(1)}",
}


def sequence(rng, body):
    yield "digest", digest(run(body, *random_inputs(rng, SMALL, sums=8, threads=2 * THREADS), PACKED))


def bad_descriptor(rng, a, b):
    registers, images = random_inputs(rng, SMALL)
    _, kernel = kernel_for(FIRST + COMMIT + WAIT(0), 4)
    arguments = upload(registers.astype(np.uint32)), upload(images), upload(np.uint64([a, b]))
    yield "launch", try_launch(kernel, 1, THREADS, *arguments, shared=SHARED_BYTES)
    yield "synchronize", status("cuCtxSynchronize")


def each(function, pattern, case="", **options):
    for name in spellings(pattern):
        add(name + (f":{case}" if case else ""), function, name, **options)


def all_types(n, sparse=False):
    prefix, k = ("sp.", 2) if sparse else ("", 1)
    return [
        f"{prefix}m64n{n}k{16 * k}.(f32.f16.f16|f16.f16.f16|f32.bf16.bf16)",
        f"{prefix}m64n{n}k{8 * k}.f32.tf32.tf32",
        f"{prefix}m64n{n}k{32 * k}.(f32|f16).(e4m3.e4m3|e5m2.e5m2|e4m3.e5m2|e5m2.e4m3)",
        f"{prefix}m64n{n}k{32 * k}(|.satfinite).s32.(s8.s8|u8.u8|s8.u8|u8.s8)",
        *([] if sparse else [f"m64n{n}k256.s32.b1.b1.and.popc"]),
    ]


for prefix, k in [("", 1), ("sp.", 2)]:
    each(values, f"{prefix}m64n8k{16 * k}.(f32.f16.f16|f16.f16.f16|f32.bf16.bf16)", a="registers")
    each(values, f"{prefix}m64n8k{8 * k}.f32.tf32.tf32", a="registers")
    each(values, f"{prefix}m64n8k{32 * k}.(f32.e4m3.e4m3|f32.e5m2.e4m3|f16.e4m3.e5m2|s32.s8.u8)", a="registers")
for pattern in all_types(32) + all_types(32, sparse=True):
    each(digested, pattern, "shared")
    each(digested, pattern, "registers", a="registers")
for pattern in all_types(16)[:3] + all_types(16, sparse=True)[:2]:
    each(digested, pattern, "negated_a", a="registers", signs=(-1, 1))
    each(digested, pattern, "negated_b", signs=(1, -1), scale="no")
for pattern in all_types(16, sparse=True)[:2]:
    each(digested, pattern, "second_selector", selector=1)
each(digested, "m64n16k16.f32.f16.f16", "negated_both", signs=(-1, -1), scale=1)
each(digested, "m64n16k32.(f16.e4m3.e4m3|s32.s8.s8)", "no_addend", scale=0)
each(digested, "(m64n64k16|sp.m64n64k32).(f16.f16.f16|f32.bf16.bf16)", "transposed", transposed=(1, 1))
for pattern in ["m64n{}k16.f32.bf16.bf16", "m64n{}k32.s32.s8.s8"]:
    add(pattern.format("N"), every_width, pattern)
for mode, swizzle in SWIZZLES.items():
    for operand, name in [("a", "m64n16k16"), ("b", "m64n96k16"), ("sparse_b", "sp.m64n96k32")]:
        for transposed, major in enumerate(["k_major", "mn_major"]):
            for odd, case in enumerate(["", ".odd"]):
                arguments = f"{name}.f32.f16.f16", operand[-1], swizzle, transposed, odd
                add(f"layout.{operand}.{mode}.{major}{case}", layout, *arguments)
    each(swizzled, "(m64n32k8|sp.m64n32k16).f32.tf32.tf32", mode, swizzle=swizzle)
    each(swizzled, "(m64n32k32|sp.m64n32k64).s32.s8.s8", mode, swizzle=swizzle)
for name, body in SEQUENCES.items():
    add(f"sequence.{name}", sequence, body)
GOOD_A, GOOD_B = PACKED[0]
for name, pair in {
    "a_past_the_end": (descriptor(200 * 1024, 128, 256), GOOD_B),
    "b_past_the_end": (GOOD_A, descriptor(200 * 1024, 128, 256)),
    "b_at_the_end": (GOOD_A, descriptor(SHARED_BYTES - 256, 128, 256)),
    "b_across_the_end": (GOOD_A, descriptor(SHARED_BYTES - 128, 128, 256)),
    "stride_past_the_end": (descriptor(0, 128, 16 * 1024), GOOD_B),
    "unused_stride": (GOOD_A, descriptor(B_START, 128, 200 * 1024)),
    "wrapping_stride": (GOOD_A, descriptor(B_START, 256 * 1024 - 128, 256)),
}.items():
    add(f"descriptor.{name}", bad_descriptor, *pair)
