//! Decides which probes a kernel gets: one for each set of accesses from one base, and at least one in each block.

use cardless_ptx::ir::{
    self, AsyncOp, AtomicOp, BinaryOp, BlockId, Function, Instruction, Location, Memories, Op, Operand, Space,
    Terminator,
};
use cardless_report::Place;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::merging::{Alignments, merge};
use super::opcodes::{Work, opcodes};
use crate::observe::{Probed, Wanted};
use crate::{Kernel, Operation, SourceLine};

const MAX_TEXT_CHARS: usize = 200;
/// How many runs back an access looks for one with its base.
const MOST_OPEN: usize = 64;

pub(super) struct Plan {
    pub(super) probed: Probed<Probe>,
    pub(super) lines: Vec<Place>,
    /// By site, the line of each bulk copy.
    pub(super) copies: FxHashMap<ir::SiteId, usize>,
}

#[derive(Default)]
pub(super) struct Probe {
    /// The space of its first operand, and what is accessed from there. A second operand is zero in lanes that do not.
    pub(super) accesses: Option<(Space, Vec<Access>)>,
    /// The line of the branch that its operand decides.
    pub(super) branch: Option<usize>,
    /// What its block computes, by line.
    pub(super) work: Vec<(usize, Work)>,
}

/// One instruction on the card.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) line: usize,
    pub(super) operation: Operation,
    pub(super) offset: i32,
    pub(super) bytes: u32,
    pub(super) element: u32,
    /// The lanes name the even rows of a transposed 8 × 8 tile of `wmma`. The card reads all rows as they lie.
    pub(super) is_tile: bool,
}

struct Planner<'k> {
    kernel: &'k ir::Kernel,
    /// Each module's lines.
    texts: Vec<Vec<&'k str>>,
    lines: Vec<Place>,
    numbers: FxHashMap<(u16, u16, u32), usize>,
    copies: FxHashMap<ir::SiteId, usize>,
}

/// Accesses from one base, which none of the instructions since the first has changed.
struct Run {
    position: usize,
    operands: SmallVec<[Operand; 3]>,
    space: Space,
    accesses: Vec<Access>,
    /// Whether the assembler may join them.
    is_plain: bool,
}

impl Plan {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let texts = kernel.ir().modules.iter().map(|text| text.lines().collect()).collect();
        let mut planner = Planner {
            kernel: kernel.ir(),
            texts,
            lines: Vec::new(),
            numbers: FxHashMap::default(),
            copies: FxHashMap::default(),
        };
        let probed = Probed::new(kernel, |function| planner.function(function));
        Self { probed, lines: planner.lines, copies: planner.copies }
    }
}

fn ptx_line(instruction: &Instruction) -> (u16, u32) {
    (instruction.location.module, instruction.location.ptx_line)
}

