//! `wgmma`. An issue has its accumulator's registers as its last operands, until [`super::completion`] takes them.

use super::mma::take_method;
use super::{meet, register_type, require_whole_warp, take_element, take_sizes, take_sparsity};
use crate::error::Result;
use crate::ir::matrix::{Element, Method, Product, Role, Shape, WARPGROUP_SIZE};
use crate::ir::{BarrierOp, MatrixOp, Op, Operand, WARP_SIZE, WgmmaOp};
use crate::lower::Context;
use crate::syntax::Type;

/// Of each row of A.
const STORED_BITS: usize = 256;

pub(crate) fn wgmma(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs_family(&[90], (8, 0))?;
    require_whole_warp(cx)?;
    meet(cx);
    if cx.take("fence") {
        cx.push(Op::Wgmma(WgmmaOp::Fence), &[], &[]);
    } else if cx.take("commit_group") {
        cx.push(Op::Wgmma(WgmmaOp::Commit), &[], &[]);
    } else if cx.take("wait_group") {
        let keep = cx.immediate(0)?.min(u8::MAX.into()) as u8;
        cx.push(Op::Wgmma(WgmmaOp::Wait { keep }), &[], &[]);
        // On the card the four warps multiply as one, so any thread may now give the operands' memory away.
        let threads = Operand::b32(WARPGROUP_SIZE * WARP_SIZE as u32);
        cx.push(Op::Barrier(BarrierOp::Warpgroup), &[], &[Operand::b32(0), threads]);
    } else {
        cx.require("mma_async")?;
        return issue(cx);
    }
    Ok(())
}

/// The operation on eight columns, and how many of those there are.
fn take_product(cx: &mut Context<'_, '_>, sparse: bool) -> Result<(MatrixOp, u8)> {
    let [m, n, k] = take_sizes(cx)?;
    let [d, a, b] = [take_element(cx)?, take_element(cx)?, take_element(cx)?];
    let method = match take_method(cx, [d, a, b, d], STORED_BITS)? {
        Method::InterleavedPairs => Some(Method::EightBitBlock),
        Method::Integer { .. } if a.bits() == 4 || (a.bits() == 1 && sparse) => None,
        Method::Chained(_) | Method::Differences => None,
        method => Some(method),
    };
    let method = method.ok_or_else(|| cx.error("there is no product of these types"))?;
    let is_integer = d == Element::Signed(32);
    if is_integer && a != b {
        cx.needs(90, (8, 4))?;
    }
    let step = if is_integer && n > 32 { 16 } else { 8 };
    let depth = (STORED_BITS << usize::from(sparse)) / a.bits();
    if m != 64 || usize::from(k) != depth || !(8..=256).contains(&n) || n % step != 0 {
        return Err(cx.error(format!("these types need .m64nNk{depth}, where N is a multiple of {step} up to 256")));
    }
    let op = MatrixOp { shape: Shape { m: 16, n: 8, k }, a, b, c: d, d, method, sparsity: None };
    Ok((op, (n / 8) as u8))
}

fn issue(cx: &mut Context<'_, '_>) -> Result<()> {
    let sparse = cx.take("sp");
    let (mut op, groups) = take_product(cx, sparse)?;
    let first = cx.operand(1)?;
    let a_in_registers = cx.length_of(first) > 1;
    let mut a =
        if a_in_registers { cx.source_vector(1, Type::B32, 4)?.to_vec() } else { vec![cx.source(1, Type::B64)?] };
    let b = cx.source(2, Type::B64)?;
    let mut index = 3;
    if sparse {
        cx.needs(90, (8, 2))?;
        a.push(take_sparsity(cx, &mut op, index)?);
        index += 2;
    }
    let add = cx.source(index, Type::Pred)?;
    let mut choice = |exists: bool, [off, on]: [i64; 2]| {
        index += usize::from(exists);
        match if exists { cx.immediate(index)? as i64 } else { off } {
            value if value == off || value == on => Ok(value == on),
            _ => Err(cx.error(format!("operand {} must be {off} or {on}", index + 1))),
        }
    };
    let (has_signs, has_layouts) = (op.d != Element::Signed(32), op.a.bits() == 16);
    let negated = choice(has_signs, [1, -1])? != choice(has_signs, [1, -1])?;
    let transposed = [choice(has_layouts && !a_in_registers, [0, 1])?, choice(has_layouts, [0, 1])?];

    let product = Product { op, groups, accumulator: 0, a_in_registers, negated, transposed };
    let sums = cx.source_vector(0, register_type(op.fragment(Role::D).element), product.sum_count())?;
    if sums.iter().any(|sum| sum.as_register().is_none()) {
        return Err(cx.error("the sums must be registers"));
    }
    cx.push(Op::Wgmma(WgmmaOp::Issue(product)), &[], &[&[b, add], &a[..], &sums[..]].concat());
    Ok(())
}
