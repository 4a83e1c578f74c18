//! Makes a kernel that goes on from where some blocks of another have stopped, so that they can change engines.
//!
//! The new kernel loads each thread's place, live registers and frame from further parameters, which differ from block
//! to block. A register keeps the pattern that it has across each warp, so that the passes find it again.

use std::collections::BTreeSet;

use super::{flow, ssa};
use crate::ir::{
    Access, BinaryOp, BlockId, Builder, Comparison, Function, Kernel, Op, Operand, Register, Relation, Space, Special,
    Terminator, Type, UnaryOp, WARP_SIZE,
};

/// The next instruction of a thread in the kernel's own function. Past the last is the terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub block: BlockId,
    pub instruction: usize,
}

/// A block that has stopped. Threads are numbered along x, then y, then z.
pub trait Stopped {
    /// None if the thread has exited.
    fn position(&self, thread: usize) -> Option<Position>;
    fn register(&self, thread: usize, register: Register) -> u64;
    fn local_word(&self, thread: usize, address: u32) -> u32;
}

/// Also gives the bytes that follow the kernel's own parameters for each block.
pub fn resume(kernel: &Kernel, shape: [u32; 3], blocks: &[impl Stopped]) -> (Kernel, Vec<Vec<u8>>) {
    let threads = shape.iter().product::<u32>() as usize;
    let positions = blocks.iter().flat_map(|block| (0..threads).filter_map(|thread| block.position(thread)));
    let positions = Vec::from_iter(BTreeSet::from_iter(positions));
    let mut resumed = kernel.clone();
    let function = &mut resumed.functions[0];
    let starts = split_at(function, &positions);
    let live = ssa::live_at(function, &starts);
    let (mut targets, frame_bytes) = (peel(function, &starts), function.frame_bytes);
    targets.push(function.new_block());

    let place_of = |block: usize, thread| positions.binary_search(&blocks[block].position(thread)?).ok();
    let (first, bytes) = (kernel.parameter_bytes as usize, vec![Vec::new(); blocks.len()]);
    let mut loader = Loader { builder: Builder::new(function, BlockId::ENTRY), shape, first, bytes };
    for &register in BTreeSet::from_iter(live.iter().flatten()) {
        let value = loader.load(loader.builder.type_of(register.into()), |block, thread| {
            let is_live = live[place_of(block, thread)?].binary_search(&register).is_ok();
            is_live.then(|| blocks[block].register(thread, register))
        });
        loader.builder.assign(register, value);
    }
    for address in (0..frame_bytes).step_by(4) {
        let word = loader.load(Type::B32, |block, thread| {
            place_of(block, thread).map(|_| blocks[block].local_word(thread, address).into())
        });
        loader.builder.store(Access::weak(Space::Local, 4, 0), Operand::b32(address), word);
    }
    let index = loader.load(Type::B32, |block, thread| Some(place_of(block, thread).unwrap_or(positions.len()) as u64));
    loader.builder.finish_block(Terminator::Switch { index, targets }, BlockId::ENTRY);
    let bytes = loader.bytes;
    resumed.parameter_bytes += bytes.first().map_or(0, Vec::len) as u32;
    (resumed, bytes)
}

/// Makes a block start at each position, which are in order.
fn split_at(function: &mut Function, positions: &[Position]) -> Vec<BlockId> {
    let split = |position: &Position| {
        let rest = function.new_block();
        function[rest].instructions = function[position.block].instructions.split_off(position.instruction);
        function[rest].terminator = std::mem::replace(&mut function[position.block].terminator, Terminator::Jump(rest));
        rest
    };
    let mut starts: Vec<BlockId> = positions.iter().rev().map(split).collect();
    starts.reverse();
    starts
}

/// A jump into the middle of a loop would spoil it for good. So threads start in a copy of the function, which leads
/// to the original at the head of each outermost loop. Gives each start's copy, and leaves the entry empty.
fn peel(function: &mut Function, starts: &[BlockId]) -> Vec<BlockId> {
    let (order, count) = (flow::reverse_postorder(function, BlockId::ENTRY), function.blocks.len());
    let (mut rank, predecessors) = (vec![0; count], flow::predecessors(function));
    order.iter().enumerate().for_each(|(at, block)| rank[block.index()] = at);
    let (mut is_outermost_head, mut loops_end) = (vec![false; count], 0);
    for (at, block) in order.iter().enumerate() {
        let last_source = predecessors[block.index()].iter().map(|source| rank[source.index()]).max();
        if let Some(latch) = last_source.filter(|&latch| latch >= at) {
            is_outermost_head[block.index()] = at >= loops_end;
            loops_end = loops_end.max(latch + 1);
        }
    }
    let original = |block: BlockId| BlockId(1 + block.0);
    let copy = |block: BlockId| BlockId(1 + block.0 + if is_outermost_head[block.index()] { 0 } else { count as u32 });
    let mut copies = function.blocks.clone();
    function.blocks.iter_mut().for_each(|block| block.terminator.retarget(original));
    copies.iter_mut().for_each(|block| block.terminator.retarget(copy));
    function.blocks.insert(0, Default::default());
    function.blocks.extend(copies);
    starts.iter().copied().map(copy).collect()
}

