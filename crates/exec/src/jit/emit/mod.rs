//! Turns a plan into LLVM IR: a function for each phase, which runs the groups of one block in turn.
//!
//! A phase is `i64 (arena, ready, arrived)`. `ready[group]` has the lanes that are to run, and is cleared;
//! `arrived[next * groups + group]` gains those that stop to wait for phase `next`. The result has a bit for each of the
//! phase's successors that gained any, or is [`FAULTED`].

mod arithmetic;
mod atomic;
mod callout;
mod control;
mod convert;
mod float;
mod gather;
mod global;
mod local;
mod mask;
mod matrix;
mod on_chip;
mod phase;
mod prefetch;
mod rare;
mod segments;
mod transfer;
mod values;
mod warp;

use cardless_ptx::ir::segments::Curve;
use cardless_ptx::ir::{Access, BlockId, Instruction, Op, Scope, Space, window};
use cardless_ptx::passes::{Definitions, Plan, Routine};

use super::arena::ArenaMap;
use super::llvm::Target;
use super::llvm::text::{Label, Memory, Ty, Value, Variable, Writer};
use super::site::Site;
use super::stall::Sense;
use mask::Mask;
use values::Form;

pub(super) const FAULTED: u64 = u64::MAX;
pub(super) const MOST_SUCCESSORS: usize = 63;

/// Phases go into one module until it has this much text.
const MODULE_BYTES: usize = 256 << 10;

pub(super) struct Emitted {
    /// Modules that compile apart.
    pub(super) texts: Vec<String>,
    pub(super) sites: Vec<Site>,
    /// For each phase, the phases that the bits of its result stand for.
    pub(super) successors: Vec<Vec<u32>>,
}

pub(super) fn phase_symbol(number: usize) -> String {
    format!("phase{number}")
}

/// `subroutines` are the functions that the plan calls. `static_shared` bytes of shared memory exist in
/// every launch.
pub(super) fn emit(
    plan: &Plan,
    subroutines: &[Routine],
    map: &ArenaMap,
    static_shared: u32,
    target: &Target,
) -> Emitted {
    let mut module = Module { plan, map, static_shared, target, sites: Vec::new(), windows: 0 };
    let mut out = Writer::default();
    callout::define_trampoline(&mut out, *target);
    for (number, routine) in subroutines.iter().enumerate() {
        phase::emit_subroutine(&mut module, &mut out, number, routine);
    }
    let (common, mut texts, mut successors) = (out.clone(), Vec::new(), Vec::new());
    for number in 0..plan.phases.len() {
        successors.push(phase::emit_phase(&mut module, &mut out, number));
        if out.bytes() > common.bytes() + MODULE_BYTES || number + 1 == plan.phases.len() {
            texts.push(std::mem::replace(&mut out, common.clone()).finish());
        }
    }
    Emitted { texts, sites: module.sites, successors }
}

struct Module<'a> {
    plan: &'a Plan,
    map: &'a ArenaMap,
    static_shared: u32,
    target: &'a Target,
    sites: Vec<Site>,
    /// How many windows have been given to sites.
    windows: usize,
}

/// Writes one function.
struct Emitter<'a, 'm> {
    module: &'m mut Module<'a>,
    out: &'m mut Writer,
    routine: &'a Routine,
    definitions: Definitions<'a>,
    rare: rare::RareValues,
    width: u32,
    arena: Value,
    group: Value,
    /// Indexed by register.
    forms: Vec<Option<Form>>,
    block: BlockId,
    /// The lanes that run the current block: never none, where the code has an effect.
    mask: Mask,
    fault: Label,
    /// Rounds of loops until the next heartbeat.
    ticks: Variable,
    /// The phase goes on with a polling loop, so it notes what it senses.
    is_polling: bool,
    orders: Vec<prefetch::Order>,
    exits: Option<phase::Exits>,
    /// Where a subroutine puts its results.
    returned: Option<Variable>,
    /// Both parts of the latest sum of the special function unit, with where and for what it was worked out.
    last_sum: Option<((Label, Curve, Value), [Value; 2])>,
}

