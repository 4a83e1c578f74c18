//! Which clusters a launch may have, and how many of them a device holds at once.

use super::{LaunchError, Resources, Shape, capability};

/// The multiprocessors of each group that a cluster must stay within. They differ from chip to chip: these are those of
/// the card that was recorded.
const GROUPS: [u32; 12] = [18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2];
/// How many blocks of clusters a multiprocessor holds.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 8;

/// What a kernel's directives and attributes say of its clusters.
#[derive(Clone, Copy, Debug)]
pub struct ClusterRules {
    /// 0 leaves an axis to the launch.
    pub required: [u32; 3],
    pub must_be_given: bool,
    pub most_blocks: Option<u32>,
    /// Clusters may be larger than every card allows.
    pub is_non_portable: bool,
    /// The grid of a launch counts clusters, and not blocks.
    pub grid_counts_clusters: bool,
}

impl ClusterRules {
    fn largest(&self) -> u32 {
        match capability() {
            ..90 => 1,
            90 if self.is_non_portable => 16,
            _ => 8,
        }
    }
}

impl Shape {
    /// The shape as the kernel sees it, with its cluster if it has one.
    pub(super) fn in_clusters(mut self, kernel: &Resources) -> Result<Self, LaunchError> {
        let rules = kernel.clusters;
        let Some(cluster) = self.cluster.or(Some(rules.required).filter(|&required| required != [0; 3])) else {
            return if rules.must_be_given { Err(LaunchError::NoCluster) } else { Ok(self) };
        };
        if rules.grid_counts_clusters {
            self.grid = [0, 1, 2].map(|axis| self.grid[axis].saturating_mul(cluster[axis]));
            self.block = kernel.required_block.filter(|_| self.block == [1; 3]).unwrap_or(self.block);
        }
        let (blocks, limit) = (cluster.into_iter().fold(1, u32::saturating_mul), rules.largest());
        let limit = limit.min(rules.most_blocks.unwrap_or(limit));
        if !(1..=limit).contains(&blocks) {
            Err(LaunchError::ClusterSize { cluster, limit })
        } else if (0..3).any(|axis| ![0, cluster[axis]].contains(&rules.required[axis])) {
            Err(LaunchError::NotTheRequiredCluster { cluster, required: rules.required })
        } else if (0..3).any(|axis| !self.grid[axis].is_multiple_of(cluster[axis])) {
            Err(LaunchError::UnevenClusters { cluster, grid: self.grid })
        } else {
            Ok(Self { cluster: Some(cluster), ..self })
        }
    }

    /// How many clusters of this shape the device holds at once. Without a cluster that is none.
    pub fn resident_clusters(&self, kernel: &Resources) -> Result<u32, LaunchError> {
        self.check_grid()?;
        let shape = self.in_clusters(kernel)?;
        let Some(size) = shape.cluster.map(|cluster| cluster.iter().product::<u32>()) else { return Ok(0) };
        let blocks = shape.blocks_per_multiprocessor(kernel).min(BLOCKS_PER_MULTIPROCESSOR);
        Ok(GROUPS.iter().filter(|&&group| group >= size).map(|group| group * blocks / size).sum())
    }

    /// The most blocks that a cluster of such blocks can have.
    pub fn largest_cluster(&self, kernel: &Resources) -> Result<u32, LaunchError> {
        self.check_grid()?;
        Ok(if self.in_clusters(kernel)?.blocks_per_multiprocessor(kernel) > 0 { kernel.clusters.largest() } else { 0 })
    }
}
