"""Clusters, distributed shared memory, mbarriers and bulk copies. Every wait gives up in the end."""

import ctypes as C

import numpy as np
from driver import call, download, get, i32, load, parameters, status, struct, u32, u64, upload
from registry import add, probe

THREADS = 64
Attribute = struct(id=u64, value=u32 * 16)
Config = struct(grid=u32 * 3, block=u32 * 3, shared=u32, stream=u64, attributes=u64, count=u32)
COOPERATIVE, CLUSTER = 2, 4
MAX_DYNAMIC_SHARED, MUST_BE_SET, REQUIRED_WIDTH, NON_PORTABLE = 8, 10, 11, 14
SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"


def config(grid, cluster, threads=THREADS, shared=0, cooperative=False):
    attributes = ([Attribute(CLUSTER, cluster)] if cluster else []) + [Attribute(COOPERATIVE, (1,))] * cooperative
    array = (Attribute * len(attributes))(*attributes)
    result = Config(grid, (threads, 1, 1), shared, 0, C.addressof(array), len(attributes))
    result.array = array
    return result


def outcome(kernel, shape, *args):
    launched = status("cuLaunchKernelEx", shape, kernel, parameters(args), None)
    return launched if launched != "SUCCESS" else status("cuCtxSynchronize")


def wait(mbarrier="bar", parity=0, tries=100000):
    """Leaves in q whether the phase ended."""
    return f"""{{ .reg .b32 n; .reg .pred more; mov.u32 n, 0;
  again: mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 q, [{mbarrier}], {parity};
  add.u32 n, n, 1; setp.lt.and.u32 more, n, {tries}, !q; @more nanosleep.u32 200; @more bra again; }}"""


def kernel_of(body, directives=""):
    """`body` leaves a word in v. Thread t of block b has the random word a, and `data` has 256 words for each block."""
    return load(f"""
.visible .entry probe(.param .u64 source, .param .u64 out) {directives} {{
  .reg .b32 t, b, a, v, w, x, y, z, rank, size, next, own; .reg .b64 data, p, l, m; .reg .pred q, r, first;
  .reg .b16 h; .shared .align 128 .b32 tile[256]; .shared .align 8 .b64 bar;
  mov.u32 t, %tid.x; mov.u32 b, %ctaid.z; mov.u32 x, %nctaid.y; mov.u32 y, %ctaid.y; mad.lo.u32 b, b, x, y;
  mov.u32 x, %nctaid.x; mov.u32 y, %ctaid.x; mad.lo.u32 b, b, x, y; setp.eq.u32 first, t, 0;
  mov.u32 rank, %cluster_ctarank; mov.u32 size, %cluster_nctarank; add.u32 next, rank, 1; rem.u32 next, next, size;
  ld.param.u64 data, [source]; mad.wide.u32 data, b, 1024, data; mad.wide.u32 p, t, 4, data; ld.global.u32 a, [p];
  mov.u32 own, tile; mad.lo.u32 own, t, 4, own; mov.u32 v, 0;
  {body}
  ld.param.u64 p, [out]; mad.lo.u32 x, b, {THREADS}, t; mad.wide.u32 p, x, 4, p; st.global.u32 [p], v;
}}""")[1]


def run(rng, body, grid, cluster, directives, words):
    blocks = int(np.prod(grid))
    words = rng.randint(0, 1 << 32, (blocks, 256), np.uint32) if words is None else words(rng, (blocks, 256))
    data, out = upload(words), upload(np.zeros((blocks, THREADS), np.uint32))
    result = outcome(kernel_of(body, directives), config(grid, cluster), data, out)
    yield "status", result
    if result == "SUCCESS":
        yield "v", download(out, (blocks, THREADS), np.uint32)
        if (after := download(data, words.shape, np.uint32)).tobytes() != words.tobytes():
            yield "data", after


def case(name, body, grid=(4, 1, 1), cluster=(2, 1, 1), directives="", words=None):
    add(name, run, body, grid, cluster, directives, words)


def fold(*words):
    return "".join(f"mad.lo.u32 v, v, 31, {word}; " for word in words)


def flag(predicate="q"):
    return f"selp.u32 z, 1, 0, {predicate}; mad.lo.u32 v, v, 2, z; "


def ready(count):
    """Each block has its words in the tile, and an mbarrier."""
    return f"st.shared.u32 [own], a; @first mbarrier.init.shared.b64 [bar], {count}; fence.proxy.async; {SYNC}"