impl<'a, 'm> Emitter<'a, 'm> {
    fn new(module: &'m mut Module<'a>, out: &'m mut Writer, routine: &'a Routine, arena: Value) -> Self {
        let definitions = Definitions::of(&routine.function);
        Self {
            rare: rare::RareValues::of(&routine.function, &definitions),
            width: module.plan.layout.width,
            module,
            routine,
            definitions,
            arena,
            group: Ty::I32.constant(0),
            forms: vec![None; routine.function.registers.len()],
            block: BlockId::ENTRY,
            mask: Mask::All,
            fault: out.label(),
            ticks: out.variable(Ty::I32),
            is_polling: false,
            orders: Vec::new(),
            exits: None,
            returned: None,
            last_sum: None,
            out,
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        if !instruction.results.first().is_some_and(|&result| self.rare.has(result)) {
            self.operation(instruction);
        }
    }

    fn operation(&mut self, instruction: &Instruction) {
        if let Some(sense) = Sense::of(instruction).filter(|_| self.is_polling) {
            self.note_sense(sense, instruction);
        }
        match instruction.op {
            Op::Move
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select
            | Op::Fma
            | Op::FunnelLeft
            | Op::Convert { .. } => self.arithmetic(instruction),
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => match access.space {
                _ if !transfer::is_native(instruction) => self.call_out(instruction),
                Space::Global | Space::Generic => self.global_access(instruction, access),
                Space::Shared | Space::Parameter => self.on_chip_access(instruction, access),
                Space::Local => self.local_access(instruction, access),
            },
            // One thread runs a whole cluster, so only the compiler could reorder what its blocks see.
            Op::Fence(_, Scope::Block | Scope::Cluster) => {
                self.out.statement(format_args!("fence syncscope(\"singlethread\") seq_cst"))
            }
            Op::Fence(..) => self.out.statement(format_args!("fence seq_cst")),
            Op::Special(special) => self.special(instruction, special),
            Op::Address(id) => {
                let position = self.module.map.variable_ids.partition_point(|&other| other < id);
                let address = self.fixed(Ty::I64, self.module.map.variables + 8 * position);
                self.define(instruction.results[0], address);
            }
            Op::TextureField(_) | Op::LoadTexel { .. } => self.texture_word(instruction),
            Op::Warp(op) => self.warp_operation(instruction, op),
            Op::Wgmma(op) => self.wgmma(instruction, op),
            Op::Phase(op) => self.phase_operation(instruction, op),
            Op::Call(callee) => self.call_subroutine(instruction, callee),
            Op::Probe(_) => self.probe(instruction),
            Op::Sleep | Op::ProxyFence(..) => {}
            Op::Rare(_)
            | Op::Texture(_)
            | Op::Service(_)
            | Op::Async(_)
            | Op::Mbarrier(..)
            | Op::Cluster(_)
            | Op::CallIndirect
            | Op::SetStackPointer
            | Op::Trap => self.call_out(instruction),
            op @ (Op::FrameAddress | Op::StackPointer | Op::Barrier(_) | Op::Yield) => {
                unreachable!("the passes leave no {op:?}")
            }
        }
    }

    fn note_sense(&mut self, sense: Sense, instruction: &Instruction) {
        let done = self.out.label();
        if let Op::Load(Access { space: Space::Generic, .. }) = instruction.op {
            let addresses = self.vector(instruction.operands[0]);
            let distances = self.out.binary_with("sub", addresses, window::SHARED);
            let is_outside = self.out.compare_with("icmp uge", distances, window::FUNCTION - window::SHARED);
            let none = self.never(is_outside);
            let any = self.out.not(none);
            self.out.only_if(any, done);
        }
        let flag = self.in_arena(sense.flag());
        self.out.store(Ty::int(8).constant(1), Memory::Schedule.at(flag));
        self.out.go_on_in(done);
    }

    fn in_arena(&mut self, offset: usize) -> Value {
        self.out.offset(self.arena, Ty::I64.constant(offset as u64), 1)
    }

    /// Loads something from the arena that stays the same while a phase runs.
    fn fixed(&mut self, ty: Ty, offset: usize) -> Value {
        let pointer = self.in_arena(offset);
        self.out.load(ty, Memory::Fixed.at(pointer))
    }
}
