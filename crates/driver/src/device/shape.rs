//! The shape of a launch, and the limits that it must keep.

use cardless_abi::*;

use crate::Cause;
use crate::device::{ClusterRules, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// Whether all blocks run at once, and may wait for each other.
    pub is_cooperative: bool,
    pub cluster: Option<[u32; 3]>,
}

/// What a kernel needs and allows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Resources {
    /// By its launch bounds.
    pub max_threads: u32,
    /// Of each thread.
    pub registers: u32,
    pub required_block: Option<[u32; 3]>,
    pub clusters: ClusterRules,
    pub static_shared: u32,
    pub max_dynamic_shared: u32,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    #[error("a grid of {0:?} blocks is empty or larger than {max:?}", max = limits::GRID_SHAPE)]
    Grid([u32; 3]),
    #[error("a block of {0:?} threads is empty, larger than {max:?}, or more than {all} in all", max = limits::BLOCK_SHAPE, all = limits::THREADS_PER_BLOCK)]
    Block([u32; 3]),
    #[error("a block of {threads} threads is larger than the {limit} that the kernel allows")]
    TooManyThreads { threads: u64, limit: u32 },
    #[error("a block of {threads} threads with {registers} registers each does not fit: the most is {limit} threads")]
    TooManyRegisters { threads: u64, registers: u32, limit: u32 },
    #[error("the kernel requires a block of {required:?} threads, not {block:?}")]
    NotTheRequiredBlock { block: [u32; 3], required: [u32; 3] },
    #[error("{bytes} bytes of dynamic shared memory are more than the kernel's limit of {limit}")]
    SharedMemory { bytes: u32, limit: u32 },
    #[error("{blocks} blocks cannot all be resident: there is room for {limit}")]
    CooperativeTooLarge { blocks: u64, limit: u64 },
    #[error("a cluster of {cluster:?} blocks is empty, or more than the {limit} that the kernel and the device allow")]
    ClusterSize { cluster: [u32; 3], limit: u32 },
    #[error("the kernel requires clusters of {required:?} blocks, not {cluster:?}")]
    NotTheRequiredCluster { cluster: [u32; 3], required: [u32; 3] },
    #[error("a grid of {grid:?} blocks does not divide into clusters of {cluster:?}")]
    UnevenClusters { cluster: [u32; 3], grid: [u32; 3] },
    #[error("the kernel must be launched with a size for its clusters")]
    NoCluster,
    #[error("the kernel and the stream belong to different contexts")]
    OtherContext,
}

impl Cause for LaunchError {
    fn status(&self) -> CUresult {
        match self {
            Self::CooperativeTooLarge { .. } => CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
            Self::ClusterSize { .. }
            | Self::NotTheRequiredCluster { .. }
            | Self::UnevenClusters { .. }
            | Self::NoCluster => CUDA_ERROR_INVALID_CLUSTER_SIZE,
            Self::TooManyRegisters { .. } => CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
            Self::OtherContext => CUDA_ERROR_INVALID_HANDLE,
            _ => CUDA_ERROR_INVALID_VALUE,
        }
    }

    fn help(&self) -> Option<&str> {
        match self {
            Self::SharedMemory { .. } => Some("CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES raises the limit"),
            Self::TooManyRegisters { .. } => Some("use smaller blocks, or give the kernel __launch_bounds__"),
            Self::CooperativeTooLarge { .. } => Some("size the grid with cuOccupancyMaxActiveBlocksPerMultiprocessor"),
            _ => None,
        }
    }
}

impl Shape {
    pub fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Self {
        Self { grid, block, shared_bytes, is_cooperative: false, cluster: None }
    }

    /// Checks a block against the device's limits.
    pub fn check_block(block: [u32; 3]) -> Result<(), LaunchError> {
        let fits = is_within(block, limits::BLOCK_SHAPE) && volume(block) <= limits::THREADS_PER_BLOCK.into();
        if fits { Ok(()) } else { Err(LaunchError::Block(block)) }
    }

    pub(super) fn check_grid(&self) -> Result<(), LaunchError> {
        if is_within(self.grid, limits::GRID_SHAPE) { Ok(()) } else { Err(LaunchError::Grid(self.grid)) }
    }

    pub(super) fn blocks_per_multiprocessor(&self, kernel: &Resources) -> u32 {
        kernel.resident_blocks(self.block.into_iter().fold(1, u32::saturating_mul), self.shared_bytes as usize)
    }

    /// Gives the shape as the kernel sees it.
    pub(crate) fn check(&self, kernel: &Resources) -> Result<Self, LaunchError> {
        self.check_grid()?;
        let seen @ Self { grid, block, shared_bytes, .. } = self.in_clusters(kernel)?;
        seen.check_grid().and(Self::check_block(block))?;
        let threads = volume(block);
        if threads > kernel.max_threads.into() {
            return Err(LaunchError::TooManyThreads { threads, limit: kernel.max_threads });
        }
        if let Some(required) = kernel.required_block.filter(|&required| required != block) {
            return Err(LaunchError::NotTheRequiredBlock { block, required });
        }
        if shared_bytes > kernel.max_dynamic_shared {
            return Err(LaunchError::SharedMemory { bytes: shared_bytes, limit: kernel.max_dynamic_shared });
        }
        let limit = kernel.largest_block();
        if threads > limit.into() {
            return Err(LaunchError::TooManyRegisters { threads, registers: kernel.registers, limit });
        }
        if self.is_cooperative {
            let resident = match seen.cluster {
                Some(cluster) => self.resident_clusters(kernel)? * volume(cluster) as u32,
                None => self.blocks_per_multiprocessor(kernel) * limits::MULTIPROCESSORS,
            };
            if volume(grid) > resident.into() {
                return Err(LaunchError::CooperativeTooLarge { blocks: volume(grid), limit: resident.into() });
            }
        }
        Ok(seen)
    }
}

fn is_within(shape: [u32; 3], limits: [u32; 3]) -> bool {
    shape.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
}

fn volume(shape: [u32; 3]) -> u64 {
    shape.into_iter().map(u64::from).product()
}
