"""Arithmetic beyond `instructions`: rarer spellings, NaN payloads, fusion, and video instructions with selectors."""

from probes import instructions
from probes.instructions import INT, ROUND


def arithmetic(rng, *args):
    yield from instructions.instruction(rng, *args)


def op(pattern, signature, operands=None, case=None):
    """`case` tells apart several probes of one spelling."""
    instructions.op(pattern, signature, operands, probe=arithmetic, suffix=f":{case}" if case else "")


op("(div|rem).(u|s)16", "T = T b16", "and.b16 b, b, 1; OP d, a, b", "by_zero")
op("(div|rem).(u|s)32", "T = T few", case="by_zero")
op("(div|rem).(u|s)64", "T = T b64", "and.b64 b, b, 1; OP d, a, b", "by_zero")

op("(add.rn|add.rz|sub.rn|mul.rn|mul.rm|div.rn|div.rp|min|max|copysign).f64", "T = n64 n64", case="nan")
op("fma.(rn|rz).f64", "T = n64 n64 n64", case="nan")
op("(sqrt.rn|sqrt.rz|rcp.rn|rcp.rm|abs|neg|cvt.rni.f64|cvt.f64|cvt.sat.f64).f64", "T = n64", case="nan")
op("cvt.(rn.f32|rz.f32|rn.ftz.f32|rn.f16|rz.f16|rn.bf16).f64", "S = n64", case="nan")
op("(min|max|min.NaN|copysign|min.xorsign.abs|max.NaN.xorsign.abs|div.rn|div.rz).f32", "T = n32 n32", case="nan")
op("(abs|neg|neg.ftz|cvt.f32|cvt.ftz.f32|cvt.rzi.f32|sqrt.rn|rcp.rn).f32", "T = n32", case="nan")
op("cvt.(f64|ftz.f64|rn.f16|rz.f16|rn.bf16|rz.bf16|rn.satfinite.f16|rn.relu.bf16).f32", "S = n32", case="nan")
op("cvt.(rna|rna.satfinite|rn|rz.relu).tf32.f32", "f32 = n32", case="nan")
op("(abs|neg|cvt.f16|cvt.rni.f16).f16", "T = n16", case="nan")
op("(abs|neg|cvt.bf16|cvt.rni.bf16).bf16", "T = b16", "or.b16 a, a, 0x7f00; OP d, a", "nan")
op("cvt.(f32|f64|bf16).f16", "S = n16", case="nan")
op("cvt.(f32|f64|f16).bf16", "S = b16", "or.b16 a, a, 0x7f00; OP d, a", "nan")

op("mul.f32", "T T = T T T", "OP p, a, b; add.f32 d, p, c", "product_also_stored")
op("mul.f32", "T T = T T T T", "OP w, a, b; add.f32 d, w, c; sub.f32 p, e, w", "two_sums")
op("mul.(f32|f64)", "T = T T T T", "OP a, a, b; OP c, c, e; add.TYPE d, a, c", "two_products")
op("mul.(f32|f64)", "T = T T T T", "OP a, a, b; OP c, c, e; sub.TYPE d, c, a", "two_products_reversed")
op("mul.f32", "T T = T T T T", "OP p, a, b; OP c, c, e; add.f32 d, p, c", "two_products_one_stored")
op("mul.(f32|f64|f16|f16x2|bf16)", "T = T T T", "OP a, a, b; sub.TYPE d, c, a", "subtracted")
op("mul.(f32|f64|f16)", "T = T T T", "OP a, a, b; neg.TYPE a, a; add.TYPE d, a, c", "negated")
op("mul.f32", "T = T T T", "OP a, a, b; mov.b32 w, a; add.f32 d, c, w", "moved")
op("mul.(f32|ftz.f32|sat.f32|rn.f32)", "T = T T T", "OP a, a, b; add.ftz.f32 d, a, c", "flushing_sum")
op("mul.(ftz.f32|sat.f32|rn.f32)", "T = T T T", "OP a, a, b; add.f32 d, a, c", "plain_sum")
op("mul.f32", "T = T T T", "OP a, a, b; add.sat.f32 d, a, c", "saturating_sum")
op("mul.f32", "T = T T T", "OP a, a, b; add.rn.f32 d, a, c", "rounded_sum")
op("mul.f32", "T = T T T pred", "OP d, a, b; @e add.f32 d, d, c", "predicated_sum")
op(
    "mul.f32",
    "T = T T T pred",
    "OP a, a, b; mov.b32 d, 0; @e bra END; add.f32 d, a, c; st.global.b32 [mem], d; END: mov.b32 w, 0",
    "sum_in_branch",
)

