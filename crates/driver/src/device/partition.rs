//! Sets of a device's multiprocessors, from which green contexts are made.

use cardless_abi::*;

use super::limits::MULTIPROCESSORS;
use crate::{Error, Result};

/// Multiprocessors that can hold one cluster come in groups of this many. The others come in pairs.
const CLUSTER_GROUP: u32 = 8;
const PAIR: u32 = 2;

/// A device's or a green context's share, as it describes itself.
pub fn describe(count: u32) -> CUdevSmResource {
    let step = if count == MULTIPROCESSORS || count.is_multiple_of(CLUSTER_GROUP) { CLUSTER_GROUP } else { PAIR };
    CUdevSmResource { smCount: count, minSmPartitionSize: step, smCoscheduledAlignment: step }
}

/// The size of the groups of at least `least` that `whole` splits into, and how many there can be.
pub fn split(whole: CUdevSmResource, least: u32, ignores_clusters: bool) -> Result<(u32, u32)> {
    let refuse = |reason: String| Err(Error::new(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, reason));
    if whole.smCoscheduledAlignment == 0 {
        return refuse("the result of a split can be split only by way of a green context".into());
    } else if least > whole.smCount || whole.smCount == 0 {
        return refuse(format!("{} multiprocessors make no group of {least}", whole.smCount));
    }
    let step = if ignores_clusters { PAIR } else { whole.smCoscheduledAlignment };
    let size = least.max(1).next_multiple_of(step).min(whole.smCount);
    // The card's uneven processing clusters cost it one of the smallest groups.
    let lost = u32::from(step == CLUSTER_GROUP && size == CLUSTER_GROUP && whole.smCount > size);
    Ok((size, whole.smCount / size - lost))
}
