//! Special registers, with an H100's answers.

use crate::error::Result;
use crate::ir::{self, BinaryOp, Op, Operand, Relation, Special, UnaryOp};
use crate::lower::Context;
use crate::lower::operands::component;
use crate::lower::state::storage;
use crate::program::{DeviceCall, RESERVED_SHARED_BYTES};
use crate::syntax::{self, OperandKind, Prefix, Type};

#[derive(Clone, Copy)]
enum Source {
    /// One for each axis.
    Axes(fn(u8) -> Special),
    /// One for each axis, with the size of a cluster along it taken out in this way.
    InClusters(fn(u8) -> Special, BinaryOp),
    IsExplicitCluster,
    ClusterBlocks,
    Whole(Special, Type),
    HalfOf(Special, UnaryOp),
    Constant(u64, Type),
    /// The mask shifted left by the lane's number, and perhaps inverted.
    LaneMask {
        first_lane: u32,
        inverted: bool,
    },
    /// The block's shared memory with `extra` bytes, in whole units.
    SharedBytes {
        extra: u32,
        unit: u32,
    },
    ReservedShared(u32),
    CurrentGraph,
}

fn source(name: &str) -> Option<Source> {
    use Source::*;
    let numbered = |stem, count| name.strip_prefix(stem)?.parse::<u8>().ok().filter(|&index| index < count);
    Some(match name.strip_prefix('%')? {
        "tid" => Axes(Special::ThreadIndex),
        "ntid" => Axes(Special::BlockSize),
        "ctaid" => Axes(Special::BlockIndex),
        "nctaid" => Axes(Special::GridSize),
        "clusterid" => InClusters(Special::BlockIndex, BinaryOp::DivUnsigned),
        "nclusterid" => InClusters(Special::GridSize, BinaryOp::DivUnsigned),
        "cluster_ctaid" => InClusters(Special::BlockIndex, BinaryOp::RemUnsigned),
        "cluster_nctaid" => Axes(Special::ClusterSize),
        "cluster_ctarank" => Whole(Special::ClusterRank, Type::U32),
        "cluster_nctarank" => ClusterBlocks,
        "is_explicit_cluster" => IsExplicitCluster,
        "laneid" => Whole(Special::Lane, Type::U32),
        "warpid" => Whole(Special::Warp, Type::U32),
        "nwarpid" => Constant(64, Type::U32),
        "smid" => Whole(Special::Multiprocessor, Type::U32),
        "nsmid" => Constant(132, Type::U32),
        "gridid" => Whole(Special::GridId, Type::U64),
        "lanemask_eq" => LaneMask { first_lane: 1, inverted: false },
        "lanemask_ge" => LaneMask { first_lane: !0, inverted: false },
        "lanemask_gt" => LaneMask { first_lane: !1, inverted: false },
        "lanemask_lt" => LaneMask { first_lane: !0, inverted: true },
        "lanemask_le" => LaneMask { first_lane: !1, inverted: true },
        "clock" => HalfOf(Special::Clock, UnaryOp::Low),
        "clock_hi" => HalfOf(Special::Clock, UnaryOp::High),
        "clock64" => Whole(Special::Clock, Type::U64),
        "globaltimer" => Whole(Special::GlobalTimer, Type::U64),
        "globaltimer_lo" => HalfOf(Special::GlobalTimer, UnaryOp::Low),
        "globaltimer_hi" => HalfOf(Special::GlobalTimer, UnaryOp::High),
        "dynamic_smem_size" => Whole(Special::DynamicSharedBytes, Type::U32),
        "total_smem_size" => SharedBytes { extra: 0, unit: 128 },
        "aggr_smem_size" => SharedBytes { extra: RESERVED_SHARED_BYTES, unit: 1 },
        "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1" => ReservedShared(0),
        "reserved_smem_offset_end" => ReservedShared(288),
        "reserved_smem_offset_cap" => ReservedShared(RESERVED_SHARED_BYTES),
        "current_graph_exec" => CurrentGraph,
        "pm0_64" | "pm1_64" | "pm2_64" | "pm3_64" | "pm4_64" | "pm5_64" | "pm6_64" | "pm7_64" => Constant(0, Type::U64),
        _ if numbered("%pm", 8).is_some() => Constant(0, Type::U32),
        _ => Whole(Special::Environment(numbered("%envreg", 32)?), Type::B32),
    })
}