REGISTERS = [
    f"{name}.{axis}" for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid") for axis in "xyz"
]
REGISTERS = "".join(f"mov.u32 w, %{name}; " + fold("w") for name in REGISTERS) + fold("rank", "size")
REGISTERS += "mov.pred q, %is_explicit_cluster;" + flag()
for shape in [None, (1, 1, 1), (2, 1, 1), (1, 3, 1), (2, 1, 2), (2, 3, 1)]:
    case(f"registers.{'x'.join(map(str, shape or ['none']))}", REGISTERS, (4, 3, 2), shape)
case("registers.required", REGISTERS, (4, 2, 1), None, ".reqnctapercluster 2, 2, 1")

NEXT = "mapa.shared::cluster.u32 w, own, next;"
NEXT_BAR = "mapa.shared::cluster.u32 y, bar, next;"
GENERIC = "cvt.u64.u32 l, own; cvta.shared.u64 l, l; mapa.u64 m, l, next;"
case("address.numbers", NEXT + fold("own", "w") + "getctarank.shared::cluster.u32 x, w;" + fold("x"), cluster=(4, 1, 1))
case("address.own_rank", "mapa.shared::cluster.u32 w, own, rank; st.shared.u32 [w], a; ld.shared.u32 v, [own];")
case("address.without_rank", NEXT + "and.b32 x, own, 0xffffff; st.shared.u32 [own], a; ld.volatile.shared.u32 v, [x];")
case("address.generic", GENERIC + "".join(f"isspacep.{space} q, {pointer};" + flag()
     for space in ("shared", "shared::cluster", "global") for pointer in "lm")
     + "getctarank.u64 x, m; cvta.to.shared::cluster.u64 m, m; cvt.u32.u64 y, m;" + fold("x", "y"))  # fmt: skip
case("remote.load", ready(1) + NEXT + "ld.shared::cluster.u32 v, [w];" + SYNC, (8, 1, 1), (8, 1, 1))
case(
    "remote.store",
    SYNC + NEXT + "st.shared::cluster.u32 [w], a;" + SYNC + "ld.shared.u32 v, [own];",
    (6, 1, 1),
    (3, 1, 1),
)
case("remote.generic", ready(1) + GENERIC + "ld.u32 w, [m]; ld.u32 x, [l];" + fold("w", "x") + SYNC)
case("remote.each_lane_another", ready(1) + "rem.u32 x, t, size; mapa.shared::cluster.u32 w, own, x;"
     "ld.shared::cluster.u32 v, [w];" + SYNC, cluster=(4, 1, 1))  # fmt: skip
case("remote.atomics", ready(1) + "mapa.shared::cluster.u32 w, tile, 0; red.shared::cluster.add.u32 [w+4], a;"
     + GENERIC + "red.add.u32 [m], t;" + SYNC + "ld.shared.u32 v, [own];", cluster=(4, 1, 1))  # fmt: skip
case("remote.pointer_passed_on", ready(1) + GENERIC + "mov.u32 x, tile; mad.lo.u32 x, t, 8, x;"
     "mapa.shared::cluster.u32 y, x, next; st.shared::cluster.u64 [y+512], l;" + SYNC
     + "ld.shared.u64 l, [x+512]; ld.u32 v, [l];" + SYNC)  # fmt: skip
case("remote.subnormal_sum", "st.shared.u32 [own], 1;" + SYNC + GENERIC + "red.add.f32 [m], 0f00000002;" + SYNC
     + "ld.shared.u32 v, [own];")  # fmt: skip
case("barrier.rounds", "mov.u32 v, a;" + NEXT + SYNC + 5 * ("st.shared::cluster.u32 [w], v; barrier.cluster.arrive.aligned;"
     "barrier.cluster.wait.aligned; ld.shared.u32 x, [own]; barrier.cluster.arrive.relaxed;" + fold("x", "a")
     + "barrier.cluster.wait;"), cluster=(4, 1, 1))  # fmt: skip
case("barrier.exited_threads", "setp.ge.u32 q, t, 32; @q exit; setp.eq.u32 q, rank, 3; @q exit;" + SYNC + "mov.u32 v, a;",
     cluster=(4, 1, 1))  # fmt: skip
case("barrier.without_clusters", ready(1) + "ld.shared.u32 v, [tile];", cluster=None)

