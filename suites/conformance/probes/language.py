"""The parts of PTX that are more than one instruction on registers: calls, initialisers, scopes, barrier objects."""

import numpy as np
from driver import download, launch, load, upload
from registry import add

THREADS = 64


def run(rng, body, top):
    """`body` leaves a word in v. t is the thread, a and b are its random words, and `in` points at all of the a."""
    _, kernel = load(f"""{top}
.visible .entry probe(.param .u64 source, .param .u64 out) {{
  .reg .b32 t, a, b, v, w, x, y, z; .reg .b64 in, p, l, m; .reg .pred q, r; .reg .b16 h, i;
  .shared .align 16 .b32 tile[256]; .shared .align 8 .b64 object;
  mov.u32 t, %tid.x; ld.param.u64 in, [source]; mad.wide.u32 p, t, 4, in; ld.u32 a, [p]; ld.u32 b, [p+256];
  mov.u32 v, 0;
  {body}
  ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p; st.u32 [p], v;
}}""")
    out = upload(np.zeros(THREADS, np.uint32))
    launch(kernel, 1, THREADS, upload(rng.randint(0, 1 << 32, 512, np.uint32)), out)
    yield "v", " ".join(f"{word:x}" for word in download(out, THREADS, np.uint32).tolist())


def case(name, body, top=""):
    add(name, run, body, top)


def fold(*words):
    return "".join(f"mad.lo.u32 v, v, 31, {word}; " for word in words)


def flag(predicate):
    return f"selp.u32 z, 1, 0, {predicate}; mad.lo.u32 v, v, 2, z; "


case("carry.borrow_read_by_add", "sub.cc.u32 w, a, b; addc.u32 v, 0, 0;")
case("carry.carry_read_by_subtract", "add.cc.u32 w, a, b; subc.u32 v, 0, 0;")
case("carry.chain", "add.cc.u32 w, a, b; addc.cc.u32 w, a, -1; madc.lo.cc.u32 w, a, b, w; addc.u32 v, w, 0;")
case("carry.guarded", "setp.lt.u32 q, t, 20; add.cc.u32 w, a, b; @q add.cc.u32 w, 0, 0; addc.u32 v, 0, 0;")
case("bits.every_table", "".join(f"lop3.b32 w, a, b, v, {table}; " + fold("w") for table in range(256)))
case("bits.table_and_predicate", "setp.lt.u32 r, t, 9; lop3.or.b32 w|q, t, 3, 0, 0xc0, r;" + fold("w") + flag("q"))
case("bits.constant_permutations", "".join(f"prmt.b32 w, a, b, {c}; " + fold("w") for c in (0x0123, 0x7531, 0x9B4F)))
case("bits.nth_set_bit", "and.b32 w, b, 31; shr.s32 x, b, 27; fns.b32 v, a, w, x;")
case("bits.wide_fields", "mov.b64 l, {a, b}; bfe.s64 l, l, a, b; bfi.b64 l, l, 0, b, t; mov.b64 {v, w}, l;" + fold("w"))
case("bits.narrow_fields", "bfe.s32 w, a, a, b; bfi.b32 x, a, b, b, a;" + fold("w", "x"))
case("bits.constant_funnels", "".join(f"shf.{how}.b32 w, a, b, {n}; " + fold("w")
     for how in ("l.wrap", "r.wrap", "l.clamp", "r.clamp") for n in (0, 5, 32, 40)))  # fmt: skip
case("divide.by_zero", "sub.u32 w, t, t; ld.u32 x, [in]; ld.volatile.u32 y, [in]; sub.u32 w, x, y; div.u32 x, a, w;"
     "rem.u32 y, a, w;" + fold("x", "y"))  # fmt: skip

case("move.swap", "mov.v2.b32 {a, b}, {b, a};" + fold("a", "b"))
case("move.bytes", ".reg .b8 c<4>; mov.b32 {c0, c1, c2, c3}, a; mov.b32 v, {c2, c0, c3, c1};")
case("move.halves", "mov.b64 l, {a, b}; mov.b64 {_, h, i, _}, l; mov.b32 v, {i, h};")
case("move.128_bits", ".reg .b128 o; ld.b128 o, [in+16]; mov.b128 {l, m}, o; mov.b128 o, {m, l};"
     "mov.b128 {w, x, y, z}, o;" + fold("w", "x", "y", "z"))  # fmt: skip
