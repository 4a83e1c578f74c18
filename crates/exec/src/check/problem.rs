//! What can go wrong in a kernel, and the words for it.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use cardless_ptx::ir::{self, Location, Op, Order, SiteId, Space, WARP_SIZE, window};

use super::access::shared_arrays;
use super::allocations::distance;
use super::launch::CheckedLaunch;
use super::model::{Cause, Side};
use super::order::Moment;
use super::races::Race;
use super::site::Site;
use super::{Finding, Kind, Place};
use crate::fault::space_name;
use crate::observe::Undefined;
use crate::texture::Concern;
use crate::{Fault, FaultKind, Operation, SourceLine};
use cardless_report::key_of;

/// An allocation further than this from a stray access is not mentioned.
const NEARBY_BYTES: u64 = 1 << 24;
const NULL_PAGE_BYTES: u64 = 1 << 16;
const MAX_SOURCE_BYTES: u64 = 1 << 26;
const MAX_LINE_CHARS: usize = 200;
const KEEP_OWNER: &str = "a block's shared memory ends with it: put cluster.sync() after the last use by another block";

/// Addresses are generic.
pub(super) enum Problem {
    OutOfBounds {
        address: u64,
    },
    /// A store to read-only memory, an atomic on the stack, or an allocation that this device cannot reach.
    Forbidden {
        address: u64,
    },
    Misaligned {
        address: u64,
    },
    UseAfterFree {
        address: u64,
    },
    Undefined(Undefined),
    Race(Box<Race>),
    /// `is_late` if the storing thread's own fence is not ordered before the read, though another's is.
    NoProxyFence {
        address: u64,
        store: Box<Side>,
        is_late: bool,
    },
    SumsInFlight {
        product: Location,
    },
    OwnerMayHaveExited {
        owner: u64,
    },
    LaneOutsideMask {
        mask: u32,
    },
    Texture {
        concern: Concern,
        texels: Option<u64>,
    },
}

impl Problem {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::OutOfBounds { .. } | Self::Forbidden { .. } => Kind::OutOfBounds,
            Self::Misaligned { .. } => Kind::Misaligned,
            Self::UseAfterFree { .. } => Kind::UseAfterFree,
            Self::Undefined(_) => Kind::Uninitialised,
            Self::Race(race) if matches!(race.cause, Cause::NoAcquire { is_formal: true } | Cause::NoSyncwarp) => {
                Kind::FormalRace
            }
            Self::Race(race) if race.cause == Cause::NotWaitedFor => Kind::AsyncHazard,
            Self::Race(race) if Space::of_generic(race.address).0 == Space::Shared => Kind::SharedRace,
            Self::Race(_) => Kind::GlobalRace,
            Self::NoProxyFence { is_late: true, .. } => Kind::FormalRace,
            Self::NoProxyFence { .. } | Self::SumsInFlight { .. } => Kind::AsyncHazard,
            Self::OwnerMayHaveExited { .. } => Kind::UseAfterFree,
            Self::LaneOutsideMask { .. } => Kind::Barrier,
            Self::Texture { concern, .. } if concern.is_use_after_free() => Kind::UseAfterFree,
            Self::Texture { .. } => Kind::Texture,
        }
    }
}

pub(super) struct Occurrence {
    pub(super) problem: Problem,
    pub(super) location: Location,
    pub(super) moment: Moment,
}

impl Occurrence {
    /// The instructions that make this bug distinct.
    pub(super) fn sites(&self) -> (SiteId, SiteId) {
        match self.problem {
            Problem::Race(ref race) => (self.location.site, race.earlier.site.location.site),
            Problem::NoProxyFence { ref store, .. } => (self.location.site, store.site.location.site),
            Problem::Undefined(read) => (read.site, read.site),
            _ => (self.location.site, self.location.site),
        }
    }
}

