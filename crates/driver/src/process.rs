//! The state that a process has once, from `cuInit` until it ends.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cardless_abi::*;
use cardless_exec::Executor;

use crate::settings::Settings;
use crate::{Error, Result};

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
/// Set in the child of a `fork`, which has this state but none of the threads that serve it.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub struct Driver {
    pub(crate) settings: &'static Settings,
    pub(crate) executor: Executor,
}

impl Driver {
    /// Starts the driver if this is the first call, after `prepare` has set up the layers above. A failure is final.
    pub(crate) fn start(prepare: impl FnOnce(&'static Settings) -> Result<()>) -> Result<&'static Self> {
        let start = || {
            let settings = Settings::get()?;
            prepare(settings)?;
            // SAFETY: the handler lives as long as the process, since the library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
            Ok(Self { settings, executor: Executor::new(settings.execution.clone()) })
        };
        if !Self::is_forked() {
            DRIVER.get_or_init(start);
        }
        Self::get()
    }

    /// The driver, if it has been started.
    pub fn get() -> Result<&'static Self> {
        if Self::is_forked() {
            return Err(Error::new(CUDA_ERROR_NOT_INITIALIZED, "this process was forked after cuInit")
                .with_help("as on a real GPU, start child processes with exec or spawn, or fork before cuInit"));
        }
        match DRIVER.get() {
            Some(started) => started.as_ref().map_err(Clone::clone),
            None => Err(Error::new(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called")),
        }
    }

    /// Whether this process was forked from one that had started the driver.
    pub fn is_forked() -> bool {
        IS_FORKED.load(Ordering::Relaxed)
    }

    pub fn settings(&self) -> &'static Settings {
        self.settings
    }

    pub fn executor(&self) -> &Executor {
        &self.executor
    }

    pub(crate) fn if_running() -> Option<&'static Self> {
        DRIVER.get()?.as_ref().ok().filter(|_| !Self::is_forked())
    }

    /// For code that cannot be reached before the driver has started.
    pub(crate) fn running() -> &'static Self {
        DRIVER.get().and_then(|started| started.as_ref().ok()).expect("the driver has been started")
    }
}

extern "C" fn after_fork_in_child() {
    IS_FORKED.store(true, Ordering::Relaxed);
}
