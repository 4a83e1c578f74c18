//! Special registers.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use cardless_ptx::ir::Special;

use crate::Launch;

/// An H100's.
const MULTIPROCESSORS: u64 = 132;
const CYCLES_PER_MICROSECOND: u128 = 1980;

/// Both clocks follow real time, so that a timed wait lasts as long as on the card.
static START: LazyLock<(Instant, u64)> = LazyLock::new(|| {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (Instant::now(), since_epoch.as_nanos() as u64)
});

/// The value that the thread with linear index `thread`, in the block with linear index `block`, reads.
pub(crate) fn read(special: Special, launch: &Launch<'_>, block: u64, thread: u32) -> u64 {
    let workspace = launch.cooperative_workspace.unwrap_or(0);
    match special {
        Special::ThreadIndex(axis) => launch.thread_position(thread)[usize::from(axis)].into(),
        Special::BlockSize(axis) => launch.block[usize::from(axis)].into(),
        Special::BlockIndex(axis) => launch.block_position(block)[usize::from(axis)].into(),
        Special::GridSize(axis) => launch.grid[usize::from(axis)].into(),
        Special::ClusterSize(axis) => launch.cluster.map_or(1, |cluster| cluster[usize::from(axis)].into()),
        Special::ClusterRank => block % u64::from(launch.blocks_per_cluster()),
        Special::IsExplicitCluster => launch.cluster.is_some().into(),
        Special::Lane => (thread % 32).into(),
        Special::Warp => (thread / 32).into(),
        Special::Multiprocessor => block % MULTIPROCESSORS,
        Special::DynamicSharedBytes => launch.dynamic_shared_bytes.into(),
        Special::Environment(1) => workspace >> 32,
        Special::Environment(2) => workspace & 0xffff_ffff,
        Special::Environment(_) => 0,
        Special::GridId => launch.grid_id,
        Special::Clock => (START.0.elapsed().as_nanos() * CYCLES_PER_MICROSECOND / 1000) as u64,
        Special::GlobalTimer => START.1 + START.0.elapsed().as_nanos() as u64,
    }
}
