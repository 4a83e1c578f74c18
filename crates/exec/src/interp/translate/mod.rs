//! Turns a kernel in register form into a [`Program`].

mod allocate;
mod layout;

use cardless_ptx::ir::{self, BlockId, Location, Op, Operand, Terminator, Type};
use cardless_ptx::passes::Position;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::layout::Place;
use super::arithmetic::lane_function;
use super::program::{CALL_BYTES, Function, Instruction, Pc, Program, Step};
use super::registers::{RegisterFile, Slot};
use super::stopped::Map;

impl Program {
    pub(crate) fn new(kernel: &ir::Kernel) -> Self {
        let frame =
            |function: &ir::Function| function.frame_bytes.saturating_add(function.frame_alignment + CALL_BYTES);
        let uses_stack = |function: &ir::Function| {
            function.frame_bytes > 0 || function.instructions().any(|instruction| instruction.op == Op::SetStackPointer)
        };
        let program = Self {
            steps: Vec::new(),
            instructions: Vec::new(),
            functions: Vec::new(),
            constants: RegisterFile::default(),
            static_stack_bytes: kernel.functions.iter().map(frame).fold(0, u32::saturating_add),
            has_local_memory: kernel.functions.iter().any(uses_stack),
        };
        let mut translator = Translator { program, constants: FxHashMap::default(), slots: Vec::new() };
        let zero = translator.slot(Operand::b32(0));
        debug_assert_eq!(zero, Slot::ZERO);
        for (index, function) in kernel.functions.iter().enumerate() {
            translator.function(function, index == 0);
        }
        translator.program
    }
}

fn arrange(function: &ir::Function) -> (Vec<Place>, allocate::Allocation) {
    let places = layout::lay_out(function);
    let blocks = places.iter().filter_map(|place| if let Place::Block(block) = place { Some(*block) } else { None });
    let allocation = allocate::allocate(function, &blocks.collect::<Vec<_>>());
    (places, allocation)
}

impl Map {
    pub(in crate::interp) fn of(kernel: &ir::Kernel) -> Self {
        let (places, allocation) = arrange(&kernel.functions[0]);
        let steps = |place: Place| {
            let (block, last) = match place {
                Place::Block(block) => (block, kernel.functions[0][block].instructions.len()),
                Place::Latch(header) => (header, 0),
            };
            (0..=last).map(move |instruction| Position { block, instruction })
        };
        Self { positions: places.into_iter().flat_map(steps).collect(), slots: allocation.slots }
    }
}

struct Translator {
    program: Program,
    constants: FxHashMap<(bool, u64), Slot>,
    /// Of the current function's registers.
    slots: Vec<Slot>,
}

impl Translator {
    fn function(&mut self, function: &ir::Function, is_kernel: bool) {
        let (places, allocation) = arrange(function);
        self.slots = allocation.slots;
        let entry = self.program.steps.len() as Pc;
        self.program.functions.push(Function {
            entry,
            address: function.address,
            rows: allocation.rows,
            parameters: function.parameters.iter().map(|register| self.slots[register.index()]).collect(),
            zeroed: allocation.live_at_entry,
            frame_bytes: function.frame_bytes,
            frame_alignment: function.frame_alignment.max(1),
        });

        let targets = Targets::new(function, &places, entry);
        let mut location = Location::default();
        for place in places {
            match place {
                Place::Block(block) => {
                    for instruction in &function[block].instructions {
                        location = instruction.location;
                        self.instruction(function, instruction);
                    }
                    self.terminator(&function[block].terminator, &targets, is_kernel, location);
                }
                Place::Latch(header) => self.control(Step::Repeat(targets.starts[header.index()]), &[], location),
            }
        }
    }

    fn instruction(&mut self, function: &ir::Function, instruction: &ir::Instruction) {
        let results: SmallVec<[Slot; 4]> =
            instruction.results.iter().map(|register| self.slots[register.index()]).collect();
        let (op, operands) = match instruction.op {
            Op::FrameAddress => (Op::Move, smallvec![Slot::FRAME]),
            Op::StackPointer => (Op::Move, smallvec![Slot::STACK]),
            op => (op, instruction.operands.iter().map(|&operand| self.slot(operand)).collect::<SmallVec<[Slot; 4]>>()),
        };
        let ty = instruction.operands.first().map_or(Type::B32, |&operand| function.type_of(operand));
        let step = if op.is_arithmetic()
            && let Some(run) = lane_function(op, ty, results[0].is_wide())
        {
            let operand = |index: usize| operands.get(index).copied().unwrap_or(Slot::ZERO);
            Step::Arithmetic(run, [results[0], operand(0), operand(1), operand(2)])
        } else {
            Step::Operation
        };
        self.program.steps.push(step);
        self.program.instructions.push(Instruction { op, ty, operands, results, location: instruction.location });
    }

    fn terminator(&mut self, terminator: &Terminator, targets: &Targets, is_kernel: bool, location: Location) {
        let here = self.program.steps.len() as Pc;
        let target = |block: &BlockId| targets.seen_from(here, *block);
        let step = match terminator {
            Terminator::Jump(next) => Step::Jump(target(next)),
            Terminator::Branch { condition, then, otherwise } => {
                Step::Branch { condition: self.slot(*condition), then: target(then), otherwise: target(otherwise) }
            }
            Terminator::Switch { targets, .. } => Step::Switch(targets.iter().map(target).collect()),
            Terminator::Return(_) if !is_kernel => Step::Return,
            Terminator::Return(_) | Terminator::Exit => Step::Exit,
        };
        self.control(step, terminator.operands(), location);
    }

    fn control(&mut self, step: Step, operands: &[Operand], location: Location) {
        let operands = operands.iter().map(|&operand| self.slot(operand)).collect();
        self.program.steps.push(step);
        self.program.instructions.push(Instruction {
            op: Op::Move,
            ty: Type::B32,
            operands,
            results: smallvec![],
            location,
        });
    }

    fn slot(&mut self, operand: Operand) -> Slot {
        match operand {
            Operand::Register(register) => self.slots[register.index()],
            Operand::Constant(ty, bits) => *self
                .constants
                .entry((ty == Type::B64, bits))
                .or_insert_with(|| self.program.constants.push_constant(ty, bits)),
        }
    }
}

/// Where each block starts, and where the latch of each loop header is.
struct Targets {
    starts: Vec<Pc>,
    latches: Vec<Pc>,
}

impl Targets {
    fn new(function: &ir::Function, places: &[Place], mut pc: Pc) -> Self {
        let mut targets = Self { starts: vec![0; function.blocks.len()], latches: vec![0; function.blocks.len()] };
        for &place in places {
            match place {
                Place::Block(block) => {
                    targets.starts[block.index()] = pc;
                    pc += function[block].instructions.len() as Pc;
                }
                Place::Latch(header) => targets.latches[header.index()] = pc,
            }
            pc += 1;
        }
        targets
    }

    fn seen_from(&self, here: Pc, block: BlockId) -> Pc {
        let start = self.starts[block.index()];
        if start > here { start } else { self.latches[block.index()] }
    }
}
