//! Failed assertions. On the card, every thread that gets to one before the kernel is stopped prints a line.
//!
//! So a thread that fails only ends, and the others go on for a moment. The launch then faults with all the lines.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cardless_ptx::ir::Location;
use parking_lot::Mutex;

use crate::{Fault, FaultKind, Launch};

/// The others may be waiting for a thread that has ended.
const GRACE: Duration = Duration::from_millis(500);
const MOST_LINES: usize = 1024;

#[derive(Default)]
pub(crate) struct Assertions {
    first_failed: OnceLock<Instant>,
    failures: Mutex<Vec<Failure>>,
}

pub(super) struct Failure {
    pub block: u64,
    pub thread: u32,
    pub location: Location,
    pub message: String,
}

impl Assertions {
    /// Fails once there are enough.
    pub(super) fn add(&self, failure: Failure) -> Result<(), FaultKind> {
        self.first_failed.get_or_init(Instant::now);
        let mut failures = self.failures.lock();
        failures.push(failure);
        if failures.len() < MOST_LINES { Ok(()) } else { Err(FaultKind::Cancelled) }
    }

    pub(crate) fn is_grace_over(&self) -> bool {
        self.first_failed.get().is_some_and(|since| since.elapsed() > GRACE)
    }

    /// It is placed at the lowest thread that failed.
    pub(crate) fn fault(&self, launch: &Launch<'_>) -> Option<Fault> {
        self.first_failed.get()?;
        let mut failures = self.failures.lock();
        failures.sort_by_key(|failure| (failure.block, failure.thread));
        let message = failures.iter().map(|failure| &*failure.message).collect::<Vec<_>>().join("\n");
        let &Failure { block, thread, location, .. } = failures.first()?;
        let fault = Fault::new(FaultKind::Assert { message }, launch.kernel).at_line(launch.kernel, location);
        Some(fault.in_block(launch.block_position(block)).in_thread(launch.thread_position(thread)))
    }
}