impl<'k> Planner<'k> {
    fn text(&self, location: Location) -> &'k str {
        let lines = self.texts.get(usize::from(location.module));
        lines.and_then(|lines| lines.get(location.ptx_line.wrapping_sub(1) as usize)).map_or("", |line| line.trim())
    }

    fn opcode(&self, instruction: &Instruction) -> &'k str {
        opcodes(self.text(instruction.location)).next().unwrap_or_default()
    }

    fn line(&mut self, location: Location) -> usize {
        let key = match location.source_line {
            0 => (location.module, u16::MAX, location.ptx_line),
            line => (0, location.source_file, line),
        };
        let next = self.lines.len();
        if *self.numbers.entry(key).or_insert(next) == next {
            let (file, line) =
                SourceLine::of(self.kernel, location).source.unwrap_or((Place::PTX.into(), location.ptx_line));
            let ptx_text = self.text(location).replace('\t', " ").chars().take(MAX_TEXT_CHARS).collect();
            self.lines.push(Place { file, line, text: None, ptx_line: location.ptx_line, ptx_text });
        }
        self.numbers[&key]
    }

    fn function(&mut self, function: &Function) -> Vec<(BlockId, Vec<Wanted<Probe>>)> {
        // An instruction that lowering has spread over several blocks counts in the last, where a predicate has had its say.
        let homes: FxHashMap<_, _> = function
            .block_ids()
            .flat_map(|id| function[id].instructions.iter().map(move |it| (ptx_line(it), id)))
            .collect();
        let alignments = Alignments::of(function);
        let plan = |id| {
            let block = &function[id];
            let mut wanted: Vec<_> =
                self.runs(&block.instructions).into_iter().map(|run| run.into_probe(&alignments)).collect();
            let position = block.instructions.len();
            if let Some(line) = self.branch(function, id) {
                let probe = Probe { branch: Some(line), ..Probe::default() };
                wanted.push(Wanted { position, replaces: false, operands: block.terminator.operands().into(), probe });
            }
            let mut work = Vec::new();
            for same_line in block
                .instructions
                .chunk_by(|a, b| ptx_line(a) == ptx_line(b))
                .filter(|it| homes[&ptx_line(&it[0])] == id)
            {
                let (line, more) = (self.line(same_line[0].location), Work::of(self.text(same_line[0].location)));
                match work.iter_mut().find(|(other, _)| *other == line) {
                    Some((_, Work { per_warp, per_thread })) => {
                        per_warp.add(&more.per_warp, 1);
                        per_thread.add(&more.per_thread, 1);
                    }
                    None => work.push((line, more)),
                }
            }
            match wanted.first_mut() {
                Some(first) => first.probe.work = work,
                None if work.is_empty() => {}
                None => wanted.push(Wanted {
                    position,
                    replaces: false,
                    operands: smallvec![],
                    probe: Probe { work, ..Probe::default() },
                }),
            }
            (id, wanted)
        };
        function.block_ids().map(plan).collect()
    }

    /// The line of the block's branch, unless lowering made that for a predicate or within one instruction.
    fn branch(&mut self, function: &Function, id: BlockId) -> Option<usize> {
        let (block, is_branch) =
            (&function[id], matches!(function[id].terminator, Terminator::Branch { .. } | Terminator::Switch { .. }));
        let mut firsts =
            block.terminator.successors().into_iter().filter_map(|next| function[next].instructions.first());
        let last = block.instructions.last().or(firsts.clone().next()).filter(|_| is_branch)?;
        let is_made = |first: &Instruction| {
            self.text(first.location).starts_with('@')
                || block.instructions.last().map(ptx_line) == Some(ptx_line(first))
        };
        (!firsts.any(is_made)).then(|| self.line(last.location))
    }

    fn runs(&mut self, instructions: &[Instruction]) -> Vec<Run> {
        let (mut runs, mut open, mut is_counted) = (Vec::<Run>::new(), Vec::<usize>::new(), false);
        for (position, instruction) in instructions.iter().enumerate() {
            let mut joined = None;
            if let Some(mut run) = self.run_of(position, instruction).filter(|_| !std::mem::take(&mut is_counted)) {
                is_counted =
                    self.opcode(instruction).starts_with("wmma") && run.take_neighbour(&instructions[position..]);
                joined = open.iter().copied().find(|&index| runs[index].is_like(&run));
                match joined {
                    Some(index) => runs[index].accesses.append(&mut run.accesses),
                    None => {
                        open.push(*joined.insert(runs.len()));
                        runs.push(run);
                    }
                }
            }
            open.retain(|&index| !runs[index].ends_with(instruction, joined == Some(index)));
            open.drain(..open.len().saturating_sub(MOST_OPEN));
        }
        runs
    }

    /// The instruction's access, if the card makes one.
    fn run_of(&mut self, position: usize, instruction: &Instruction) -> Option<Run> {
        let (access, operation, operands) = match instruction.op {
            Op::Load(access) => (access, Operation::Read, &instruction.operands[..1]),
            Op::Store(access) => (access, Operation::Write, &instruction.operands[..1]),
            Op::Atomic(access, _) => (access, Operation::Atomic, &instruction.operands[..1]),
            Op::Async(AsyncOp::Copy { bytes }) => {
                (ir::Access::weak(Space::Global, bytes, 0), Operation::Read, &instruction.operands[1..])
            }
            Op::Async(AsyncOp::Bulk(..) | AsyncOp::Tensor(..)) => {
                let line = self.line(instruction.location);
                self.copies.insert(instruction.location.site, line);
                return None;
            }
            _ => return None,
        };
        // Constants have a cache of their own, and the parameters of calls stay in registers.
        let opcode = self.opcode(instruction);
        if access.space == Space::Parameter || opcode.contains(".const") || opcode.contains(".param") {
            return None;
        }
        let elements = match instruction.op {
            Op::Load(_) => instruction.results.len(),
            Op::Store(_) => instruction.operands.len() - 1,
            _ => 1,
        };
        let (line, element, space) = (self.line(instruction.location), access.bytes.into(), access.space);
        let mut accesses = vec![Access {
            line,
            operation,
            offset: access.offset,
            bytes: element * elements as u32,
            element,
            is_tile: false,
        }];
        // The card adds floats in shared memory by a load and a loop of compare-and-swap.
        if space == Space::Shared
            && matches!(instruction.op, Op::Atomic(_, AtomicOp::FlushingAdd | AtomicOp::Binary(BinaryOp::FloatAdd)))
        {
            accesses.push(Access { operation: Operation::Read, ..accesses[0] });
        }
        let is_plain = space == Space::Shared
            && !access.order.is_strong()
            && (opcode.starts_with("ld.") || opcode.starts_with("st."));
        Some(Run { position, operands: operands.into(), space, accesses, is_plain })
    }
}

