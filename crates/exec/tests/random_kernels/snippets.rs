//! Straight pieces of code, by who must run them together.
//!
//! In a snippet, `(a|b)` is a choice, `$v` any register of the family `%v`, and `$k` a word or a small constant.
//! `$other` makes `%x` the index of some thread of the block, and `$third` and `$fourth` are the offsets of planes.

pub const ARITHMETIC: &[&str] = &[
    "(add|sub|mul.lo|mul.hi|min|max).(s|u)32 $v, $v, $k;",
    "(add|sub|mul.lo).s32 $v, (%t|%g|%u0|%u1|%lane|$v), $k;",
    "(and|or|xor).b32 $v, $v, $k;",
    "mad.lo.s32 $v, $v, $k, $v;",
    "and.b32 %x, $k, (31|63); (shl.b32|shr.s32|shr.u32) $v, $v, %x;",
    "or.b32 %x, $k, 1; (div|rem).(s|u)32 $v, $v, %x;",
    "(popc.b32|clz.b32|brev.b32|not.b32|abs.s32|neg.s32|bfind.u32) $v, $v;",
    "(shf.l.wrap.b32|shf.r.clamp.b32|prmt.b32|sad.u32|dp4a.s32.u32) $v, $v, $v, $v;",
    "bfe.(s|u)32 $v, $v, (0|3|17), (1|8|15);",
    "cvt.u16.u32 %h, $v; (mul.lo|add|max).s16 %h, %h, -77; cvt.(s32.s16|u32.u16|s32.s8) $v, %h;",
    "add.cc.u32 $v, $v, $v; addc.u32 $v, $v, $k;",
    "mov.b32 %x, %v0; mov.b32 %v0, %v1; mov.b32 %v1, %x;",
    "mov.u32 $v, (%tid.x|%tid.y|%tid.z|%ctaid.x|%ntid.y|%lanemask_lt|$k);",
    "selp.b32 $v, $k, $k, $p;",
    "@(|!)$p (add.u32|xor.b32) $v, $v, $k;",
    "setp.(eq|ne|lt|ge).(s|u)32 $p, $v, $k;",
    "(and|or|xor).pred $p, $p, $p;",
    "(add|sub|mul.lo|mul.hi|min|max).(s|u)64 $w, $w, $w;",
    "(mul.wide.s32|mul.wide.u32) $w, $v, $k;",
    "mad.wide.(s|u)32 $w, $v, $k, $w;",
    "and.b32 %x, $k, 127; (shl.b64|shr.s64|shr.u64) $w, $w, %x;",
    "or.b64 %a, $w, 1; (div|rem).(s|u)64 $w, $w, %a;",
    "(cvt.u32.u64|popc.b64|clz.b64) $v, $w;",
    "(cvt.s64.s32|cvt.u64.u32) $w, $v;",
    "mov.b64 $w, {$v, $v};",
    "setp.(lt|ne).(s|u)64 $p, $w, $w;",
    "(add|sub|mul|div).(rn|rn|rn|rz|rm|rn.ftz).f32 $f, $f, $f;",
    "fma.(rn|rn|rp|rn.sat).f32 $f, $f, $f, $f;",
    "(min|max).f32 $f, $f, $f;",
    "(sqrt.rn|rcp.rn|cvt.rni.f32|cvt.rmi.f32|cvt.sat.f32).f32 $f, $f;",
    "mov.b32 %f2, $v; (abs|neg).f32 %f2, %f2; add.rn.f32 %f2, %f2, %f0;",
    "mov.b32 $v, $f;",
    "cvt.(rn|rz).f32.(s|u)32 $f, $v;",
    "cvt.(rzi|rni).(s|u)32.f32 $v, $f;",
    "cvt.rn.f16.f32 %h, $f; fma.rn.f16 %h, %h, %h, %h; cvt.f32.f16 $f, %h;",
    "setp.(lt|geu|eq|nan).f32 $p, $f, $f;",
    "selp.f32 $f, $f, 1.25, $p;",
    "(add.rn|sub.rn|mul.rn|div.rn|mul.rz|min|max).f64 $d, $d, $d;",
    "fma.rn.f64 $d, $d, $d, $d;",
    "(cvt.rn.f64.s64 $d, $w|cvt.f64.f32 $d, $f|cvt.rzi.s64.f64 $w, $d|cvt.rn.f32.u64 $f, $w);",
    "cvt.rn.f32.f64 %f2, $d; max.f32 %f2, %f2, -1e30;",
];

