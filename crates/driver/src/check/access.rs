//! The bytes that each piece of stream work touches, and the `stream-race` that two unordered pieces may have.

use std::ops::Range;

use cardless_exec::check::{Finding, Footprint as Touched, Kind};

use super::order::{self, Record};
use super::{checker, pinned, tolerated};

#[derive(PartialEq, Eq)]
pub(super) struct Access {
    pub actor: Actor,
    pub touched: Touched,
}

#[derive(PartialEq, Eq)]
pub(super) enum Actor {
    Kernel(String),
    Task(String),
    Copy,
    /// With the word that it repeats.
    Fill(u32),
    Value,
    Allocation,
    Free,
    /// One that takes effect at once, rather than in a stream.
    HostFree,
}

/// Bytes that two accesses have in common, and whether each of them changes those.
pub(super) struct Conflict {
    bytes: Range<u64>,
    writes: [bool; 2],
}

impl Access {
    pub(super) fn writing(actor: Actor, writes: Vec<Range<u64>>) -> Self {
        let mut touched = Touched::default();
        touched.writes = writes;
        Self { actor, touched }
    }

    /// From the first byte that it touches to the last.
    pub(super) fn span(&self) -> Range<u64> {
        let lists = [&self.touched.reads, &self.touched.writes, &self.touched.atomics, &self.touched.polls];
        let start = lists.iter().filter_map(|ranges| ranges.first()).map(|range| range.start).min();
        start.unwrap_or(0)..lists.iter().filter_map(|ranges| ranges.last()).map(|range| range.end).max().unwrap_or(0)
    }

    pub(super) fn changes(&self, bytes: &Range<u64>) -> bool {
        [&self.touched.writes, &self.touched.atomics]
            .iter()
            .any(|ranges| overlap(ranges, std::slice::from_ref(bytes)).is_some())
    }

    pub(super) fn conflict(&self, other: &Self) -> Option<Conflict> {
        // Neither touches the bytes, and the allocator has dealt with both by the time that their calls return.
        if matches!(
            [&self.actor, &other.actor],
            [Actor::Allocation, Actor::HostFree] | [Actor::HostFree, Actor::Allocation]
        ) {
            return None;
        }
        let (ours, theirs) = (&self.touched, &other.touched);
        let is_one_flag =
            |bytes: &Range<u64>| ours.flag_value(bytes).is_some_and(|it| theirs.flag_value(bytes) == Some(it));
        let stores = overlaps(&ours.writes, &theirs.writes).find(|bytes| !is_one_flag(bytes));
        let pairs = [
            (&ours.writes, &theirs.atomics, [true, true]),
            (&ours.atomics, &theirs.writes, [true, true]),
            (&ours.writes, &theirs.reads, [true, false]),
            (&ours.writes, &theirs.polls, [true, false]),
            (&ours.atomics, &theirs.reads, [true, false]),
            (&ours.reads, &theirs.writes, [false, true]),
            (&ours.polls, &theirs.writes, [false, true]),
            (&ours.reads, &theirs.atomics, [false, true]),
        ];
        let others = || pairs.into_iter().find_map(|(a, b, writes)| Some(Conflict { bytes: overlap(a, b)?, writes }));
        let conflict = stores.map(|bytes| Conflict { bytes, writes: [true; 2] }).or_else(others)?;
        (!self.writes_the_same_as(other) && !self.signals(other) && !other.signals(self)).then_some(conflict)
    }

    /// Whether the two meet at a flag or a lock, and so may well have ordered their other accesses themselves.
    fn signals(&self, other: &Self) -> bool {
        if matches!(self.actor, Actor::Kernel(_)) && !self.touched.has_released {
            return false;
        }
        let is_flag_writer = matches!(self.actor, Actor::Copy | Actor::Fill(_));
        let changed = if is_flag_writer { &self.touched.writes } else { &self.touched.atomics };
        overlap(changed, &other.touched.polls)
            .or_else(|| overlap(&self.touched.atomics, &other.touched.atomics))
            .is_some()
    }

