//! What the profiler counts. Each process keeps a file for each kernel, which it writes again after every launch.

use serde::{Deserialize, Serialize};

use crate::Place;

/// The extension of the file with a kernel's [`KernelProfile`], and of that with a process's [`HostCounts`].
pub const KERNEL_FILE: &str = "kernel";
pub const HOST_FILE: &str = "host";

macro_rules! counters {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: u64),*
        }

        impl $name {
            pub fn add(&mut self, other: &Self, times: u64) {
                $(self.$field = self.$field.saturating_add(other.$field.saturating_mul(times));)*
            }
        }
    };
}

counters! {
    /// A *request* is one warp's instruction. An *operation* is one thread's, and a fused multiply-add is two.
    Counts {
        /// PTX instructions other than branches, by warps and by threads.
        instructions,
        thread_instructions,
        branches,
        divergent_branches,
        global_load_requests,
        global_load_sectors,
        /// The fewest that could hold the bytes of each request.
        global_load_ideal_sectors,
        global_store_requests,
        global_store_sectors,
        global_store_ideal_sectors,
        shared_load_requests,
        shared_load_wavefronts,
        /// The wavefronts that other addresses would have saved.
        shared_load_conflicts,
        shared_store_requests,
        shared_store_wavefronts,
        shared_store_conflicts,
        atomic_requests,
        /// Lanes whose address another lane of the request has too.
        atomic_collisions,
        local_load_bytes,
        local_store_bytes,
        bulk_copy_bytes,
        texture_requests,
        integer_operations,
        f16_operations,
        f32_operations,
        f64_operations,
        /// Divisions, roots and transcendental functions.
        special_operations,
        tensor_8bit_operations,
        tensor_f16_operations,
        tensor_tf32_operations,
        tensor_f64_operations,
    }
}

counters! {
    HostCounts { launches, waits, bytes_to_device, bytes_to_host, bytes_within_device }
}

/// One request, as an example of its line's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    /// The sectors or wavefronts that it wastes.
    pub excess: u32,
    pub is_store: bool,
    /// Of each lane.
    pub bytes: u32,
    /// By lane, from a multiple of 128. An idle lane has none.
    pub offsets: Vec<Option<u64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub counts: Counts,
    /// The requests that waste most, if any do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_global: Option<Request>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_shared: Option<Request>,
}

impl Line {
    pub fn new(place: Place) -> Self {
        Self { place, counts: Counts::default(), worst_global: None, worst_shared: None }
    }

    pub fn add(&mut self, other: Self) {
        self.counts.add(&other.counts, 1);
        self.worst_global = self.worst_global.take().max(other.worst_global);
        self.worst_shared = self.worst_shared.take().max(other.worst_shared);
    }
}

/// How one launch would fill the card.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Occupancy {
    pub threads: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// An estimate, since only NVIDIA's assembler knows.
    pub registers: u32,
    pub shared_bytes: u32,
    /// On one multiprocessor.
    pub resident_blocks: u32,
    pub resident_warps: u32,
    pub most_warps: u32,
    /// `threads`, `registers`, `shared memory` or `blocks`.
    pub limited_by: String,
    pub multiprocessors: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelProfile {
    /// In the PTX.
    pub name: String,
    pub launches: u64,
    /// Of global memory: those of each launch, summed.
    pub distinct_bytes_read: u64,
    pub distinct_bytes_written: u64,
    /// Of the launch with most threads.
    pub occupancy: Occupancy,
    /// In the order of their files and numbers.
    pub lines: Vec<Line>,
}

impl KernelProfile {
    pub fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.distinct_bytes_read += other.distinct_bytes_read;
        self.distinct_bytes_written += other.distinct_bytes_written;
        self.occupancy = std::mem::take(&mut self.occupancy).max(other.occupancy);
        for line in other.lines {
            let order = |own: &Line| (&own.place.file, own.place.line).cmp(&(&line.place.file, line.place.line));
            match self.lines.binary_search_by(order) {
                Ok(index) => self.lines[index].add(line),
                Err(index) => self.lines.insert(index, line),
            }
        }
    }

    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.lines.iter().for_each(|line| total.add(&line.counts, 1));
        total
    }
}