impl CheckedLaunch<'_> {
    /// Describes a bug in the journal if it is new, and gives its key: one for all instructions of a source line.
    pub(super) fn introduce(&self, occurrence: &Occurrence) -> u64 {
        let (site, other_site) = occurrence.sites();
        let mut lines = [site, other_site].map(|site| self.line_of(self.sites[site].location).to_string());
        lines.sort();
        let key = key_of((occurrence.problem.kind(), self.launch.kernel.name(), lines));
        self.checker.journal.add(key, 0, || self.describe(occurrence));
        key
    }

    pub(super) fn report_fault(&self, fault: &Fault) {
        let (kind, hint) = match fault.kind() {
            FaultKind::Cancelled => return,
            FaultKind::Deadlock { .. } => {
                (Kind::Deadlock, Some("every thread that a barrier or a mask counts must reach it"))
            }
            FaultKind::Misaligned(_) => (Kind::Misaligned, None),
            FaultKind::InvalidFree { .. } => {
                (Kind::UseAfterFree, Some("free each result of malloc once, in one thread"))
            }
            FaultKind::AbsentBlock { .. } => (Kind::UseAfterFree, Some(KEEP_OWNER)),
            FaultKind::BadMbarrier { .. } | FaultKind::IllegalInstruction { .. } => (Kind::Barrier, None),
            FaultKind::IllegalAddress(_) | FaultKind::StackOverflow { .. } | FaultKind::OutsideSurface { .. } => {
                (Kind::OutOfBounds, None)
            }
            _ => (Kind::KernelFault, None),
        };
        let message = match fault.kind() {
            FaultKind::Deadlock { waits } => waits.clone(),
            other => other.to_string(),
        };
        self.checker.report_as((kind, fault.kernel(), fault.line().map(SourceLine::to_string)), || Finding {
            place: fault.location().map(|location| self.place(location)),
            block: fault.block(),
            thread: fault.thread(),
            hint: hint.map(str::to_owned),
            ..Finding::new(kind, message).with_kernel(fault.kernel())
        });
    }

    fn describe(&self, occurrence: &Occurrence) -> Finding {
        let (mut moment, site) = (occurrence.moment, &self.sites[occurrence.sites().0]);
        let new = |message: String| Finding::new(occurrence.problem.kind(), message);
        let about =
            |address, what: &str| self.with_surroundings(new(format!("{} {what}", access(site, address))), address);
        let finding = match occurrence.problem {
            Problem::OutOfBounds { address } => self.out_of_bounds(site, address),
            Problem::Forbidden { address } => about(address, "that this kernel may not access in that way")
                .with_hint("the memory is read-only, is on a device without peer access, or does not take atomics"),
            Problem::Misaligned { address } => {
                about(address, &format!("at an address that is no multiple of {}", site.bytes))
                    .with_hint("a pointer cast to a wider or vector type must be aligned for that type")
            }
            Problem::UseAfterFree { address } => {
                about(address, "that was freed").with_hint("free memory only after the last work that uses it")
            }
            Problem::Undefined(read) => {
                moment.thread = read.thread;
                let used = occurrence.location;
                let (finding, hint) = match site.op {
                    Op::Warp(_) => (
                        new(format!("a shuffle reads lane {}, which is absent or not in the mask", read.address)),
                        "its value is undefined: leave out what comes from lanes that take no part",
                    ),
                    _ => (
                        about(read.address, "that nothing wrote"),
                        "new memory is not zeroed on a card, even if it often looks so",
                    ),
                };
                match self.line_of(used).to_string() == self.line_of(site.location).to_string() {
                    true => finding.with_hint(hint),
                    false => finding.with_note_at("the value is used here", Some(self.place(used))).with_hint(hint),
                }
            }
            Problem::Race(ref race) => {
                let (own, other) = (access(&race.later.site, race.address), verb(&race.earlier.site));
                let message = match (race.cause, race.earlier.moment.time) {
                    (Cause::NotWaitedFor, Moment::IN_FLIGHT) => format!("{own} while an {other} of it is in flight"),
                    (Cause::NotWaitedFor, _) => format!("{own} does not wait for an {other} of it"),
                    _ => format!("{own} races with another thread's {other}"),
                };
                let note = format!("the other {other} is by {}", self.thread_name(race.earlier.moment));
                let finding = new(message).with_note_at(note, Some(self.place(race.earlier.site.location)));
                self.with_surroundings(finding, race.address).with_hint(race_hint(race))
            }
            Problem::NoProxyFence { address, ref store, is_late } => {
                let fault =
                    if is_late { "is not ordered after the proxy fence of" } else { "has no proxy fence after" };
                let note = format!("the store is by {}", self.thread_name(store.moment));
                let finding = new(format!("asynchronous read of shared memory {fault} a plain store"))
                    .with_note_at(note, Some(self.place(store.site.location)));
                self.with_surroundings(finding, address)
                    .with_hint("each thread that stores should run fence.proxy.async, and then pass the barrier")
            }
            Problem::SumsInFlight { product } => new("the sums of a wgmma are used while it is in flight".into())
                .with_note_at("it was issued here", Some(self.place(product)))
                .with_hint("use them only after a wgmma.wait_group that covers its group"),
            Problem::OwnerMayHaveExited { owner } => {
                let [x, y, z] = self.launch.block_position(owner);
                new(format!("use of the shared memory of block ({x}, {y}, {z}), which may have exited"))
                    .with_hint(KEEP_OWNER)
            }
            Problem::LaneOutsideMask { mask } => {
                new(format!("lane {} is not in its own mask, {mask:#010x}", moment.thread as usize % WARP_SIZE))
                    .with_hint("the mask must name every lane that executes the operation")
            }
            Problem::Texture { ref concern, texels } => {
                let finding = new(concern.to_string()).with_hint(concern.hint());
                let Some((_, name, freed_by)) = texels.and_then(|address| self.nearest(address)) else {
                    return self.located(finding, site, moment);
                };
                with_free(finding.with_note(format!("its texels are in {name}")), freed_by)
            }
        };
        self.located(finding, site, moment)
    }

    fn located(&self, finding: Finding, site: &Site, moment: Moment) -> Finding {
        Finding {
            place: Some(self.place(site.location)),
            block: Some(self.launch.block_position(moment.block)),
            thread: Some(self.launch.thread_position(moment.thread)),
            ..finding.with_kernel(self.launch.kernel.name())
        }
    }

    fn out_of_bounds(&self, site: &Site, address: u64) -> Finding {
        let (whereabouts, hint) = match Space::of_generic(address).0 {
            Space::Local => ("outside every stack frame", "check the index against the length of the local array"),
            Space::Parameter => ("outside the kernel's parameters", "check the index against the array's length"),
            Space::Shared => {
                ("outside every shared array", "check the index, and the size given to `extern __shared__`")
            }
            _ if address < NULL_PAGE_BYTES => ("through a null pointer", "check that the allocation succeeded"),
            _ if self.nearest(address).is_none() => ("far from every allocation", "is it a pointer to host memory?"),
            _ => ("outside every allocation", "a grid often has more threads than elements: check the index"),
        };
        let finding = Finding::new(Kind::OutOfBounds, format!("{} {whereabouts}", access(site, address)));
        self.with_surroundings(finding, address).with_hint(hint)
    }

    /// Adds where `address` lies, and who freed it.
    fn with_surroundings(&self, finding: Finding, address: u64) -> Finding {
        let Some((range, name, freed_by)) = self.nearest(address) else {
            return finding.with_note(format!("the address is {:#x}", Space::of_generic(address).1));
        };
        let relation = match address {
            _ if address == range.end => "just past the end of".to_owned(),
            _ if address < range.start => format!("{} before", byte_count(range.start - address)),
            _ if address > range.end => format!("{} past the end of", byte_count(address - range.end)),
            _ => format!("at byte {} of", address - range.start),
        };
        with_free(finding.with_note(format!("the address is {relation} {name}")), freed_by)
    }

    fn nearest(&self, address: u64) -> Option<(Range<u64>, String, Option<String>)> {
        match Space::of_generic(address).0 {
            Space::Shared => {
                let arrays = shared_arrays(self.launch).filter(|(_, range)| !range.is_empty());
                let (name, range) = arrays.min_by_key(|(_, range)| distance(range, address))?;
                let name = name.map_or("dynamic shared memory".into(), |name| format!("`{}`", source_name(name)));
                Some((range.clone(), format!("{name} ({} bytes)", range.end - range.start), None))
            }
            Space::Global => {
                let entry =
                    self.entry_at(address).or_else(|| self.checker.allocations.read().nearest(address).cloned());
                let history = entry.filter(|entry| distance(&entry.range(), address) < NEARBY_BYTES)?.history;
                let freed_by = history.freed_by.get().map(ToString::to_string);
                Some((history.allocation.range(), history.allocation.to_string(), freed_by))
            }
            _ => None,
        }
    }

    fn thread_name(&self, moment: Moment) -> String {
        let ([x, y, z], [i, j, k]) =
            (self.launch.thread_position(moment.thread), self.launch.block_position(moment.block));
        format!("thread ({x}, {y}, {z}) of block ({i}, {j}, {k})")
    }

    fn line_of(&self, location: Location) -> SourceLine {
        SourceLine::of(self.launch.kernel.ir(), location)
    }

    fn place(&self, location: Location) -> Place {
        place_at(self.launch.kernel.ir(), location)
    }
}

