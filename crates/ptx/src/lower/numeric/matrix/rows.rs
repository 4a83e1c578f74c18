//! `ldmatrix`, `stmatrix` and `movmatrix`: 8 × 8 matrices of 16-bit elements, of which each lane holds two neighbours.

use super::{WHOLE_WARP, lane, meet, require_whole_warp};
use crate::error::Result;
use crate::ir::{self, Access, Op, Operand, WarpOp};
use crate::lower::Context;
use crate::lower::numeric::formula::formula;
use crate::syntax::{Space, Type};

const ROWS: u64 = 8;

fn shuffle(cx: &mut Context<'_, '_>, value: Operand, source: Operand) -> Operand {
    cx.value(Op::Warp(WarpOp::Shuffle), ir::Type::B32, &[WHOLE_WARP, value, source])
}

fn transposed(cx: &mut Context<'_, '_>, pair: Operand) -> Operand {
    let lane = lane(cx);
    let [first, second] = [0, 4].map(|next_row| {
        let source = formula(cx, [lane], |[lane]| ((lane & 3) << 3 | lane >> 3) + next_row);
        shuffle(cx, pair, source)
    });
    formula(cx, [lane, first, second], |[lane, first, second]| {
        (first >> 16 | second & 0xffff_0000).replaced_if((lane & 4).equals(0), first & 0xffff | second << 16)
    })
}

fn require_matrix(cx: &mut Context<'_, '_>) -> Result<()> {
    require_whole_warp(cx)?;
    cx.require("m8n8")?;
    cx.require("b16")
}

/// This lane's word of each matrix. Lanes `8i..8i + 8` give the addresses of the rows of matrix `i`.
fn take_words(cx: &mut Context<'_, '_>, address_operand: usize) -> Result<Vec<(Access, Operand)>> {
    require_matrix(cx)?;
    let count = cx.require_one(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
    let space = cx.take_any(&["shared", "shared::cta"]).then_some(Space::Shared);
    let address = cx.address(address_operand, space)?;
    // A generic address must be that of shared memory, whose own address is its lower word.
    let (row, lane) = (cx.resize(address.base, ir::Type::B32), lane(cx));
    let word = |matrix| {
        let source = formula(cx, [lane], |[lane]| (lane >> 2) + matrix * ROWS);
        let row = shuffle(cx, row, source);
        (
            Access::weak(ir::Space::Shared, 4, address.offset),
            formula(cx, [row, lane], |[row, lane]| row + (lane & 3) * 4),
        )
    };
    Ok((0..count).map(word).collect())
}

pub(crate) fn load_rows(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs(75, (6, 5))?;
    let words = take_words(cx, 1)?;
    meet(cx);
    let mut pairs: Vec<_> = words.into_iter().map(|(access, address)| cx.load(access, address)).collect();
    meet(cx);
    if cx.take("trans") {
        pairs.iter_mut().for_each(|pair| *pair = transposed(cx, *pair));
    }
    cx.write_vector(0, Type::B32, &pairs)
}

pub(crate) fn store_rows(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs(90, (7, 8))?;
    let words = take_words(cx, 0)?;
    let mut pairs = cx.source_vector(1, Type::B32, words.len())?;
    if cx.take("trans") {
        pairs.iter_mut().for_each(|pair| *pair = transposed(cx, *pair));
    }
    meet(cx);
    words.into_iter().zip(pairs).for_each(|((access, address), pair)| cx.store(access, address, pair));
    meet(cx);
    Ok(())
}

pub(crate) fn transpose(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs(75, (7, 8))?;
    require_matrix(cx)?;
    cx.require("trans")?;
    let pair = cx.source(1, Type::B32)?;
    let result = transposed(cx, pair);
    cx.write(0, Type::B32, result)
}
