//! Instructions that steer caches and schedulers, and change no result. They are checked, and leave no code.

use crate::error::Result;
use crate::ir::Operand;
use crate::lower::Context;
use crate::syntax::Space;
use crate::syntax::Type::{B64, F32, U32, U64};

const PRIORITIES: &[&str] = &["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"];

fn require_any(cx: &mut Context, modifiers: &[&str]) -> Result<()> {
    cx.require_one(&modifiers.iter().map(|&modifier| (modifier, ())).collect::<Vec<_>>())
}

pub(super) fn cache(cx: &mut Context) -> Result<()> {
    let space = cx.take_space();
    let in_global = matches!(space, None | Some(Space::Global));
    let (space_fits, modifiers): (bool, &[&str]) = match cx.opcode() {
        "prefetch" if cx.has("tensormap") => {
            (matches!(space, None | Some(Space::Const | Space::Param)), &["tensormap"])
        }
        "prefetch" if in_global && cx.take("valid_addr") => (true, &["L1::32B"]),
        "prefetch" if in_global => (true, &["L1", "L2", "L2::evict_last", "L2::evict_normal"]),
        "prefetch" => (space == Some(Space::Local), &["L1", "L2"]),
        "prefetchu" => (space.is_none(), &["L1"]),
        "applypriority" => (in_global, &["L2::evict_normal"]),
        _ => (in_global, &["L2"]),
    };
    if !space_fits {
        return Err(cx.error("it does not work in this state space"));
    }
    require_any(cx, modifiers)?;
    cx.address(0, space)?;
    if !cx.opcode().starts_with("prefetch") {
        cx.needs(80, (7, 4))?;
        if cx.immediate(1)? != 128 {
            return Err(cx.error("the size is 128"));
        }
    }
    Ok(())
}

pub(super) fn create_policy(cx: &mut Context) -> Result<()> {
    cx.needs(80, (7, 4))?;
    cx.take_type(&[B64])?;
    if cx.take("cvt") {
        cx.require("L2")?;
        cx.source(1, U64)?;
        return cx.write(0, U64, Operand::b64(0));
    }
    require_any(cx, PRIORITIES)?;
    cx.take_any(&PRIORITIES[2..]);
    if cx.require_one(&[("range", true), ("fractional", false)])? {
        let space = cx.take("global").then_some(Space::Global);
        cx.address(1, space)?;
        cx.source(2, U32)?;
        cx.source(3, U32)?;
    } else if cx.operand_count() > 1 {
        cx.source(1, F32)?;
    }
    cx.write(0, U64, Operand::b64(0))
}

/// A kernel here starts only once the one before it has ended, and has all the registers that it wants.
pub(super) fn scheduling(cx: &mut Context) -> Result<()> {
    match cx.opcode() {
        "griddepcontrol" => cx.needs(90, (7, 8)).and(require_any(cx, &["launch_dependents", "wait"])),
        "pmevent" => {
            cx.take("mask");
            cx.immediate(0).map(drop)
        }
        _ => {
            cx.needs(90, (8, 0))?;
            require_any(cx, &["inc", "dec"])?;
            cx.require("sync").and(cx.require("aligned"))?;
            cx.take_type(&[U32])?;
            cx.immediate(0).map(drop)
        }
    }
}