/// Each thread writes only memory of its own, or adds to counters that nothing reads until the end.
pub const MEMORY: &[&str] = &[
    "add.u32 %x, (%g|%t|%u0|%u1|%lane), (0|1|7); mad.wide.(s|u)32 %a, %x, (4|4|8|12), %in; ld.global(|.nc).u32 $v, [%a+(0|4|128)];",
    "sub.u32 %x, 2000, %g; mad.wide.s32 %a, %x, (1|2), %in; ld.global.(u8|s8) $v, [%a];",
    "and.b32 %x, $v, 1023; mad.wide.u32 %a, %x, 16, %in; ld.global.(u8 $v|s16 $v|u32 $v|u64 $w|v2.u32 {%v0, %v1}|v4.u32 {%v2, %v3, %v4, %v5}), [%a];",
    "mad.wide.u32 %a, %g, 8, %in; @(|!)$p ld.global.(u64 $w|v2.u32 {%v2, %v3}), [%a];",
    "(|@$p) st.global.u32 [%plane+($third|$fourth)], ($v|%sum);",
    "ld.global.u32 $v, [%plane+($third|$fourth)];",
    "st.global.(u8 [%row+5], $v|u16 [%row+10], $v|u64 [%row], $w|v4.u32 [%row], {$v, $v, $v, %sum});",
    "ld.global.(s8 $v, [%row+5]|u32 $v, [%row+8]|v2.u64 {%w0, %w1}, [%row]);",
    "(|@$p) st.shared.(u8 [%own+3], $v|u32 [%own+4], $v|v2.u32 [%own+8], {$v, $v}|u64 [%own], $w);",
    "ld.shared.(s16 $v, [%own+2]|u32 $v, [%own+4]|v4.u32 {%v0, %v1, %v2, %v3}, [%own]);",
    "$other mov.u32 %y, table; mad.lo.u32 %x, %x, (4|16), %y; ld.shared.u32 $v, [%x];",
    "mov.u32 %y, table; mad.lo.u32 %x, (%t|%u1|%lane), (4|8), %y; ld.shared.(u32|u8) $v, [%x];",
    "and.b32 %x, $k, 7; mov.u64 %a, frame; mad.wide.u32 %a, %x, 4, %a; (st.local.u32 [%a], $v|st.local.u8 [%a+1], $v|ld.local.u32 $v, [%a]|ld.local.s16 $v, [%a+2]);",
    "(ld.local.u64 $w, [frame+8]|st.local.v2.u32 [frame+16], {$v, $v});",
    "cvt.u64.u32 %a, %own; cvta.shared.u64 %a, %a; (cvta.local.u64 %b, frame|cvta.global.u64 %b, %row); selp.b64 %a, %a, %b, $p; (ld.u32 $v, [%a+4]|st.u32 [%a+8], $v|st.u16 [%a+6], $v);",
    // A distance between pointers, which goes through a word of memory, leads from one space into another.
    "cvt.u64.u32 %a, %own; (cvta.shared.u64 %a, %a|cvta.local.u64 %a, frame); \
     (cvta.global.u64 %b, %row|cvta.local.u64 %b, frame|cvt.u64.u32 %b, %own; cvta.shared.u64 %b, %b); sub.u64 %b, %b, %a; \
     st.local.u64 [frame+24], %b; ld.local.u64 %b, [frame+24]; st.local.u64 [frame+24], 0; \
     (add.u64 %a, %a, %b|add.u64 %a, %b, %a|neg.s64 %b, %b; sub.u64 %a, %a, %b); (ld.u32 $v, [%a+4]|st.u32 [%a+8], $v);",
    "cvt.u64.u32 %a, %own; (cvta.shared.u64 %a, %a|cvta.local.u64 %a, frame); st.local.u64 [frame+24], %a; \
     ld.local.u64 %b, [frame+24]; st.local.u64 [frame+24], 0; add.u64 %a, %a, (0|4|12); sub.u64 %a, %a, %b; \
     cvta.global.u64 %b, %row; (add.u64|or.b64) %a, %a, %b; (ld.u32 $v, [%a]|st.u32 [%a], $v);",
    "and.b32 %x, $k, 7; cvta.local.u64 %a, frame; mad.wide.u32 %a, %x, 4, %a; (ld.u32 $v, [%a]|st.u32 [%a], $v);",
    "and.b32 %x, $k, 15; mad.wide.u32 %a, %x, 4, %out; (red.global.add.u32 [%a]|red.global.max.s32 [%a+64]|atom.global.xor.b32 %x, [%a+128]), $k;",
    "red.global.add.u64 [%out+192], $w;",
    "red.global.add.f32 [%out+200], 1.0;",
    "$other mov.u32 %y, counters; mad.lo.u32 %x, %x, 4, %y; (red.shared.add.u32|atom.shared.add.u32 %y,) [%x], $k;",
    "atom.(add.u32|min.s32|exch.b32|inc.u32|or.b32).(shared $v, [%own]|global $v, [%row+4]), $k;",
    "ld.global.u32 %x, [%row]; selp.b32 %x, %x, 0, $p; atom.global.cas.b32 $v, [%row], %x, $v;",
];

