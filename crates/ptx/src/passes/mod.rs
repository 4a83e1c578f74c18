//! The passes that prepare a kernel to run with its threads as vector lanes.
//!
//! [`Flat`] is the kernel as one simplified function. A [`Plan`] specialises that on a block shape, splits it into
//! phases at its barriers, and says for each how values and control flow differ between lanes. What is left for a back
//! end is to choose instructions.

mod algebra;
mod bundle;
mod carry;
mod cost;
mod cuts;
mod divergence;
mod facts;
mod flow;
mod induction;
mod inline;
mod layout;
mod nans;
mod phases;
mod polling;
mod reducible;
mod resume;
mod simplify;
mod spaces;
mod speculate;
mod ssa;
mod stack;
mod structure;
mod suspension;
mod uncached;
mod verify;

use std::fmt::{self, Display, Formatter};

pub use carry::Slot;
pub use divergence::{Arrival, Divergence, Fork};
pub use facts::{Facts, Shape};
pub use inline::rewrite;
pub use layout::{BlockShape, Layout};
pub use nans::{Nans, handed_on, ignores_nan_bits};
pub use phases::Wait;
pub use resume::{Position, Stopped, resume};
pub use simplify::used_registers;
pub(crate) use speculate::speculate;
pub use ssa::Definitions;
pub use structure::Structure;
pub(crate) use uncached::make_uncached_volatile;

use crate::ir::{Function, Kernel, Location, WARP_SIZE};
use divergence::Sources;
use layout::LaneOrder;

/// Why a kernel is left to the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("with this stack limit, a thread could need more than {limit} bytes")]
    StackTooLarge { limit: u64 },
    #[error("it grows past {limit} instructions when its calls and phases are spelled out")]
    TooLarge { limit: usize },
    #[error("it has more than {limit} cycles with several entries")]
    TooManyIrreducibleCycles { limit: usize },
    #[error("a pass left invalid code: {0}")]
    Invalid(String),
}

/// A kernel as one function in SSA, for any block shape.
#[derive(Clone, Debug)]
pub struct Flat {
    pub function: Function,
    stack: Option<stack::Demand>,
}

impl Flat {
    /// Whether it recurses or allocates, so that its plan depends on the stack's limit.
    pub fn has_stack(&self) -> bool {
        self.stack.is_some()
    }

    pub fn of(kernel: &Kernel) -> Result<Self, Refusal> {
        let (mut function, stack) = inline::flatten(kernel)?;
        inline::spell_out_offsets(&mut function);
        tidy(&mut function)?;
        spaces::infer_spaces(&mut function);
        tidy(&mut function)?;
        Ok(Self { function, stack })
    }
}

fn tidy(function: &mut Function) -> Result<(), Refusal> {
    let structure = ssa::rebuild(function)?;
    simplify::simplify(function, &structure);
    Ok(())
}

/// A function in structured, closed SSA, with what is known of it.
#[derive(Clone, Debug)]
pub struct Routine {
    pub function: Function,
    pub structure: Structure,
    pub divergence: Divergence,
    pub nans: Nans,
}

impl Routine {
    pub fn has_loops(&self) -> bool {
        self.function.block_ids().any(|block| self.structure.latch(block).is_some())
    }

    /// Analyses a function whose parameters have these shapes.
    pub fn with_parameters(function: Function, layout: &Layout, parameters: &[Shape]) -> Result<Self, Refusal> {
        Self::analyse(function, &Sources { layout, slots: &[], parameters })
    }

    fn with_bundles(mut self, sources: &Sources<'_>) -> Self {
        if bundle::bundle_accesses(&mut self.function, &self.divergence) {
            self.divergence = Divergence::analyse(&self.function, &self.structure, sources);
            self.nans = Nans::analyse(&self.function);
        }
        self
    }

    fn analyse(mut function: Function, sources: &Sources<'_>) -> Result<Self, Refusal> {
        tidy(&mut function)?;
        let structure = ssa::rebuild(&mut function)?;
        verify::verify(&function, &structure).map_err(Refusal::Invalid)?;
        let divergence = Divergence::analyse(&function, &structure, sources);
        let nans = Nans::analyse(&function);
        Ok(Self { function, structure, divergence, nans })
    }
}

#[derive(Clone, Debug)]
pub struct Phase {
    pub wait: Wait,
    /// Where the threads wait.
    pub location: Location,
    pub routine: Routine,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub layout: Layout,
    /// Every thread starts in the first.
    pub phases: Vec<Phase>,
    pub slots: Vec<Slot>,
    /// The lanes of a group that have not exited are always in the same phase, so a save may overwrite every lane.
    pub lockstep: bool,
    /// A group starts each phase with all of its lanes, or with none.
    pub groups_are_full: bool,
    /// Local memory for each thread, a multiple of 16.
    pub frame_bytes: u32,
}