op("fma.(rz|rm|rp).f32", "T = T T", "mul.rn.f32 w, a, b; neg.f32 w, w; OP d, a, b, w", "cancelling")
op("fma.(rz|rm|rp).f64", "T = T T T", "mul.rn.f64 c, a, b; neg.f64 c, c; OP d, a, b, c", "cancelling")
op("fma.rm.f32", "T = T", "cvt.sat.f32.f32 a, a; OP d, a, 0f437C0000, 0f4B400001", "as_in_expf")
op(
    "(mul|div).(rn|rz|rp).ftz.f32",
    "T = b32 b32",
    "and.b32 a, a, 0x80000003; add.u32 a, a, 0x007fffff; add.u32 a, a, 1; and.b32 b, b, 7; add.u32 b, b, 0x3f7ffffa; OP d, a, b",
    "barely_normal",
)
op(
    "cvt.(rn|rp).ftz.f32.f64",
    "S = b64",
    "and.b64 a, a, 0x800000007fffffff; or.b64 a, a, 0x380fffff80000000; OP d, a",
    "barely_normal",
)
op(f"mad.{ROUND}.ftz.sat.f32", "T = T T T")
op("(min|max)(.ftz.NaN|.NaN.xorsign.abs|.ftz.xorsign.abs).(f32|f16|f16x2)", "T = T T")
op("(min|max)(.ftz.f16|.xorsign.abs.f16|.NaN.bf16|.xorsign.abs.bf16x2|.NaN.xorsign.abs.bf16)", "T = T T")
op("(abs|neg).ftz.(f16|f16x2)", "T = T")
op("(add|sub|mul)(.ftz.sat.f16|.ftz.f16x2|.sat.f16x2|.bf16)", "T = T T")
op("fma.rn(.ftz.relu.f16|.ftz.sat.f16x2|.relu.f16x2|.relu.bf16x2|.oob.f16|.oob.relu.bf16x2)", "T = T T T")
op("setp.(lt|neu|nan)(.ftz.f16|.bf16)", "pred = T T")
op("setp.(le|gtu)(.f16x2|.ftz.f16x2|.bf16x2)", "pred pred = T T", "OP d|p, a, b")
op("setp.ge.xor(.f16x2|.bf16x2|.f64)", "pred pred = T T pred", "OP d|p, a, b, !c")
op("set.(lt|neu).(f16.f16|f16.f32|f16.f64|bf16.f32|bf16.f16|u16.f16|s32.f16|u16.bf16|u32.bf16)", "S = T T")
op("set.(lt|ne).(f16|bf16).(s16|u32|s64)", "S = T T")
op("set.(le|gtu).(u32.f16x2|s32.bf16x2|bf16x2.bf16x2|ftz.f16x2.f16x2|ftz.f32.f32|ftz.f16.f32)", "S = T T")
op("set.gt.(and|xor).(f32.f32|u32.f64|f16x2.f16x2)", "S = T T pred", "OP d, a, b, !c")
op("slct.ftz.(b16|f64).f32", "S = S S T")

op("ex2.approx.ftz.(bf16|bf16x2)", "T = T")
op("tanh.approx.(bf16|bf16x2)", "T = T")
op("(sin|cos).approx.f32", "T = angle", "mul.rn.f32 a, a, 1000.0; OP d, a", "many_turns")
op("(sin|cos).approx.f32", "T = T", case="any_angle")
op("ex2.approx.f32", "T = byte", "sub.s32 a, a, 150; cvt.rn.f32.s32 a, a; OP d, a", "integers")
op("rcp.approx.f32", "T = byte", "shl.b32 a, a, 23; OP d, a", "powers_of_two")
op("lg2.approx.f32", "T = byte", "shl.b32 a, a, 23; OP d, a", "powers_of_two")
op("(rsqrt|sqrt).approx.f32", "T = byte", "shl.b32 a, a, 24; or.b32 a, a, 0x800000; OP d, a", "powers_of_four")

