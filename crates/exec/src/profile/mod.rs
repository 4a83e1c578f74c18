//! The profiler: counts, for each line of each kernel, what Nsight Compute would on the card.
//!
//! A launch runs a copy of its kernel with probes (`plan`), in either engine. A `Counter` on each host thread tallies
//! the patterns of addresses that they show, and `memory` says what each pattern costs.

mod counter;
mod memory;
mod merging;
mod opcodes;
mod plan;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use cardless_report::profile::{HOST_FILE, KERNEL_FILE, KernelProfile};
pub use cardless_report::profile::{HostCounts, Occupancy};
use parking_lot::Mutex;
use serde::Serialize;

pub(crate) use self::counter::ProfiledLaunch;
use self::plan::Plan;
use crate::Kernel;

/// It counts only while its folder exists, so that a test can turn it on and off.
pub struct Profiler {
    folder: PathBuf,
    host: Kept<HostCounts>,
    has_failed: AtomicBool,
}

/// What the profiler keeps with a kernel.
pub(crate) struct Profiled {
    plan: Plan,
    number: u64,
    occupancy: Mutex<Occupancy>,
    profile: Kept<KernelProfile>,
}

/// The contents of a file, and its length.
type Kept<T> = Mutex<(T, usize)>;

impl Profiler {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), host: Kept::default(), has_failed: AtomicBool::new(false) }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.folder.is_dir()
    }

    /// Adds to the counts of the process.
    pub fn count(&self, more: HostCounts) {
        self.update(0, HOST_FILE, &self.host, |counts| counts.add(&more, 1));
    }

    /// Comes before each launch, since only the driver knows the card's limits.
    pub fn expect(&self, kernel: &Kernel, occupancy: Occupancy) {
        let mut largest = Self::profiled(kernel).occupancy.lock();
        *largest = std::mem::take(&mut *largest).max(occupancy);
    }

    fn profiled(kernel: &Kernel) -> &Profiled {
        static KERNELS: AtomicU64 = AtomicU64::new(1);
        kernel.profiled.get_or_init(|| {
            let number = KERNELS.fetch_add(1, Relaxed);
            Box::new(Profiled { plan: Plan::of(kernel), number, occupancy: Mutex::default(), profile: Kept::default() })
        })
    }

    fn record(&self, profiled: &Profiled, more: KernelProfile) {
        let more = KernelProfile { occupancy: std::mem::take(&mut profiled.occupancy.lock()), ..more };
        self.update(profiled.number, KERNEL_FILE, &profiled.profile, |profile| {
            profile.name.clone_from(&more.name);
            profile.add(more)
        });
    }

    /// Writes the file at once, so that a crash loses nothing. Where it is new, as after a fork, counts start from 0.
    fn update<T: Default + Serialize>(
        &self,
        number: u64,
        extension: &str,
        kept: &Kept<T>,
        change: impl FnOnce(&mut T),
    ) {
        let path = self.folder.join(format!("{}-{number}.{extension}", std::process::id()));
        let (value, length) = &mut *kept.lock();
        let write = || {
            let file = match File::options().write(true).open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    (*value, *length) = Default::default();
                    File::create(&path)?
                }
                file => file?,
            };
            change(value);
            let mut text = serde_json::to_vec(value)?;
            *length = text.len().max(*length);
            text.resize(*length, b' ');
            file.write_all_at(&text, 0)
        };
        if let Err(error) = write() {
            self.lose(format_args!("cannot write to {} ({error})", self.folder.display()));
        }
    }

    /// Makes the command fail, because counts are missing.
    pub fn lose(&self, cause: impl std::fmt::Display) {
        if self.is_on() && !self.has_failed.swap(true, Relaxed) {
            cardless_report::mark_lost(&self.folder);
            _ = writeln!(io::stderr(), "cardless: the profile is not whole: {cause}");
        }
    }
}
