//! Instructions by which the lanes of a warp exchange values.

use crate::error::Result;
use crate::ir::BinaryOp::*;
use crate::ir::{self, Comparison, Op, Operand, Relation, UnaryOp, WarpOp};
use crate::lower::Context;
use crate::lower::operands::Fit;
use crate::module::Version;
use crate::syntax::Type::{B32, B64, Pred, S32, U32};

fn exchange(cx: &mut Context, op: WarpOp, operands: &[Operand]) -> Operand {
    cx.value(Op::Warp(op), ir::Type::B32, operands)
}

fn participants(cx: &mut Context, members: Operand) -> Operand {
    exchange(cx, WarpOp::Ballot, &[members, Operand::pred(true)])
}

/// Operand `index` with `.sync`. The forms without it, from before Volta, take the lanes that are there.
fn members(cx: &mut Context, index: usize) -> Result<Operand> {
    let header = cx.state.module.header;
    if cx.take("sync") {
        cx.needs(30, (6, 0))?;
        cx.source(index, U32)
    } else if header.sm >= 70 && header.version >= Version::new(6, 4) {
        Err(cx.error("from sm_70 on it needs .sync"))
    } else {
        Ok(exchange(cx, WarpOp::ActiveMask, &[]))
    }
}

pub(super) fn active_mask(cx: &mut Context) -> Result<()> {
    cx.needs(30, (6, 2))?;
    cx.take_type(&[B32])?;
    let mask = exchange(cx, WarpOp::ActiveMask, &[]);
    cx.write(0, B32, mask)
}

pub(super) fn shuffle(cx: &mut Context) -> Result<()> {
    cx.needs(30, (3, 0))?;
    let step = cx.require_one(&[("up", Sub), ("down", Add), ("bfly", Xor), ("idx", Or)])?;
    cx.take_type(&[B32])?;
    let ([value, distance, bounds], members) = (cx.sources(B32)?, members(cx, 4)?);
    let (lane, distance) = (cx.lane(), cx.truncate(distance, 5));
    let (segment_bits, clamp) = (cx.field(bounds, 8, 5), cx.truncate(bounds, 5));
    // The lane of this one's segment that has the given position in it.
    let in_segment = |cx: &mut Context, position| {
        if segment_bits == Operand::b32(0) {
            return position;
        }
        let position_bits = cx.unary(UnaryOp::Not, segment_bits);
        let (start, position) = (cx.binary(And, lane, segment_bits), cx.binary(And, position, position_bits));
        cx.binary(Or, start, position)
    };
    let limit = in_segment(cx, clamp);
    let wanted = if step == Or { in_segment(cx, distance) } else { cx.binary(step, lane, distance) };
    let (in_range, source) = if matches!(step, Xor | Or) && limit == Operand::b32(31) {
        (Operand::pred(true), wanted)
    } else {
        let relation = if step == Sub { Relation::GreaterOrEqual } else { Relation::LessOrEqual };
        let in_range = cx.compare(Comparison::Signed(relation), wanted, limit);
        (in_range, cx.select(in_range, wanted, lane))
    };
    let result = exchange(cx, WarpOp::Shuffle, &[members, value, source]);
    let (word, predicate) = cx.destinations()?;
    cx.write_to(word, B32, result, Fit::Exact)?;
    predicate.map_or(Ok(()), |predicate| cx.write_or_discard(predicate, Pred, in_range))
}

pub(super) fn vote(cx: &mut Context) -> Result<()> {
    let mode = cx.require_one(&["all", "any", "uni", "ballot"].map(|mode| (mode, mode)))?;
    let ty = cx.take_type(if mode == "ballot" { &[B32] } else { &[Pred] })?;
    let (predicate, members) = (cx.source(1, Pred)?, members(cx, 2)?);
    let count = |cx: &mut Context, inverted: bool, relation| {
        let predicate = if inverted { cx.unary(UnaryOp::Not, predicate) } else { predicate };
        let ballot = exchange(cx, WarpOp::Ballot, &[members, predicate]);
        cx.compare_with(relation, ballot, 0)
    };
    let result = match mode {
        "all" => count(cx, true, Relation::Equal),
        "any" => count(cx, false, Relation::NotEqual),
        "uni" => {
            let [all, none] = [true, false].map(|inverted| count(cx, inverted, Relation::Equal));
            cx.binary(Or, all, none)
        }
        _ => exchange(cx, WarpOp::Ballot, &[members, predicate]),
    };
    cx.write(0, ty, result)
}

pub(super) fn match_lanes(cx: &mut Context) -> Result<()> {
    cx.needs(70, (6, 0))?;
    cx.require("sync")?;
    let (of_all, ty) = (cx.require_one(&[("all", true), ("any", false)])?, cx.take_type(&[B32, B64])?);
    let (value, members) = (cx.source(1, ty)?, cx.source(2, U32)?);
    let alike = exchange(cx, WarpOp::Match, &[members, value]);
    if !of_all {
        return cx.write(0, U32, alike);
    }
    let present = participants(cx, members);
    let all_alike = cx.compare(Comparison::Unsigned(Relation::Equal), alike, present);
    let mask = cx.select(all_alike, alike, Operand::b32(0));
    let (word, predicate) = cx.destinations()?;
    cx.write_or_discard(word, B32, mask)?;
    predicate.map_or(Ok(()), |predicate| cx.write_or_discard(predicate, Pred, all_alike))
}

pub(super) fn reduce(cx: &mut Context) -> Result<()> {
    cx.needs(80, (7, 0))?;
    cx.require("sync")?;
    let (op, ty) = match cx.take_one(&[("and", And), ("or", Or), ("xor", Xor)]) {
        Some(op) => (op, cx.take_type(&[B32])?),
        None => {
            let ty = cx.take_type(&[U32, S32])?;
            let (least, greatest) = if ty == S32 { (MinSigned, MaxSigned) } else { (MinUnsigned, MaxUnsigned) };
            (cx.require_one(&[("add", Add), ("min", least), ("max", greatest)])?, ty)
        }
    };
    let (value, members) = (cx.source(1, ty)?, cx.source(2, U32)?);
    let result = exchange(cx, WarpOp::Reduce(op), &[members, value]);
    cx.write(0, ty, result)
}

/// Chooses the lowest lane.
pub(super) fn elect(cx: &mut Context) -> Result<()> {
    cx.needs(90, (8, 0))?;
    cx.require("sync")?;
    let members = cx.source(1, U32)?;
    let present = participants(cx, members);
    let reversed = cx.unary(UnaryOp::ReverseBits, present);
    let (leader, lane) = (cx.unary(UnaryOp::LeadingZeros, reversed), cx.lane());
    let is_leader = cx.compare(Comparison::Unsigned(Relation::Equal), lane, leader);
    let (word, Some(predicate)) = cx.destinations()? else { return Err(cx.error("it writes a pair, `d|p`")) };
    cx.write_or_discard(word, B32, leader)?;
    cx.write_to(predicate, Pred, is_leader, Fit::Exact)
}
