//! Surface loads, stores and reductions.

use super::texture::{GEOMETRIES, image_and_coordinates};
use crate::error::Result;
use crate::ir::BinaryOp::{self, *};
use crate::ir::texture::{Outside, SurfaceAccess};
use crate::ir::{Op, TextureOp};
use crate::lower::Context;
use crate::lower::operands::Fit;
use crate::lower::state::storage;
use crate::syntax::Opaque;
use crate::syntax::Type::{self, B8, B16, B32, B64, S32, S64, U32, U64};

pub(super) fn access(cx: &mut Context) -> Result<()> {
    let (loads, reduces) = (cx.opcode() == "suld", cx.opcode() == "sured");
    let formatted = cx.require_one(&[("b", false), ("p", true)][..if loads { 1 } else { 2 }])?;
    let geometry = cx.require_one(&GEOMETRIES[..if reduces { 3 } else { 5 }])?;
    let outside = cx.require_one(&[("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)])?;
    let (reduction, ty, count) = if reduces {
        let (op, ty) = reduction(cx, formatted)?;
        (Some(op), ty, 1)
    } else {
        cx.take_any(if loads { &["ca", "cg", "cs", "cv"] } else { &["wb", "cg", "cs", "wt"] });
        let ty = cx.take_type(if formatted { &[B32] } else { &[B8, B16, B32, B64] })?;
        (None, ty, cx.take_one(&[("v2", 2), ("v4", 4)][..if ty == B64 { 1 } else { 2 }]).unwrap_or(1))
    };
    let access = SurfaceAccess { geometry, bytes: ty.bytes() as u8, elements: count as u8, formatted, outside };

    let mut operands = image_and_coordinates(cx, usize::from(loads), Opaque::Surface, geometry, S32)?;
    let data = cx.operand(usize::from(!loads))?;
    if loads {
        let values = cx.values(Op::Texture(TextureOp::SurfaceLoad(access)), storage(ty), count, &operands);
        return cx.write_elements(data, ty, &values, Fit::Wide);
    }
    for value in cx.read_vector(data, ty, count, Fit::Wide)? {
        operands.push(cx.truncate(value, ty.bits()));
    }
    let op = reduction.map_or(TextureOp::SurfaceStore(access), |op| TextureOp::SurfaceReduce(access, op));
    cx.push(Op::Texture(op), &[], &operands);
    Ok(())
}

fn reduction(cx: &mut Context, formatted: bool) -> Result<(BinaryOp, Type)> {
    let op = cx.require_one(&[("add", Add), ("min", MinUnsigned), ("max", MaxUnsigned), ("and", And), ("or", Or)])?;
    let ty = cx.take_type(match op {
        MinUnsigned | MaxUnsigned if formatted => &[B32, B64],
        _ if formatted => &[B32],
        And | Or => &[B32],
        Add => &[U32, S32, U64],
        _ => &[U32, S32, U64, S64],
    })?;
    Ok(match op {
        MinUnsigned if ty.is_signed() => (MinSigned, ty),
        MaxUnsigned if ty.is_signed() => (MaxSigned, ty),
        _ => (op, ty),
    })
}
