//! Between register form and SSA.
//!
//! The SSA is *closed over loops*: a value that a loop defines leaves it only through a phi in the block that the loop
//! exits to. Lanes leave a loop at different times, and that phi is where each one's last value is kept.

use smallvec::SmallVec;

use super::Refusal;
use super::structure::{self, Structure};
use crate::ir::{BlockId, Function, Instruction, Location, Op, Operand, Phi, Register};

/// Takes register form or SSA, and gives structured, closed SSA with no moves and densely numbered registers.
pub(super) fn rebuild(function: &mut Function) -> Result<Structure, Refusal> {
    leave(function);
    let structure = structure::structure(function)?;
    place_phis(function, &structure);
    rename(function, &structure);
    Ok(structure)
}

/// Each phi gets a register that only it reads, so the moves can stand in predecessors that have other successors.
pub(super) fn leave(function: &mut Function) {
    let copy = |to: Register, from: Operand| Instruction {
        op: Op::Move,
        results: smallvec::smallvec![to],
        operands: smallvec::smallvec![from],
        location: Location::default(),
    };
    for block in function.block_ids() {
        let mut reads = Vec::new();
        for phi in std::mem::take(&mut function[block].phis) {
            let carrier = function.new_register(function.type_of(phi.result));
            reads.push(copy(phi.result, carrier.into()));
            for (source, value) in phi.incoming {
                function[source].instructions.push(copy(carrier, value));
            }
        }
        function[block].instructions.splice(0..0, reads);
    }
}

type BlockLists = Vec<SmallVec<[BlockId; 1]>>;

fn note(list: &mut SmallVec<[BlockId; 1]>, block: BlockId) {
    if list.last() != Some(&block) {
        list.push(block);
    }
}

/// For each register, the blocks that assign it, and those that read it before they do.
pub(super) fn assignments_and_reads(function: &Function) -> (BlockLists, BlockLists) {
    let mut assigned: BlockLists = vec![SmallVec::new(); function.registers.len()];
    let mut read = assigned.clone();
    for block in function.block_ids() {
        let instructions = function[block].instructions.iter().map(|each| (&each.operands[..], &each.results[..]));
        for (operands, results) in instructions.chain([(function[block].terminator.operands(), &[][..])]) {
            for register in operands.iter().filter_map(|operand| operand.as_register()) {
                if assigned[register.index()].last() != Some(&block) {
                    note(&mut read[register.index()], block);
                }
            }
            results.iter().for_each(|result| note(&mut assigned[result.index()], block));
        }
    }
    (assigned, read)
}

/// The registers that are live at the start of each of `blocks`, in register form.
pub(super) fn live_at(function: &Function, blocks: &[BlockId]) -> Vec<Vec<Register>> {
    let mut found = vec![Vec::new(); blocks.len()];
    if blocks.is_empty() {
        return found;
    }
    let ((assigned, read), predecessors) = (assignments_and_reads(function), super::flow::predecessors(function));
    let mut live = vec![None; function.blocks.len()];
    for (register, (assigned, read)) in (0..).map(Register).zip(assigned.iter().zip(read)) {
        let mut stack = read.into_vec();
        while let Some(block) = stack.pop() {
            if live[block.index()].replace(register) != Some(register) {
                stack.extend(predecessors[block.index()].iter().filter(|from| assigned.binary_search(from).is_err()));
            }
        }
        let is_live = |(_, block): &(_, &BlockId)| live[block.index()] == Some(register);
        found.iter_mut().zip(blocks).filter(is_live).for_each(|(registers, _)| registers.push(register));
    }
    found
}

/// Where an assignment in each block calls for a phi: its dominance frontier, and the exits of its loop.
fn frontiers(function: &Function, structure: &Structure) -> BlockLists {
    let dominator = super::flow::dominators(&structure.predecessors);
    let mut frontiers: BlockLists = vec![SmallVec::new(); function.blocks.len()];
    for block in function.block_ids() {
        for &source in structure.predecessors(block) {
            let mut runner = source;
            while runner != dominator[block.index()] && frontiers[runner.index()].last() != Some(&block) {
                frontiers[runner.index()].push(block);
                runner = dominator[runner.index()];
            }
        }
    }
    for block in function.block_ids() {
        if let Some(header) = structure.loops_around(block).next() {
            frontiers[block.index()].extend_from_slice(structure.exits(header));
        }
    }
    frontiers
}

