//! A copy that names no stream is ordered with every context whose memory it names, not only the current one.
//!
//! Programs for several devices rely on it: a `cuMemcpyPeer` follows the kernel that filled its source, and precedes
//! the one that reads its target, whichever device is current.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Footprint;
use crate::Result;
use crate::context::Context;
use crate::memory::{AddressSpace, DeviceAddress};
use crate::stream::{Event, Operation, Stream};
use crate::texture::Array;

/// Has `submit` put work in `stream`, at the same place in the legacy streams of the other contexts that own `sides`.
pub(super) fn across_owners(
    sides: [Footprint; 2],
    stream: &Arc<Stream>,
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let others = sides.iter().filter_map(|side| other_owner(side, stream.context()));
    let others: SmallVec<[_; 2]> = others.filter_map(|context| context.legacy_stream().ok()).collect();
    others.iter().try_for_each(|other| order(other, stream))?;
    submit()?;
    others.iter().try_for_each(|other| order(stream, other))
}

fn other_owner(side: &Footprint, current: &Arc<Context>) -> Option<Arc<Context>> {
    let owner = match side.array {
        Some((array, _)) => Array::get(array).ok()?.context().clone(),
        None if side.is_allocated => {
            let allocation = AddressSpace::get().find(DeviceAddress(side.start)).ok()?;
            match (allocation.context(), allocation.device()) {
                _ if allocation.kind().is_host_visible() => return None,
                (owner, _) if !owner.is_null() => Context::get(owner).ok()?,
                (_, device) if device == current.device() => return None,
                // A pool's memory and mapped memory have a device, but no context.
                (_, device) => device.primary_context()?,
            }
        }
        None => return None,
    };
    (owner != *current && owner.check().is_ok()).then_some(owner)
}

fn order(earlier: &Arc<Stream>, later: &Arc<Stream>) -> Result<()> {
    let marker = Event::hidden(earlier.context());
    earlier.submit(Operation::Record(marker.clone()))?;
    later.submit(Operation::Wait(marker))
}