case("move.vector_register", ".reg .v4 .b32 u; ld.v4.b32 u, [in]; add.u32 u.y, u.w, t;" + fold("u.x", "u.g", "u.z"))
case("move.signed_byte_to_half", "ld.s8 h, [p]; mov.b32 v, {h, 0};")
case("guard.writes_its_own", "setp.lt.u32 q, t, 30; mov.pred r, 0; @q setp.lt.s32 q|r, a, 0;" + flag("q") + flag("r"))
case("constants.operators", fold("-7 / 2", "-7 % 4", "(.u64)-8 >> 61", "-8 >> 1", "(1 < 2 ? 5 : 6)", "~0 > 1", "!5"))

case("special.masks", "".join(f"mov.u32 w, %lanemask_{r}; " + fold("w") for r in ("eq", "lt", "le", "gt", "ge")))
case("special.sizes", "".join(f"mov.u32 w, %{name}; " + fold("w")
     for name in ("nwarpid", "cluster_nctarank", "cluster_ctaid.x", "nclusterid.y", "dynamic_smem_size")))  # fmt: skip
case("special.reserved_shared", "mov.u32 v, %reserved_smem_offset_cap;")
case("special.first_shared_address", "mov.u32 v, tile; st.shared.u32 [v], a;")
case("special.total_shared", "st.volatile.shared.u32 [tile], a; st.volatile.shared.u32 [object], a;"
     "mov.u32 v, %total_smem_size;")  # fmt: skip

SPACES = ("global", "shared", "local", "const")
case("address.spaces", ".local .b32 own;" + "".join(
    f"cvta.{space}.u64 l, {name};" + "".join(f"isspacep.{asked} q, l;" + flag("q") for asked in SPACES)
    for space, name in zip(SPACES, ("g", "tile", "own", "c"))), ".global .b32 g; .const .b32 c = 1;")  # fmt: skip
case("address.short_constant", "mov.u32 w, c; and.b32 x, t, 4; add.u32 w, w, x; ld.const.u32 v, [w];",
     ".const .b32 before[3] = {1}; .const .b32 c[2] = {7, 9};")  # fmt: skip
case("address.elements", "and.b32 w, t, 1; ld.global.u32 x, g[w+1]; ld.global.u32 y, g[3];" + fold("x", "y"),
     ".global .u32 g[4] = {3, 5, 7, 11};")  # fmt: skip
case("address.kernel_parameter", "cvta.param.u64 l, source; ld.u64 l, [l]; ld.u32 v, [l+8];")
case("initialiser.short_rows", "ld.global.v4.u32 {w, x, y, z}, [g];" + fold("w", "x", "y", "z"),
     ".global .align 16 .u32 g[2][2] = {{1}, {2}};")  # fmt: skip
case("initialiser.addresses", "ld.global.u64 l, [to]; ld.u32 w, [l]; ld.global.u64 l, [packed]; ld.u32 x, [l];"
     + fold("w", "x"), ".global .u32 g[3] = {3, 5, 7}; .global .u64 to = generic(g) + 4; .global .align 8 .u8 packed[8] = {"
     + ", ".join(f"{0xFF << 8 * byte:#x}(generic(g) + 8)" for byte in range(8)) + "};")  # fmt: skip
case("initialiser.in_a_function", ".global .u32 own[2] = {41, 42}; ld.global.u32 v, [own+4];")
case("stack.alloca", "and.b32 w, t, 3; mad.wide.u32 m, w, 16, 16; stacksave.u64 p; alloca.u64 l, m, 16; alloca.u64 m, 8;"
     "st.local.u32 [l+12], a; st.local.u32 [m], b; ld.local.u32 x, [l+12]; ld.local.u32 y, [m]; stackrestore.u64 p;"
     + fold("x", "y"))  # fmt: skip

case("label.same_name_in_two_blocks", "".join(
    f"{{ setp.lt.u32 q, t, {n}; @q bra skip; add.u32 v, v, {n}; skip: }}" for n in (10, 40)))  # fmt: skip
