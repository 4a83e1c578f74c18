//! Takes a launch's probes. Most repeat a few patterns of addresses, so each pattern is priced once and then counted.

use std::ops::Range;
use std::sync::Arc;

use cardless_ptx::ir::{Space, Type};
use cardless_report::profile::{KernelProfile, Line};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{self, ROW_BYTES, space_of};
use super::plan::Access;
use super::{Profiled, Profiler};
use crate::cluster::{self, Source};
use crate::lanes::{LaneMask, Lanes, Vectors};
use crate::memory::ByteSet;
use crate::observe::{At, Event, LaunchObserver, Observer, Values};
use crate::{Kernel, Launch, Operation};

/// A probe that has shown more patterns than this has scattered addresses, and prices the others as they come.
const MOST_PATTERNS: usize = 48;

pub(crate) struct ProfiledLaunch<'a> {
    profiler: &'a Profiler,
    profiled: &'a Profiled,
    vectors: Vectors,
    launch: &'a Launch<'a>,
    lines: Mutex<Lines>,
    /// Those of compiled code, between its runs of blocks. They are priced when the launch ends.
    spare_tallies: Mutex<Vec<Vec<Tally>>>,
    /// By the start of each region.
    touched: Mutex<FxHashMap<u64, Arc<Touched>>>,
}

/// By the plan's numbers.
type Lines = FxHashMap<usize, Line>;

struct Touched {
    region: Range<u64>,
    /// What was read, and what was written.
    bytes: [ByteSet; 2],
}

struct Counter<'a> {
    launch: &'a ProfiledLaunch<'a>,
    is_compiled: bool,
    /// By probe.
    tallies: Vec<Tally>,
    lines: Lines,
}

#[derive(Default)]
struct Tally {
    warps: u64,
    threads: u64,
    divergent: u64,
    /// Searched from the one that was seen last.
    keys: Vec<Key>,
    last: usize,
    patterns: Vec<Pattern>,
    region: Option<Arc<Touched>>,
}

/// Two requests cost the same if they agree in their lanes, in where the first lies in its row and its space, and in
/// the distances of the others from it, of which this is the stride or a hash.
type Key = (LaneMask, u32, u64);

struct Pattern {
    bases: Lanes,
    times: u64,
    /// The global bytes that it touches, from the first lane's base.
    runs: SmallVec<[(i64, u64); 2]>,
}

impl<'a> ProfiledLaunch<'a> {
    pub(crate) fn new(profiler: &'a Profiler, launch: &'a Launch<'a>, vectors: Vectors) -> Self {
        let profiled = Profiler::profiled(launch.kernel);
        Self {
            profiler,
            profiled,
            vectors,
            launch,
            lines: Mutex::default(),
            spare_tallies: Mutex::default(),
            touched: Mutex::default(),
        }
    }