    fn writes_the_same_as(&self, other: &Self) -> bool {
        match (&self.actor, &other.actor) {
            (Actor::Fill(ours), Actor::Fill(theirs)) => ours == theirs,
            (Actor::Copy, _) => !self.touched.reads.is_empty() && self == other,
            _ => false,
        }
    }

    /// Compares this access by the running work with all others.
    pub(super) fn check(self) {
        pinned::forget_changed_by(&self);
        let (Some(checker), Some((ours, rivals))) = (checker(), order::record(self)) else { return };
        for theirs in rivals {
            let Some(conflict) = ours.access.conflict(&theirs.access) else { continue };
            let mut actors = [&ours, &theirs].map(|record| record.access.actor.to_string());
            actors.sort();
            checker.report_as((Kind::StreamRace, actors), || describe([&ours, &theirs], conflict));
        }
    }
}

impl std::fmt::Display for Actor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Kernel(name) => return write!(f, "kernel `{name}`"),
            Self::Task(name) => return write!(f, "`{name}`"),
            Self::Copy => "a copy",
            Self::Fill(_) => "a memset",
            Self::Value => "a stream memory operation",
            Self::Allocation => "an allocation",
            Self::Free | Self::HostFree => "a free",
        })
    }
}

fn describe(mut sides: [&Record; 2], Conflict { bytes, mut writes }: Conflict) -> Finding {
    // A kernel goes first, since it has a line to show.
    if !matches!(sides[0].access.actor, Actor::Kernel(_)) {
        sides.reverse();
        writes.reverse();
    }
    let verb = |side: usize| match sides[side].access.actor {
        Actor::Allocation => "provides",
        Actor::Free | Actor::HostFree => "releases",
        _ if writes[side] => "writes",
        _ => "reads",
    };
    let ([first, second], size) = (sides.map(|side| &side.access.actor), bytes.end - bytes.start);
    let message = format!(
        "{first} {} {size} bytes at {:#x} that {second} {}, and no stream, event or edge orders the two",
        verb(0),
        bytes.start,
        verb(1)
    );
    let [own_place, other_place] = [0, 1].map(|side| sides[side].access.touched.place_of(bytes.start, writes[side]));
    let mut finding = Finding::new(Kind::StreamRace, message)
        .with_note(format!("the one came from {}", sides[0].origin))
        .with_note_at(format!("the other came from {}", sides[1].origin), other_place)
        .with_hint("make one wait for the other: use one stream, cuStreamWaitEvent, or an edge of the graph");
    finding.place = own_place;
    if let Some(allocation) = checker().and_then(|checker| checker.allocation_at(bytes.start)) {
        finding = finding.with_note(format!("the allocation is {allocation}"));
    }
    match first {
        Actor::Kernel(name) => finding.with_kernel(name),
        _ => finding,
    }
}

/// The first bytes that two sorted lists have in common.
fn overlap(a: &[Range<u64>], b: &[Range<u64>]) -> Option<Range<u64>> {
    overlaps(a, b).next()
}

fn overlaps(mut a: &[Range<u64>], mut b: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        loop {
            let (x, y) = (a.first()?, b.first()?);
            if x.end <= y.start {
                a = &a[a.partition_point(|range| range.end <= y.start)..];
            } else if y.end <= x.start {
                b = &b[b.partition_point(|range| range.end <= x.start)..];
            } else {
                (a, b) = if x.end <= y.end { (&a[1..], b) } else { (a, &b[1..]) };
                return Some(x.start.max(y.start)..x.end.min(y.end));
            }
        }
    })
}

