//! Video instructions on both halves, or all four bytes, of a word.

use super::{Operation, take_signs};
use crate::error::Result;
use crate::lower::Context;
use crate::lower::numeric::formula::formula;
use crate::syntax::Type;

/// The digits of a selector such as `.b3210`, lowest part first, or `default` without one.
fn take_parts(cx: &mut Context<'_, '_>, operand: usize, default: std::ops::Range<u32>) -> Result<Vec<u32>> {
    let Some(selector) = cx.take_selector(operand) else { return Ok(default.collect()) };
    let count = default.len();
    let (available, lengths) = if operand == 0 { (count, 1..=count) } else { (2 * count, count..=count) };
    let digits =
        selector.strip_prefix(if count == 2 { 'h' } else { 'b' }).filter(|digits| lengths.contains(&digits.len()));
    let parts = digits.and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(available as u32)).collect());
    let is_mask = |parts: &Vec<u32>| parts.is_sorted_by(|lower, higher| lower < higher);
    parts
        .filter(|parts| operand > 0 || is_mask(parts))
        .ok_or_else(|| cx.error(format!("`.{selector}` is not one of its selectors")))
}

pub(super) fn lower(cx: &mut Context<'_, '_>, name: &str, count: u32) -> Result<()> {
    let operation = Operation::take(cx, name)?;
    let compares = matches!(operation, Operation::Compare(_));
    let [result_signed, a_signed, b_signed] = take_signs(cx, !compares)?;
    let accumulates = cx.take("add");
    let saturates = !compares && !accumulates && cx.take("sat");
    let written = take_parts(cx, 0, 0..count)?;
    let (a_parts, b_parts) = (take_parts(cx, 1, 0..count)?, take_parts(cx, 2, count..2 * count)?);
    let (operands, width) = (cx.sources(Type::U32)?, 32 / count);
    let result = formula(cx, operands, |[a, b, c]| {
        let pick = |part: u32, signed| (if part < count { a } else { b }).field(part % count * width, width, signed);
        let parts = (0..count).filter(|part| written.contains(part));
        let kept = parts.clone().fold(u64::MAX, |kept, part| kept & !(((1 << width) - 1) << (part * width)));
        parts.fold(if accumulates { c } else { c & kept }, |result, part| {
            let value = operation.apply(pick(a_parts[part as usize], a_signed), pick(b_parts[part as usize], b_signed));
            let value = if saturates { value.saturate(width, result_signed) } else { value };
            if accumulates { result + value } else { result | value.field(0, width, false) << (part * width) }
        })
    });
    cx.write(0, Type::U32, result)
}
