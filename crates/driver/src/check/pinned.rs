//! Finds a pinned source that the host changes before it knows that the copy is done.
//!
//! The host's stores cannot be seen, so the source is hashed when the copy is submitted, and again when the host
//! learns that it is done. A source is no longer watched once anything else may rightly have changed it.

use std::collections::VecDeque;
use std::ops::Range;

use cardless_exec::check::{Finding, Kind, Origin};
use parking_lot::Mutex;

use super::access::Access;
use super::order::{self, Position};
use super::{checker, origin};

/// Of so many pending copies, the oldest are watched.
const MOST_WATCHED: usize = 256;

static WATCHED: Mutex<VecDeque<Source>> = Mutex::new(VecDeque::new());

struct Source {
    bytes: Range<u64>,
    copy: Position,
    origin: Origin,
    has_changed: Box<dyn Fn() -> bool + Send>,
    /// Once it has changed, the newest work of that time. Any work up to that may yet turn out to have done it.
    suspected_since: Option<u64>,
}

/// The copy at `copy` has been submitted. `digest` hashes its source, which lies within `bytes`.
pub(crate) fn watch_source(bytes: Range<u64>, copy: Position, digest: impl Fn() -> u64 + Send + 'static) {
    let (origin, mut watched) = (origin(), WATCHED.lock());
    if watched.len() < MOST_WATCHED {
        let before = digest();
        let has_changed = Box::new(move || digest() != before);
        watched.push_back(Source { bytes, copy, origin, has_changed, suspected_since: None });
    }
}

pub(super) fn forget_changed_by(access: &Access) {
    WATCHED.lock().retain(|source| !access.changes(&source.bytes));
}

pub(super) fn forget_from(start: u64, end: u64) {
    WATCHED.lock().retain(|source| !(start..end).contains(&source.bytes.start));
}

/// A host function or a flag may have changed any source, or told the host how far a stream is.
pub(crate) fn forget_sources() {
    WATCHED.lock().clear();
}

/// The host has learned of more finished work.
pub(super) fn compare_sources() {
    let Some(checker) = checker() else { return };
    WATCHED.lock().retain_mut(|source| {
        if source.suspected_since.is_none() && order::host_knows(source.copy) {
            if !(source.has_changed)() {
                return false;
            }
            source.suspected_since = Some(order::newest());
        }
        let is_certain = source.suspected_since.is_some_and(order::has_finished_up_to);
        if is_certain {
            let allocation = checker.allocation_at(source.bytes.start);
            checker.report_as((Kind::StreamRace, "pinned", allocation.as_ref().map(|it| it.start)), || {
                let message = format!(
                    "the host changes the source of a copy at {:#x} before it has waited for the copy",
                    source.bytes.start
                );
                let finding =
                    Finding::new(Kind::StreamRace, message).with_note(format!("the copy came from {}", source.origin));
                let finding = allocation
                    .into_iter()
                    .fold(finding, |finding, it| finding.with_note(format!("the allocation is {it}")));
                finding.with_hint(
                    "a copy reads pinned memory when it runs: wait for an event after it, or use another buffer",
                )
            });
        }
        !is_certain
    });
}
