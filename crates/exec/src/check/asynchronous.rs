//! Asynchronous copies, from their issue to the wait that completes them.
//!
//! At its issue, an operation is checked as an access by its thread, and recorded as in flight: nothing follows it.
//! A wait for its group makes it an ordinary access by that thread, at the time of the wait.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use cardless_ptx::ir::{AsyncOp, Group, Op, SiteId, Space, window};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::monitor::Monitor;
use super::order::Moment;
use super::problem::Problem;
use crate::Operation;
use crate::cluster::{Piece, Source};
use crate::lanes::Lanes;
use crate::observe::Undefined;

/// A thread that never waits leaves its older operations in flight for good.
const MOST_PENDING: usize = 1 << 12;

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) address: u64,
    pub(super) bytes: u64,
    pub(super) operation: Operation,
}

pub(super) struct InFlight {
    pub(super) site: SiteId,
    pub(super) issuer: Moment,
    pub(super) spans: SmallVec<[Span; 2]>,
}

/// The kinds of group, each of which a thread commits and waits for apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Groups {
    Copies,
    /// A bulk copy is in both, since a wait may be for its source alone.
    BulkSources,
    BulkWrites,
    Products,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Each with the number of commits before it.
    pub(super) pending: VecDeque<(u64, InFlight)>,
    pub(super) commits: u64,
    pub(super) issued: u64,
    /// Whether an mbarrier has completed some.
    pub(super) has_signalled: bool,
}

/// By thread.
pub(super) type Queues = FxHashMap<(u32, Groups), Queue>;

impl Groups {
    pub(super) fn of(group: Group, sources_only: bool) -> &'static [Self] {
        match group {
            Group::Copies => &[Self::Copies],
            Group::Bulk if sources_only => &[Self::BulkSources],
            Group::Bulk => &[Self::BulkSources, Self::BulkWrites],
        }
    }
}

/// Appends a span, joining it to the last one if they touch.
pub(super) fn push_span(spans: &mut SmallVec<[Span; 2]>, span: Span) {
    match spans.last_mut() {
        Some(last) if last.address + last.bytes == span.address => last.bytes += span.bytes,
        _ if span.bytes > 0 => spans.push(span),
        _ => {}
    }
}

impl Monitor<'_> {
    /// Checks the spans as the lane's accesses, and leaves them in flight.
    pub(super) fn issue(&mut self, lane: usize, mut spans: SmallVec<[Span; 2]>) -> InFlight {
        spans.retain(|span| !self.reads_constant(*span));
        for span in &spans {
            self.check_span(lane, *span);
        }
        let issuer = Moment { time: Moment::IN_FLIGHT, is_asynchronous: true, ..self.moment(lane) };
        InFlight { site: self.at.location.site, issuer, spans }
    }

    /// Whether it reads memory that the launch does not write, and so needs no more than a note.
    fn reads_constant(&mut self, Span { address, bytes, operation }: Span) -> bool {
        let is_global_read =
            operation == Operation::Read && Space::of_generic(self.resolve(address).1).0 == Space::Global;
        let shadowed = is_global_read.then(|| self.allocations.holding(self.launch, address)).flatten();
        shadowed.is_some_and(|shadowed| {
            let range = shadowed.entry.range();
            shadowed.reader.get_or_init(|| self.at.location.site);
            shadowed.is_read_only.load(Relaxed)
                && address + bytes <= range.end
                && shadowed.note_read(address - range.start..address - range.start + bytes)
        })
    }

    pub(super) fn complete(&mut self, operation: &InFlight, as_at: Moment) {
        let restamp = self.launch.layout.mover(operation.site, operation.issuer, as_at);
        for span in &operation.spans {
            self.for_each_page(*span, |_, page, address, bytes| page.restamp(address, bytes, &restamp));
        }
    }

    pub(super) fn enqueue(&mut self, groups: Groups, operation: InFlight) {
        let queue = self.block.queues.entry((operation.issuer.thread, groups)).or_default();
        if queue.pending.len() == MOST_PENDING {
            queue.pending.pop_front();
        }
        queue.pending.push_back((queue.commits, operation));
        queue.issued += 1;
    }

    pub(super) fn commit(&mut self, lane: usize, groups: Groups) {
        self.block.queues.entry((self.at.thread(lane), groups)).or_default().commits += 1;
    }

    /// Completes all but the lane's `latest` groups.
    pub(super) fn wait(&mut self, lane: usize, groups: Groups, latest: u64) {
        let (now, key) = (self.moment(lane), (self.at.thread(lane), groups));
        while let Some(queue) = self.block.queues.get_mut(&key) {
            if std::mem::take(&mut queue.has_signalled) {
                self.acquire_signalled(lane);
                continue;
            }
            let commits = queue.commits;
            let Some((_, operation)) = queue.pending.pop_front_if(|(group, _)| *group + latest < commits) else {
                break;
            };
            self.complete(&operation, now);
        }
    }

    /// `cp.async`
    pub(super) fn small_copies(&mut self, bytes: u64, [to, from, present]: [&Lanes; 3]) {
        for lane in self.at.lanes {
            let source = Span { address: from[lane], bytes: present[lane].min(bytes), operation: Operation::Read };
            let target = Span { address: to[lane], bytes, operation: Operation::Write };
            let operation = self.issue(lane, [source, target].into_iter().filter(|span| span.bytes > 0).collect());
            self.copy_undefined(lane, target.address, source.address, source.bytes);
            self.enqueue(Groups::Copies, operation);
        }
    }

    /// Gives the reads and the writes of a bulk copy.
    pub(super) fn bulk_copy(&mut self, pieces: &[Piece]) -> [InFlight; 2] {
        let (lane, mut reads, mut writes) = (self.at.lanes.first(), SmallVec::new(), SmallVec::new());
        let reduces = match self.site().op {
            Op::Async(AsyncOp::Bulk(_, reduction) | AsyncOp::Store(_, reduction)) => reduction.is_some(),
            Op::Async(AsyncOp::Tensor(_, access)) => access.reduce.is_some(),
            _ => false,
        };
        for piece in pieces {
            let (bytes, operation) = (piece.bytes.into(), if reduces { Operation::Atomic } else { Operation::Write });
            push_span(&mut writes, Span { address: piece.to.address, bytes, operation });
            if let Source::Memory(from) = piece.from {
                push_span(&mut reads, Span { address: from.address, bytes, operation: Operation::Read });
            }
        }
        reads.iter().for_each(|&span| self.check_proxy_fences(lane, span));
        let operations = [reads, writes].map(|spans| self.issue(lane, spans));
        for piece in pieces {
            if let Source::Memory(from) = piece.from {
                self.copy_undefined(lane, piece.to.address, from.address, piece.bytes.into());
            }
        }
        operations
    }

    /// A copy into shared memory passes unwritten bytes on. One into global memory uses them.
    fn copy_undefined(&mut self, lane: usize, to: u64, from: u64, bytes: u64) {
        let (owner, to) = self.resolve(to);
        for hole in self.holes(from, bytes) {
            let value = self.undefined_at(hole.start).unwrap_or(Undefined::new(self.at, lane, hole.start));
            match (Space::of_generic(to).0, self.block_mut(owner)) {
                (Space::Shared, Some(block)) => {
                    let start = to - window::SHARED + (hole.start - from);
                    block.shared_written.mark(start..start + (hole.end - hole.start), false)
                }
                _ if value.is_padding => {}
                _ => return self.report(lane, Problem::Undefined(value)),
            }
        }
    }
}
