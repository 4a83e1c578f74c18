//! Chooses an engine for each run of blocks.
//!
//! In `auto`, a kernel starts in the interpreter. The time that it spends there, and that the rest of its launch is
//! expected to, is a budget: once that covers the cost of compiling, compiling starts in the background.
//! Workers wait for it only if they could not finish first. A long block that has written nothing yet starts again in
//! compiled code. Any other moves there, once it has run as long as compiling the rest of it would take.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cardless_ptx::passes;

use crate::interp::{Interpreter, StoppedBlock, Successor};
use crate::jit::{Effort, Jit, Reason, Resumed, Unavailable};
use crate::launch::Worker;
use crate::{EngineChoice, Fault, FaultKind, Kernel};

/// How long a worker waits for the compiler between looks at whether the launch must stop.
const HEARTBEAT: Duration = Duration::from_millis(5);

/// One of each engine. They live as long as their thread, so that their buffers are reused.
#[derive(Default)]
pub(crate) struct Engines {
    interpreter: Interpreter,
    jit: Jit,
    /// In the launch that this thread last interpreted.
    pace: Pace,
}

#[derive(Clone, Copy, Default)]
struct Pace {
    serial: u64,
    spent: Duration,
    per_block: Duration,
}

impl Pace {
    fn after(self, spent: Duration, blocks: u64) -> Self {
        Self { spent: self.spent + spent, per_block: spent.div_f64(blocks as f64), ..self }
    }

    /// The first blocks are slow ones, so a forecast reaches only so far beyond what has been seen.
    fn effort(self, blocks: u64) -> Effort {
        const FORESIGHT: u32 = 32;
        let expected = self.per_block.saturating_mul(blocks.try_into().unwrap_or(u32::MAX));
        Effort::IfItPays { expected: expected.min(FORESIGHT * self.spent) }
    }
}

thread_local! {
    static ENGINES: RefCell<Engines> = RefCell::default();
}

impl Engines {
    pub(crate) fn on_this_thread<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        // Exit handlers launch kernels after the thread's own storage is gone.
        ENGINES.try_with(|engines| work(&mut engines.borrow_mut())).unwrap_or_else(|_| work(&mut Self::default()))
    }

    pub(crate) fn run_blocks(&mut self, worker: &Worker<'_>, blocks: Range<u64>) -> Result<(), Fault> {
        let run = worker.run;
        let settings = run.executor.settings();
        if let Some(reason) = run.observer.and_then(|observer| observer.needs_interpreter()) {
            return self.interpret(worker, blocks, || reason.into());
        }
        if self.pace.serial != run.serial {
            self.pace = Pace { serial: run.serial, ..Pace::default() };
        }
        let effort = match settings.engine {
            EngineChoice::Interpreter => {
                return self.interpret(worker, blocks, || "chosen by the engine setting".into());
            }
            EngineChoice::Jit => Effort::Whatever,
            EngineChoice::Auto => self.pace.effort(run.blocks_left() + blocks.end - blocks.start),
        };
        match prepare(&mut self.jit, run.launch.kernel, worker, effort) {
            Ok(()) => self.run_compiled(worker, blocks),
            Err(Unavailable::NotYet | Unavailable::Compiling(_)) => {
                worker.run.check_stop().map_err(|kind| run.fault(kind))?;
                self.interpret_for_now(worker, blocks)
            }
            Err(Unavailable::Never(Reason::NoRoom(cause))) if effort == Effort::Whatever => {
                Err(run.fault(cause.into()))
            }
            Err(Unavailable::Never(reason))
                if effort == Effort::Whatever && settings.check.is_none() && !matches!(reason, Reason::Exiting) =>
            {
                Err(run.fault(FaultKind::Unsupported { reason: format!("the JIT cannot compile it: {reason}") }))
            }
            Err(Unavailable::Never(reason)) => self.interpret(worker, blocks, || reason.to_string().into()),
        }
    }

    fn run_compiled(&mut self, worker: &Worker<'_>, blocks: Range<u64>) -> Result<(), Fault> {
        worker.run.note_compiled();
        let mut observer = worker.run.observer.map(|launch| launch.observer(true));
        let outcome = self.jit.run_blocks(worker, blocks.clone(), observer.as_deref_mut());
        let guard = observer.as_mut().and_then(|observer| observer.guard());
        let Some(guard) = guard.filter(|_| outcome.is_err() && worker.run.check_stop().is_ok()) else { return outcome };
        let reason = || "the checker took a closer look".into();
        guard.take_back(blocks).into_iter().try_for_each(|blocks| self.interpret(worker, blocks, reason))
    }

    fn interpret_for_now(&mut self, worker: &Worker<'_>, blocks: Range<u64>) -> Result<(), Fault> {
        let (run, started, count) = (worker.run, Instant::now(), blocks.end - blocks.start);
        let mut handover = Handover { jit: &mut self.jit, worker, pace: self.pace, started, count, resumed: None };
        let outcome = self.interpreter.run_blocks(worker, blocks.clone(), Some(&mut handover));
        let Handover { resumed, started, .. } = handover;
        if resumed.is_none() && outcome.as_ref().is_ok_and(|left| !left.is_empty()) {
            return self.run_compiled(worker, blocks);
        }
        run.note_interpreted(|| "quicker than compiling it".into());
        if resumed.is_some() {
            run.note_compiled();
            return self.jit.run_each(worker, outcome?.into_iter(), resumed.as_ref(), None);
        }
        let spent = started.elapsed();
        run.launch.kernel.compiled.credit.add(spent);
        self.pace = self.pace.after(spent, count);
        outcome.map(drop)
    }

    fn interpret(
        &mut self,
        worker: &Worker<'_>,
        blocks: Range<u64>,
        reason: impl FnOnce() -> Cow<'static, str>,
    ) -> Result<(), Fault> {
        worker.run.note_interpreted(reason);
        self.interpreter.run_blocks(worker, blocks, None).map(drop)
    }
}

