//! Tells a strong read that polls a flag from one that reads data.

use cardless_ptx::ir::{Function, Instruction, Op, Operand, SiteId, Space};

/// The function's sites whose results may decide a branch.
pub(super) fn deciding_sites(function: &Function) -> Vec<SiteId> {
    let mut definitions = vec![Vec::new(); function.registers.len()];
    for instruction in function.instructions() {
        instruction.results.iter().for_each(|result| definitions[result.index()].push(instruction));
    }
    let ends = function.blocks.iter().flat_map(|block| block.terminator.operands());
    let mut pending: Vec<_> = ends.chain(function.instructions().flat_map(lost_sight_of)).collect();
    let mut sites = Vec::new();
    while let Some(operand) = pending.pop() {
        let Some(register) = operand.as_register() else { continue };
        for instruction in std::mem::take(&mut definitions[register.index()]) {
            match instruction.op {
                Op::Load(_) | Op::Atomic(..) => sites.push(instruction.location.site),
                _ => pending.extend(&instruction.operands),
            }
        }
    }
    sites
}

/// The operands that may come back where they cannot be followed, as a flag does that one thread reads for its block.
fn lost_sight_of(instruction: &Instruction) -> &[Operand] {
    match instruction.op {
        Op::Store(access) if access.space != Space::Global && !access.order.is_strong() => &instruction.operands[1..],
        Op::Call(_) | Op::CallIndirect => &instruction.operands,
        _ => &[],
    }
}