READ = "ld.shared.u32 w, [own+512];" + flag() + fold("w") + SYNC
COUNTED = "mbarrier::complete_tx::bytes"
EXPECT = "@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {};"
case("mbarrier.remote_arrival", ready(THREADS) + NEXT + NEXT_BAR + "st.shared::cluster.u32 [w+512], a;"
     "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [y];" + wait() + READ)  # fmt: skip
case("mbarrier.remote_bytes", ready(1) + NEXT_BAR + "@first mbarrier.arrive.expect_tx.shared::cluster.b64 _, [y], 64;" + SYNC
     + wait(tries=3) + flag() + SYNC + "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [y], 1;" + wait() + flag() + SYNC)  # fmt: skip
case("mbarrier.copies_arrive", ready(THREADS) + "cp.async.ca.shared.global [own+512], [p+256], 4;"
     "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];" + wait() + "xor.b32 own, own, 128;" + READ)  # fmt: skip
for name, values, size in [
    ("b32", "a", 4),
    ("v2.b32", "{a, t}", 8),
    ("v4.b32", "{a, t, b, a}", 16),
    ("v2.b64", "{l, l}", 16),
]:
    case(f"store.{name}", ready(1) + NEXT_BAR + f"mov.b64 l, {{a, t}}; mov.u32 w, tile; mad.lo.u32 w, t, {size}, w;"
         "mapa.shared::cluster.u32 w, w, next;" + f"st.async.weak.shared::cluster.{COUNTED}.{name} [w], {values}, [y];"
         + EXPECT.format(size * THREADS) + wait() + "ld.shared.u32 w, [own];" + flag() + fold("w") + SYNC)  # fmt: skip
IN_SHARED = "add.u32 add.s32 add.u64 min.u32 min.s32 max.u32 max.s32 inc.u32 dec.u32 and.b32 or.b32 xor.b32".split()
for name in IN_SHARED:
    if name != "add.u64":
        case(f"reduce.word.{name}", ready(1) + NEXT + NEXT_BAR + f"red.async.relaxed.cluster.shared::cluster.{COUNTED}.{name}"
             " [w], a, [y];" + EXPECT.format(256) + wait() + "ld.shared.u32 v, [own];" + SYNC)  # fmt: skip
    case(f"reduce.shared.{name}", "st.shared.u32 [own+512], a;" + ready(1) + NEXT + NEXT_BAR
         + f"@first cp.reduce.async.bulk.shared::cluster.shared::cta.{COUNTED}.{name} [w+512], [tile], 256, [y];"
         + EXPECT.format(256) + wait() + READ)  # fmt: skip


def awkward_floats(rng, shape):
    """Words whose halves are often tiny, huge, infinite or not numbers, in any format."""
    halves = rng.randint(0, 1 << 16, (*shape, 2), np.uint16)
    special = rng.choice(
        np.array([0, 1, 0x8000, 0x8003, 0x7C00, 0x7F80, 0xFF80, 0x7FF0, 0x7FC1, 0x3C00], np.uint16), halves.shape
    )
    return np.where(rng.rand(*halves.shape) < 0.5, special, halves).view(np.uint32).reshape(shape)


DONE = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
IN_GLOBAL = (
    "add.f32 add.f64 add.noftz.f16 add.noftz.bf16 min.f16 max.f16 min.bf16 max.bf16 min.s64 max.u64 xor.b64".split()
)
for name in IN_SHARED + IN_GLOBAL:
    case(f"reduce.global.{name}", ready(1) + f"@first cp.reduce.async.bulk.global.shared::cta.bulk_group.{name}"
         " [data+512], [tile], 256;" + DONE, words=awkward_floats)  # fmt: skip

LOAD = f"@first cp.async.bulk.shared::cluster.global.{COUNTED}"
case(
    "bulk.to_another_block",
    ready(1) + NEXT + NEXT_BAR + LOAD + " [w+512], [data], 256, [y];" + EXPECT.format(256) + wait() + READ,
)
case("bulk.own_block", ready(1) + LOAD.replace("cluster", "cta") + " [tile+512], [data+256], 256, [bar];" + EXPECT.format(256)
     + wait() + READ)  # fmt: skip
case("bulk.between_blocks", ready(1) + NEXT + NEXT_BAR + f"@first cp.async.bulk.shared::cluster.shared::cta.{COUNTED}"
     " [w+512], [tile], 256, [y];" + EXPECT.format(256) + wait() + READ)  # fmt: skip
