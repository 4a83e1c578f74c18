//! `barrier.cluster`, `mapa` and `getctarank`, and the addresses of distributed shared memory.
//!
//! On the card, every shared address has its block's rank in the top byte. Only a kernel that can name another block's
//! memory pays for that here: it adds the rank when it takes an address, and reaches the cluster through generic
//! addresses in [`window::CLUSTER`]. [`ir::Space::Shared`] is always the block's own memory, with no rank.

use crate::error::Result;
use crate::ir::window::{self, RANK_SHIFT};
use crate::ir::{self, BinaryOp, ClusterOp, Op, Operand, Special, Terminator, UnaryOp};
use crate::lower::Context;
use crate::syntax::Type::{self, U32, U64};

impl Context<'_, '_> {
    pub(in crate::lower) fn has_ranked_addresses(&self) -> bool {
        self.state.linked.is_some_and(|(bindings, _)| bindings.names_other_blocks())
    }

    pub(in crate::lower) fn names_cluster_space(&self) -> bool {
        self.instruction.modifiers.contains(&"shared::cluster")
    }

    /// The upper word of the generic addresses that the kernel makes for shared memory.
    pub(in crate::lower) fn shared_window(&self) -> u64 {
        (if self.has_ranked_addresses() { window::CLUSTER } else { window::SHARED }) >> 32
    }

    pub(super) fn rank(&mut self) -> Operand {
        self.value(Op::Special(Special::ClusterRank), ir::Type::B32, &[])
    }

    /// An address of the block's own shared memory, as the kernel sees it.
    pub(in crate::lower) fn with_own_rank(&mut self, address: Operand) -> Operand {
        if !self.has_ranked_addresses() {
            return address;
        }
        let rank = self.rank();
        self.with_rank(address, rank)
    }

    fn with_rank(&mut self, address: Operand, rank: Operand) -> Operand {
        let start = self.binary_with(BinaryOp::ShiftLeft, rank, RANK_SHIFT.into());
        self.binary(BinaryOp::Add, start, address)
    }
}

pub(super) fn barrier(cx: &mut Context) -> Result<()> {
    if cx.require_one(&[("arrive", true), ("wait", false)])? {
        let releases = cx.take_one(&[("release", true), ("relaxed", false)]).unwrap_or(true);
        cx.push(Op::Cluster(ClusterOp::Arrive { releases }), &[], &[]);
        return Ok(());
    }
    cx.take("acquire");
    let again = cx.end_block(Terminator::Jump);
    cx.push(Op::Yield, &[], &[]);
    let condition = cx.value(Op::Cluster(ClusterOp::Test), ir::Type::Pred, &[]);
    cx.end_block(|then| Terminator::Branch { condition, then, otherwise: again });
    Ok(())
}

/// Tells the cluster's barrier of each thread that exits, if the kernel uses that barrier.
pub(crate) fn announce_exits(functions: &mut [ir::Function]) {
    if !functions.iter().flat_map(ir::Function::instructions).any(|each| matches!(each.op, Op::Cluster(_))) {
        return;
    }
    for (index, function) in functions.iter_mut().enumerate() {
        for block in function.block_ids() {
            let terminator = &function[block].terminator;
            if *terminator == Terminator::Exit || (index == 0 && matches!(terminator, Terminator::Return(_))) {
                let location = function[block].instructions.last().map(|last| last.location).unwrap_or_default();
                ir::Builder { function, block, location }.push(Op::Cluster(ClusterOp::Leave), &[], &[]);
            }
        }
    }
}

/// The type of `mapa` or `getctarank`, and its address.
fn address(cx: &mut Context) -> Result<(Type, Operand)> {
    cx.needs(90, (7, 8))?;
    cx.state.summary.names_other_blocks = true;
    let is_shared = cx.take("shared::cluster");
    let (ty, operand) = (cx.take_type(&[U32, U64])?, cx.operand(1)?);
    match operand.bare_name().filter(|name| is_shared && !cx.is_register(name)) {
        Some(variable) => Ok((ty, cx.address_of(variable, ty, operand.offset)?)),
        None => Ok((ty, cx.source(1, ty)?)),
    }
}

pub(super) fn map_address(cx: &mut Context) -> Result<()> {
    let ((ty, address), rank) = (address(cx)?, cx.source(2, U32)?);
    let low = cx.resize(address, ir::Type::B32);
    let offset = cx.truncate(low, RANK_SHIFT);
    let mut mapped = cx.with_rank(offset, rank);
    if ty == U64 {
        let upper = cx.unary(UnaryOp::High, address);
        mapped = cx.binary(BinaryOp::Join, mapped, upper);
    }
    cx.write(0, ty, mapped)
}

pub(super) fn rank_of_address(cx: &mut Context) -> Result<()> {
    let (_, address) = address(cx)?;
    let low = cx.resize(address, ir::Type::B32);
    let rank = cx.field(low, RANK_SHIFT, 32 - RANK_SHIFT);
    cx.write(0, U32, rank)
}