    /// The kernel with its probes.
    pub(crate) fn kernel(&self) -> &'a Kernel {
        &self.profiled.plan.probed.kernel
    }

    pub(crate) fn finish(self) {
        self.spare_tallies.lock().iter().for_each(|tallies| self.add_up(&mut self.lines.lock(), tallies));
        let touched = self.touched.into_inner();
        let [distinct_bytes_read, distinct_bytes_written] =
            [0, 1].map(|side| touched.values().map(|it| it.bytes[side].count()).sum());
        let mut lines: Vec<_> = self.lines.into_inner().into_iter().collect();
        lines.sort_unstable_by_key(|&(number, _)| number);
        let (name, lines) = (self.launch.kernel.name().to_owned(), lines.into_iter().map(|(_, line)| line).collect());
        let profile = KernelProfile {
            name,
            launches: 1,
            distinct_bytes_read,
            distinct_bytes_written,
            lines,
            ..KernelProfile::default()
        };
        self.profiler.record(self.profiled, profile);
    }

    fn line<'l>(&self, lines: &'l mut Lines, number: usize) -> &'l mut Line {
        lines.entry(number).or_insert_with(|| Line::new(self.profiled.plan.lines[number].clone()))
    }

    /// `recent` is the region that the caller touched last.
    #[inline(always)]
    fn touch(&self, recent: &mut Option<Arc<Touched>>, operation: Operation, address: u64, bytes: u64) {
        if !matches!(recent, Some(touched) if touched.region.contains(&address)) {
            *recent = self.region_at(address);
        }
        let Some(Touched { region, bytes: [read, written] }) = recent.as_deref() else { return };
        let offsets = address - region.start..(address + bytes).min(region.end) - region.start;
        if operation != Operation::Write {
            read.insert(offsets.clone());
        }
        if operation != Operation::Read {
            written.insert(offsets);
        }
    }

    #[cold]
    fn region_at(&self, address: u64) -> Option<Arc<Touched>> {
        let (start, size) = self.launch.memory.find(address).map(|region| (region.start(), region.size()))?;
        let new = || Arc::new(Touched { region: start..start + size, bytes: [size; 2].map(ByteSet::none_of) });
        (address - start < size).then(|| self.touched.lock().entry(start).or_insert_with(new).clone())
    }

    #[inline(always)]
    fn price(&self, lines: &mut Lines, access: &Access, lanes: LaneMask, addresses: &Lanes, times: u64) {
        memory::count(self.line(lines, access.line), access.operation, access.bytes, lanes, addresses, times);
    }

    fn add_up(&self, lines: &mut Lines, tallies: &[Tally]) {
        for (probe, tally) in self.profiled.plan.probed.probes.iter().zip(tallies).filter(|(_, it)| it.warps > 0) {
            for (line, work) in &probe.work {
                let counts = &mut self.line(lines, *line).counts;
                counts.add(&work.per_warp, tally.warps);
                counts.add(&work.per_thread, tally.threads);
            }
            if let Some(line) = probe.branch {
                let counts = &mut self.line(lines, line).counts;
                counts.branches += tally.warps;
                counts.divergent_branches += tally.divergent;
            }
            let Some((space, accesses)) = &probe.accesses else { continue };
            for (&(lanes, ..), pattern) in tally.keys.iter().zip(&tally.patterns) {
                for access in accesses {
                    self.price(lines, access, lanes, &addresses(*space, access, &pattern.bases), pattern.times);
                }
            }
        }
    }
}

/// Generic.
#[inline(always)]
fn addresses(space: Space, access: &Access, bases: &Lanes) -> Lanes {
    let window = space.window().and_then(|upper| upper.as_constant());
    let mut addresses = bases.map(|base| base.wrapping_add_signed(access.offset.into()));
    if access.is_tile {
        let (first, pitch) = (addresses[0], addresses[1].wrapping_sub(addresses[0]) / 2);
        addresses =
            std::array::from_fn(|lane| first.wrapping_add(pitch.wrapping_mul(lane as u64 / 4) + lane as u64 % 4 * 4));
    }
    window.map_or(addresses, |upper| addresses.map(|address| upper << 32 | address & Type::B32.mask()))
}

impl Pattern {
    fn new(space: Space, accesses: &[Access], lanes: LaneMask, bases: Values<'_>) -> Self {
        let (bases, mut runs) = (bases.spread(), SmallVec::<[(i64, u64); 2]>::new());
        for access in accesses.iter().filter(|_| space.window().is_none()) {
            let addresses = addresses(space, access, &bases);
            for lane in lanes.filter(|lane| space_of(addresses[lane]) == Space::Global) {
                match (addresses[lane].wrapping_sub(bases[lanes.first()]) as i64, runs.last_mut()) {
                    (start, Some((last, bytes))) if (*last..=*last + *bytes as i64).contains(&start) => {
                        *bytes = (*bytes).max((start - *last) as u64 + u64::from(access.bytes))
                    }
                    (start, _) => runs.push((start, access.bytes.into())),
                }
            }
        }
        Self { bases, times: 0, runs }
    }
}

/// A hash of each lane's distance from the first.
#[inline(always)]
fn shape_of(lanes: LaneMask, bases: &Lanes) -> u64 {
    const FACTORS: Lanes = {
        let (mut factors, mut lane) = ([0x9e37_79b9_7f4a_7c15u64; 32], 1);
        while lane < 32 {
            factors[lane] = (factors[lane - 1] ^ factors[lane - 1] >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 1;
            lane += 1;
        }
        factors
    };
    let first = bases[lanes.first()];
    let term = |lane: usize| lanes.choose(lane, bases[lane].wrapping_sub(first), 0).wrapping_mul(FACTORS[lane]);
    (0..32).map(term).fold(0, u64::wrapping_add)
}

impl LaunchObserver for ProfiledLaunch<'_> {
    fn observer(&self, is_compiled: bool) -> Box<dyn Observer + '_> {
        let tallies = is_compiled.then(|| self.spare_tallies.lock().pop()).flatten();
        let tallies =
            tallies.unwrap_or_else(|| self.profiled.plan.probed.probes.iter().map(|_| Tally::default()).collect());
        Box::new(Counter { launch: self, is_compiled, tallies, lines: Lines::default() })
    }
}