case("bulk.multicast", "st.shared.u32 [own+512], 7;" + ready(1) + "setp.eq.and.u32 first, rank, 1, first; mov.b16 h, 13;"
     + LOAD + ".multicast::cluster [tile+512], [data], 256, [bar], h; setp.eq.u32 first, t, 0;"
     "setp.eq.u32 r, rank, 1; selp.u32 x, 0, 256, r;" + EXPECT.format("x") + wait() + READ, (8, 1, 1), (4, 1, 1))  # fmt: skip
STORE = "@first cp.async.bulk.global.shared::cta.bulk_group"
case("bulk.source_reused", ready(1) + STORE + " [data+256], [tile], 256; cp.async.bulk.commit_group;"
     "cp.async.bulk.wait_group.read 0; bar.sync 0; st.shared.u32 [own], t; fence.proxy.async; bar.sync 0;"
     + STORE + " [data+512], [tile], 256;" + DONE + "bar.sync 0; ld.volatile.global.u32 v, [p+256];")  # fmt: skip
case("groups.oldest_first", "".join(f"cp.async.ca.shared.global [own+{at}], [p+{at}], 4; cp.async.commit_group;"
     for at in (0, 256, 512)) + "cp.async.commit_group;" + "".join(f"cp.async.wait_group {left}; ld.shared.u32 w, [own+{at}];"
     + fold("w") for left, at in [(3, 0), (2, 256), (1, 512)]))  # fmt: skip

LINGER = "mov.u64 l, %globaltimer; add.u64 l, l, 20000000; linger: nanosleep.u32 10000; mov.u64 m, %globaltimer;"
LINGER = SYNC + "setp.eq.u32 q, rank, 1; @q exit;" + LINGER + "setp.lt.u64 q, m, l; @q bra linger;"
# In x, and hidden from the compiler.
ZERO = "ld.volatile.global.u32 y, [data]; ld.volatile.global.u32 z, [data]; sub.u32 x, y, z;"
for name, body in {
    "exited_block.load": LINGER + NEXT + "ld.volatile.shared::cluster.u32 v, [w]; and.b32 v, v, 0;",
    "exited_block.store": LINGER + NEXT + "st.volatile.shared::cluster.u32 [w], a;",
    "exited_block.arrival": ready(1000) + LINGER + NEXT_BAR + "mbarrier.arrive.shared::cluster.b64 _, [y];",
    "no_such_rank": SYNC + "mapa.shared::cluster.u32 w, own, size; st.volatile.shared::cluster.u32 [w], a;" + SYNC,
    "past_remote_memory": SYNC + NEXT + "st.volatile.shared::cluster.u32 [w+65536], a;" + SYNC,
    "remote_address_as_own": ready(1) + NEXT + "ld.volatile.shared.u32 v, [w];" + SYNC,
    "too_many_arrivals": ready(1) + "@first mbarrier.arrive.shared.b64 _, [bar], 2;",
    "too_many_lanes_arrive": ready(1) + "mbarrier.arrive.shared.b64 _, [bar];",
    "arrival_while_bytes_pend": ready(1) + EXPECT.format(16) + EXPECT.format(16),
    "too_many_bytes": ready(1) + 3 * "@first mbarrier.expect_tx.shared.b64 [bar], 1000000;",
    "misaligned_mbarrier": ZERO + "add.u32 x, x, own; @first mbarrier.init.shared.b64 [x+4], 1;",
    "remote_test": ready(1) + "cvta.shared.u64 l, bar; mapa.u64 l, l, next; mbarrier.test_wait.parity.b64 q, [l], 0;" + flag() + SYNC,
    "bulk.misaligned_source": ready(1) + LOAD + " [tile], [data+8], 16, [bar];" + wait(tries=100),
    "bulk.misaligned_destination": ready(1) + LOAD + " [tile+8], [data], 16, [bar];" + wait(tries=100),
    "bulk.odd_size": ready(1) + ZERO + "add.u32 x, x, 24;" + LOAD + " [tile], [data], x, [bar];" + wait(tries=100),
    "bulk.no_bytes": ready(1) + ZERO + LOAD + " [tile], [data], x, [bar];" + wait(tries=100),
    "bulk.unmapped": ready(1) + "mov.u64 l, 4096;" + LOAD + " [tile], [l], 16, [bar];" + wait(tries=100),
    "bulk.past_shared_memory": ready(1) + LOAD + " [own+65536], [data], 16, [bar];" + wait(tries=100),
    "bulk.multicast_to_nobody": ready(1) + "mov.b16 h, 4;" + LOAD + ".multicast::cluster [tile], [data], 16, [bar], h;" + wait(tries=100) + SYNC,
}.items():  # fmt: skip
    case(f"fault.{name}", body)
