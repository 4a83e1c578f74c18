//! Floating-point, conversion, video and matrix instructions.

use super::Context;
use crate::error::Result;
use crate::ir::{AtomicOp, Function};
use crate::syntax::Type;

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    Err(cx.unsupported())
}

pub(super) fn finish(_function: &mut Function, _fuse: bool) {}

pub(super) fn half_atomic(_op: &str, _ty: Type) -> AtomicOp {
    AtomicOp::Exchange
}
