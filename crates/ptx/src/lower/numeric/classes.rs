//! `testp`: the class of a float.

use super::formula::formula;
use super::modifiers::{FloatType, WIDE_FLOATS};
use crate::error::Result;
use crate::lower::Context;
use crate::syntax::Type;

#[derive(Clone, Copy)]
enum Property {
    Finite,
    Infinite,
    Number,
    NotANumber,
    /// Zero counts as normal.
    Normal,
    Subnormal,
}

pub(super) fn test_property(cx: &mut Context<'_, '_>) -> Result<()> {
    let FloatType { ty, format, .. } = FloatType::take(cx, WIDE_FLOATS)?;
    let property = cx.require_one(&[
        ("finite", Property::Finite),
        ("infinite", Property::Infinite),
        ("number", Property::Number),
        ("notanumber", Property::NotANumber),
        ("normal", Property::Normal),
        ("subnormal", Property::Subnormal),
    ])?;
    let source = cx.source(1, ty)?;
    let result = formula(cx, [source], |[bits]| {
        let magnitude = bits & format.nan();
        let finite = || magnitude.below(format.infinity());
        let subnormal = || (magnitude - 1).below(format.least_normal() - 1);
        match property {
            Property::Finite => finite(),
            Property::Infinite => magnitude.equals(format.infinity()),
            Property::Number => !bits.float().is_nan(),
            Property::NotANumber => bits.float().is_nan(),
            Property::Normal => finite() & !subnormal(),
            Property::Subnormal => subnormal(),
        }
    });
    cx.write(0, Type::Pred, result)
}