impl Plan {
    /// `prefer` says how many lanes to run together, where the kernel and the block leave a choice. It is shown the
    /// whole kernel as it would be with a whole warp's.
    pub fn new(
        Flat { mut function, stack }: Flat,
        block: BlockShape,
        stack_bytes: u32,
        prefer: impl Fn(&Routine) -> u32,
    ) -> Result<Self, Refusal> {
        stack.map_or(Ok(()), |stack| stack.reserve(&mut function, stack_bytes))?;
        let (layout, mut whole) = lay_out(&function, block, prefer)?;
        let sources = Sources { layout: &layout, slots: &[], parameters: &[] };
        // A pointer that an inner loop starts from may itself advance in an outer one.
        while induction::split_pointers(&mut whole.function, &whole.structure, &whole.divergence) {
            whole = Routine::analyse(whole.function, &sources)?;
        }

        let Routine { mut function, structure, divergence, .. } = whole;
        polling::add_yields(&mut function, &structure);
        cuts::add_cuts(&mut function, &divergence);
        let frame_bytes = function.frame_bytes.next_multiple_of(16);
        let suspensions = suspension::find(&function, &structure, &divergence);
        let phases::Split { phases, slots } = phases::split(function, &structure, &divergence, &suspensions)?;
        let slot_facts: Vec<Facts> = slots.iter().map(|slot| slot.facts).collect();
        let sources = Sources { slots: &slot_facts, ..sources };
        let phases = phases
            .into_iter()
            .map(|(wait, location, function)| {
                Ok(Phase { wait, location, routine: Routine::analyse(function, &sources)?.with_bundles(&sources) })
            })
            .collect::<Result<_, Refusal>>()?;
        let groups_are_full = layout.is_full() && suspensions.groups_stay_whole;
        Ok(Self { layout, phases, slots, lockstep: suspensions.lockstep, groups_are_full, frame_bytes })
    }
}

/// Takes the natural layout, unless its accesses are scattered and another is clearly cheaper.
fn lay_out(
    function: &Function,
    block: BlockShape,
    prefer: impl Fn(&Routine) -> u32,
) -> Result<(Layout, Routine), Refusal> {
    let analyse = |layout: &Layout| {
        let mut function = function.clone();
        layout.specialise(&mut function);
        Routine::analyse(function, &Sources { layout, slots: &[], parameters: &[] })
    };
    let follow = |order| {
        let widest = Layout::new(function, block, order, WARP_SIZE as u32);
        let whole = analyse(&widest)?;
        let layout = Layout::new(function, block, order, prefer(&whole));
        Ok((layout, if layout == widest { whole } else { analyse(&layout)? }))
    };
    let mut best = follow(LaneOrder::natural(function, block))?;
    let mut to_beat = cost::of_block(&best.1, &best.0) * 2 / 3;
    for order in LaneOrder::alternatives(function, block) {
        if !best.1.function.instructions().any(|each| cost::is_scattered(&best.1, each)) {
            break;
        }
        let (layout, whole) = follow(order)?;
        let cost = cost::of_block(&whole, &layout);
        if cost < to_beat {
            (best, to_beat) = ((layout, whole), cost);
        }
    }
    Ok(best)
}

impl Display for Routine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let shape = |register| format!("{:?}", self.divergence.facts(register).shape);
        for id in self.function.block_ids() {
            let block = &self.function[id];
            writeln!(f, "{id}: under {}, {:?}", self.structure.parent(id), self.divergence.arrival(id))?;
            for phi in &block.phis {
                let incoming: Vec<String> =
                    phi.incoming.iter().map(|(from, value)| format!("{from}: {value}")).collect();
                writeln!(f, "  {} = phi {}  ; {}", phi.result, incoming.join(", "), shape(phi.result))?;
            }
            for instruction in &block.instructions {
                match instruction.results.first() {
                    Some(&result) => writeln!(f, "  {instruction}  ; {}", shape(result))?,
                    None => writeln!(f, "  {instruction}")?,
                }
            }
            writeln!(f, "  {}", block.terminator)?;
        }
        Ok(())
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, lockstep: {}, full: {}", self.layout, self.lockstep, self.groups_are_full)?;
        for (number, phase) in self.phases.iter().enumerate() {
            write!(f, "\nphase {number}, after {:?}\n{}", phase.wait, phase.routine)?;
        }
        Ok(())
    }
}