/// Moves blocks that are taking long from the interpreter to the JIT.
struct Handover<'a> {
    jit: &'a mut Jit,
    worker: &'a Worker<'a>,
    /// Before these blocks.
    pace: Pace,
    started: Instant,
    count: u64,
    resumed: Option<Resumed>,
}

impl Handover<'_> {
    /// Asks for code. The time that this takes is not the interpreter's.
    fn ask(&mut self, ask: impl FnOnce(&mut Jit, &Worker<'_>, Effort) -> Result<(), Unavailable>) -> bool {
        let (asked, pace) = (Instant::now(), self.pace.after(self.started.elapsed(), self.count));
        let outcome = ask(self.jit, self.worker, pace.effort(self.worker.run.blocks_left() + self.count));
        self.started += asked.elapsed();
        outcome.is_ok()
    }
}

impl Successor for Handover<'_> {
    fn restarts(&mut self) -> bool {
        self.ask(|jit, worker, effort| prepare(jit, worker.run.launch.kernel, worker, effort))
    }

    fn is_interested(&mut self) -> bool {
        // An observer's records of a block stay with the engine that began it.
        self.worker.run.observer.is_none()
            && self.ask(|jit, worker, effort| jit.prepare(worker.run.launch.kernel, worker, effort))
            && self.started.elapsed() > self.jit.time_to_compile()
    }

    fn adopts(&mut self, blocks: &[StoppedBlock<'_>]) -> bool {
        let launch = self.worker.run.launch;
        let (kernel, parameters) = passes::resume(launch.kernel.ir(), launch.block, blocks);
        let mut code = Jit::default();
        if prepare(&mut code, &Kernel::new(Arc::new(kernel)), self.worker, Effort::Whatever).is_ok() {
            let states =
                blocks.iter().zip(parameters).map(|(block, added)| (block.index, [added, block.shared.to_vec()]));
            self.resumed = Some(Resumed { code, states: states.collect() });
        }
        self.resumed.is_some()
    }
}

/// Waits for the compiler, unless the interpreter would finish first or the launch must stop.
fn prepare(jit: &mut Jit, kernel: &Kernel, worker: &Worker<'_>, effort: Effort) -> Result<(), Unavailable> {
    loop {
        let outcome = jit.prepare(kernel, worker, effort);
        let Err(Unavailable::Compiling(compilation)) = &outcome else { return outcome };
        let finishes_first = match effort {
            Effort::Whatever => false,
            Effort::IfItPays { expected } => {
                let threads = worker.run.launch.block_count().min(worker.run.executor.threads() as u64);
                expected / (threads as u32) < compilation.time_left().max(HEARTBEAT)
            }
        };
        if finishes_first || worker.run.check_stop().is_err() {
            return outcome;
        }
        compilation.wait(HEARTBEAT);
    }
}
