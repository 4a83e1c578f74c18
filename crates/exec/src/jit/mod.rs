//! The JIT: runs a kernel's threads as the lanes of the processor's vectors.
//!
//! The passes of `cardless-ptx` make a plan, `emit` writes it as LLVM IR, and LLVM or the `cache` gives an object for
//! the `loader`. A `block` then calls its phases in turn, and they call back (`callout`) for whatever is rare.

mod arena;
mod block;
mod cache;
mod callout;
mod compile;
mod emit;
mod fiber;
mod llvm;
mod loader;
mod schedule;
mod site;
mod stall;
mod textures;
mod translations;
mod waiting;
mod width;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cardless_ptx::passes::BlockShape;
use rustc_hash::FxHashMap;

use self::arena::TextureWords;
use self::block::Block;
pub(crate) use self::compile::Reason;
use self::compile::{Compiled, Specialisation};
use self::fiber::Spares;
pub use self::llvm::LlvmLibrary;
use self::llvm::Target;
use self::translations::Variant;
pub(crate) use self::translations::{Effort, Translations, Unavailable};
use crate::cluster::Seat;
use crate::launch::{Residents, Seats, Turn, Worker, run_in_order};
use crate::observe::{At, Event, Observer};
use crate::texture::inline::FIELDS;
use crate::{Fault, InstructionSet, Kernel};

/// The LLVM that the JIT compiles with, which this loads, or why it cannot compile and what to do about that.
pub fn compiler() -> Result<LlvmLibrary, String> {
    let target = Target::new(InstructionSet::of_host()).ok_or(Reason::OldProcessor);
    target.and_then(|_| Ok(llvm::load()?.library.clone())).map_err(|reason| reason.to_string())
}

/// One thread's compiled code for its current launch, and the blocks that run it.
#[derive(Default)]
pub(crate) struct Jit {
    current: Option<(u64, Arc<Compiled>)>,
    /// What the current code stands in for.
    better: Option<Arc<Variant>>,
    textures: Vec<TextureWords>,
    blocks: Vec<Block>,
    spares: Spares,
}

/// Blocks that began in the interpreter.
pub(crate) struct Resumed {
    /// Prepared for the kernel that goes on with them.
    pub(crate) code: Jit,
    /// For each block, its further parameters and its shared memory.
    pub(crate) states: FxHashMap<u64, [Vec<u8>; 2]>,
}

impl Jit {
    /// Gets code for the worker's launch, which [`Self::run_blocks`] needs.
    pub(crate) fn prepare(&mut self, kernel: &Kernel, worker: &Worker<'_>, effort: Effort) -> Result<(), Unavailable> {
        let (run, launch) = (worker.run, worker.run.launch);
        if self.current.as_ref().is_some_and(|(serial, _)| *serial == run.serial) {
            return Ok(());
        }
        self.current = None;
        let target = Target::new(run.executor.instruction_set()).ok_or(Unavailable::Never(Reason::OldProcessor))?;
        let (flat, handles) = kernel.compiled.flat(kernel, effort)?;
        let stack_bytes = if flat.has_stack() { launch.stack_bytes } else { 0 };
        self.textures.clear();
        let kinds = handles.sources.iter().map(|source| {
            let handle = source.evaluate(launch).unwrap_or(0);
            let (binding, mut fields) = (launch.textures.binding(handle, launch.memory), [0; FIELDS + 2]);
            fields[..FIELDS].copy_from_slice(&binding.map_or([0; FIELDS], |binding| binding.fields));
            fields[FIELDS..].copy_from_slice(&[handle as u32, (handle >> 32) as u32]);
            self.textures
                .push(TextureWords { texels: binding.map_or(std::ptr::null(), |binding| binding.base), fields });
            binding.map(|binding| binding.kind)
        });
        let on =
            Specialisation { block: BlockShape::Exactly(launch.block), target, stack_bytes, textures: kinds.collect() };
        let (compiled, better) = kernel.compiled.compiled(kernel, run, on, effort)?;
        (self.current, self.better) = (Some((run.serial, compiled)), better);
        Ok(())
    }