case("fault.store_without_clusters", ready(1) + f"mov.u32 y, bar; st.async.weak.shared::cluster.{COUNTED}.b32 [own], a, [y];"
     + wait(tries=100), cluster=None)  # fmt: skip


def empty(directives=""):
    return load(f".visible .entry probe() {directives} {{ ret; }}")[1]


SHAPES = [None, (0, 0, 0), (1, 1, 1), (2, 1, 1), (0, 1, 1), (2, 0, 0), (3, 1, 1), (5, 1, 1), (2, 2, 1), (8, 1, 1)]
SHAPES += [(1, 1, 8), (12, 1, 1), (4, 4, 1), (1, 1, 16), (4, 4, 2)]
DIRECTIVES = ["", ".reqnctapercluster 2", ".reqnctapercluster 4, 4", ".explicitcluster", ".maxclusterrank 4"]
DIRECTIVES += [".explicitcluster .reqnctapercluster 2, 2"]


@probe
def launch_rules(rng):
    for directives in DIRECTIVES:
        kernel = empty(directives)
        yield f"{directives}: attributes", [get("cuFuncGetAttribute", i32, each, kernel) for each in range(10, 16)]
        for large in (0, 1):
            call("cuFuncSetAttribute", kernel, NON_PORTABLE, large)
            yield f"{directives}: {large}", " ".join(outcome(kernel, config((24, 4, 16), shape, 1)) for shape in SHAPES)


@probe
def shape_as_an_attribute(rng):
    kernel = empty()
    for axis, size in enumerate([2, 3, 1]):
        yield f"set {axis}", status("cuFuncSetAttribute", kernel, REQUIRED_WIDTH + axis, size)
        yield f"after {axis}", [outcome(kernel, config((4, 3, 1), shape, 1)) for shape in [None, (2, 3, 1), (2, 1, 1)]]
    yield "must be set", get("cuFuncGetAttribute", i32, MUST_BE_SET, kernel)


@probe
def blocks_are_clusters(rng):
    text = ".version 9.0 .target sm_90 .address_size 64 .visible .entry probe(.param .u64 out) .blocksareclusters"
    _, kernel = load(text + """ .reqntid 32 .reqnctapercluster 2 { .reg .b32 n; .reg .b64 p;
  ld.param.u64 p, [out]; mov.u32 n, %nctaid.x; st.global.u32 [p], n; }""")  # fmt: skip
    out = upload(np.zeros(1, np.uint32))
    for threads in (1, 32):
        yield (
            f"{threads}",
            [outcome(kernel, config((3, 1, 1), None, threads), out), int(download(out, 1, np.uint32)[0])],
        )


@probe
def occupancy(rng):
    kernel = empty()
    call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED, 200 << 10)
    for large in (0, 1):
        call("cuFuncSetAttribute", kernel, NON_PORTABLE, large)
        for threads, shared in [
            (32, 0),
            (128, 0),
            (256, 0),
            (1024, 0),
            (128, 60 << 10),
            (384, 200 << 10),
            (32, 220 << 10),
        ]:
            shapes = [config((720720, 1, 1), size and (size, 1, 1), threads, shared) for size in range(18)]
            yield (f"{large} {threads} {shared} clusters",
                   " ".join(str(get("cuOccupancyMaxActiveClusters", i32, kernel, shape)) for shape in shapes))  # fmt: skip
            yield (
                f"{large} {threads} {shared} size",
                [get("cuOccupancyMaxPotentialClusterSize", i32, kernel, shape) for shape in shapes[:3]],
            )
    for directives in DIRECTIVES:
        shapes = [config(grid, shape) for grid in [(8, 4, 1), (3, 1, 1), (0, 0, 0)] for shape in [None, (2, 1, 1)]]
        yield (
            f"{directives}: size",
            [get("cuOccupancyMaxPotentialClusterSize", i32, empty(directives), shape) for shape in shapes],
        )
        yield (
            f"{directives}: clusters",
            [get("cuOccupancyMaxActiveClusters", i32, empty(directives), shape) for shape in shapes],
        )


@probe
def cooperative(rng):
    kernel = empty()
    yield "launches", [outcome(kernel, config((blocks, 1, 1), (size, 1, 1), 1024, cooperative=True))
                       for size in (2, 8) for blocks in (16, 240, 264, 272)]  # fmt: skip
