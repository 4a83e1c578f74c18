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
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

use cardless_ptx::passes::BlockShape;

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
use crate::{Fault, InstructionSet};

/// What the JIT has to work with on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JitStatus {
    /// The LLVM that it compiles with, or why it cannot compile and what to do about that.
    pub llvm: Result<LlvmLibrary, String>,
    /// Where compiled kernels are kept, if some folder is private enough.
    pub cache: Option<PathBuf>,
}

impl JitStatus {
    /// Looks, which loads LLVM.
    pub fn probe() -> Self {
        let llvm = Target::new(InstructionSet::of_host())
            .ok_or(Reason::OldProcessor)
            .and_then(|_| Ok(llvm::load()?.library.clone()));
        Self {
            llvm: llvm.map_err(|reason| reason.to_string()),
            cache: cache::Cache::of_user().map(|cache| cache.folder.clone()),
        }
    }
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

impl Jit {
    /// Gets code for the worker's launch, which [`Self::run_blocks`] needs.
    pub(crate) fn prepare(&mut self, worker: &Worker<'_>, effort: Effort) -> Result<(), Unavailable> {
        let (run, launch) = (worker.run, worker.run.launch);
        if self.current.as_ref().is_some_and(|(serial, _)| *serial == run.serial) {
            return Ok(());
        }
        self.current = None;
        let target = Target::new(run.executor.instruction_set()).ok_or(Unavailable::Never(Reason::OldProcessor))?;
        let (_, handles) = launch.kernel.compiled.flat(launch.kernel, effort)?;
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
        let on = Specialisation { block: BlockShape::Exactly(launch.block), target, textures: kinds.collect() };
        let (compiled, better) = launch.kernel.compiled.compiled(run, on, effort)?;
        (self.current, self.better) = (Some((run.serial, compiled)), better);
        Ok(())
    }

    /// Runs `blocks` to their end, and any later ones that they wait for.
    pub(crate) fn run_blocks(
        &mut self,
        worker: &Worker<'_>,
        blocks: Range<u64>,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Fault> {
        let Some((_, compiled)) = &self.current else { unreachable!("the JIT is prepared before it runs") };
        let credit = self.better.as_ref().and_then(|better| Some((better.credit.as_ref()?, Instant::now())));
        let outcome = run_in_order(
            &mut ResidentBlocks {
                worker,
                compiled,
                textures: &self.textures,
                blocks: &mut self.blocks,
                spares: &mut self.spares,
                observer: observer.map(|observer| observer as _),
            },
            worker,
            blocks,
        );
        // Code for one shape saves some of the time at most.
        credit.inspect(|(credit, started)| credit.add(started.elapsed() / 4));
        // After a fault, a block may be left half done.
        self.blocks.truncate(usize::from(outcome.is_ok()));
        outcome
    }
}

struct ResidentBlocks<'a> {
    worker: &'a Worker<'a>,
    compiled: &'a Compiled,
    textures: &'a [TextureWords],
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
        let started = self.blocks[place].start(self.worker, self.compiled, self.textures, index);
        started.map_err(|cause| self.worker.run.fault(cause.into()))
    }

    fn take_turn(&mut self, place: usize) -> Result<Turn, Fault> {
        let (block, observer) = (&mut self.blocks[place], self.observer.as_deref_mut().map(|observer| observer as _));
        let turn = block.take_turn(self.worker, self.compiled, self.spares, observer)?;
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
