//! What the checker finds in a host task: ranges that leave their allocation, unwritten inputs, and races.

use std::ops::Range;

use cardless_exec::check::{Checker, Finding, Kind};

use super::access::{Access, Actor, check_not_freed};
use super::{checker, order};
use crate::memory::{AddressSpace, DeviceAddress, MemoryKind};
use crate::task::TaskRange;

/// A task is about to be given this range.
pub(crate) fn task_range(task: &str, range: &TaskRange) {
    let Some(checker) = checker() else { return };
    let Range { start, end } = range.bounds();
    let verb = if range.writes() { "writes" } else { "reads" };
    let Some(allocation) = checker.allocation_at(start) else {
        if AddressSpace::get().find(DeviceAddress(start)).is_err() {
            report(checker, Kind::OutOfBounds, task, start, format!("{verb} {range}, which is in no allocation"));
        }
        return;
    };
    check_not_freed(&Actor::Task(task.to_owned()), start);
    let excess = end.saturating_sub(allocation.start + allocation.size);
    let runs_on = || {
        let found = AddressSpace::get().check(DeviceAddress(start), (end - start) as usize);
        found.is_ok_and(|first| first.is_some_and(|first| first.kind() == MemoryKind::Mapped))
    };
    if excess > 0 && !runs_on() {
        let deed = format!("{verb} {range}, which ends {excess} bytes past its allocation");
        report(checker, Kind::OutOfBounds, task, start, deed);
    } else if range.must_be_written()
        && let Some(hole) = range.runs().find_map(|run| checker.first_unwritten(run))
    {
        let (size, offset) = (hole.end - hole.start, hole.start - start);
        let deed = format!("reads {range}, but nothing wrote the {size} bytes from its byte {offset}");
        report(checker, Kind::Uninitialised, task, start, deed);
    }
}

pub(crate) fn task_ran<'a>(task: &str, ranges: impl Iterator<Item = &'a TaskRange> + Clone) {
    let Some(checker) = checker() else { return };
    let bytes = |is_wanted: fn(&TaskRange) -> bool| {
        merged(ranges.clone().filter(|range| is_wanted(range)).flat_map(TaskRange::runs).collect())
    };
    let mut access = Access::writing(Actor::Task(task.to_owned()), bytes(TaskRange::writes));
    access.touched.reads = bytes(TaskRange::reads);
    access.touched.writes.iter().for_each(|range| checker.written(range.start, range.end - range.start));
    access.check();
}

/// Sorted, with those that touch joined.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

fn report(checker: &Checker, kind: Kind, task: &str, address: u64, deed: String) {
    let origin = order::running_origin().map(|origin| format!("it came from {origin}"));
    checker.report_as((kind, task, &origin), || {
        let allocation = checker.allocation_at(address).map(|allocation| format!("the allocation is {allocation}"));
        let finding = Finding::new(kind, format!("`{task}` {deed}"));
        origin.iter().cloned().chain(allocation).fold(finding, Finding::with_note)
    });
}
