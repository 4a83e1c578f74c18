//! Tells `exec` when allocations begin and end, and warns of those that never end.

use std::collections::VecDeque;
use std::ops::Range;

use cardless_exec::check::{self, Contents, Finding, Kind, Origin};
use parking_lot::Mutex;

use super::access::{Access, Actor};
use super::{checker, order, origin};

/// Finding where an allocation was made is slow, so the rest of many leaks are only counted.
const LEAKS_NAMED: usize = 8;
const QUARANTINED_BYTES: usize = 256 << 20;

fn described(bytes: &Range<u64>, contents: Contents, origin: Origin) -> check::Allocation {
    check::Allocation { start: bytes.start, size: bytes.end - bytes.start, origin, contents }
}

pub(crate) fn allocated(bytes: Range<u64>, contents: Contents) {
    if let Some(checker) = checker() {
        checker.allocated(described(&bytes, contents, origin()));
    }
}

pub(crate) fn freed(start: u64) {
    if let Some(checker) = checker() {
        super::pinned::forget_from(start, start + checker.allocation_at(start).map_or(0, |it| it.size));
        checker.freed(start, order::running_origin().unwrap_or_else(origin));
    }
}

/// Keeps the host's allocator from using an address again for a while, so that a stale pointer to it is noticed.
pub(crate) fn quarantine(memory: impl Send + 'static, size: usize) {
    type Held = (Box<dyn Send>, usize);
    static HELD: Mutex<(VecDeque<Held>, usize)> = Mutex::new((VecDeque::new(), 0));
    let (held, bytes) = &mut *HELD.lock();
    while *bytes + size > QUARANTINED_BYTES
        && let Some((_, oldest)) = held.pop_front()
    {
        *bytes -= oldest;
    }
    *bytes += size;
    held.push_back((Box::new(memory), size));
}

pub(crate) fn variable(bytes: Range<u64>, name: &str, is_managed: bool) {
    if let Some(checker) = checker() {
        let contents = if is_managed { Contents::HostVisible } else { Contents::Written };
        checker.allocated(described(&bytes, contents, Origin::named(format!("the variable `{name}`"))));
    }
}

pub(crate) fn exported(start: u64) {
    if let Some(checker) = checker() {
        checker.exported(start);
    }
}

/// The work with which a stream allocates memory of a pool or a graph.
pub(crate) fn allocation(bytes: Range<u64>, contents: Contents) -> Option<impl FnOnce() + Send> {
    let checker = checker()?;
    let allocation = described(&bytes, contents, origin());
    // Known from now on if the addresses are new, so that work which wrongly runs first is a race and not a stray.
    let is_new = [bytes.start, bytes.end - 1].iter().all(|&byte| checker.allocation_at(byte).is_none());
    if is_new {
        checker.allocated(allocation.clone());
    }
    Some(move || {
        if !is_new {
            // The allocator has made sure that the last owner's free is over.
            order::acquire(|access| matches!(access.actor, Actor::Free | Actor::HostFree) && access.changes(&bytes));
            order::flush_frees(bytes.clone());
            checker.allocated(allocation);
        }
        Access::writing(Actor::Allocation, vec![bytes]).check();
    })
}

/// The work with which a stream frees memory.
pub(crate) fn release(bytes: Range<u64>) -> Option<impl FnOnce() + Send> {
    release_by(Actor::Free, bytes)
}

/// Likewise for a free that takes effect at once. The work belongs in a queue of its own.
pub(crate) fn release_now(bytes: Range<u64>) -> Option<impl FnOnce() + Send> {
    release_by(Actor::HostFree, bytes)
}

fn release_by(actor: Actor, bytes: Range<u64>) -> Option<impl FnOnce() + Send> {
    checker().map(|_| {
        move || {
            order::defer_free(bytes.start);
            Access::writing(actor, vec![bytes]).check();
        }
    })
}

/// Warns of allocations that the program should have freed `before` something.
pub(crate) fn report_leaks(leaks: impl Iterator<Item = Range<u64>>, before: &str) {
    let Some(checker) = checker() else { return };
    let leaks: Vec<_> = leaks.collect();
    if leaks.is_empty() {
        return;
    }
    let (count, bytes) = (leaks.len(), leaks.iter().map(|leak| leak.end - leak.start).sum::<u64>());
    let what = if count == 1 { "allocation was" } else { "allocations were" };
    let finding = Finding::new(Kind::Leak, format!("{count} {what} not freed before {before}: {bytes} bytes"));
    let named = leaks.iter().take(LEAKS_NAMED).filter_map(|leak| checker.allocation_at(leak.start));
    checker.report(named.fold(finding, |finding, leak| finding.with_note(leak.to_string())));
}