/// For the lanes in `$mask`, some of which may have exited.
pub const VOTES: &[&str] =
    &["vote.sync.(all|any|uni).pred $p, (|!)$p, $mask;", "vote.sync.ballot.b32 $v, $p, $mask;", "bar.warp.sync $mask;"];

/// For the lanes in `$mask`, none of which has exited.
pub const GROUP: &[&str] = &[
    "bfind.u32 %x, $mask; shfl.sync.idx.b32 $v, $v, %x, 31, $mask;",
    "redux.sync.(add.u32|min.s32|max.u32|xor.b32) $v, $v, $mask;",
    "and.b32 %x, $v, 3; match.any.sync.b32 $v, %x, $mask;",
];

/// For all the lanes of a warp, which may be short of 32.
pub const WARP: &[&str] = &[
    "rem.u32 %x, $k, %lanes; shfl.sync.idx.b32 $v, $v, %x, 31, %all;",
    "shfl.sync.up.b32 $v, $v, (1|2|5|16), (0|0x1800), %all;",
    "sub.u32 %x, %lanes, 1; shfl.sync.(down|bfly).b32 $v, $v, (1|2|8|16), %x, %all;",
    "mov.u32 %y, exchange; mad.lo.u32 %x, %t, 4, %y; st.shared.u32 [%x], $v; bar.warp.sync %all; \
     rem.u32 %x, $k, %lanes; mad.lo.u32 %x, %u1, 32, %x; mad.lo.u32 %x, %x, 4, %y; ld.shared.u32 $v, [%x]; bar.warp.sync %all;",
];

/// For all the threads of a block that have not exited.
pub const BLOCK: &[&str] = &[
    "bar.sync 0;",
    "mov.u32 %z, exchange; mad.lo.u32 %x, %t, 4, %z; st.shared.u32 [%x], $v; bar.sync 0; \
     $other mad.lo.u32 %x, %x, 4, %z; ld.shared.u32 $v, [%x]; bar.sync 0;",
    "bar.sync 0; $other mad.lo.u32 %x, %u0, $threads, %x; mad.wide.u32 %a, %x, 16, %out; ld.global.u32 $v, [%a+256]; bar.sync 0;",
    "(bar.red.popc.u32 $v|bar.red.or.pred $p), 0, $p;",
];
