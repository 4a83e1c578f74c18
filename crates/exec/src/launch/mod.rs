//! A launch, and the machinery that spreads its blocks over threads.

mod float_mode;
mod pool;
mod residents;
mod run;

use std::sync::atomic::AtomicBool;

pub(crate) use pool::Pool;
pub(crate) use residents::{PATIENCE_BEFORE_DEADLOCK, Residents, Seats, Turn, run_in_order};
pub(crate) use run::{Run, Worker};

use crate::texture::TextureTable;
use crate::{AddressMap, Console, Heap, Kernel};

/// Everything that one launch sees. The caller has checked the shape against the device's limits.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The code.
    pub kernel: &'a Kernel,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z: at most 1,024 in all.
    pub block: [u32; 3],
    /// Blocks of a cluster along x, y and z, which divide the grid, if the launch or the kernel gave them.
    pub cluster: Option<[u32; 3]>,
    /// The size of `extern __shared__` arrays.
    pub dynamic_shared_bytes: u32,
    /// The arguments, laid out as the kernel's parameters say.
    pub parameters: &'a [u8],
    /// Global and constant memory.
    pub memory: &'a AddressMap,
    /// The device address of each of the program's variables, by `ir::VariableId`. For a texture or surface
    /// reference, its handle in `textures`.
    pub variables: &'a [u64],
    /// The textures and surfaces that handles name.
    pub textures: &'a TextureTable,
    /// Where `malloc` allocates. Without one, it returns null.
    pub heap: Option<&'a Heap>,
    /// What answers calls to the device runtime. Without one, they trap.
    pub runtime: Option<&'a dyn crate::DeviceRuntime>,
    /// Where `printf` writes.
    pub console: &'a Console,
    /// The most stack that a thread's recursion and `alloca` may use.
    pub stack_bytes: u32,
    /// `%gridid`: the number of this launch in its context.
    pub grid_id: u64,
    /// For a cooperative launch, the device address of its zeroed workspace.
    pub cooperative_workspace: Option<u64>,
    /// Setting this ends the launch soon, with [`FaultKind::Cancelled`](crate::FaultKind::Cancelled).
    pub cancel: &'a AtomicBool,
}

impl Launch<'_> {
    pub(crate) fn block_count(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    pub(crate) fn blocks_per_cluster(&self) -> u32 {
        self.cluster.map_or(1, |cluster| cluster.iter().product())
    }

    pub(crate) fn cluster_count(&self) -> u64 {
        self.block_count() / u64::from(self.blocks_per_cluster())
    }

    pub(crate) fn warps_per_cluster(&self) -> u32 {
        self.warps_per_block() * self.blocks_per_cluster()
    }

    pub(crate) fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    pub(crate) fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(32)
    }

    /// The counter behind `grid.sync()`, which is the second word of a cooperative launch's workspace.
    pub(crate) fn grid_barrier(&self) -> Option<u64> {
        self.cooperative_workspace.map(|workspace| workspace + 4)
    }

    /// `%ctaid` of the block with this linear index. The blocks of a cluster have consecutive ones, by rank.
    pub(crate) fn block_position(&self, index: u64) -> [u32; 3] {
        let Some(cluster) = self.cluster else { return position(index, self.grid) };
        let (size, clusters) =
            (u64::from(self.blocks_per_cluster()), [0, 1, 2].map(|axis| self.grid[axis] / cluster[axis]));
        let (outer, inner) = (position(index / size, clusters), position(index % size, cluster));
        [0, 1, 2].map(|axis| outer[axis] * cluster[axis] + inner[axis])
    }

    /// `%tid` of the thread with this linear index in its block.
    pub(crate) fn thread_position(&self, index: u32) -> [u32; 3] {
        position(index.into(), self.block)
    }
}

fn position(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    if index < width {
        return [index as u32, 0, 0];
    }
    let row = index / width;
    [index % width, row % height, row / height].map(|coordinate| coordinate as u32)
}