op(f"cvt.{ROUND}i.(u16|s16|u32|s32|u64|s64).bf16", "S = T")
op(f"cvt.{ROUND}i.bf16.bf16", "S = T")
op(f"cvt.{ROUND}.bf16.(u16|s16|u32|u64|s64|f16)", "S = T")
op(f"cvt.{ROUND}.(f16.bf16|ftz.f16.f32|sat.f16.f32|ftz.bf16.f32|sat.f16.f64|f16.s8|f32.u8|f64.s8)", "S = T")
op(f"cvt.rn.sat.(f16|f32|f64).{INT}", "S = T")
op("cvt.(f64.bf16|f16.bf16|bf16.f16|ftz.f32.bf16|ftz.f32.f16|sat.f32.f16|sat.f64.f32|sat.f16.f16)", "S = T")
op("cvt.(rni|rpi)(.sat.f32.f32|.ftz.sat.f32.f32|.sat.f64.f64|.sat.f16.f16|.ftz.u64.f32|.ftz.u8.f32)", "S = T")
op("cvt.rzi.(s8|u8|s16|u16).(f32|f64)", "b32 = T", case="wide_register")
op("cvt.(s8.s32|u8.s32|s16.u32|sat.s8.s32|s32.s16|u32.s8)", "b64 = b64", case="wide_register")
op("cvt.(rn|rz)(.relu.satfinite|.satfinite).(f16x2|bf16x2).f32", "S = T T")
op("cvt.(rna.satfinite|rn.relu|rz.relu).tf32.f32", "f32 = T")
op("cvt.rn.satfinite.relu.(e4m3x2|e5m2x2).f32", "b16 = T T")
op("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).f16x2", "b16 = T")
op("cvt.rn.relu.f16x2.(e4m3x2|e5m2x2)", "S = b16")
op("cvt.pack.sat.(u8|s8|u4|s4|u2|s2).s32.b32", "b32 = s32 s32 b32")

SHARED = (
    ".shared .align 8 .b8 cells[4096]; mov.u32 w, cells; mad.lo.u32 w, t, 8, w; "
    "st.shared.b{0} [w], a; OP d, [w], b; ld.shared.b{0} p, [w]"
)
op("atom.shared.add.(f32|noftz.f16x2|noftz.bf16x2)", "T T = T T", SHARED.format(32))
op("atom.shared.add.f64", "T T = n64 n64", SHARED.format(64))
op("atom.global.add.f64", "T T = n64 n64", "OP d, [mem], b; ld.global.b64 p, [mem]", "nan")
PAIR = ".reg .b16 x, y; mov.b32 {x, y}, b; OP {x, y}, [mem], {x, y}; mov.b32 d, {x, y}; ld.global.b32 p, [mem]"
op("atom.global.(add|min|max).noftz.v2.f16", "f16x2 f16x2 = f16x2 f16x2", PAIR)
op("atom.global.(add|min|max).noftz.v2.bf16", "bf16x2 bf16x2 = bf16x2 bf16x2", PAIR)

SIGNS = "(u32.u32.u32|s32.s32.s32|u32.s32.u32|s32.u32.s32)"
WORDS = "b32 = b32 b32 b32"
op(f"(vadd|vsub|vabsdiff|vmin|vmax).{SIGNS}(|.sat)", "b32 = b32 b32")
op(f"(vadd|vsub).{SIGNS}(|.sat)(.add|.min|.max)", WORDS)
op(f"(vsub|vabsdiff).{SIGNS}(|.sat)", WORDS, "OP d.b2, a.h1, b.b3, c", "into_byte")
op(f"(vadd|vmax).{SIGNS}(|.sat)", WORDS, "OP d.h1, a.b1, b.h0, c", "into_half")
op("(vshl|vshr).(u32|s32).(u32|s32).u32(|.sat)(.clamp|.wrap)", "b32 = b32 shift")
op("(vshl|vshr).(u32.u32|s32.s32).u32.clamp(.add|.max)", "b32 = b32 shift b32", "OP d, a.h1, b.b0, c")
op(f"vmad.{SIGNS}(|.po)(|.sat)(|.shr15)", WORDS)
op(f"vmad.{SIGNS}(|.sat.shr7)", WORDS, "OP d, -a.h1, b, c", "negated_product")
op(f"vmad.{SIGNS}(|.sat)", WORDS, "OP d, a.b1, b.h0, -c", "negated_addend")
op("vset.(u32.u32|s32.u32|s32.s32).(lt|ge|ne)", "b32 = b32 b32", "OP d, a, b.h1")
op("vset.(u32.u32|s32.s32).le(.add|.min|.max)", WORDS)
op("vset.s32.u32.gt", WORDS, "OP d.b1, a.b0, b.b3, c", "into_byte")
op(f"(vadd2|vsub2|vavrg2|vabsdiff2|vmax2).{SIGNS}(.sat|.add)", WORDS, "OP d.h1, a.h02, b.h13, c")
op(f"(vadd4|vsub4|vavrg4|vabsdiff4|vmin4).{SIGNS}(.sat|.add)", WORDS, "OP d.b310, a.b0527, b.b6143, c")
op("(vset2|vset4).(u32.u32|s32.u32|s32.s32).(lt|eq)(|.add)", WORDS)
op("vset4.s32.s32.ge", WORDS, "OP d.b20, a.b7700, b.b1234, c")
op("vadd.(u32.u32.u32|s32.s32.s32).sat", WORDS, "OP d.h0, a.h1, b.b2, c", "into_low_half")
op("vsub.(u32.u32.u32|s32.s32.s32)(|.sat)", WORDS, "OP d.b3, a.b1, b.b2, c", "into_top_byte")
op("vsub.(u32.u32.u32|s32.s32.s32)(|.sat)", WORDS, "OP d.b0, a, b.h0, c", "into_low_byte")
op("(vabsdiff|vmin|vmax).(u32.u32.u32|s32.s32.s32|s32.u32.s32)(.add|.min)", WORDS)
op("vshr.(u32.u32|s32.s32|u32.s32).u32.wrap.min", "b32 = b32 shift b32")

