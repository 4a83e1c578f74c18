//! The probes with which compiled code feeds the checker, and the kernels for which they are enough.

use cardless_ptx::ir::{self, BarrierOp, Function, Instruction, Location, Op, Operand, Space, TextureOp, WarpOp};
use smallvec::smallvec;

use crate::Kernel;
use crate::observe::{Probed, Wanted};

/// How many loads back one looks for another with its base.
const MOST_OPEN: usize = 32;

pub(super) enum Probe {
    /// `[base]`. Several are all loads.
    Accesses { space: Space, members: Vec<Member>, lowest: i64, end: i64 },
    /// `[address, value]`, in place of a global atomic whose result is not used.
    Reduction(ir::Access, ir::AtomicOp),
    /// `[members]`, and for a shuffle the source lanes.
    Meeting(Location),
    /// The warp has passed a barrier of the whole block.
    Barrier,
    /// With the instruction's operands.
    Texture(TextureOp),
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) location: Location,
    pub(super) offset: i64,
}

/// Or else, why only the interpreter can check the kernel.
pub(super) fn probed(kernel: &Kernel) -> Result<Probed<Probe>, &'static str> {
    for (index, function) in kernel.ir().functions.iter().enumerate() {
        let is_read = registers_read(function);
        if index > 0 && function.frame_bytes > 0 {
            return Err("the checker follows its stack");
        }
        function.instructions().find_map(|instruction| obstacle(instruction, &is_read)).map_or(Ok(()), Err)?;
    }
    Ok(Probed::new(kernel, |function| {
        function.block_ids().map(|id| (id, wanted(&function[id].instructions))).collect()
    }))
}

fn registers_read(function: &Function) -> Vec<bool> {
    let mut is_read = vec![false; function.registers.len()];
    let ends = function.blocks.iter().flat_map(|block| block.terminator.operands());
    for operand in function.instructions().flat_map(|instruction| &instruction.operands).chain(ends) {
        operand.as_register().into_iter().for_each(|register| is_read[register.index()] = true);
    }
    is_read
}

/// A block that compiled code has begun may have to be taken back, so no other may see what it does, or wait for it.
fn obstacle(instruction: &Instruction, is_read: &[bool]) -> Option<&'static str> {
    let has_reader = instruction.results.iter().any(|result| is_read[result.index()]);
    match instruction.op {
        Op::Atomic(access, op) => {
            let is_reduction = access.space == Space::Global
                && !has_reader
                && access.bytes <= 8
                && op != ir::AtomicOp::CompareExchange;
            let is_private = access.space == Space::Shared && op != ir::AtomicOp::CompareExchange;
            (access.order != ir::Order::Relaxed || !is_reduction && !is_private)
                .then_some("the checker follows its atomics")
        }
        Op::Load(access) | Op::Store(access) if access.order.is_strong() => Some("the checker follows its flags"),
        Op::Barrier(op) if op == BarrierOp::Arrive || instruction.operands[..2] != [Operand::b32(0); 2] => {
            Some("the checker follows its named barriers")
        }
        Op::Fence(..) => Some("the checker follows its fences"),
        Op::Async(_) | Op::Mbarrier(..) | Op::Cluster(_) | Op::Wgmma(_) | Op::Special(ir::Special::ClusterRank) => {
            Some("the checker follows its asynchronous operations")
        }
        Op::Service(ir::Service::AssertFail) => None,
        Op::Service(_)
        | Op::SetStackPointer
        | Op::Texture(TextureOp::SurfaceStore(_) | TextureOp::SurfaceReduce(..)) => {
            Some("the checker could not take its effects back")
        }
        _ => None,
    }
}

fn wanted(instructions: &[Instruction]) -> Vec<Wanted<Probe>> {
    let (mut all, mut open) = (Vec::<Wanted<Probe>>::new(), Vec::<usize>::new());
    for (position, instruction) in instructions.iter().enumerate() {
        let (location, operands) = (instruction.location, &instruction.operands);
        let before = |operands, probe| Wanted { position, replaces: false, operands, probe };
        match instruction.op {
            Op::Load(access) if access.space == Space::Parameter => {}
            Op::Atomic(access, op) if access.space == Space::Global => {
                all.push(Wanted { replaces: true, ..before(operands.clone(), Probe::Reduction(access, op)) })
            }
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
                let is_load = matches!(instruction.op, Op::Load(_));
                let is_like = |other: &Wanted<Probe>| {
                    other.operands[0] == operands[0]
                        && matches!(other.probe, Probe::Accesses { space, .. } if space == access.space)
                };
                let index = open.iter().copied().find(|&index| is_load && is_like(&all[index])).unwrap_or_else(|| {
                    let probe =
                        Probe::Accesses { space: access.space, members: Vec::new(), lowest: i64::MAX, end: i64::MIN };
                    open.push(all.len());
                    all.push(before(smallvec![operands[0]], probe));
                    all.len() - 1
                });
                if let Probe::Accesses { members, lowest, end, .. } = &mut all[index].probe {
                    let (offset, elements) =
                        (i64::from(access.offset), instruction.results.len().max(operands.len() - 1));
                    members.push(Member { location, offset });
                    (*lowest, *end) =
                        (offset.min(*lowest), (offset + i64::from(access.bytes) * elements as i64).max(*end));
                }
            }
            Op::Warp(WarpOp::ActiveMask) => {}
            Op::Warp(WarpOp::Shuffle) => {
                all.push(before(smallvec![operands[0], operands[2]], Probe::Meeting(location)))
            }
            Op::Warp(_) => all.push(before(smallvec![operands[0]], Probe::Meeting(location))),
            Op::Barrier(_) => all.push(Wanted { position: position + 1, ..before(smallvec![], Probe::Barrier) }),
            Op::Texture(op) => all.push(before(operands.clone(), Probe::Texture(op))),
            _ => {}
        }
        let is_harmless = instruction.op.effects().is_pure() || matches!(instruction.op, Op::Load(_));
        open.retain(|&index| {
            is_harmless && !instruction.results.iter().any(|&result| all[index].operands[0] == result.into())
        });
        open.drain(..open.len().saturating_sub(MOST_OPEN));
    }
    all
}