impl Run {
    fn is_like(&self, other: &Self) -> bool {
        let kind = |run: &Self| (run.space, run.is_plain, run.accesses[0].operation);
        self.operands == other.operands && kind(self) == kind(other)
    }

    /// Lowering moves the elements of `wmma` one by one, and the card two at a time. Says whether the access now stands
    /// for the next of `instructions` too.
    fn take_neighbour(&mut self, instructions: &[Instruction]) -> bool {
        let (own, mut line) = (
            &mut self.accesses[0],
            instructions[1..].iter().take_while(|it| ptx_line(it) == ptx_line(&instructions[0])),
        );
        let distance =
            line.find_map(
                |next| if let Op::Load(it) | Op::Store(it) = next.op { Some(it.offset - own.offset) } else { None },
            );
        let is_pair = matches!((own.element, distance), (2, Some(0)) | (4, Some(4)));
        if is_pair {
            (own.bytes, own.is_tile) = (2 * own.element, own.element == 2);
        }
        is_pair
    }

    /// Whether no access after the instruction can join it.
    fn ends_with(&self, instruction: &Instruction, is_own: bool) -> bool {
        let (effects, stores) = (instruction.op.effects(), self.accesses[0].operation == Operation::Write);
        // Stores from two bases are taken not to overlap, as they do not when they fill two arrays.
        let overlaps = match instruction.op {
            Op::Store(_) if stores => false,
            _ => effects.writes.overlaps(Memories::SHARED) || stores && effects.reads.overlaps(Memories::SHARED),
        };
        instruction.results.iter().any(|&result| self.operands.contains(&result.into()))
            || self.is_plain && !is_own && (overlaps || effects.order.is_strong())
    }

    fn into_probe(mut self, alignments: &Alignments) -> Wanted<Probe> {
        if self.is_plain {
            // A constant base is part of each offset.
            if let Some(base) = self.operands[0].as_constant() {
                self.accesses.iter_mut().for_each(|access| access.offset = access.offset.wrapping_add(base as i32));
                self.operands[0] = Operand::b32(0);
            }
            merge(&mut self.accesses, alignments.bytes(self.operands[0]));
        }
        let probe = Probe { accesses: Some((self.space, self.accesses)), ..Probe::default() };
        Wanted { position: self.position, replaces: false, operands: self.operands, probe }
    }
}