struct Loader<'a> {
    builder: Builder<'a>,
    shape: [u32; 3],
    /// Where `bytes` start among the parameters.
    first: usize,
    bytes: Vec<Vec<u8>>,
}

impl Loader<'_> {
    /// A value that is `wanted(block, thread)` in each thread for which that is some.
    fn load(&mut self, ty: Type, wanted: impl Fn(usize, usize) -> Option<u64>) -> Operand {
        let (threads, [width, height, _]) =
            (self.shape.iter().product::<u32>() as usize, self.shape.map(|n| n as usize));
        let blocks = 0..self.bytes.len();
        let values: Vec<Vec<_>> = blocks.map(|block| (0..threads).map(|at| wanted(block, at)).collect()).collect();
        let place = |thread: usize| [thread % width, thread / width % height];
        let steps = [(0, 1), (1, width)].map(|(axis, distance)| {
            let is_pair =
                |&at: &usize| (at + distance) / WARP_SIZE == at / WARP_SIZE && place(at + distance)[axis] != 0;
            let step =
                |values: &[Option<u64>], at: usize| Some((*values.get(at + distance)?)?.wrapping_sub(values[at]?));
            let step = values.iter().find_map(|values| (0..threads).filter(is_pair).find_map(|at| step(values, at)));
            step.filter(|_| ty != Type::Pred).unwrap_or(0)
        });
        // What is left of each value without its steps, for each warp whose lanes agree on that.
        let base_of_warp = |(warp, lanes): (usize, &[Option<u64>])| {
            let mut bases = (warp * WARP_SIZE..).zip(lanes).filter_map(|(thread, &value)| {
                let [x, y] = [0, 1].map(|axis| steps[axis].wrapping_mul(place(thread)[axis] as u64));
                Some(value?.wrapping_sub(x).wrapping_sub(y) & ty.mask())
            });
            let first = bases.next();
            bases.all(|base| Some(base) == first).then_some(first)
        };
        let bases = values.iter().map(|values| values.chunks(WARP_SIZE).enumerate().map(base_of_warp).collect());
        let warp = self.special(Special::Warp);
        let Some(bases) = bases.collect::<Option<Vec<Vec<_>>>>() else {
            let (lane, first) =
                (self.special(Special::Lane), self.builder.binary_with(BinaryOp::Mul, warp, WARP_SIZE as u64));
            let thread = self.builder.binary(BinaryOp::Add, first, lane);
            return self.look_up(ty, &values, thread);
        };
        let base = self.look_up(ty, &bases, warp);
        (0..).zip(steps).filter(|&(_, step)| step != 0).fold(base, |sum, (axis, step)| {
            let index = self.special(Special::ThreadIndex(axis));
            let index = if ty == Type::B64 { self.builder.unary(UnaryOp::ZeroExtend, index) } else { index };
            let distance = self.builder.binary_with(BinaryOp::Mul, index, step);
            self.builder.binary(BinaryOp::Add, sum, distance)
        })
    }

    fn special(&mut self, special: Special) -> Operand {
        self.builder.value(Op::Special(special), Type::B32, &[])
    }

    /// Adds each block's table to its parameters, and loads one entry.
    fn look_up(&mut self, ty: Type, tables: &[Vec<Option<u64>>], index: Operand) -> Operand {
        let size = if ty == Type::B64 { 8 } else { 4 };
        let start = (self.first + self.bytes[0].len()).next_multiple_of(size);
        for (bytes, table) in self.bytes.iter_mut().zip(tables) {
            bytes.resize(start - self.first, 0);
            table.iter().for_each(|entry| bytes.extend(&entry.unwrap_or(0).to_le_bytes()[..size]));
        }
        let offset = self.builder.binary_with(BinaryOp::Mul, index, size as u64);
        let entry = self.builder.load(Access::weak(Space::Parameter, size as u8, start as i32), offset);
        match ty {
            Type::Pred => self.builder.compare(Comparison::Unsigned(Relation::NotEqual), entry, Operand::b32(0)),
            Type::B32 | Type::B64 => entry,
        }
    }
}