case("label.out_of_a_block", "{ { setp.lt.u32 q, t, 7; @q bra done; } add.u32 v, v, 1; } add.u32 v, v, 2; done:")
case("label.table", "list: .branchtargets to<3>; rem.u32 w, a, 3; brx.idx w, list;"
     "to0: add.u32 v, v, 1; to1: add.u32 v, v, 2; to2: add.u32 v, v, 4;")  # fmt: skip

TWICE = ".func (.reg .b32 d) twice(.reg .b32 s) { add.u32 d, s, s; }"
case("call.registers", "call (v), twice, (a); call (w), twice, (21);" + fold("w"), TWICE)
case("call.guarded", "setp.lt.s32 q, a, 0; @q call (v), twice, (a);", TWICE)
case("call.alias", "call (v), other, (a);", TWICE + ".func (.reg .b32 d) other(.reg .b32 s); .alias other, twice;")
case("call.table", "and.b32 w, a, 1; ld.global.u64 l, table[w]; call (v), l, (b), table;",
     TWICE + ".func (.reg .b32 d) less(.reg .b32 s) { sub.u32 d, s, 1; } .global .u64 table[2] = {twice, less};")  # fmt: skip
case("call.packed_structure", """{ .param .align 2 .b8 s[6]; .param .align 2 .b8 d[6]; mov.b32 {h, i}, a;
  st.param.b16 [s], h; st.param.b8 [s+2], b; st.param.b8 [s+3], t; st.param.b16 [s+4], i; call (d), turn, (s);
  ld.param.s8 w, [d+1]; ld.param.u16 x, [d+2]; ld.param.s16 y, [d+4]; }""" + fold("w", "x", "y"),
     """.func (.param .align 2 .b8 d[6]) turn(.param .align 2 .b8 s[6]) { .reg .b16 h<3>;
  ld.param.b16 h0, [s]; ld.param.b16 h1, [s+2]; ld.param.b16 h2, [s+4];
  st.param.b16 [d], h1; st.param.b16 [d+2], h2; st.param.b16 [d+4], h0; }""")  # fmt: skip
case("call.address_of_a_parameter", """{ .param .align 4 .b8 s[8]; st.param.b32 [s], a; st.param.b32 [s+4], b;
  and.b32 w, t, 4; call (v), pick, (s, w); }""",
     """.func (.reg .b32 d) pick(.param .align 4 .b8 s[8], .reg .b32 at) { .reg .b64 p; .reg .b32 first;
  ld.param.b32 first, [s]; mov.u64 p, s; mad.wide.u32 p, at, 1, p; ld.local.b32 d, [p]; add.u32 d, d, first; }""")  # fmt: skip

case("warp.elect", "elect.sync w|q, -1;" + fold("w") + flag("q"))
case(
    "warp.match_in_halves",
    "and.b32 w, t, 16; shl.b32 x, 0xffff, w; match.all.sync.b32 y|q, w, x;" + fold("y") + flag("q"),
)
case("atomic.128_bits", ".reg .b128 o<3>; mad.wide.u32 p, t, 16, in; ld.b128 o0, [p+512]; mov.b128 o1, {t, a, b, t};"
     "atom.cas.b128 o2, [p+512], o0, o1; atom.exch.b128 o2, [p+512], o2; mov.b128 {w, x, y, z}, o2;"
     + fold("w", "x", "y", "z"))  # fmt: skip
case("atomic.vector", "mad.wide.u32 p, t, 8, in; st.v2.f32 [p+512], {1.0, 2.0}; cvt.rn.f32.u32 w, t;"
     "red.global.add.v2.f32 [p+512], {w, w}; ld.v2.b32 {x, y}, [p+512];" + fold("x", "y"))  # fmt: skip
for space, slot in [
    ("shared", "mov.u64 p, tile;"),
    ("global", "add.u64 p, in, 512;"),
    ("", "cvta.shared.u64 p, tile;"),
]:
    at = f".{space}" if space else ""
    case(f"atomic.subnormal_sum.{space or 'generic'}", f"{slot} mad.wide.u32 p, t, 4, p; st{at}.u32 [p], 1;"
         f"red{at}.add.f32 [p], t; ld.volatile{at}.u32 v, [p];")  # fmt: skip


