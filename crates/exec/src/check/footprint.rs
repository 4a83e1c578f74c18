//! What a launch touched, from which the driver finds races between streams.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cardless_ptx::ir::{self, Location, SiteId};
use rustc_hash::FxHashMap;

use super::Place;
use super::launch::CheckedLaunch;
use super::stamp::Stamp;
use crate::memory::push_range;

/// The global memory that a launch touched. Each list is sorted, and none of its ranges touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// By plain loads and texture fetches. Bytes that were also written may be left out.
    pub reads: Vec<Range<u64>>,
    /// By plain stores.
    pub writes: Vec<Range<u64>>,
    /// By atomic operations, and by volatile or atomic stores.
    pub atomics: Vec<Range<u64>>,
    /// By volatile or atomic loads, which conflict only with `writes`.
    pub polls: Vec<Range<u64>>,
    /// Whether a fence came before any of `atomics`, so that another launch could have taken data over.
    pub has_released: bool,
    flags: Flags,
    sources: Sources,
}

impl Footprint {
    /// The one value that the launch stored in exactly these bytes, if they are a single variable.
    pub fn flag_value(&self, bytes: &Range<u64>) -> Option<u64> {
        *self.flags.0.get(bytes)?
    }

    /// A line that wrote, or read, the byte at `address`.
    pub fn place_of(&self, address: u64, writes: bool) -> Option<Place> {
        let covering = self.sources.spans.iter().filter(|it| it.writes == writes && it.bytes.contains(&address));
        let narrowest = covering.min_by_key(|span| span.bytes.end - span.bytes.start)?;
        Some(super::problem::place_at(self.sources.kernel.as_ref()?, narrowest.location))
    }
}

/// The first few variables to which whole warps stored, each with its value unless there were several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Flags(FxHashMap<Range<u64>, Option<u64>>);

impl Flags {
    pub(super) const LIMIT: usize = 16;

    pub(super) fn note(&mut self, bytes: Range<u64>, value: Option<u64>) {
        if let Some(known) = self.0.get_mut(&bytes) {
            *known = value.filter(|_| *known == value);
        } else if self.0.len() < Self::LIMIT {
            self.0.insert(bytes, value);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(bytes, value)| self.note(bytes, value));
    }
}

/// From the first to the last byte that an instruction touched in one allocation.
#[derive(Clone)]
struct Span {
    bytes: Range<u64>,
    writes: bool,
    location: Location,
}

#[derive(Clone, Default)]
struct Sources {
    kernel: Option<Arc<ir::Kernel>>,
    spans: Vec<Span>,
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sources").finish_non_exhaustive()
    }
}

/// Which lines touched the bytes makes no difference to a conflict.
impl PartialEq for Sources {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Sources {}

impl CheckedLaunch<'_> {
    pub(crate) fn footprint(&self) -> Footprint {
        let span = |site: SiteId, writes, bytes| Span { bytes, writes, location: self.sites[site].location };
        let (mut lists, mut spans) = (<[Vec<Range<u64>>; 4]>::default(), Vec::new());
        for (texels, &site) in self.texture_reads.lock().iter() {
            lists[0].push(texels.clone());
            spans.push(span(site, false, texels.clone()));
        }
        for shadowed in self.shadowed.lock().values() {
            let (origin, read) = (shadowed.entry.range().start, shadowed.read.runs());
            if let (Some(&site), Some(first), Some(last)) = (shadowed.reader.get(), read.first(), read.last()) {
                spans.push(span(site, false, origin + first.start..origin + last.end));
                lists[0].extend(read.iter().map(|run| origin + run.start..origin + run.end));
            }
            let mut by_site = FxHashMap::<SiteId, Span>::default();
            shadowed.for_each_run(self.layout, |bytes, stamp| {
                let (site, writes) = (self.layout.site(stamp), stamp.is(Stamp::WRITES));
                let known = &mut by_site.entry(site).or_insert_with(|| span(site, writes, bytes.clone())).bytes;
                *known = known.start.min(bytes.start)..known.end.max(bytes.end);
                let list = &mut lists[usize::from(writes) + 2 * usize::from(stamp.is(Stamp::STRONG))];
                match list.last_mut() {
                    Some(last) if last.end == bytes.start => last.end = bytes.end,
                    _ => list.push(bytes),
                }
            });
            spans.extend(by_site.into_values());
        }
        let [reads, writes, polls, atomics] = lists.map(|mut ranges| {
            ranges.sort_unstable_by_key(|range| range.start);
            let mut merged = Vec::new();
            ranges.into_iter().for_each(|range| push_range(&mut merged, range));
            merged
        });
        let (flags, has_released) = (self.flags.lock().clone(), self.releases.exist());
        let sources = Sources { kernel: Some(Arc::clone(self.launch.kernel.ir())), spans };
        Footprint { reads, writes, atomics, polls, has_released, flags, sources }
    }
}
