//! The compute capability of the devices, and the limits that follow from it.
//!
//! Unless one is set, it is chosen when it first matters, to suit the fat binaries that the process has loaded by then.

use std::sync::OnceLock;

use cardless_ptx::{dotted, fatbin};
use cardless_settings::Settings;

use super::program_images;
use crate::log::{self, Level};

static CAPABILITY: OnceLock<u32> = OnceLock::new();

/// Ten times the major number plus the minor.
pub fn capability() -> u32 {
    capability_for(&[])
}

/// `loading` are images that the program is handing over. They count too, if nothing has settled the choice.
pub(crate) fn capability_for(loading: &[&[u8]]) -> u32 {
    if let Some(&settled) = CAPABILITY.get() {
        return settled;
    }
    // Not under the cell's lock: a library's constructor may ask while it holds the loader's.
    let (choice, reason) =
        Settings::get().ok().and_then(|it| it.compute_capability).map_or_else(|| choose(loading), |set| (set, None));
    if let (Ok(()), Some(file)) = (CAPABILITY.set(choice), reason) {
        let (chosen, usual) = (dotted(choice), dotted(fatbin::USUAL_CAPABILITY));
        let line = format_args!("the devices have compute capability {chosen}, since {file} lacks the PTX for {usual}");
        log::line(Level::Warn, line);
    }
    *CAPABILITY.get_or_init(|| choice)
}

fn choose(loading: &[&[u8]]) -> (u32, Option<String>) {
    program_images::with_all(|loaded| {
        let images: Vec<_> = loaded.iter().chain(loading).flat_map(|bytes| fatbin::embedded(bytes)).collect();
        let (choice, reason) = fatbin::choose_capability(&images);
        (choice, reason.map(|place| program_images::holder(images[place]).unwrap_or_else(|| "an image".into())))
    })
}

/// What one multiprocessor holds.
#[derive(Clone, Copy, Debug)]
pub struct Multiprocessor {
    pub threads: u32,
    pub blocks: u32,
    pub shared: u32,
    /// What a kernel may use once it has raised its own limit.
    pub shared_per_block: u32,
    /// What the system takes for each block.
    pub reserved_shared: u32,
    /// Shared memory is given to blocks in pieces of this size.
    pub shared_granule: u32,
}

impl Multiprocessor {
    pub fn get() -> Self {
        Self::of(capability())
    }

    /// From the table of technical specifications in NVIDIA's programming guide.
    fn of(capability: u32) -> Self {
        let (threads, blocks, shared_kib, per_block_kib) = match capability {
            ..50 => (2048, 16, 48, 48),
            52 | 61 => (2048, 32, 96, 48),
            50..70 => (2048, 32, 64, 48),
            70..75 => (2048, 32, 96, 96),
            75..80 => (1024, 16, 64, 64),
            80..86 => (2048, 32, 164, 163),
            87 => (1536, 16, 164, 163),
            86 | 88 => (1536, 16, 100, 99),
            89 | 120.. => (1536, 24, 100, 99),
            101 | 110..120 => (1536, 24, 228, 227),
            90..110 => (2048, 32, 228, 227),
        };
        let (reserved_shared, shared_granule) = if capability >= 80 { (1 << 10, 128) } else { (0, 256) };
        Self {
            threads,
            blocks,
            shared: shared_kib << 10,
            shared_per_block: per_block_kib << 10,
            reserved_shared,
            shared_granule,
        }
    }
}
