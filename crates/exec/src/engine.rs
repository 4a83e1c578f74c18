//! Chooses an engine for each run of blocks.

use std::cell::RefCell;
use std::ops::Range;

use crate::interp::Interpreter;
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
        let reason = match settings.engine {
            _ if settings.check.is_some() => "the checker is on",
            EngineChoice::Interpreter => "chosen by the engine setting",
            EngineChoice::Auto => "this build has no JIT",
            EngineChoice::Jit => {
                return Err(run.fault(FaultKind::Unsupported { reason: "this build has no JIT".into() }));
            }
        };
        run.note_interpreted(|| reason.into());
        self.interpreter.run_blocks(shift, blocks)
    }
}
