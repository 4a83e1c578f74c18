//! Chooses an engine for each run of blocks.
//!
//! In `auto`, a kernel starts in the interpreter. The time that it spends there, and that the rest of its launch is
//! expected to, is a budget: once that covers the cost of compiling, one thread compiles while the others carry on.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::interp::Interpreter;
use crate::jit::{Effort, Jit, Unavailable};
use crate::launch::Shift;
use crate::{EngineChoice, Fault, FaultKind};

/// One thread's means of running blocks. It lives as long as the thread, so that its buffers are reused.
pub(crate) trait Engine {
    /// Runs `blocks` to their end. An engine whose blocks wait for later ones may claim and run those too.
    fn run_blocks(&mut self, shift: &Shift<'_>, blocks: Range<u64>) -> Result<(), Fault>;
}

/// One of each engine.
#[derive(Default)]
pub(crate) struct Engines {
    interpreter: Interpreter,
    jit: Jit,
    /// The launch that this thread last interpreted, and the time that one of its blocks took.
    pace: Option<(u64, Duration)>,
}

thread_local! {
    static ENGINES: RefCell<Engines> = RefCell::default();
}

impl Engines {
    pub(crate) fn on_this_thread<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        // Exit handlers launch kernels after the thread's own storage is gone.
        ENGINES.try_with(|engines| work(&mut engines.borrow_mut())).unwrap_or_else(|_| work(&mut Self::default()))
    }

    pub(crate) fn run_blocks(&mut self, shift: &Shift<'_>, blocks: Range<u64>) -> Result<(), Fault> {
        let run = shift.run;
        let settings = run.executor.settings();
        let effort = match settings.engine {
            _ if settings.check.is_some() => return self.interpret(shift, blocks, || "the checker is on".into()),
            EngineChoice::Interpreter => {
                return self.interpret(shift, blocks, || "chosen by the engine setting".into());
            }
            EngineChoice::Jit => Effort::Whatever,
            EngineChoice::Auto => {
                let pace =
                    self.pace.filter(|&(serial, _)| serial == run.serial).map_or(Duration::ZERO, |(_, pace)| pace);
                let blocks_left = (run.blocks_left() + blocks.end - blocks.start).try_into().unwrap_or(u32::MAX);
                Effort::IfItPays { expected: pace.saturating_mul(blocks_left) }
            }
        };
        match self.jit.prepare(shift, effort) {
            Ok(()) => {
                run.note_compiled();
                self.jit.run_blocks(shift, blocks)
            }
            Err(Unavailable::NotYet) => {
                let (started, count) = (Instant::now(), (blocks.end - blocks.start).try_into().unwrap_or(u32::MAX));
                self.interpret(shift, blocks, || "quicker than compiling it".into())?;
                let spent = started.elapsed();
                run.launch.kernel.compiled.credit(spent);
                self.pace = Some((run.serial, spent / count));
                Ok(())
            }
            Err(Unavailable::Never(reason)) if effort == Effort::Whatever => {
                Err(run.fault(FaultKind::Unsupported { reason: format!("the JIT cannot compile it: {reason}") }))
            }
            Err(Unavailable::Never(reason)) => self.interpret(shift, blocks, || reason.to_string().into()),
        }
    }

    fn interpret(
        &mut self,
        shift: &Shift<'_>,
        blocks: Range<u64>,
        reason: impl FnOnce() -> Cow<'static, str>,
    ) -> Result<(), Fault> {
        shift.run.note_interpreted(reason);
        self.interpreter.run_blocks(shift, blocks)
    }
}