pub(super) fn place_at(kernel: &ir::Kernel, location: Location) -> Place {
    let ptx = kernel.modules.get(usize::from(location.module));
    let ptx_text =
        ptx.and_then(|ptx| ptx.lines().nth(location.ptx_line.checked_sub(1)? as usize)).map_or(String::new(), tidy);
    let (text, file, line) = match SourceLine::of(kernel, location).source {
        Some((file, line)) => (read_line(&file, line), file, line),
        None => (Some(ptx_text.clone()), Place::PTX.to_owned(), location.ptx_line),
    };
    Place { file, line, text, ptx_line: location.ptx_line, ptx_text }
}

fn with_free(finding: Finding, freed_by: Option<String>) -> Finding {
    freed_by.into_iter().fold(finding, |finding, origin| finding.with_note(format!("it was freed by {origin}")))
}

fn access(site: &Site, address: u64) -> String {
    let space = if window::in_cluster(address).is_some() { Space::Shared } else { Space::of_generic(address).0 };
    let size = match site.bytes {
        _ if site.is_deferred && site.operation == Operation::Atomic && site.uses_old_value => {
            return format!("asynchronous access to {} memory", space_name(space));
        }
        _ if site.is_deferred => String::new(),
        0 => "texel ".to_owned(),
        bytes => format!("{bytes}-byte "),
    };
    format!("{size}{} of {} memory", verb(site), space_name(space))
}