impl Observer for Counter<'_> {
    fn notify(&mut self, at: At, event: Event<'_>) {
        match event {
            Event::Abandoned => (self.tallies, self.lines) = Default::default(),
            Event::Cluster(cluster::Event::Issued { pieces, .. }) => {
                let Some(&line) = self.launch.profiled.plan.copies.get(&at.location.site) else { return };
                let mut recent = None;
                for piece in pieces {
                    let Source::Memory(from) = piece.from else { continue };
                    let (operation, address) = if space_of(from.address) == Space::Global {
                        (Operation::Read, from.address)
                    } else {
                        (Operation::Write, piece.to.address)
                    };
                    self.launch.touch(&mut recent, operation, address, piece.bytes.into());
                    self.launch.line(&mut self.lines, line).counts.bulk_copy_bytes += u64::from(piece.bytes);
                }
            }
            _ => {}
        }
    }

    fn reach(&mut self, at: At, number: u32, operands: &[Values<'_>]) -> bool {
        self.launch.vectors.run(
            #[inline(always)]
            || self.count(at.lanes, number, operands),
        );
        true
    }
}

impl Counter<'_> {
    #[inline(always)]
    fn count(&mut self, mut lanes: LaneMask, number: u32, operands: &[Values<'_>]) {
        let launch = self.launch;
        let (probe, tally) = (&launch.profiled.plan.probed.probes[number as usize], &mut self.tallies[number as usize]);
        tally.warps += 1;
        tally.threads += u64::from(lanes.0.count_ones());
        let Some((space, accesses)) = &probe.accesses else {
            tally.divergent += u64::from(match operands.first() {
                Some(Values::Each(values)) => {
                    !(lanes & LaneMask::where_true(|lane| values[lane] != values[lanes.first()])).is_empty()
                }
                Some(Values::Affine { stride, .. }) => *stride != 0 && lanes.0.count_ones() > 1,
                Some(&Values::Truths(truths)) => ![LaneMask::NONE, lanes].contains(&(lanes & truths)),
                None => false,
            });
            return;
        };
        if let Some(present) = operands.get(1) {
            lanes = lanes.filter(|lane| present.lane(lane) as u32 != 0);
            if lanes.is_empty() {
                return;
            }
        }
        let first = operands[0].lane(lanes.first());
        let place = (first % ROW_BYTES) as u32 | (space_of(first) as u32) << 8;
        let key = match operands[0] {
            Values::Affine { stride, .. } => (lanes, place, stride as u64),
            Values::Each(bases) => (lanes, place | ROW_BYTES as u32, shape_of(lanes, bases)),
            Values::Truths(_) => unreachable!("an address is no predicate"),
        };
        if tally.keys.get(tally.last) != Some(&key) {
            tally.last = tally.keys.iter().position(|it| *it == key).unwrap_or(tally.keys.len());
        }
        if tally.last == MOST_PATTERNS {
            let bases = operands[0].spread();
            for access in accesses {
                let addresses = addresses(*space, access, &bases);
                launch.price(&mut self.lines, access, lanes, &addresses, 1);
                for lane in lanes & LaneMask::where_true(|lane| space_of(addresses[lane]) == Space::Global) {
                    launch.touch(&mut tally.region, access.operation, addresses[lane], access.bytes.into());
                }
            }
            return;
        } else if tally.last == tally.keys.len() {
            tally.keys.push(key);
            tally.patterns.push(Pattern::new(*space, accesses, lanes, operands[0]));
        }
        let pattern = &mut tally.patterns[tally.last];
        pattern.times += 1;
        for &(start, bytes) in &pattern.runs {
            launch.touch(&mut tally.region, accesses[0].operation, first.wrapping_add_signed(start), bytes);
        }
    }
}

impl Drop for Counter<'_> {
    fn drop(&mut self) {
        let (launch, lines) = (self.launch, &mut self.lines);
        if self.is_compiled {
            launch.spare_tallies.lock().push(std::mem::take(&mut self.tallies));
        }
        launch.add_up(lines, &self.tallies);
        let mut all = launch.lines.lock();
        for (number, line) in lines.drain() {
            launch.line(&mut all, number).add(line);
        }
    }
}