/// Until [`rename`], a phi's result is the register that it merges.
fn place_phis(function: &mut Function, structure: &Structure) {
    let (assigned, read) = assignments_and_reads(function);
    let frontiers = frontiers(function, structure);
    // Each holds the register for which it was last true of a block, so that none needs clearing.
    let [mut assigns, mut live, mut placed] = [(); 3].map(|()| vec![None; function.blocks.len()]);
    let mut stack = Vec::new();
    for (index, (assigned, read)) in assigned.iter().zip(&read).enumerate() {
        let is_plain = |home: BlockId, user: BlockId| {
            user != home
                && structure.is_under(user, home)
                && structure.loops_around(home).next().is_none_or(|header| structure.is_in_loop(user, header))
        };
        if matches!(assigned[..], [home] if read.iter().all(|&user| is_plain(home, user))) {
            continue;
        }
        let register = Some(Register(index as u32));
        assigned.iter().for_each(|block| assigns[block.index()] = register);
        stack.extend_from_slice(read);
        while let Some(block) = stack.pop() {
            if std::mem::replace(&mut live[block.index()], register) != register {
                stack.extend(structure.predecessors(block).iter().filter(|from| assigns[from.index()] != register));
            }
        }
        stack.extend_from_slice(assigned);
        while let Some(block) = stack.pop() {
            for &join in &frontiers[block.index()] {
                if live[join.index()] == register && std::mem::replace(&mut placed[join.index()], register) != register
                {
                    function[join].phis.push(Phi { result: Register(index as u32), incoming: Vec::new() });
                    stack.push(join);
                }
            }
        }
    }
}

fn rename(function: &mut Function, structure: &Structure) {
    let old_types = std::mem::take(&mut function.registers);
    let merged: Vec<Vec<Register>> =
        function.blocks.iter().map(|block| block.phis.iter().map(|phi| phi.result).collect()).collect();
    let mut current: Vec<Operand> = old_types.iter().map(|&ty| Operand::Constant(ty, 0)).collect();
    for position in 0..function.parameters.len() {
        let old = function.parameters[position];
        function.parameters[position] = function.new_register(old_types[old.index()]);
        current[old.index()] = function.parameters[position].into();
    }
    let mut undo: Vec<(BlockId, Register, Operand)> = Vec::new();
    for id in function.block_ids() {
        while let Some((_, register, before)) = undo.pop_if(|(owner, ..)| !structure.is_under(id, *owner)) {
            current[register.index()] = before;
        }
        let mut block = std::mem::take(&mut function[id]);
        let mut bind = |current: &mut Vec<Operand>, register: Register, value: Operand| {
            undo.push((id, register, std::mem::replace(&mut current[register.index()], value)));
        };
        let read =
            |current: &[Operand], operand: Operand| operand.as_register().map_or(operand, |old| current[old.index()]);
        for phi in &mut block.phis {
            let fresh = function.new_register(old_types[phi.result.index()]);
            bind(&mut current, std::mem::replace(&mut phi.result, fresh), fresh.into());
        }
        block.instructions.retain_mut(|instruction| {
            instruction.operands.iter_mut().for_each(|operand| *operand = read(&current, *operand));
            if instruction.op == Op::Move {
                bind(&mut current, instruction.results[0], instruction.operands[0]);
                return false;
            }
            for result in &mut instruction.results {
                let fresh = function.new_register(old_types[result.index()]);
                bind(&mut current, std::mem::replace(result, fresh), fresh.into());
            }
            true
        });
        block.terminator.operands_mut().iter_mut().for_each(|operand| *operand = read(&current, *operand));
        let successors = block.terminator.successors();
        function[id] = block;
        for successor in successors {
            for (phi, old) in function[successor].phis.iter_mut().zip(&merged[successor.index()]) {
                phi.incoming.push((id, current[old.index()]));
            }
        }
    }
}

/// Where each register of a function in SSA is defined.
pub struct Definitions<'a> {
    function: &'a Function,
    /// The block, and the position among its instructions unless a phi or a parameter defines the register.
    places: Vec<(BlockId, Option<u32>)>,
}

impl<'a> Definitions<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut places = vec![(BlockId::ENTRY, None); function.registers.len()];
        for block in function.block_ids() {
            function[block].phis.iter().for_each(|phi| places[phi.result.index()] = (block, None));
            for (position, instruction) in function[block].instructions.iter().enumerate() {
                instruction.results.iter().for_each(|result| places[result.index()] = (block, Some(position as u32)));
            }
        }
        Self { function, places }
    }

    pub fn block(&self, register: Register) -> BlockId {
        self.places[register.index()].0
    }

    pub fn instruction(&self, value: impl Into<Operand>) -> Option<&'a Instruction> {
        let (block, position) = self.places[value.into().as_register()?.index()];
        Some(&self.function[block].instructions[position? as usize])
    }
}