/// Sorted, with those that touch joined.
pub(super) fn merged(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.collect();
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

/// A pool's or a graph's bytes are still there after their free, so work on them does not fail by itself.
pub(super) fn check_not_freed(actor: &Actor, address: u64) {
    let Some(checker) = checker() else { return };
    let (Some(freed_by), Some(allocation)) = (checker.freed_by(address), checker.allocation_at(address)) else {
        return;
    };
    checker.report_as((Kind::UseAfterFree, actor.to_string(), allocation.start), || {
        let finding = Finding::new(Kind::UseAfterFree, format!("{actor} uses {address:#x}, which has been freed"));
        order::running_origin()
            .into_iter()
            .fold(finding, |finding, origin| finding.with_note(format!("it came from {origin}")))
            .with_note(format!("the allocation was {allocation}"))
            .with_note(format!("it was freed by {freed_by}"))
            .with_hint("order the free after the last use")
    });
}

pub(crate) fn kernel_ran(name: &str, touched: Touched) {
    if checker().is_some() {
        Access { actor: Actor::Kernel(name.to_owned()), touched }.check();
    }
}

/// Each side is its rows in order, or nothing if it is the host's own memory.
pub(crate) fn copied<Rows: Iterator<Item = Range<u64>> + Clone>([source, target]: [Rows; 2]) {
    let Some(checker) = checker() else { return };
    let mut access = Access::writing(Actor::Copy, merged(target.clone()));
    access.touched.reads = merged(source.clone());
    let (reads, writes) = (&access.touched.reads, &access.touched.writes);
    [reads, writes].iter().filter_map(|side| side.first()).for_each(|row| check_not_freed(&Actor::Copy, row.start));
    if let Some(bytes) = overlap(reads, writes).filter(|_| reads != writes) {
        let breach = format_args!("a copy reads and writes the bytes at {:#x}", bytes.start);
        tolerated("the source and the destination of a copy may not overlap", breach);
    }
    match (&reads[..], &writes[..]) {
        (_, []) => {}
        ([], writes) => writes.iter().for_each(|range| checker.written(range.start, range.end - range.start)),
        ([from], [to]) => checker.copied(to.start, from.start, to.end - to.start),
        _ => source.zip(target).for_each(|(from, to)| checker.copied(to.start, from.start, to.end - to.start)),
    }
    access.check();
}

/// A copy cannot run, because the memory at `address` has gone since it was made, as a graph's can.
pub(crate) fn copy_lost_memory(address: u64, is_pageable: bool) {
    let Some(checker) = checker().filter(|_| is_pageable) else { return check_not_freed(&Actor::Copy, address) };
    checker.report_as((Kind::UseAfterFree, address), || {
        let finding =
            Finding::new(Kind::UseAfterFree, format!("a copy uses host memory at {address:#x}, which has been freed"));
        let finding = order::running_origin()
            .into_iter()
            .fold(finding, |finding, it| finding.with_note(format!("it came from {it}")));
        finding.with_hint("a graph keeps only the address: its host memory must last until its last launch is done")
    });
}

pub(crate) fn filled(rows: impl Iterator<Item = Range<u64>>, word: u32) {
    let Some(checker) = checker() else { return };
    let access = Access::writing(Actor::Fill(word), merged(rows));
    access.touched.writes.first().inspect(|row| check_not_freed(&access.actor, row.start));
    access.touched.writes.iter().for_each(|range| checker.written(range.start, range.end - range.start));
    access.check();
}

/// To be called before the value is written, so that whoever sees it also finds this access.
pub(crate) fn value_written(word: Range<u64>) {
    let Some(checker) = checker() else { return };
    checker.written(word.start, word.end - word.start);
    pinned::forget_sources();
    let mut access = Access::writing(Actor::Value, Vec::new());
    access.touched.atomics.push(word);
    access.check();
}

/// A wait that has ended follows whatever wrote its word.
pub(crate) fn value_awaited(word: Range<u64>) {
    if checker().is_some() {
        pinned::forget_sources();
        order::acquire(|access| access.changes(&word));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_ranges_overlap_only_where_they_share_a_byte() {
        let (even, odd) = ([0..4, 8..12, 16..20], [4..8, 12..16, 20..24]);
        assert_eq!(overlap(&even, &odd), None);
        assert_eq!(overlap(&even, &[4..8, 19..30]), Some(19..20));
    }
}