pub(in crate::lower) fn is_special_register(name: &str) -> bool {
    source(name).is_some()
}

impl<'t> Context<'_, 't> {
    /// The value and the type of the special register that `operand` names, if it names one.
    pub(in crate::lower) fn special_register(
        &mut self,
        operand: &syntax::Operand<'t>,
    ) -> Result<Option<(Operand, Type)>> {
        let OperandKind::Name { name, selector, prefix: Prefix::None } = operand.kind else { return Ok(None) };
        let Some(source) = self.state.scopes.find(name).is_none().then(|| source(name)).flatten() else {
            return Ok(None);
        };
        let read = |cx: &mut Self, special, ty| cx.value(Op::Special(special), ty, &[]);
        let value = match (source, selector.map(component)) {
            (Source::Axes(_) | Source::InClusters(..), Some(Some(3))) => Operand::b32(0),
            (Source::Axes(special), Some(Some(axis))) => read(self, special(axis), ir::Type::B32),
            (Source::InClusters(special, op), Some(Some(axis))) => {
                let [value, size] = [special, Special::ClusterSize].map(|each| read(self, each(axis), ir::Type::B32));
                self.binary(op, value, size)
            }
            (Source::ClusterBlocks, None) => (0..3).fold(Operand::b32(1), |blocks, axis| {
                let size = read(self, Special::ClusterSize(axis), ir::Type::B32);
                self.binary(BinaryOp::Mul, blocks, size)
            }),
            (Source::IsExplicitCluster, None) => {
                let flag = read(self, Special::IsExplicitCluster, ir::Type::B32);
                return Ok(Some((self.compare_with(Relation::NotEqual, flag, 0), Type::Pred)));
            }
            (Source::Whole(special, ty), None) => return Ok(Some((read(self, special, storage(ty)), ty))),
            (Source::Constant(value, ty), None) => return Ok(Some((Operand::constant(storage(ty), value), ty))),
            (Source::CurrentGraph, None) => {
                let question =
                    [DeviceCall::CurrentGraph as u64, 0, 0, 0].map(|it| Operand::constant(ir::Type::B64, it));
                return Ok(Some((self.value(Op::Service(ir::Service::Runtime), ir::Type::B64, &question), Type::U64)));
            }
            (Source::HalfOf(special, half), None) => {
                let whole = read(self, special, ir::Type::B64);
                self.unary(half, whole)
            }
            (Source::LaneMask { first_lane, inverted }, None) => {
                let lane = self.lane();
                let mask = self.binary(BinaryOp::ShiftLeft, Operand::b32(first_lane), lane);
                if inverted { self.unary(UnaryOp::Not, mask) } else { mask }
            }
            (Source::SharedBytes { extra, unit }, None) => {
                let fixed = self.state.linked.map_or(0, |(bindings, _)| bindings.static_shared_bytes());
                let dynamic = read(self, Special::DynamicSharedBytes, ir::Type::B32);
                let total = self.plus(dynamic, (fixed + extra + unit - 1).into());
                self.binary_with(BinaryOp::And, total, unit.wrapping_neg().into())
            }
            (Source::ReservedShared(offset), None) => {
                self.state.summary.uses_reserved_shared = true;
                Operand::b32(offset)
            }
            _ => return Err(self.error_at(operand.offset, format!("`{name}` lacks a part such as `.x`, or has none"))),
        };
        Ok(Some((value, Type::U32)))
    }

    pub(super) fn lane(&mut self) -> Operand {
        self.value(Op::Special(Special::Lane), ir::Type::B32, &[])
    }
}
