//! Modifiers that are younger than the instructions that take them.

use crate::error::Result;
use crate::lower::Context;

/// Forms of bulk copies that only cards after Hopper have.
const LACKING: &[&str] =
    &["tile::gather4", "tile::scatter4", "im2col::w", "im2col::w::128", "cta_group::1", "cta_group::2", "cp_mask"];

pub(super) fn check_modifiers(cx: &Context) -> Result<()> {
    if cx.opcode() == "cp" && LACKING.iter().any(|modifier| cx.has(modifier)) {
        return cx.needs(100, (8, 6)).and(Err(cx.unsupported()));
    }
    let mut needs = cx.instruction.modifiers.iter().filter_map(|modifier| introduced(cx.opcode(), modifier));
    needs.try_for_each(|(sm, version)| cx.needs(sm, version))?;
    if cx.instruction.modifiers.iter().any(|modifier| is_missing(cx.opcode(), modifier)) {
        cx.needs(100, (8, 6))?;
        return Err(cx.unsupported());
    }
    Ok(())
}

/// Forms of Blackwell whose results no manual gives to the bit.
fn is_missing(opcode: &str, modifier: &str) -> bool {
    match opcode {
        "mma" => modifier.starts_with("kind::"),
        "ldmatrix" | "stmatrix" => matches!(modifier, "m16n16" | "m8n16" | "m16n8"),
        "cvt" => matches!(modifier, "rs" | "s2f6x2" | "scaled::n2::ue8m0"),
        _ => matches!(modifier, "u8x4" | "s8x4"),
    }
}

/// The first architecture and the first version of PTX that have it.
fn introduced(opcode: &str, modifier: &str) -> Option<(u32, (u32, u32))> {
    Some(match modifier {
        "nc" => (32, (3, 1)),
        "f16" | "f16x2" if opcode == "tex" => (53, (4, 2)),
        "parity" => (80, (7, 1)),
        "L1::evict_normal" | "L1::evict_unchanged" | "L1::evict_first" | "L1::evict_last" | "L1::no_allocate" => {
            (70, (7, 4))
        }
        "L2::64B" | "L2::128B" => (75, (7, 4)),
        "L2::256B" | "L2::cache_hint" | "L2::evict_last" | "L2::evict_normal" => (80, (7, 4)),
        "param" if matches!(opcode, "cvta" | "isspacep") => (70, (7, 7)),
        "shared::cta" => (0, (7, 8)),
        "cta" if matches!(opcode, "bar" | "barrier") => (0, (7, 8)),
        "shared::cluster" | "cluster" => (90, (7, 8)),
        "acquire" | "release" if opcode == "mbarrier" => (80, (8, 0)),
        "mbarrier_init" | "tensormap" | "expect_tx" | "complete_tx" | "bulk" => (90, (8, 0)),
        "mmio" => (70, (8, 2)),
        "param::entry" | "param::func" => (0, (8, 3)),
        "b128" => (70, (8, 3)),
        "tensormap::generic" => (90, (8, 3)),
        "layout::v0" => (90, (9, 3)),
        "valid_addr" | "sync_restrict::shared::cluster::read" => (90, (9, 4)),
        "sync_restrict::read" | "sync_restrict::proxy::async" => (90, (9, 5)),
        _ => return None,
    })
}
