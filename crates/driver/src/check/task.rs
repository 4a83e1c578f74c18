//! What the checker finds in a host task: ranges that leave their allocation, unwritten inputs, and races.

use std::ops::Range;

use cardless_exec::check::{Checker, Finding, Kind};

use super::access::{Access, Actor, check_not_freed, merged};
use super::{checker, order};
use crate::StridedRange;

/// A task is about to be given this range.
pub(crate) fn task_range(task: &str, range: &StridedRange) {
    let Some(checker) = checker() else { return };
    let Range { start, end } = range.bounds();
    let verb = if range.writes() { "writes" } else { "reads" };
    check_not_freed(&Actor::Task(task.to_owned()), start);
    // Only mappings touch under the checker, and a range may run from one into the next.
    let mut reached = start;
    while let Some(allocation) = checker.allocation_at(reached).filter(|_| reached < end) {
        reached = allocation.start + allocation.size;
    }
    if reached == start {
        report(checker, Kind::OutOfBounds, task, start, format!("{verb} {range}, which is in no allocation"));
    } else if reached < end {
        let deed = format!("{verb} {range}, which ends {} bytes past its allocation", end - reached);
        report(checker, Kind::OutOfBounds, task, start, deed);
    } else if range.must_be_written()
        && let Some(hole) = range.runs().find_map(|run| checker.first_unwritten(run))
    {
        let (size, offset) = (hole.end - hole.start, hole.start - start);
        let deed = format!("reads {range}, but nothing wrote the {size} bytes from its byte {offset}");
        report(checker, Kind::Uninitialised, task, start, deed);
    }
}

pub(crate) fn task_ran<'a>(task: &str, ranges: impl Iterator<Item = &'a StridedRange> + Clone) {
    let Some(checker) = checker() else { return };
    let bytes = |is_wanted: fn(&StridedRange) -> bool| {
        merged(ranges.clone().filter(|range| is_wanted(range)).flat_map(StridedRange::runs))
    };
    let mut access = Access::writing(Actor::Task(task.to_owned()), bytes(StridedRange::writes));
    access.touched.reads = bytes(StridedRange::reads);
    access.touched.writes.iter().for_each(|range| checker.written(range.start, range.end - range.start));
    access.check();
}

fn report(checker: &Checker, kind: Kind, task: &str, address: u64, deed: String) {
    let origin = order::running_origin().map(|origin| format!("it came from {origin}"));
    checker.report_as((kind, task, &origin), || {
        let allocation = checker.allocation_at(address).map(|allocation| format!("the allocation is {allocation}"));
        let finding = Finding::new(kind, format!("`{task}` {deed}"));
        origin.iter().cloned().chain(allocation).fold(finding, Finding::with_note)
    });
}