def start(count):
    return f"""setp.eq.u32 r, t, 0; @r mbarrier.init.shared.b64 [object], {count}; fence.proxy.async; bar.sync 0;
  mov.u32 x, tile; mad.lo.u32 x, t, 16, x;"""


def wait(test):
    """Gives up in the end, so that a mistake cannot hang a card."""
    return (
        f"{{ mov.u32 z, 0; again: {test}; add.u32 z, z, 1; setp.lt.and.u32 q, z, 100000, !r; @q bra again; }}"
        + flag("r")
    )


def parity(phase):
    return wait(f"mbarrier.test_wait.parity.shared.b64 r, [object], {phase}")


FROM_OTHER_WARP = "xor.b32 w, t, 32; ld.shared.u32 y, tile[w];" + fold("y")
OWN_ROW = "ld.shared.v4.u32 {w, a, b, y}, [x];" + fold("w", "a", "b", "y")
case("mbarrier.two_phases", start(THREADS) + "st.shared.u32 tile[t], a; mbarrier.arrive.shared.b64 l, [object];"
     + wait("mbarrier.test_wait.shared.b64 r, [object], l") + FROM_OTHER_WARP
     + "bar.sync 0; mbarrier.arrive.shared.b64 _, [object];" + parity(1))  # fmt: skip
case("mbarrier.incomplete", start(THREADS + 1) + "mbarrier.arrive.shared.b64 l, [object]; bar.sync 0;"
     "mbarrier.test_wait.shared.b64 q, [object], l; mbarrier.test_wait.parity.shared.b64 r, [object], 1;"
     + flag("q") + flag("r"))  # fmt: skip
case("mbarrier.pending_count", start(9) + "@!r bra done; mbarrier.arrive.noComplete.shared.b64 l, [object], 2;"
     "mbarrier.arrive.noComplete.shared.b64 m, [object], 3; mbarrier.pending_count.b64 w, l;"
     "mbarrier.pending_count.b64 y, m;" + fold("w", "y") + "done:")  # fmt: skip
case("mbarrier.drop", start(THREADS) + "setp.lt.u32 q, t, 32; @q mbarrier.arrive_drop.shared.b64 _, [object];"
     "@!q mbarrier.arrive.shared.b64 _, [object];" + parity(0)
     + "bar.sync 0; setp.ge.u32 q, t, 32; @q mbarrier.arrive.shared.b64 _, [object];" + parity(1))  # fmt: skip
case("copy.partial", start(1) + "mad.wide.u32 p, t, 16, in; rem.u32 w, t, 17; cp.async.cg.shared.global [x], [p], 16, w;"
     "cp.async.commit_group; cp.async.wait_group 0;" + OWN_ROW)  # fmt: skip
case("copy.ignored_source", start(THREADS) + "mad.wide.u32 p, t, 16, in; setp.lt.s32 q, a, 0;"
     "cp.async.ca.shared.global [x], [p], 16, q; cp.async.mbarrier.arrive.noinc.shared.b64 [object];"
     + parity(0) + OWN_ROW)  # fmt: skip
case("copy.bulk", start(1) + "@r mbarrier.arrive.expect_tx.shared.b64 _, [object], 1024;"
     "@r cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [in], 1024, [object];"
     + parity(0) + OWN_ROW)  # fmt: skip
for kind in ("u64", "s64"):
    case(
        f"bits.wide_extraction.{kind}",
        f"mov.b64 l, {{a, b}}; and.b32 w, a, 0x11f; and.b32 x, b, 0x11f; bfe.{kind} l, l, w, x; mov.b64 {{v, w}}, l;"
        + fold("w"),
    )
case(
    "bits.wide_insertion",
    "mov.b64 l, {a, b}; and.b32 w, a, 0x11f; and.b32 x, b, 0x11f; bfi.b64 l, l, 0, w, x; mov.b64 {v, w}, l;"
    + fold("w"),
)
case(
    "call.aligned_allocation",
    "call (l), __cuda_syscall_aligned_malloc, (24, 512); st.u32 [l], a; ld.volatile.u32 v, [l]; cvt.u32.u64 w, l;"
    "and.b32 w, w, 511; call free, (l);" + fold("w"),
    ".extern .func (.param .b64 d) __cuda_syscall_aligned_malloc(.param .b64 size, .param .b64 alignment);"
    ".extern .func free(.param .b64 s);",
)