op("rcp.(rn|rz).ftz.f64", "T = T")
OUTSIDE = "and.b16 {0}, {0}, 0x8001; or.b16 {0}, {0}, 0x7ff6; OP d, a, b, c"
for name in "abc":
    op("fma.rn.oob.(f16|bf16)", "T = T T T", OUTSIDE.format(name), f"outside_in_{name}")
op(
    "mul.rn.ftz.f16",
    "T = b16 b16",
    "and.b16 a, a, 3; add.u16 a, a, 0x400; and.b16 b, b, 7; add.u16 b, b, 0x3bfa; OP d, a, b",
    "barely_normal",
)

BETWEEN = {
    "label": "NEXT:",
    "jump": "bra.uni NEXT; NEXT:",
    "guarded_store": "@e st.global.u32 [mem+24], t;",
    "skipped_store": "@e bra NEXT; st.global.u32 [mem+24], t; NEXT:",
    "barrier": "bar.sync 0;",
    "loop": "mov.u32 w, t; NEXT: shr.u32 w, w, 1; st.volatile.global.u32 [mem+24], w; setp.ne.u32 e, w, 0; @e bra NEXT;",
}
for case, between in BETWEEN.items():
    op("mul.f32", "T = T T T pred", f"OP a, a, b; {between} add.f32 d, a, c", f"across_{case}")
op("mul.f32", "T = T T T pred", "OP a, a, b; mov.b32 d, c; @e add.f32 d, a, c", "guarded_sum")
op(
    "mul.f32",
    "T = T T T pred",
    "OP a, a, b; mov.b32 d, c; @e bra END; add.f32 d, a, c; END: mov.b32 w, 0",
    "skipped_sum",
)
op("mul.f32", "T = T T T", "OP a, a, b; abs.f32 a, a; add.f32 d, a, c", "through_abs")
op("mul.f32", "T = T T", "OP a, a, b; add.f32 d, a, a", "doubled")
op("mul.f32", "T = T T", "OP a, a, 0f3E99999A; add.f32 d, a, b", "constant_factor")
op("mul.f32", "T = T", "OP a, a, 0f3E99999A; add.f32 d, a, 0f3F333333", "two_constants")
op("mul.f32", "T T = T T T T", "OP a, a, b; OP c, c, e; sub.f32 d, a, c; add.f32 p, c, a", "two_shared_products")
op("mul.f32", "T T = T T T T", "OP a, a, b; OP c, c, e; add.f32 d, a, c; add.f32 p, a, e", "first_product_shared")
op("mul.f32", "T T = T T T T", "OP a, a, b; OP c, c, e; add.f32 d, a, c; add.f32 p, c, b", "second_product_shared")
op("mul.f32", "T T = T T T T", "OP a, a, b; add.f32 d, a, c; fma.rn.f32 p, e, e, a", "also_an_addend")
op("mul.f32", "T T = T T T T", "OP a, a, b; add.f32 d, a, c; OP p, a, e", "also_a_factor")
op("mul.(f32|f64)", "T = T T T", "OP a, a, b; mad.rn.TYPE d, a, 1.0, c", "added_by_mad")