fn byte_count(bytes: u64) -> String {
    if bytes == 1 { "1 byte".to_owned() } else { format!("{bytes} bytes") }
}

fn verb(site: &Site) -> String {
    let manner = if site.order == Order::Volatile { "volatile " } else { "" };
    format!("{}{}", if site.is_deferred { "asynchronous " } else { manner }, site.operation)
}

fn race_hint(race: &Race) -> &'static str {
    let ([a, b], sites) = ([race.later.moment, race.earlier.moment], [race.later.site, race.earlier.site]);
    match race.cause {
        Cause::NarrowScope => "an atomic is atomic only for the threads of its scope",
        Cause::NotWaitedFor => {
            "a barrier does not complete it: wait for its group, or for the right phase of its mbarrier, with all its bytes expected"
        }
        Cause::NoAcquire { .. } => {
            "the thread saw the flag but did not acquire: put __threadfence() after reading it, or read it with acquire order"
        }
        Cause::NoSyncwarp => "shuffles and votes do not order memory; put __syncwarp() between the two",
        Cause::Unordered
            if sites.iter().all(Site::is_strong)
                && (a.block != b.block || a.warp_and_lane().0 != b.warp_and_lane().0) =>
        {
            "volatile orders nothing; use an atomic, or a barrier or a lock with __threadfence() on both sides"
        }
        Cause::Unordered if race.later.site.is_deferred => {
            "wait until every thread has finished with the buffer before the next copy starts"
        }
        Cause::Unordered if a.block != b.block && Space::of_generic(race.address).0 == Space::Shared => {
            "put cluster.sync() between the two"
        }
        Cause::Unordered if a.block != b.block && sites.iter().any(|site| site.operation == Operation::Atomic) => {
            "blocks run in any order; make both accesses atomic, or move one to another launch"
        }
        Cause::Unordered if a.block != b.block => {
            "blocks run in any order; use atomics, a second buffer, or __threadfence() before the atomic that hands data over"
        }
        Cause::Unordered if a.warp_and_lane().0 != b.warp_and_lane().0 => "put __syncthreads() between the two",
        Cause::Unordered => {
            "even the lanes of one warp need not run in step; put __syncthreads() or __syncwarp() between the two"
        }
    }
}

/// The last identifier of a name as C++ mangles a function's static variable: `tile` in `_ZZ6kernelPiE4tile`.
fn source_name(mangled: &str) -> &str {
    let after_function = mangled.strip_prefix("_ZZ").into_iter().flat_map(|name| name.rmatch_indices('E'));
    let mut identifiers = after_function.filter_map(|(position, _)| {
        let tail = &mangled[3 + position + 1..];
        let name = tail.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..tail[..tail.len() - name.len()].parse().ok()?)
    });
    identifiers.next().unwrap_or(mangled)
}

/// The path comes from the PTX, and may name anything.
fn read_line(path: &str, line: u32) -> Option<String> {
    std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
    let reader = BufReader::new(std::fs::File::open(path).ok()?.take(MAX_SOURCE_BYTES));
    let text = reader.split(b'\n').nth(line as usize - 1)?.ok()?;
    Some(tidy(&String::from_utf8_lossy(&text)))
}

fn tidy(line: &str) -> String {
    line.trim().replace('\t', " ").chars().take(MAX_LINE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_arrays_get_their_source_names() {
        let names = ["_ZZ6kernelPiE4tile", "_ZZ3sumILi8EEvPfE5ROWEE_0", "buffer", "_ZZ1fE9short"];
        assert_eq!(names.map(source_name), ["tile", "ROWEE", "buffer", "_ZZ1fE9short"]);
    }
}
