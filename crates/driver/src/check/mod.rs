//! The driver's side of the checker: it tells `exec` about memory, finds races between streams, and warns.
//!
//! It lies below the rest of the driver, which describes memory and work to it as plain ranges of addresses.
//! Every function here does nothing unless the checker is on. The checker's own locks are leaves.

mod access;
mod memory;
mod order;
mod pinned;
mod task;

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use cardless_exec::check::{Checker, Finding, Kind, Origin};

pub(crate) use access::{copied, copy_lost_memory, filled, kernel_ran, value_awaited, value_written};
pub(crate) use memory::{
    allocated, allocation, exported, freed, quarantine, release, release_now, report_leaks, variable,
};
pub(crate) use order::{Position, Ticket, before_access, before_host_function, host_knows, reached};
pub(crate) use pinned::{forget_sources, watch_source};
pub(crate) use task::{task_ran, task_range};

use crate::{Driver, Error};

thread_local! {
    /// The API function that this thread is in.
    static CALL: Cell<&'static str> = const { Cell::new("the driver") };
    /// Where the program made that call. Finding it is slow, and a graph's launch needs it for every node.
    static CALLER: RefCell<Option<Origin>> = const { RefCell::new(None) };
}

pub(crate) fn checker() -> Option<&'static Checker> {
    Driver::if_running()?.executor.checker()
}

pub(crate) fn is_on() -> bool {
    checker().is_some()
}

/// Notes that the program is calling `function` on this thread.
pub fn enter(function: &'static str) {
    if checker().is_some() {
        CALL.set(function);
        let _ = CALLER.try_with(RefCell::take);
    }
}

/// Warns of a call that failed.
pub fn failed(function: &str, error: &Error) {
    if let Some(checker) = checker() {
        let status = error.status();
        checker.report_as((Kind::FailedCall, function, status.0), || {
            let message = format!("{function} failed with {status:?}: {error}");
            let finding = Finding::new(Kind::FailedCall, message).with_note(format!("it was {}", origin()));
            error.help().into_iter().fold(finding, Finding::with_hint)
        });
    }
}

/// Warns of something that NVIDIA's manual forbids and its driver lets pass. `rule` is what the manual asks for.
pub fn tolerated(rule: &'static str, breach: impl Display) {
    if let Some(checker) = checker() {
        checker.report_as((Kind::Undocumented, rule), || {
            Finding::new(Kind::Undocumented, breach.to_string()).with_note(format!("in {}", origin())).with_hint(rule)
        });
    }
}

/// The call that this thread is in.
fn origin() -> Origin {
    let here = || Origin::here(CALL.get());
    CALLER.try_with(|caller| caller.borrow_mut().get_or_insert_with(here).clone()).unwrap_or_else(|_| here())
}
