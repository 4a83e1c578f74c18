//! Branches, and the ends of threads and functions.

use crate::error::Result;
use crate::ir::{BlockId, Op, Terminator};
use crate::lower::Context;
use crate::lower::scope::Named;
use crate::syntax::Type;

impl Context<'_, '_> {
    /// Ends the block, and goes on in a new one.
    pub(super) fn end_block(&mut self, terminator: impl FnOnce(BlockId) -> Terminator) -> BlockId {
        let next = self.function.new_block();
        self.finish_block(terminator(next), next);
        next
    }
}

/// Goes to `target` if the guard allows.
fn jump(cx: &mut Context, target: BlockId) {
    let guard = cx.take_guard();
    cx.end_block(|next| guard.map_or(Terminator::Jump(target), |guard| guard.branch(target, next)));
}

pub(super) fn branch(cx: &mut Context) -> Result<()> {
    cx.take("uni");
    let operand = cx.operand(0)?;
    let name = operand.bare_name().ok_or_else(|| cx.error_at(operand.offset, "this operand must be a label"))?;
    let (state, function) = cx.parts();
    let target = state.scopes.label(name, operand.offset, function);
    jump(cx, target);
    Ok(())
}

pub(super) fn indexed_branch(cx: &mut Context) -> Result<()> {
    cx.needs(30, (6, 0))?;
    cx.require("idx")?;
    cx.take("uni");
    let (index, list) = (cx.source(0, Type::U32)?, cx.operand(1)?);
    let named = list.bare_name().and_then(|name| cx.state.scopes.find(name)).map(|key| cx.state.scopes.get(key));
    let targets = match named {
        Some(Named::BranchTargets(targets)) if !targets.is_empty() => targets.clone(),
        _ => return Err(cx.error_at(list.offset, "this must be a `.branchtargets` list that comes before here")),
    };
    cx.state.count_argument_bytes(4 * targets.len() as u64, list.offset)?;
    cx.end_block(|_| Terminator::Switch { index, targets: targets.to_vec() });
    Ok(())
}

pub(super) fn leave(cx: &mut Context) -> Result<()> {
    let returns = cx.opcode() == "ret";
    let _ = returns && cx.take("uni");
    if returns && !cx.state.is_kernel {
        jump(cx, cx.state.return_block);
    } else {
        let exit = cx.function.new_block();
        jump(cx, exit);
    }
    Ok(())
}

/// With no debugger attached, a breakpoint faults the launch too.
pub(super) fn trap(cx: &mut Context) -> Result<()> {
    cx.push(Op::Trap, &[], &[]);
    cx.end_block(|_| Terminator::Exit);
    Ok(())
}

pub(super) fn sleep(cx: &mut Context) -> Result<()> {
    cx.needs(70, (6, 2))?;
    cx.take_type(&[Type::U32])?;
    cx.source(0, Type::U32)?;
    cx.push(Op::Sleep, &[], &[]);
    Ok(())
}
