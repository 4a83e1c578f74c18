//! Checks that a function is in structured, closed SSA, as the JIT needs it.

use super::ssa::Definitions;
use super::structure::Structure;
use crate::ir::{BlockId, Function, Operand, Terminator};

/// The first broken rule, if any.
pub(super) fn verify(function: &Function, structure: &Structure) -> Result<(), String> {
    let mut defined = vec![false; function.registers.len()];
    let phis = function.blocks.iter().flat_map(|block| &block.phis).map(|phi| &phi.result);
    for result in function.parameters.iter().chain(phis).chain(function.instructions().flat_map(|each| &each.results)) {
        if std::mem::replace(&mut defined[result.index()], true) {
            return Err(format!("{result} is defined twice"));
        }
    }
    let definitions = Definitions::of(function);
    let check_use = |value: &Operand, user: BlockId| {
        let Some(register) = value.as_register() else { return Ok(()) };
        let home = definitions.block(register);
        let stays_in_loop = structure.loops_around(home).all(|header| structure.is_in_loop(user, header));
        let reaches = defined[register.index()] && structure.is_under(user, home) && stays_in_loop;
        reaches.then_some(()).ok_or_else(|| format!("{register} does not reach its use in {user}"))
    };
    for id in function.block_ids() {
        let block = &function[id];
        for phi in &block.phis {
            if !phi.incoming.iter().map(|each| &each.0).eq(structure.predecessors(id)) {
                return Err(format!("the phi of {} does not list the predecessors of {id}", phi.result));
            }
            phi.incoming.iter().try_for_each(|(source, value)| check_use(value, *source))?;
        }
        let operands = block.instructions.iter().flat_map(|each| &each.operands);
        operands.chain(block.terminator.operands()).try_for_each(|value| check_use(value, id))?;
        for next in block.terminator.successors().into_iter().filter(|&next| next <= id) {
            if structure.latch(next) != Some(id) || block.terminator != Terminator::Jump(next) {
                return Err(format!("{id} goes back to {next}, and is not its latch"));
            }
        }
    }
    Ok(())
}