    fn compiled(&self) -> &Compiled {
        &self.current.as_ref().expect("the JIT is prepared before it runs").1
    }

    pub(crate) fn time_to_compile(&self) -> Duration {
        self.compiled().time_to_compile
    }

    /// Runs `blocks` to their end, and any later ones that they wait for.
    pub(crate) fn run_blocks(
        &mut self,
        worker: &Worker<'_>,
        blocks: Range<u64>,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Fault> {
        let (started, launch) = (self.better.is_some().then(Instant::now), worker.run.launch);
        let outcome = match (&self.current, self.blocks.first_mut()) {
            (Some((_, compiled)), Some(block))
                if compiled.description.is_one_short_phase()
                    && observer.is_none()
                    && launch.cluster.is_none()
                    && !launch.kernel.needs_cluster() =>
            {
                block.run_straight(worker, compiled, &self.textures, blocks)
            }
            _ => self.run_each(worker, blocks, None, observer),
        };
        if let (Some(credit), Some(started)) = (self.better.as_ref().and_then(|better| better.credit.as_ref()), started)
        {
            // Code for one shape would save only a part of the time.
            credit.add(started.elapsed() / 4);
        }
        outcome
    }

    /// The same, where some of the blocks may have begun.
    pub(crate) fn run_each(
        &mut self,
        worker: &Worker<'_>,
        indices: impl Iterator<Item = u64>,
        resumed: Option<&Resumed>,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Fault> {
        let Self { current: Some((_, compiled)), textures, blocks, spares, .. } = self else {
            unreachable!("the JIT is prepared before it runs")
        };
        let observer = observer.map(|observer| observer as _);
        let mut residents = ResidentBlocks { worker, compiled, textures, resumed, blocks, spares, observer };
        let outcome = run_in_order(&mut residents, worker, indices);
        // After a fault, a block may be left half done.
        blocks.truncate(usize::from(outcome.is_ok()));
        outcome
    }
}

struct ResidentBlocks<'a> {
    worker: &'a Worker<'a>,
    compiled: &'a Compiled,
    textures: &'a [TextureWords],
    resumed: Option<&'a Resumed>,
    blocks: &'a mut Vec<Block>,
    spares: &'a mut Spares,
    observer: Option<&'a mut dyn Observer>,
}

impl Residents for ResidentBlocks<'_> {
    fn start(&mut self, place: usize, index: u64) -> Result<(), Fault> {
        if place == self.blocks.len() {
            self.blocks.push(Block::default());
        }
        self.observer.iter_mut().for_each(|observer| observer.notify(At::block(index), Event::BlockStarted));
        let (block, worker) = (&mut self.blocks[place], self.worker);
        let started = match self.resumed.and_then(|resumed| Some((&resumed.code, resumed.states.get(&index)?))) {
            Some((code, state)) => block.resume(worker, code.compiled(), &code.textures, index, state),
            None => block.start(worker, self.compiled, self.textures, index),
        };
        started.map_err(|cause| worker.run.fault(cause.into()))
    }

    fn take_turn(&mut self, place: usize) -> Result<Turn, Fault> {
        let (block, observer) = (&mut self.blocks[place], self.observer.as_deref_mut().map(|observer| observer as _));
        let resumed = self.resumed.filter(|resumed| resumed.states.contains_key(&block.index));
        let compiled = resumed.map_or(self.compiled, |resumed| resumed.code.compiled());
        let turn = block.take_turn(self.worker, compiled, self.spares, observer)?;
        if let Some(observer) = &mut self.observer {
            observer.notify(
                At::block(block.index),
                if turn == Turn::Finished { Event::BlockEnded } else { Event::BlockRan },
            );
        }
        Ok(turn)
    }

    fn swap(&mut self, one: usize, other: usize) {
        self.blocks.swap(one, other);
    }
}

impl Seats for ResidentBlocks<'_> {
    fn seat(&mut self, place: usize, seat: Seat) -> NonNull<[u8]> {
        self.blocks[place].take_seat(self.compiled, seat)
    }
}
